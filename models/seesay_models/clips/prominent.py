"""A clip's prominent objects: its events' tracks, joined over time (ProCap, section III-B)."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from seesay_models.clips.told import Told

# A thing that is lost from view for less than this has stayed.
MAX_GAP_S = 3.0


@dataclass
class Appearance:
    name: str
    start_s: float
    end_s: float
    prominence: float
    """The mean over that time."""


def appearances(events: Iterable[Told]) -> list[Appearance]:
    """The most prominent first."""
    found, latest = list[Appearance](), dict[str, Appearance]()
    for event in sorted(events, key=lambda event: event.start_s):
        for name, prominence in event.objects.items():
            last = latest.get(name)
            if last is None or event.start_s - last.end_s > MAX_GAP_S:
                latest[name] = Appearance(name, event.start_s, event.end_s, prominence)
                found.append(latest[name])
            elif (added_s := event.end_s - last.end_s) > 0:
                last.end_s = event.end_s
                last.prominence += (prominence - last.prominence) * added_s / (last.end_s - last.start_s)
    return sorted(found, key=lambda one: -one.prominence)


def overall_prominence(events: list[Told]) -> dict[str, float]:
    """Over all the time in which something happens, the most prominent first."""
    total_s, sums = sum(event.duration_s for event in events), Counter[str]()
    for event in events:
        sums.update({name: value * event.duration_s / total_s for name, value in event.objects.items()})
    return dict(sums.most_common())

"""Who is in one stream's view and zones, and since when. It stands while nothing moves and nothing is analysed."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from seesay_models.events import InView
from seesay_models.records import FrameRecord, Tracked
from seesay_models.text.words import kind_of

WHOLE_VIEW = ""
# The detector can miss someone for this long, or the tracker take them for someone new.
LOST_S = 5.0
# In a figure's own lengths: how far it can be from where it was lost, and how much further each second.
REACH, REACH_A_SECOND = 0.5, 0.5


class Arrival(NamedTuple):
    t_s: float
    kind: str
    zone: str


@dataclass
class Stay:
    since_s: float
    lost_s: float = math.inf


@dataclass(eq=False)
class Visitor:
    last: Tracked
    seen_s: float
    stays: dict[str, Stay] = field(default_factory=dict)
    """By zone."""

    @property
    def kind(self) -> str:
        return _kind_of(self.last)


class Occupancy:
    def __init__(self) -> None:
        self.view: InView | None = None
        self.record: FrameRecord | None = None
        """The last that was made of an event."""
        self.jpeg = b""
        self._visitors: list[Visitor] = []

    def note_record(self, record: FrameRecord) -> None:
        self.record, self.jpeg = record, record.jpeg

    def stays(self, zone: str, lost_after_s: float) -> Iterator[tuple[Visitor, Stay]]:
        """With those who were lost there since then."""
        stays = ((visitor, visitor.stays.get(zone)) for visitor in self._visitors)
        return ((visitor, stay) for visitor, stay in stays if stay and stay.lost_s >= lost_after_s)

    def note_view(self, view: InView) -> list[Arrival]:
        """Whoever is there at a first look has not been seen to arrive."""
        self.view, self.jpeg = view, view.jpeg or self.jpeg
        for visitor in self._visitors:
            visitor.stays = {zone: stay for zone, stay in visitor.stays.items() if view.since_s - stay.lost_s <= LOST_S}
        self._visitors = [visitor for visitor in self._visitors if visitor.stays and visitor.kind not in view.gone]
        found, arrivals = self._identified(view), []
        for visitor in self._visitors:
            places = (WHOLE_VIEW, *found[visitor].zones) if visitor in found else ()
            if visitor.kind in view.hidden:
                continue
            for zone, stay in visitor.stays.items():
                stay.lost_s = math.inf if zone in places else min(stay.lost_s, view.since_s)
            for zone in (zone for zone in places if zone not in visitor.stays):
                visitor.stays[zone] = Stay(view.since_s)
                arrivals.append(Arrival(view.since_s, visitor.kind, zone))
        for visitor, figure in found.items():
            visitor.last, visitor.seen_s = figure, view.t_s
        return [] if view.is_first else arrivals

    def _identified(self, view: InView) -> dict[Visitor, Tracked]:
        by_track = {visitor.last.track_id: visitor for visitor in self._visitors}
        found = {by_track[one.track_id]: one for one in view.figures if one.track_id in by_track}
        for figure in (one for one in view.figures if one.track_id not in by_track):
            reaches = {one: _reach_used(one, figure, view.t_s) for one in self._visitors if one not in found}
            visitor = min(reaches, key=reaches.__getitem__, default=None)
            if visitor is None or reaches[visitor] > 1:
                self._visitors.append(visitor := Visitor(figure, view.t_s))
            found[visitor] = figure
        return found


def _kind_of(figure: Tracked) -> str:
    return kind_of(figure.name) or "animal"


def _reach_used(visitor: Visitor, figure: Tracked, t_s: float) -> float:
    if visitor.kind != _kind_of(figure):
        return math.inf
    length = max(*visitor.last.box[2:], *figure.box[2:])
    reach = length * (REACH + REACH_A_SECOND * min(LOST_S, t_s - visitor.seen_s))
    return math.dist(visitor.last.box.centre, figure.box.centre) / reach

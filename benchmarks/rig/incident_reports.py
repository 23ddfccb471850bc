"""Whether captions tell of fights, fires and falls, and of none where there is none."""

import re
from collections.abc import Iterable

from benchmarks.rig.labels import Labelled

WORDS = {
    "fight": re.compile(r"\bfighting\b(?! (a|the) fire)", re.I),
    "fire": re.compile(r"\b(fire|flames?|burning|smoke)\b", re.I),
    "fall": re.compile(r"\b(fall(s|en|ing)?|fell)\b", re.I),
}

Said = list[tuple[float, str]]
"""Captions, each with the time of the newest frame that it was made from."""


def incident_reports(incident: str, videos: Iterable[Labelled], runs: Iterable[Said]) -> str:
    """A caption from before the incident's start is no report of it."""
    delays_s, shown, false_alarms, others = [], 0, 0, 0
    for video, said in zip(videos, runs, strict=True):
        reports_s = [t_s for t_s, text in said if WORDS[incident].search(text)]
        if video.incident != incident:
            others, false_alarms = others + 1, false_alarms + bool(reports_s)
        else:
            shown += 1
            delays_s += sorted(t_s - video.incident_s for t_s in reports_s if t_s >= video.incident_s)[:1]
    slowest = f"{max(delays_s):.1f} s" if delays_s else ""
    return f"{len(delays_s)} of {shown} | {slowest} | {false_alarms} of {others}"

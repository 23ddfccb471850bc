"""Whether captions tell of falls in time, and of none where there is none."""

import re
from collections.abc import Iterable

from benchmarks.labels import Labelled

WITHIN_S = 3.0
DOWN = re.compile(
    r"\b(person|people|man|woman|boy|girl|child|someone)\b.*\b(fall(s|en|ing)?|fell|lying|lies|lay(s|ing)?|collaps\w+)\b",
    re.I,
)

Said = list[tuple[float, str]]
"""Captions, each with the time of the newest frame that it was made from."""


def fall_reports(videos: Iterable[Labelled], runs: Iterable[Said]) -> str:
    """A caption that still stands when the fall starts is no report of it."""
    delays_s, falls, false_alarms, others = [], 0, 0, 0
    for video, said in zip(videos, runs, strict=True):
        reports_s = [t_s for t_s, text in said if DOWN.search(text)]
        if video.fall_s is None:
            others, false_alarms = others + 1, false_alarms + bool(reports_s)
        else:
            falls += 1
            delays_s += sorted(t_s - video.fall_s for t_s in reports_s if 0 < t_s - video.fall_s <= WITHIN_S)[:1]
    slowest = f"{max(delays_s):.1f} s" if delays_s else ""
    return f"{len(delays_s)} of {falls} | {slowest} | {false_alarms} of {others}"

"""The per-frame lane over a clip, keeping only what choosing events and their frames will need."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from seesay_models.boundaries.change import thumbnail_of
from seesay_models.boundaries.lane import FrameLane, Observation
from seesay_models.boundaries.sensor import CUT_PROBABILITY
from seesay_models.boundaries.tracker import Span, TrackerOptions
from seesay_models.picture import Picture

# Five frames a second are sensed, and the pictures of two or three are kept.
SENSED_STEP_S, KEPT_STEP_S = 0.19, 0.39
# The lane only follows what moves. Where one action ends is decided later, from both sides.
FOLLOWING = TrackerOptions(longest_s=math.inf, turn_threshold=math.inf)
LONGEST_FRAME_S, REPEATS_S = 1.5, (0.25, 0.6, 1.0, 1.4, 2.0, 2.6)
REAL_CHANGE = 0.5


@dataclass(frozen=True, eq=False)
class SurveyFrame:
    t_s: float
    look: np.ndarray
    """The mean of the cells' features."""
    motion: float
    """In whole blocks changed."""
    movers: dict[int, float]
    """The motion of each span that moves now, by its number."""
    take_s: float
    """When the last cut was."""
    seen: Observation | None
    """None between the pictures that are kept, and once all has been still for a while."""

    @property
    def opens_take(self) -> bool:
        return self.t_s == self.take_s


def survey(pictures: Iterable[Picture], end_s: Callable[[], float], lane: FrameLane) -> Iterator[SurveyFrame]:
    """`end_s` gives the clip's duration, once it has been read."""
    passed: list[Picture] = []
    take_s = kept_s = -math.inf
    for picture in _as_shown(pictures, end_s):
        passed.append(picture)
        if len(passed) > 1 and picture.t_s - passed[0].t_s < SENSED_STEP_S:
            continue
        seen = lane.observe(picture)
        sensed, t_s, spans = seen.sensed, picture.t_s, open_spans(seen)
        if any(span.follows_cut and span.start_s == t_s for span in spans):
            t_s = take_s = _cut_time(passed)
        is_kept = bool(spans) and (t_s == take_s or t_s - kept_s >= KEPT_STEP_S)
        kept_s, passed = t_s if is_kept else kept_s, [picture]
        motion = float((sensed.changed * (sensed.start > REAL_CHANGE)).sum()) * (sensed.cut <= CUT_PROBABILITY)
        movers = {span.number: float(span.motion.sum()) for span in spans if span.start_s < span.changed_s == t_s}
        yield SurveyFrame(t_s, sensed.features.mean(0), motion, movers, take_s, seen if is_kept else None)


def _as_shown(pictures: Iterable[Picture], end_s: Callable[[], float]) -> Iterator[Picture]:
    """A screen recording has no frames while nothing changes. A held picture is repeated, so that it comes to rest."""
    for picture, following in itertools.pairwise(itertools.chain(pictures, [None])):
        assert picture is not None
        yield picture
        held_s = (following.t_s if following else end_s()) - picture.t_s
        if held_s > LONGEST_FRAME_S:
            yield from (Picture(picture.t_s + later_s, picture.pixels) for later_s in REPEATS_S if later_s < held_s)


def open_spans(seen: Observation) -> list[Span]:
    return [span for span in seen.spans if span.end_s is None]


def _cut_time(pictures: list[Picture]) -> float:
    """Of the picture that differs most from the one before it."""
    steps = [cv2.norm(*pair, cv2.NORM_L1) for pair in itertools.pairwise(thumbnail_of(one.pixels) for one in pictures)]
    return pictures[1 + int(np.argmax(steps))].t_s if steps else pictures[0].t_s

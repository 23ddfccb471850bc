"""Which of a stream's frames the large models are offered. Plain rules on times, flow and feature distances."""

import math
from dataclasses import dataclass, field, replace

import cv2
import numpy as np

from seesay_models.boundaries.lane import FrameLane, Observation
from seesay_models.boundaries.signals import feature_distance
from seesay_models.boundaries.tracker import GRID, Span
from seesay_models.picture import Picture

DECODE_INTERVAL_S = 0.5
# Lets whatever opened an event come far enough into view to be recognised.
FIRST_DELAY_S = 0.25
# So long after its start, every decode point is offered. Short events have no more.
EARLY_S = 2.0
# A picture that changes only slightly is offered this often.
SLIGHT_CHANGE_S = 2.0
STEADY_S = 0.3
# A frame that comes after such a gap shows nothing of the motion that ended in it.
GAP_S = 1.5
# Before this age, too little flow has been seen to call an event at rest.
FIRST_STEADY_S = 0.7
# Frames come a little before a decode point as often as a little after.
NEAR_S = 0.06
# Distances between a cell's ResNet features in two pictures. Noise stays under 0.25; a figure makes 0.8.
SAME_PICTURE_DISTANCE = 0.3
SAME_SITUATION_DISTANCE = 0.55
# In whole blocks changed, and in picture widths a second.
MIN_TRAVELLING_MOTION, MIN_TRAVELLING_SPEED = 0.4, 0.012
# A camera is fixed if this share of the cells has kept the same features.
FIXED_VIEW_SHARE = 0.25
# Motion that goes down this much faster than it lately has, in its own heights a second, may be a fall.
MIN_DESCENT, USUAL_SINKING_S, AFTER_DESCENT_S = 0.11, 8.0, 1.5
# A stream is busy once it has had motion for this long without a break. Under load, it gives way to the others.
BUSY_S = 15.0


@dataclass(frozen=True, eq=False)
class DecodePoint:
    seen: Observation
    span: Span
    at_rest: bool = False
    descent: float = 0.0
    """How fast the motion has just gone down, if that may be a fall."""
    is_last: bool = False
    is_busy: bool = False

    @property
    def t_s(self) -> float:
        return self.seen.picture.t_s


@dataclass(frozen=True, eq=False)
class MotionEnded:
    span: Span
    successor: Span | None
    """The one that takes over from it."""
    jpeg: bytes = field(repr=False)


Offer = DecodePoint | MotionEnded


def differ(now: Observation, earlier: Observation | None, distance: float) -> bool:
    if earlier is None or now.features is earlier.features:
        return earlier is None
    return float(feature_distance(now.features, earlier.features).max()) > distance


def view_is_fixed(features: np.ndarray, earlier: np.ndarray) -> bool:
    return bool(np.mean(feature_distance(features, earlier) < SAME_SITUATION_DISTANCE) >= FIXED_VIEW_SHARE)


class DecodePoints:
    """One stream's whole per-frame lane: pictures in, offers out."""

    def __init__(self, lane: FrameLane, analysis_s: float) -> None:
        self._lane, self._analysis_s = lane, analysis_s
        self._watches: dict[int, _Watch] = {}
        self._last: tuple[Picture, Observation] | None = None
        self._moving_since_s = math.inf

    @property
    def is_busy(self) -> bool:
        return self._last is not None and self._last[0].t_s - self._moving_since_s > BUSY_S

    def observe(self, picture: Picture) -> list[Offer]:
        offers: list[Offer] = []
        if self._last and picture.still_s:
            # The change is as sudden as it would be if every frame before it had been sensed.
            offers = self.observe(replace(self._last[0], t_s=picture.t_s - picture.still_s, still_s=0))
        self._last = picture, self._lane.observe(picture)
        return offers + self._offers(self._last[1])

    def finish(self) -> list[Offer]:
        """Ends the motions that are open."""
        last, self._last = self._last, None
        return self._offers(replace(last[1], spans=self._lane.finish())) if last else []

    def _offers(self, seen: Observation) -> list[Offer]:
        offers: list[Offer] = []
        is_moving = any(span.end_s is None for span in seen.spans)
        self._moving_since_s = min(self._moving_since_s, seen.picture.t_s) if is_moving else math.inf
        for span in seen.spans:
            watch = self._watches.pop(span.number, None) or _Watch(span, seen, self._analysis_s)
            watch.note(span, seen)
            if point := watch.next_point():
                offers.append(replace(point, is_busy=self.is_busy))
            if span.end_s is None:
                self._watches[span.number] = watch
                continue
            if successor := next((one for one in seen.spans if one.takes_over == span.number), None):
                self._watches[successor.number] = watch
            offers.append(MotionEnded(span, successor, watch.seen.jpeg))
        return offers


class _Watch:
    """One patch of motion, through its change points."""

    def __init__(self, span: Span, seen: Observation, analysis_s: float) -> None:
        self.span, self.seen, self._analysis_s = span, seen, analysis_s
        self._first_s = seen.picture.t_s
        self._start_s = span.start_s
        self._steady_since = seen
        self._offered: Observation | None = None
        self._settled: Observation | None = None
        self._rested_s = self._descended_s = -math.inf
        self._is_travelling, self._usual_sinking, self._descent = False, 0.0, 0.0

    def note(self, span: Span, seen: Observation) -> None:
        self.span = span
        elapsed_s = seen.picture.t_s - self.seen.picture.t_s
        ended_in_gap = span.end_s is not None and not span.is_taken_over and elapsed_s > GAP_S
        if span.cut_off or ended_in_gap or seen is self.seen:
            return
        self.seen = seen
        speed, sinking = self._velocity()
        # A small or dark figure crosses the picture without changing its features much.
        self._is_travelling = speed >= MIN_TRAVELLING_SPEED
        if self._is_travelling or differ(seen, self._steady_since, SAME_PICTURE_DISTANCE):
            self._steady_since = seen
        if seen.picture.t_s - self._descended_s > AFTER_DESCENT_S:
            self._descent = 0.0
        if (descent := sinking - self._usual_sinking) >= MIN_DESCENT:
            self._descended_s, self._descent = seen.picture.t_s, max(self._descent, descent)
        self._usual_sinking += (1 - math.exp(-elapsed_s / USUAL_SINKING_S)) * (max(0, sinking) - self._usual_sinking)

    def next_point(self) -> DecodePoint | None:
        t_s, has_ended = self.seen.picture.t_s, self.span.end_s is not None
        at_rest = t_s >= max(self._steady_since.picture.t_s + STEADY_S, self._start_s + FIRST_STEADY_S)
        if not (self._has_more_to_show() if has_ended else t_s + NEAR_S >= self._due_s(at_rest)):
            return None
        self._offered, self._settled = self.seen, self._steady_since if at_rest else None
        self._rested_s = t_s if at_rest else self._rested_s
        return DecodePoint(self.seen, self.span, at_rest, self._descent, has_ended)

    def _due_s(self, at_rest: bool) -> float:
        if self._offered is None:
            return self.span.start_s + (FIRST_DELAY_S + NEAR_S) * (not self.span.follows_cut)
        if at_rest and self._settled is not self._steady_since:
            return self._rested_s + 2 * self._analysis_s
        offered_s = self._offered.picture.t_s
        if self.span.changed_s <= offered_s:
            return math.inf
        if not (self._is_travelling or self._descent or differ(self.seen, self._offered, SAME_PICTURE_DISTANCE)):
            return offered_s + SLIGHT_CHANGE_S
        is_early = offered_s - self._first_s < EARLY_S
        return offered_s + (DECODE_INTERVAL_S if is_early else self._analysis_s)

    def _has_more_to_show(self) -> bool:
        """At its end. The last that was offered may have been passed over, so it is offered again."""
        if self._offered is None:
            return True
        has_rested = self._settled is not None and self.span.changed_s <= self._offered.picture.t_s
        return not (self.span.is_taken_over or self.span.cut_off or has_rested)

    def _velocity(self) -> tuple[float, float]:
        """Its speed in picture widths a second, and how fast its fastest part sinks in its own heights."""
        sensed = self.seen.sensed
        moving = sensed.changed * (self.span.motion > 0)
        if sensed.velocity is None or (mass := float(moving.sum())) < MIN_TRAVELLING_MOTION:
            return 0.0, 0.0
        across, down = cv2.split(cv2.resize(sensed.velocity, GRID, interpolation=cv2.INTER_AREA))
        sinking = np.sort(down[moving > 0])
        speed = float(np.vdot(cv2.magnitude(across, down), moving)) / mass
        return speed, float(sinking[int(0.85 * (len(sinking) - 1))]) / self.span.focus.h

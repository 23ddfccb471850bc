"""When a patch of motion needs the models. Plain rules on times and feature distances, no model."""

from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

import numpy as np

from seesay_models.boundaries.lane import Observation
from seesay_models.boundaries.signals import feature_distance
from seesay_models.boundaries.tracker import Span
from seesay_models.picture import resize

DECODE_INTERVAL_S = 0.5
# Lets whatever opened an event come far enough into view to be recognised.
FIRST_DELAY_S = 0.3
# So long after its start, every decode point is analysed. Short events have no more.
EARLY_S = 2.0
# A picture that changes only slightly is analysed this often.
SLIGHT_CHANGE_S = 2.0
STEADY_S = 0.3
# Before this age, too little flow has been seen to call an event at rest.
FIRST_STEADY_S = 0.7
# Distances between a cell's ResNet features in two pictures. Noise stays under 0.25; a figure makes 0.8.
SAME_PICTURE_DISTANCE = 0.3
SAME_SITUATION_DISTANCE = 0.55
# In whole blocks changed, and in picture widths a second.
MIN_TRAVELLING_MOTION, MIN_TRAVELLING_SPEED = 0.4, 0.012
# A camera is fixed if this share of the cells has kept the same features.
FIXED_VIEW_SHARE = 0.25


class Pace(NamedTuple):
    """How often a changing picture is analysed, and how often at most the decoder writes of it."""

    analysis_s: float
    rewrite_s: float


CPU_PACE, GPU_PACE = Pace(1.0, 4.0), Pace(DECODE_INTERVAL_S, DECODE_INTERVAL_S)


class Task(Enum):
    """Each value is a head start in seconds, over other work and over other streams."""

    FIRST = 3.0
    FINAL = 2.0
    SETTLE = 1.0
    FOLLOW = 0.0


def differ(now: Observation, earlier: Observation | None, distance: float) -> bool:
    return earlier is None or float(feature_distance(now.features, earlier.features).max()) > distance


def view_is_fixed(features: np.ndarray, earlier: np.ndarray) -> bool:
    return bool(np.mean(feature_distance(features, earlier) < SAME_SITUATION_DISTANCE) >= FIXED_VIEW_SHARE)


@dataclass
class Watch:
    """What has been seen of one patch of motion, and what has been done about it."""

    span: Span
    seen: Observation
    """The event's newest frame."""
    steady_since: Observation = field(init=False)
    """The oldest frame from which on the picture has stayed the same."""
    ended_s: float = np.inf
    checked_s: float = -np.inf
    rested_s: float = -np.inf
    analysed: Observation | None = None
    first_s: float = field(init=False)
    settled: Observation | None = None

    def __post_init__(self) -> None:
        self.steady_since, self.first_s = self.seen, self.seen.picture.t_s

    @property
    def is_steady(self) -> bool:
        return self.seen.picture.t_s >= self.steady_s

    @property
    def steady_s(self) -> float:
        return max(self.steady_since.picture.t_s + STEADY_S, self.span.start_s + FIRST_STEADY_S)

    @property
    def is_settled(self) -> bool:
        return self.settled is self.steady_since

    @property
    def is_travelling(self) -> bool:
        """A small or dark figure crosses the picture without changing its features much."""
        sensed = self.seen.sensed
        moving = sensed.changed * (self.span.motion > 0)
        if sensed.velocity is None or moving.sum() < MIN_TRAVELLING_MOTION:
            return False
        speeds = np.linalg.norm(resize(sensed.velocity, *moving.shape), axis=2)
        return bool(np.average(speeds, weights=moving) >= MIN_TRAVELLING_SPEED)

    def note(self, span: Span, observation: Observation) -> None:
        self.span = span
        if span.end_s is not None:
            self.ended_s = observation.picture.t_s
        if not span.cut_off:
            self.seen = observation
            if differ(observation, self.steady_since, SAME_PICTURE_DISTANCE) or self.is_travelling:
                self.steady_since = observation

    def next_task(self, pace: Pace) -> tuple[Task, float] | None:
        """With the time at which it is due."""
        span = self.span
        if span.end_s is not None:
            return Task.FINAL, self.ended_s
        if self.analysed is None:
            return Task.FIRST, span.start_s + FIRST_DELAY_S * (not span.follows_cut)
        if self.is_steady and not self.is_settled:
            return Task.SETTLE, max(self.steady_s, self.rested_s + 2 * pace.analysis_s)
        is_new = self.is_travelling or differ(self.seen, self.analysed, SAME_PICTURE_DISTANCE)
        if span.changed_s > self.checked_s:
            interval_s = DECODE_INTERVAL_S if self.checked_s - self.first_s < EARLY_S else pace.analysis_s
            return Task.FOLLOW, self.checked_s + (interval_s if is_new else SLIGHT_CHANGE_S)
        return None

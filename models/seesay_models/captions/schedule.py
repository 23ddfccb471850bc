"""When an event needs the decoder's lane. Plain rules on times and feature distances, no model."""

from dataclasses import dataclass, field
from enum import Enum

import numpy as np

from seesay_models.boundaries.lane import Observation
from seesay_models.boundaries.signals import feature_distance
from seesay_models.boundaries.tracker import Span

DECODE_INTERVAL_S = 0.5
# On a CPU the decoder is still at work when the next decode point comes, so that one is passed over.
CPU_REST_S = 1.0
# Lets whatever opened an event come far enough into view to be recognised.
FIRST_LOOK_DELAY_S = 0.3
STEADY_S = 0.3
# Distances between a cell's ResNet features in two pictures. Noise stays under 0.25; a figure makes 0.8.
SAME_PICTURE_DISTANCE = 0.3
SAME_SITUATION_DISTANCE = 0.55


class Task(Enum):
    """Each value is a head start in seconds, over other work and over other streams."""

    FIRST = 3.0
    FINAL = 2.0
    SETTLE = 1.0
    FOLLOW = 0.0


def differ(now: Observation, earlier: Observation | None, distance: float) -> bool:
    return earlier is None or float(feature_distance(now.features, earlier.features).max()) > distance


@dataclass
class Watch:
    """What has been seen of one event, and what has been done about it."""

    span: Span
    seen: Observation
    """The event's newest frame."""
    steady_since: Observation = field(init=False)
    """The oldest frame from which on the picture has stayed the same."""
    ended_s: float = np.inf
    looked_s: float = -np.inf
    checked: Observation | None = None
    written: Observation | None = None
    settled: Observation | None = None
    said: str = ""
    held_back: bool = False

    def __post_init__(self) -> None:
        self.steady_since = self.seen

    @property
    def is_steady(self) -> bool:
        return self.seen.picture.t_s >= self.steady_since.picture.t_s + STEADY_S

    @property
    def is_settled(self) -> bool:
        return self.settled is self.steady_since

    def note(self, span: Span, observation: Observation) -> None:
        self.span = span
        if span.end_s is not None:
            self.ended_s = observation.picture.t_s
        if not span.cut_off:
            self.seen = observation
            if differ(observation, self.steady_since, SAME_PICTURE_DISTANCE):
                self.steady_since = observation

    def next_task(self, rest_s: float) -> tuple[Task, float] | None:
        """With the time at which it is due. A moving picture is left alone for `rest_s` after the decoder saw it."""
        span = self.span
        if span.end_s is not None:
            return Task.FINAL, self.ended_s
        if not self.said:
            return Task.FIRST, span.start_s + (0 if span.follows_cut else FIRST_LOOK_DELAY_S)
        if self.is_steady and not self.is_settled:
            return Task.SETTLE, self.steady_since.picture.t_s + STEADY_S
        if span.changed_s > self.looked_s or self.held_back:
            if self.written is None and span.follows_cut:
                return Task.FOLLOW, self.looked_s
            rested_s = self.written.picture.t_s + rest_s if self.written else -np.inf
            return Task.FOLLOW, max(self.looked_s + DECODE_INTERVAL_S, rested_s)
        return None

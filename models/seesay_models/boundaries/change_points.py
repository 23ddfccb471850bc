"""Where one action gives way to another although the motion never stops."""

from collections import deque
from dataclasses import dataclass

import cv2
import numpy as np

from seesay_models.boundaries.change import BLOCKS_PER_SIDE
from seesay_models.boundaries.networks import CELLS
from seesay_models.boundaries.sensor import Sensed
from seesay_models.boundaries.signals import by_cell, feature_distance
from seesay_models.picture import resize

SAMPLE_S = 0.1
AFTER_S, BEFORE_S = 1.6, 3.0
# Velocities are averages over the last second, so only the newest are wholly of the time after the change point.
NEWEST_VELOCITY_S = 0.9
MAX_BACKDATING_S = 2.0
MIN_AGE_S, TYPICAL_AGE_S = 3.0, 8.0
# The usual size of each kind of contrast, so that all count alike.
USUAL_LOOK, USUAL_HEADING, USUAL_SPEED = 0.3, 0.4, 0.5
# In picture widths a second: slower than this is noise.
SLOWEST = 0.005


@dataclass(frozen=True)
class _Sample:
    t_s: float
    features: np.ndarray
    features_before: np.ndarray
    """The sum of all earlier samples', so that any stretch's mean takes one subtraction."""
    sums: np.ndarray
    """Over the event's motion: velocity across, velocity down, speed, and 1."""


class ChangePointFinder:
    """Compares an event's look, heading and speed on both sides of a moment."""

    def __init__(self, threshold: float) -> None:
        self._threshold = threshold
        self._samples: deque[_Sample] = deque()
        self._moved_s = np.full(CELLS, -np.inf)
        self._contrasts: deque[tuple[float, float]] = deque(maxlen=5)

    def update(self, sensed: Sensed, motion: np.ndarray, start_s: float) -> float | None:
        """The time of a change point that has just become clear. The longer an event has run, the less it takes."""
        t_s = sensed.t_s
        if self._samples and t_s - self._samples[-1].t_s < SAMPLE_S:
            return None
        last = self._samples[-1] if self._samples else None
        total = last.features_before + last.features if last else np.zeros(sensed.features.shape)
        self._samples.append(_Sample(t_s, sensed.features, total, _sums(sensed, motion)))
        self._moved_s[by_cell(motion).any(1)] = t_s
        while self._samples[0].t_s < t_s - AFTER_S - BEFORE_S:
            self._samples.popleft()
        self._contrasts.append((t_s - AFTER_S, self._contrast(t_s)))
        point_s, contrast = self._contrasts[len(self._contrasts) // 2]
        age_s = point_s - start_s
        is_peak = contrast == max(other for _, other in self._contrasts)
        if is_peak and age_s >= MIN_AGE_S and contrast * age_s / TYPICAL_AGE_S > self._threshold:
            return max(point_s, t_s - MAX_BACKDATING_S)
        return None

    def _contrast(self, t_s: float) -> float:
        before = [sample for sample in self._samples if sample.t_s <= t_s - AFTER_S]
        after = list(self._samples)[len(before) :]
        if not before:
            return 0.0
        first, middle, last = before[0], after[0], after[-1]
        earlier = (middle.features_before - first.features_before) / len(before)
        later = (last.features_before + last.features - middle.features_before) / len(after)
        look = (feature_distance(earlier, later) * (self._moved_s >= first.t_s)).max()
        newest = [sample for sample in after if sample.t_s >= t_s - NEWEST_VELOCITY_S]
        sums = [np.sum([sample.sums for sample in side], 0) for side in (before, newest)]
        (*was, old_speed), (*now, new_speed) = (total[:3] / (total[3] + 0.3) for total in sums)
        heading = np.linalg.norm(np.subtract(was, now)) / (old_speed + new_speed + 4 * SLOWEST)
        speed = abs(np.log((old_speed + SLOWEST) / (new_speed + SLOWEST)))
        return float(look / USUAL_LOOK + heading / USUAL_HEADING + speed / USUAL_SPEED)


def _sums(sensed: Sensed, motion: np.ndarray) -> np.ndarray:
    if sensed.velocity is None:
        return np.zeros(4)
    across, down = cv2.split(resize(sensed.velocity, BLOCKS_PER_SIDE, BLOCKS_PER_SIDE))
    return np.array([*(np.vdot(one, motion) for one in (across, down, cv2.magnitude(across, down))), motion.sum()])

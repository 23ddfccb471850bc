"""A clock's tick, a key frame or the first jolt of a shake can pass for motion, but is over at once."""

import cv2
import numpy as np

from seesay_models.boundaries.change import BLOCKS_PER_SIDE, INTERVAL_S
from seesay_models.boundaries.sensor import Sensed

# One step of change stays in the change map for its interval.
MIN_RUN_S = INTERVAL_S + 0.1
# Something that vanishes between two frames is over at once too. It changes this many blocks in one place.
MIN_SUDDEN_MOTION, SUDDEN_PROBABILITY = 2.5, 0.9
MAX_SUDDEN_SHARE = 0.3
NEIGHBOURHOOD = (5, 5)


class TwitchFilter:
    def __init__(self) -> None:
        self._began_s = np.full((BLOCKS_PER_SIDE, BLOCKS_PER_SIDE), np.inf)

    def __call__(self, sensed: Sensed, moving: np.ndarray, elapsed_s: float) -> np.ndarray:
        """The moving blocks that have kept moving, or are near some that have, or have changed much."""
        if elapsed_s >= MIN_RUN_S:
            return moving  # frames this far apart cannot show how long a change lasted
        kernel = np.ones(NEIGHBOURHOOD, np.uint8)
        self._began_s = np.where(moving, np.minimum(cv2.erode(self._began_s, kernel), sensed.t_s), np.inf)
        sure = (sensed.changed * (sensed.start > SUDDEN_PROBABILITY)).astype(np.float32)
        is_sudden = cv2.boxFilter(sure, -1, NEIGHBOURHOOD, normalize=False) >= MIN_SUDDEN_MOTION
        is_local = np.mean(sensed.changed > 0) <= MAX_SUDDEN_SHARE
        return moving & ((sensed.t_s - self._began_s >= MIN_RUN_S) | (is_sudden & is_local))

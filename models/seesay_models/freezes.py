"""Tells a picture that is stuck from a still scene, whose noise is new at every key frame."""

from collections import deque

import cv2
import numpy as np

from seesay_models.picture import Picture

FROZEN_S = 5.0
# In levels: the mean difference between two codings of one picture, and the largest before something has moved.
REPEAT_LEVELS, MOVED_LEVELS = 0.25, 48
# An encoder that is fed one picture turns it out in a few versions.
VERSIONS = 12


class FreezeWatch:
    def __init__(self) -> None:
        self._versions: deque[np.ndarray] = deque(maxlen=VERSIONS)
        self._new_s = 0.0

    def is_frozen(self, picture: Picture) -> bool:
        now, versions = np.ascontiguousarray(picture.pixels[::2, ::2, 1]), self._versions
        if versions and (now.shape != versions[-1].shape or cv2.norm(now, versions[-1], cv2.NORM_INF) > MOVED_LEVELS):
            versions.clear()
        if all(cv2.norm(now, earlier, cv2.NORM_L1) >= REPEAT_LEVELS * now.size for earlier in versions):
            versions.append(now)
            self._new_s = picture.t_s
        return picture.t_s - self._new_s >= FROZEN_S

"""Tells a picture that is stuck from a still scene, whose noise is new at every key frame.

Between key frames an encoder repeats a still scene exactly, so only key frames are evidence.
"""

from collections import deque

import cv2
import numpy as np

from seesay_models.picture import Picture

FROZEN_S, FROZEN_KEY_FRAMES = 5.0, 4
# In levels: the mean difference between two codings of one picture, and the largest before something has moved.
REPEAT_LEVELS, MOVED_LEVELS = 0.25, 48
# An encoder that is fed one picture turns it out in a few versions.
VERSIONS = 12


class FreezeWatch:
    def __init__(self) -> None:
        self._versions: deque[np.ndarray] = deque(maxlen=VERSIONS)
        self._new_s, self._repeated_key_frames = 0.0, 0
        self._key_frame: int | None = None

    def is_frozen(self, picture: Picture) -> bool:
        now, versions = np.ascontiguousarray(picture.pixels[::2, ::2, 1]), self._versions
        if versions and (now.shape != versions[-1].shape or cv2.norm(now, versions[-1], cv2.NORM_INF) > MOVED_LEVELS):
            versions.clear()
        if all(cv2.norm(now, earlier, cv2.NORM_L1) >= REPEAT_LEVELS * now.size for earlier in versions):
            versions.append(now)
            self._new_s, self._repeated_key_frames = picture.t_s, 0
        elif picture.key_frame is None or picture.key_frame != self._key_frame:
            self._repeated_key_frames += 1
        self._key_frame = picture.key_frame
        return picture.t_s - self._new_s >= FROZEN_S and self._repeated_key_frames >= FROZEN_KEY_FRAMES

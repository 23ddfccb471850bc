"""How far whatever is at each place has lately travelled. One picture cannot tell walking from standing."""

import cv2
import numpy as np

from seesay_models.boundaries.change import THUMBNAIL_PX
from seesay_models.picture import resize

FIELD_PX = 48
MIN_STEP_S, MAX_STEP_S = 0.1, 0.6
MIN_WATCHED_S, MEMORY_S = 0.4, 1.0
PLACES = np.stack(np.meshgrid(*[np.arange(FIELD_PX, dtype=np.float32)] * 2), -1)
AT_REST = np.zeros_like(PLACES)


class PathFlow:
    """Optical flow, averaged along each path, so that a wave of the hand cancels out and a walk does not."""

    def __init__(self) -> None:
        self._flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
        self._flow.setFinestScale(1)
        self._before: tuple[float, np.ndarray] | None = None
        self._velocity, self._watched_s = AT_REST, 0.0

    def update(self, t_s: float, thumbnail: np.ndarray, changed: np.ndarray) -> np.ndarray | None:
        """Velocities in picture widths and heights a second. None while too little has been seen to tell."""
        if self._before is None or t_s - self._before[0] >= MIN_STEP_S:
            grey = cv2.cvtColor(thumbnail, cv2.COLOR_RGB2GRAY)
            (before_s, before), self._before = self._before or (-np.inf, grey), (t_s, grey)
            if t_s - before_s > MAX_STEP_S:
                self._velocity, self._watched_s = AT_REST, 0.0
            else:
                self._advance(float(t_s - before_s), self._way_back(grey, before, changed))
        return self._velocity if self._watched_s >= MIN_WATCHED_S else None

    def _way_back(self, now: np.ndarray, before: np.ndarray, changed: np.ndarray) -> np.ndarray:
        if not changed.any():
            return AT_REST
        back = resize(self._flow.calc(now, before, np.zeros(0)), FIELD_PX, FIELD_PX) / THUMBNAIL_PX
        near_change = cv2.dilate(changed.astype(np.float32), np.ones((3, 3)))
        return back * cv2.resize(near_change, (FIELD_PX, FIELD_PX))[..., None]

    def _advance(self, step_s: float, back: np.ndarray) -> None:
        carried = cv2.remap(self._velocity, PLACES + FIELD_PX * back, np.zeros(0), cv2.INTER_LINEAR)
        self._watched_s += step_s
        new_share = step_s / min(self._watched_s, MEMORY_S)
        self._velocity = (1 - new_share) * carried - new_share * back / step_s

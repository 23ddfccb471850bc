"""Checks every frame's brightness for change, so that only those which tell something are converted and sensed."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace

import cv2
import numpy as np

from seesay_models.picture import Picture, Pixels
from seesay_models.zones import Zone

SIDE_PX = 96
# Well under what the change map needs to see a change.
CHANGED_LEVELS, CHANGED_CELLS = 7, 3
# While the picture changes: every second frame at 15 fps. While it does not: often enough to end events and see drift.
STEP_S, STILL_STEP_S = 0.11, 0.9
# Frames go on passing until motion is seen to have come to rest. After a clock's tick, one will do.
AFTER_MOTION_S, AFTER_TICK_S, TICK_SHARE = 0.85, 0.25, 0.02


class ChangeGate:
    """One stream's. Light to import, as ingest runs it."""

    def __init__(self) -> None:
        self._passed: np.ndarray | None = None
        self._passed_s = self._open_until_s = self._checked_s = -math.inf
        self._had_changed = False
        self._held_back, self._still_s = 0, 0.0
        self._last: Picture | None = None

    def admits(self, t_s: float, luma: np.ndarray) -> bool:
        """`luma` may be of any size. A colour picture will do too."""
        before_s, self._checked_s = self._checked_s, t_s
        cells, elapsed_s = _cells(luma), t_s - self._passed_s
        changed = cells.size
        if self._passed is not None:
            changed = int(np.count_nonzero(cv2.absdiff(cells, self._passed) > CHANGED_LEVELS))
        has_changed = changed >= CHANGED_CELLS
        idle_step_s = AFTER_TICK_S if self._had_changed else STILL_STEP_S
        if 0 <= elapsed_s < (STEP_S if has_changed or t_s <= self._open_until_s else idle_step_s):
            self._held_back += 1
            return False
        if has_changed and (self._had_changed or changed >= TICK_SHARE * cells.size):
            self._open_until_s = t_s + AFTER_MOTION_S
        was_still = has_changed and before_s - self._passed_s >= STEP_S
        self._still_s = t_s - before_s if was_still else 0.0
        self._passed, self._passed_s, self._had_changed = cells, t_s, has_changed
        return True

    def picture(
        self, t_s: float, pixels: Pixels, zones: tuple[Zone, ...] = (), key_frame: int | None = None
    ) -> Picture:
        """Of the frame that was just admitted."""
        held_back, self._held_back = self._held_back, 0
        self._last = Picture(t_s, pixels, zones, key_frame, held_back, self._still_s)
        return self._last

    def closing(self) -> list[Picture]:
        """The last picture again, at the time of the last frame if that was held back, since events end there."""
        if not (self._last and self._held_back):
            return []
        t_s = self._last.t_s + self._checked_s - self._passed_s
        return [replace(self._last, t_s=t_s, held_back=self._held_back - 1, still_s=0.0)]


def admitted(pictures: Iterable[Picture]) -> Iterator[Picture]:
    """Of a video that is already converted."""
    gate = ChangeGate()
    for one in pictures:
        if gate.admits(one.t_s, one.pixels):
            yield gate.picture(one.t_s, one.pixels, one.zones, one.key_frame)
    yield from gate.closing()


def _cells(luma: np.ndarray) -> np.ndarray:
    # Area scaling is fast only by whole factors.
    doubled = cv2.resize(luma, (2 * SIDE_PX, 2 * SIDE_PX))
    grey = doubled if doubled.ndim == 2 else cv2.cvtColor(doubled, cv2.COLOR_RGB2GRAY)
    return cv2.resize(grey, (SIDE_PX, SIDE_PX), interpolation=cv2.INTER_AREA)

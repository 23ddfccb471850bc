"""The change map: where the picture differs from a moment ago, once exposure and shake are taken out."""

from collections import deque
from dataclasses import dataclass

import cv2
import numpy as np

from seesay_models.picture import Pixels

THUMBNAIL_PX = 192
BLOCKS_PER_SIDE = 24
BLOCK_PIXELS = (THUMBNAIL_PX // BLOCKS_PER_SIDE) ** 2
# A fixed interval, not the previous frame, so that motion looks the same at any frame rate.
INTERVAL_S = 0.25
CHANGED_LEVELS = 12.0
NOISE_MARGIN = 4.0
CHANGED_BLOCK_SHARE = 0.1
GREY_COLOURFULNESS = 0.01
MAX_GAIN = 2.5
MAX_SHAKE_PX = 6.0


def thumbnail_of(pixels: Pixels) -> np.ndarray:
    # Area scaling is fast only by whole factors.
    doubled = cv2.resize(pixels, (2 * THUMBNAIL_PX, 2 * THUMBNAIL_PX))
    return cv2.resize(doubled, (THUMBNAIL_PX, THUMBNAIL_PX), interpolation=cv2.INTER_AREA)


@dataclass(frozen=True)
class Change:
    """Each array has one value a block."""

    share: np.ndarray
    """Of pixels that changed, with exposure and shake taken out."""
    unsteadied_share: np.ndarray
    """The same with shake left in, since a pan begins like a shake."""
    structure: np.ndarray
    """Change in local contrast, which a switch of lighting hardly causes."""
    step_levels: np.ndarray
    """Plain difference from the previous frame."""
    step_structure: np.ndarray
    """Change in local contrast from the previous frame."""
    detail: np.ndarray
    """Local contrast itself. Black bars and blank walls look the same on both sides of a cut."""
    switched: bool
    """Whether the camera has gone from colour to infrared or back, which changes each thing's shade differently."""

    @property
    def blocks(self) -> np.ndarray:
        return self.unsteadied_share > CHANGED_BLOCK_SHARE


class _Frame:
    def __init__(self, t_s: float, thumbnail: np.ndarray) -> None:
        self.t_s = t_s
        self.colour = cv2.blur(thumbnail, (3, 3))
        self.block_colour = _by_block(self.colour).reshape(-1, 3).astype(np.float32) + 8
        self.colourfulness = float((self.block_colour / self.block_colour.mean(1, keepdims=True)).std(0).mean())
        half = (THUMBNAIL_PX // 2, THUMBNAIL_PX // 2)
        grey = cv2.resize(cv2.cvtColor(self.colour, cv2.COLOR_RGB2GRAY), half, interpolation=cv2.INTER_AREA)
        detail = grey.astype(np.float32) - cv2.blur(grey.astype(np.float32), (7, 7))
        self.contrast = detail / (cv2.blur(np.abs(detail), (7, 7)) + 3)


class ChangeMap:
    def __init__(self) -> None:
        self._recent: deque[_Frame] = deque()

    def update(self, t_s: float, thumbnail: np.ndarray) -> Change:
        now = _Frame(t_s, thumbnail)
        previous = self._recent[-1] if self._recent else now
        self._recent.append(now)
        while len(self._recent) > 2 and t_s - self._recent[1].t_s >= INTERVAL_S:
            self._recent.popleft()
        before = self._recent[0]

        gains = np.sort((now.block_colour / before.block_colour).T)
        gain = gains[:, gains.shape[1] // 2].clip(1 / MAX_GAIN, MAX_GAIN)
        exposed = cv2.transform(before.colour, np.column_stack([np.diag(gain), 8 * (gain - 1)]))
        share = unsteadied_share = _changed_share(now.colour, exposed)
        if np.mean(share > CHANGED_BLOCK_SHARE) > 0.02:
            shift = 2 * np.array(cv2.phaseCorrelate(before.contrast.copy(), now.contrast.copy())[0])
            if 0.2 < np.abs(shift).max() < MAX_SHAKE_PX:
                moved = cv2.warpAffine(
                    exposed, np.column_stack([np.eye(2), shift]), exposed.shape[:2], borderMode=cv2.BORDER_REPLICATE
                )
                share = min(share, _changed_share(now.colour, moved), key=np.sum)
        return Change(
            share,
            unsteadied_share,
            _by_block(cv2.absdiff(now.contrast, before.contrast)),
            _by_block(_levels(now.colour, previous.colour).astype(np.float32)),
            _by_block(cv2.absdiff(now.contrast, previous.contrast)),
            _by_block(np.abs(now.contrast) + np.abs(previous.contrast)) / 2,
            _is_grey_beside(now, before) or _is_grey_beside(before, now),
        )


def _is_grey_beside(frame: _Frame, other: _Frame) -> bool:
    return frame.colourfulness < min(GREY_COLOURFULNESS, other.colourfulness / 3)


def _levels(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    red, green, blue = cv2.split(cv2.absdiff(first, second))
    return cv2.max(cv2.max(red, green), blue)


def _changed_share(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    levels = _levels(first, second)
    sampled = levels[::6, ::6].ravel()
    noise = float(np.sort(sampled, kind="stable")[len(sampled) // 4])
    threshold = min(max(CHANGED_LEVELS, NOISE_MARGIN * noise), 2.5 * CHANGED_LEVELS)
    return _by_block(cv2.threshold(levels, threshold, BLOCK_PIXELS, cv2.THRESH_BINARY)[1]) / np.float32(BLOCK_PIXELS)


def _by_block(values: np.ndarray) -> np.ndarray:
    return cv2.resize(values, (BLOCKS_PER_SIDE, BLOCKS_PER_SIDE), interpolation=cv2.INTER_AREA)

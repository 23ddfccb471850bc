"""The picture as it last was at rest, by which a thing that is left or taken shows."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from seesay_models.boundaries.change import THUMBNAIL_PX, thumbnail_of
from seesay_models.picture import Pixels, Region, crop
from seesay_models.scene.motion import outside

CHANGED_LEVELS = 28
# In shares of the picture.
SMALLEST, LARGEST = 0.0015, 0.2
SPECK = np.ones((3, 3), np.uint8)


class Difference(NamedTuple):
    box: Region
    is_new: bool
    pixels: Pixels
    """The picture that has the thing in it."""


class Background:
    def __init__(self) -> None:
        self._pixels: Pixels | None = None
        self._hidden: list[Region] = []

    def update(self, pixels: Pixels, figures: Sequence[Region]) -> Difference | None:
        """Of a picture at rest. What is behind a figure stays as it was last seen."""
        before, hidden, self._pixels = self._pixels, self._hidden, pixels.copy() if figures else pixels
        if before is None or before.shape != pixels.shape:
            self._hidden = list(figures)
            return None
        for box in figures:
            crop(self._pixels, box)[:] = crop(before, box)
        self._hidden = [box for box in hidden if any(box.overlap(figure) for figure in figures)]
        old, new = (thumbnail_of(one).astype(np.float32) for one in (before, pixels))
        old *= np.median((new[::8, ::8] + 8) / (old[::8, ::8] + 8), (0, 1))
        differs = np.abs(new - old).max(2) > CHANGED_LEVELS
        mask = cv2.morphologyEx(
            (differs & outside(differs, [*figures, *hidden])).astype(np.uint8), cv2.MORPH_OPEN, SPECK
        )
        count, labels, stats, _ = cv2.connectedComponentsWithStats(mask)
        if count < 2:
            return None
        largest = 1 + int(stats[1:, cv2.CC_STAT_AREA].argmax())
        *box, area = stats[largest] / (*[THUMBNAIL_PX] * 4, THUMBNAIL_PX**2)
        if not SMALLEST <= area <= LARGEST or area < mask.mean() / 2:  # light, or a pan, changes many places
            return None
        # The picture that has the thing has its outline.
        outline = cv2.morphologyEx((labels == largest).astype(np.uint8), cv2.MORPH_GRADIENT, SPECK) > 0
        had, has = (cv2.morphologyEx(one, cv2.MORPH_GRADIENT, SPECK)[outline].mean() for one in (old, new))
        return Difference(Region(*map(float, box)), bool(has > had), pixels if has > had else before)

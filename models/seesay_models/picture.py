"""What goes into the pipeline."""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]
"""Height x width x 3, RGB, upright, square pixels."""


@dataclass(frozen=True, eq=False)
class Picture:
    t_s: float
    pixels: Pixels


class Region(NamedTuple):
    """A rectangle in shares of the picture's width and height."""

    x: float
    y: float
    w: float
    h: float


WHOLE_PICTURE = Region(0.0, 0.0, 1.0, 1.0)


def resize(pixels: np.ndarray, width: int, height: int) -> np.ndarray:
    shrinks_much = pixels.shape[1] > 1.5 * width or pixels.shape[0] > 1.5 * height
    return cv2.resize(
        pixels, (width, height), interpolation=cv2.INTER_AREA if shrinks_much else cv2.INTER_CUBIC
    )

"""What goes into the pipeline."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from seesay_models.zones import Zone

IMAGENET_MEAN, IMAGENET_STD = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)
VIEW_MARGIN = 1.3
STRAY_SHARE = 0.03
KEY_FRAME_PX, KEY_FRAME_QUALITY = 640, 75

Pixels = NDArray[np.uint8]
"""Height x width x 3, RGB, upright, square pixels."""


@dataclass(frozen=True, eq=False)
class Picture:
    t_s: float
    pixels: Pixels
    zones: tuple[Zone, ...] = ()
    key_frame: int | None = None
    """In a camera's video, the number of the key frame that it is built on."""
    held_back: int = 0
    """Frames since the last picture that were checked for change, and told nothing new."""
    still_s: float = 0.0
    """If it ends a stillness, how long before it the last of those frames was."""


class Region(NamedTuple):
    """A rectangle in shares of the picture's width and height."""

    x: float
    y: float
    w: float
    h: float

    @classmethod
    def around(cls, mass: np.ndarray) -> "Region":
        """Where a map of the picture has its mass, but for a stray bit on each side."""
        limits = np.array([STRAY_SHARE, 1 - STRAY_SHARE]) * mass.sum()
        (left, right), (top, bottom) = (np.searchsorted(mass.sum(axis).cumsum(), limits).tolist() for axis in (0, 1))
        height, width = mass.shape
        return cls(left / width, top / height, (right + 1 - left) / width, (bottom + 1 - top) / height)

    @classmethod
    def enclosing(cls, regions: Iterable["Region"]) -> "Region":
        return reduce(cls.union, regions)

    @property
    def area(self) -> float:
        return self.w * self.h

    @property
    def centre(self) -> tuple[float, float]:
        return self.x + self.w / 2, self.y + self.h / 2

    def widened(self, margin: float) -> "Region":
        return Region(self.x - margin, self.y - margin, self.w + 2 * margin, self.h + 2 * margin)

    def overlap(self, other: "Region") -> float:
        across = min(self.x + self.w, other.x + other.w) - max(self.x, other.x)
        return max(0, across) * max(0, min(self.y + self.h, other.y + other.h) - max(self.y, other.y))

    def union(self, other: "Region") -> "Region":
        x, y = min(self.x, other.x), min(self.y, other.y)
        right, bottom = max(self.x + self.w, other.x + other.w), max(self.y + self.h, other.y + other.h)
        return Region(x, y, right - x, bottom - y)


WHOLE_PICTURE = Region(0.0, 0.0, 1.0, 1.0)


def resize(pixels: np.ndarray, width: int, height: int) -> np.ndarray:
    shrinks_much = pixels.shape[1] > 1.5 * width or pixels.shape[0] > 1.5 * height
    return cv2.resize(pixels, (width, height), interpolation=cv2.INTER_AREA if shrinks_much else cv2.INTER_CUBIC)


def key_frame(pixels: Pixels) -> bytes:
    scale = min(1, KEY_FRAME_PX / max(pixels.shape))
    small = resize(pixels, max(1, round(scale * pixels.shape[1])), max(1, round(scale * pixels.shape[0])))
    return cv2.imencode(".jpg", small[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, KEY_FRAME_QUALITY])[1].tobytes()


def pixels_of(jpeg: bytes) -> Pixels:
    return np.asarray(cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR_RGB), np.uint8)


def crop(pixels: np.ndarray, region: Region) -> np.ndarray:
    height, width = pixels.shape[:2]
    left, top = min(int(region.x * width), width - 1), min(int(region.y * height), height - 1)
    return pixels[top : top + max(1, round(region.h * height)), left : left + max(1, round(region.w * width))]


def view_around(region: Region, pixels: Pixels, least_share: float) -> Region:
    """A square with room around the region, for the still parts of whatever moves in it."""
    height, width = pixels.shape[:2]
    side = max(VIEW_MARGIN * max(region.w * width, region.h * height), least_share * min(width, height))
    w, h = min(1, side / width), min(1, side / height)
    x = min(max(0, region.x + (region.w - w) / 2), 1 - w)
    y = min(max(0, region.y + (region.h - h) / 2), 1 - h)
    return Region(x, y, w, h)

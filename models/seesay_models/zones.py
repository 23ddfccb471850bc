"""The parts of a camera's picture to watch or to ignore."""

from functools import lru_cache
from typing import Literal, NamedTuple

import cv2
import numpy as np

# Around a watched zone, this share of the picture stays sharp, so that whoever steps into it is seen whole.
WATCHED_MARGIN = 0.2
BLUR_CELLS = 6


class Zone(NamedTuple):
    mode: Literal["watch", "ignore", "label"]
    points: tuple[tuple[float, float], ...]
    """A polygon, in shares of the picture's width and height."""
    name: str | None = None

    @property
    def spread(self) -> float:
        """The area of its convex hull, which unlike its own is not zero for a figure of eight."""
        return cv2.contourArea(cv2.convexHull(np.array(self.points, np.float32)))

    def holds(self, x: float, y: float) -> bool:
        return cv2.pointPolygonTest(np.array(self.points, np.float32), (x, y), False) >= 0


def masking(zones: tuple[Zone, ...]) -> tuple[Zone, ...]:
    return tuple(zone for zone in zones if zone.mode != "label")


@lru_cache(256)
def covered(zones: tuple[Zone, ...], height: int, width: int, margin: float = 0) -> np.ndarray:
    """1 inside the watched zones, or everywhere if there is none, but for the ignored ones."""
    mask = np.full((height, width), all(zone.mode == "ignore" for zone in zones), np.uint8)
    for zone in sorted(zones, key=lambda zone: zone.mode == "ignore"):
        polygon = [np.round(np.array(zone.points) * (width, height) - 0.5).astype(np.int32)]
        cv2.fillPoly(mask, polygon, int(zone.mode == "watch"))
        if zone.mode == "watch" and margin:
            cv2.polylines(mask, polygon, True, 1, max(1, round(2 * margin * min(height, width))))
    return mask


def blurred_outside(pixels: np.ndarray, zones: tuple[Zone, ...]) -> np.ndarray:
    """A blur keeps the scene's light, by which a change of exposure is told from motion."""
    height, width = pixels.shape[:2]
    cells = cv2.resize(pixels[::4, ::4], (BLUR_CELLS, BLUR_CELLS), interpolation=cv2.INTER_AREA)
    return cv2.copyTo(pixels, covered(zones, height, width, WATCHED_MARGIN), cv2.resize(cells, (width, height)))

"""How a part of the picture moves, from the change map and the optical flow."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np

from seesay_models.boundaries.lane import Observation
from seesay_models.picture import Region, crop

# The camera itself is moving when this much of the picture changes away from the figures.
MOVING_CAMERA_SHARE = 0.4


@dataclass(frozen=True, eq=False)
class Motion:
    change: float
    """The share of its pixels that changed."""
    velocity: tuple[float, float]
    """In picture widths and heights a second."""
    speed: float | None = None
    """In its own lengths a second, against the background. None while too little flow has been seen."""
    sinking: float = 0.0
    """The same for the part of it that goes down fastest."""
    agitation: float = 0.0
    """How much the speeds of its parts differ, which a moving camera adds nothing to."""


def length_of(box: Region, seen: Observation) -> float:
    height, width = seen.picture.pixels.shape[:2]
    return max(box.w * width, box.h * height, 1)


def motion_in(seen: Observation, box: Region) -> Motion:
    changed, flow = crop(seen.fine_change, box), seen.sensed.velocity
    change = cv2.mean(changed)[0]
    if flow is None:
        return Motion(change, (0.0, 0.0))
    trunk = crop(flow, Region(box.x + 0.2 * box.w, box.y + 0.1 * box.h, 0.6 * box.w, 0.7 * box.h))
    (height, width), length = seen.picture.pixels.shape[:2], length_of(box, seen)
    mean, spread = (one.ravel().tolist() for one in cv2.meanStdDev(trunk))
    ranked = np.sort(trunk.reshape(-1, 2).T)
    (across, down), fastest = ranked[:, ranked.shape[1] // 2].tolist(), ranked[1, round(0.85 * (ranked.shape[1] - 1))]
    background = seen.background_velocity
    speed = math.hypot((across - background[0]) * width, (down - background[1]) * height) / length
    sinking = max(0, float(fastest) - background[1]) * height / length
    return Motion(
        change, (mean[0], mean[1]), speed, sinking, math.hypot(spread[0] * width, spread[1] * height) / length
    )


def outside(blocks: np.ndarray, boxes: Iterable[Region]) -> np.ndarray:
    """A map of the picture, as True away from the boxes."""
    away = np.ones(blocks.shape, bool)
    for box in boxes:
        left, top = max(0, box.x - 0.02), max(0, box.y - 0.02)
        crop(away, Region(left, top, box.w + 0.07, box.h + 0.07))[:] = False
    return away


def camera_moves(seen: Observation, figures: Iterable[Region]) -> bool:
    """Rain changes as much of the picture, and is taken for the same."""
    background = seen.sensed.changed[outside(seen.sensed.changed, figures)]
    return background.size > 0 and float(np.mean(background > 0)) > MOVING_CAMERA_SHARE


def largest_blob(motion: np.ndarray) -> tuple[Region, float] | None:
    """With its motion, in whole blocks changed."""
    count, labels = cv2.connectedComponents((motion > 0.05).astype(np.uint8))
    if count < 2:
        return None
    masses = np.bincount(labels.ravel(), motion.ravel())[1:]
    return Region.around(motion * (labels == 1 + masses.argmax())), float(masses.max())

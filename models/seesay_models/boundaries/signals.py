"""What the ODE is told about each cell of each frame.

Features enter only as distances between frames, so one set of boundary weights serves every ResNet.
"""

from dataclasses import dataclass

import numpy as np

from seesay_models.boundaries.change import BLOCKS_PER_SIDE, Change, ChangeMap, thumbnail_of
from seesay_models.boundaries.networks import CELLS_PER_SIDE, FeatureExtractor
from seesay_models.picture import Picture

BLOCKS_PER_CELL = BLOCKS_PER_SIDE // CELLS_PER_SIDE
SIGNALS = 11
FEATURE_MEMORIES_S = (1e-3, 0.5, 3.0)
# Slow drift, which the change map cannot see, still reaches the features this often.
MAX_FEATURE_AGE_S = 2.0
# While only a small part of the picture changes, they are made no more often than this. A cut gets them at once.
MIN_FEATURE_AGE_S, STEP_LEVELS, SMALL_PART = 0.1, 8.0, 0.15


@dataclass(frozen=True)
class Reading:
    elapsed_s: float
    thumbnail: np.ndarray
    change: Change
    features: np.ndarray
    signals: np.ndarray
    """Cells x SIGNALS."""


def by_cell(blocks: np.ndarray) -> np.ndarray:
    cells = blocks.reshape(CELLS_PER_SIDE, BLOCKS_PER_CELL, CELLS_PER_SIDE, BLOCKS_PER_CELL)
    return cells.swapaxes(1, 2).reshape(CELLS_PER_SIDE**2, -1)


def feature_distance(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.linalg.norm(first - second, axis=-1)


class SignalReader:
    def __init__(self, extractor: FeatureExtractor) -> None:
        self._extractor = extractor
        self._change_map = ChangeMap()
        self._t_s: float | None = None
        self._features = np.empty(0)
        self._features_s = -np.inf
        self._are_stale = False
        self._averages: np.ndarray = np.empty(0)
        self._novelty, self._novelty_s = np.empty(0), 0.0

    def read(self, picture: Picture) -> Reading:
        thumbnail = thumbnail_of(picture.pixels)
        change = self._change_map.update(picture.t_s, thumbnail)
        self._are_stale |= bool(change.blocks.any() and change.step_levels.max() > 1)
        age_s = picture.t_s - self._features_s
        is_due = age_s >= MIN_FEATURE_AGE_S or np.mean(change.step_levels > STEP_LEVELS) > SMALL_PART
        if (self._are_stale and is_due) or age_s > MAX_FEATURE_AGE_S:
            self._features, self._features_s, self._are_stale = self._extractor(thumbnail), picture.t_s, False
        if self._t_s is None:
            self._t_s = self._novelty_s = picture.t_s
            self._averages = np.stack([self._features] * len(FEATURE_MEMORIES_S))
        elapsed_s, self._t_s = picture.t_s - self._t_s, picture.t_s
        if not self._are_stale:
            self._update_novelty(picture.t_s)
        signals = [
            np.sqrt(by_cell(change.share).mean(1)),
            by_cell(change.share).max(1),
            np.sqrt(by_cell(change.unsteadied_share).mean(1)),
            by_cell(change.structure).mean(1),
            by_cell(change.structure).max(1),
            np.log1p(by_cell(change.step_levels).mean(1)) / 4,
            by_cell(change.step_structure).mean(1),
            by_cell(change.detail).mean(1),
            *self._novelty,
        ]
        return Reading(elapsed_s, thumbnail, change, self._features, np.stack(signals, 1).astype(np.float32))

    def _update_novelty(self, t_s: float) -> None:
        self._novelty = feature_distance(self._averages, self._features)
        for average, memory_s in zip(self._averages, FEATURE_MEMORIES_S, strict=True):
            average += float(1 - np.exp((self._novelty_s - t_s) / memory_s)) * (self._features - average)
        self._novelty_s = t_s

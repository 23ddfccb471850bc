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
MAX_FEATURE_AGE_S = 3.0
# While the picture changes, they are made no more often than this. What may be a cut gets them at once: a step that
# changes this much more of the picture than the last one did.
MIN_FEATURE_AGE_S, STEP_LEVELS, JUMP_SHARE = 0.22, 8.0, 0.12


@dataclass(frozen=True)
class FrameSignals:
    elapsed_s: float
    thumbnail: np.ndarray
    change: Change
    features: np.ndarray
    signals: np.ndarray
    """Cells x SIGNALS."""


def by_cell(blocks: np.ndarray) -> np.ndarray:
    """Of a map, or of a stack of them."""
    cells = blocks.reshape(-1, CELLS_PER_SIDE, BLOCKS_PER_CELL, CELLS_PER_SIDE, BLOCKS_PER_CELL)
    return cells.swapaxes(2, 3).reshape(*blocks.shape[:-2], CELLS_PER_SIDE**2, -1)


def feature_distance(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    difference = first - second
    return np.sqrt(np.vecdot(difference, difference))


class SignalReader:
    def __init__(self, extractor: FeatureExtractor) -> None:
        self._extractor = extractor
        self._change_map = ChangeMap()
        self._t_s: float | None = None
        self._features = np.empty(0)
        self._features_s = -np.inf
        self._are_stale, self._step_share = False, 0.0
        self._averages: np.ndarray = np.empty(0)
        self._novelty, self._novelty_s = np.empty(0), 0.0

    def read(self, picture: Picture) -> FrameSignals:
        thumbnail = thumbnail_of(picture.pixels)
        change = self._change_map.update(picture.t_s, thumbnail)
        self._are_stale |= bool(change.blocks.any() and change.step_levels.max() > 1)
        age_s = picture.t_s - self._features_s
        before, self._step_share = self._step_share, float(np.mean(change.step_levels > STEP_LEVELS))
        is_due = age_s >= MIN_FEATURE_AGE_S or abs(self._step_share - before) > JUMP_SHARE
        if (self._are_stale and is_due) or age_s > MAX_FEATURE_AGE_S:
            self._features, self._features_s, self._are_stale = self._extractor(thumbnail), picture.t_s, False
        if self._t_s is None:
            self._t_s = self._novelty_s = picture.t_s
            self._averages = np.stack([self._features] * len(FEATURE_MEMORIES_S))
        elapsed_s, self._t_s = picture.t_s - self._t_s, picture.t_s
        if not self._are_stale:
            self._update_novelty(picture.t_s)
        maps = (change.share, change.unsteadied_share, change.structure, change.step_levels, change.step_structure)
        cells = by_cell(np.stack([*maps, change.detail]))
        share, unsteadied, structure, levels, step_structure, detail = cells.mean(2)
        most_share, most_structure = cells[0:3:2].max(2)
        signals = [np.sqrt(share), most_share, np.sqrt(unsteadied), structure, most_structure, np.log1p(levels) / 4]
        signals += [step_structure, detail, *self._novelty]
        return FrameSignals(elapsed_s, thumbnail, change, self._features, np.array(signals, np.float32).T)

    def _update_novelty(self, t_s: float) -> None:
        self._novelty = feature_distance(self._averages, self._features)
        for average, memory_s in zip(self._averages, FEATURE_MEMORIES_S, strict=True):
            average += float(1 - np.exp((self._novelty_s - t_s) / memory_s)) * (self._features - average)
        self._novelty_s = t_s

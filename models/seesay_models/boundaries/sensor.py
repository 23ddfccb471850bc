"""Everything that is measured on a frame before any event is decided."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from seesay_models.boundaries.flow import PathFlow
from seesay_models.boundaries.networks import CELLS, CELLS_PER_SIDE, STATE_WIDTH, FeatureExtractor
from seesay_models.boundaries.signals import BLOCKS_PER_CELL, SignalReader
from seesay_models.picture import Picture

CUT_PROBABILITY = 0.5


@dataclass(frozen=True, eq=False)
class Sensed:
    t_s: float
    changed: np.ndarray
    """The share of each block's pixels that changed, or 0 where it is too few to count."""
    start: np.ndarray
    """For each block, the probability that something is really happening there."""
    cut: float
    """The probability that this frame is of another scene than the last."""
    features: np.ndarray
    velocity: np.ndarray | None


class Sensor:
    def __init__(self, extractor: FeatureExtractor, ode: Callable[..., list[np.ndarray]]) -> None:
        self._reader, self._flow = SignalReader(extractor), PathFlow()
        self._ode, self._state = ode, np.zeros((1, CELLS, STATE_WIDTH), np.float32)

    def __call__(self, picture: Picture) -> Sensed:
        t_s, measured = picture.t_s, self._reader.read(picture)
        self._state, logits, _ = self._ode(
            self._state, np.array([measured.elapsed_s], np.float32), measured.signals[None]
        )
        start, end = (0.5 + 0.5 * np.tanh(logits[0].T / 2)).reshape(2, CELLS_PER_SIDE, CELLS_PER_SIDE)
        change = measured.change
        if end.mean() > CUT_PROBABILITY:
            self._flow = PathFlow()
        return Sensed(
            t_s,
            change.unsteadied_share * (change.blocks & (not change.switched)),
            start.repeat(BLOCKS_PER_CELL, 0).repeat(BLOCKS_PER_CELL, 1),
            float(end.mean()),
            measured.features,
            self._flow.update(t_s, measured.thumbnail, change.blocks),
        )

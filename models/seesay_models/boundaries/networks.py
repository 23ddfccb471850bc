"""The lane's two networks as it runs them: exported, on one core of the CPU, whatever the device."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from seesay_models.picture import Pixels, resize
from seesay_models.runtime.onnx_session import OnnxSession

INPUT_PX = 96
CELLS_PER_SIDE = INPUT_PX // 16
CELLS, STATE_WIDTH = CELLS_PER_SIDE**2, 32


@dataclass(frozen=True)
class LaneSpec:
    """All that another process needs to run lanes."""

    resnet: Path
    ode: Path
    turn_threshold: float
    analysis_s: float
    """How often a picture that goes on changing is analysed."""


class FeatureExtractor:
    def __init__(self, export: Path) -> None:
        self.network = OnnxSession(export, 1)

    def __call__(self, pixels: Pixels) -> np.ndarray:
        """One unit vector a cell, row by row."""
        (cells,) = self.network(resize(pixels, INPUT_PX, INPUT_PX)[None])[0]
        return cells / np.linalg.norm(cells, axis=1, keepdims=True).clip(1e-12)

"""One stream's per-frame work. It never hears from the decoder."""

from dataclasses import dataclass

import numpy as np
import torch

from seesay_models.boundaries.features import CELLS_PER_SIDE, FeatureExtractor
from seesay_models.boundaries.ode import BoundaryOde
from seesay_models.boundaries.signals import BLOCKS_PER_CELL, SignalReader
from seesay_models.boundaries.tracker import EventTracker, Span, TrackerOptions
from seesay_models.picture import Picture


@dataclass(frozen=True, eq=False)
class Observation:
    picture: Picture
    features: np.ndarray
    spans: list[Span]


class FrameLane:
    def __init__(self, extractor: FeatureExtractor, ode: BoundaryOde, options: TrackerOptions) -> None:
        self._reader = SignalReader(extractor)
        self._ode, self._state = ode, ode.initial_state()
        self._tracker = EventTracker(options)

    @torch.inference_mode()
    def observe(self, picture: Picture) -> Observation:
        reading = self._reader.read(picture)
        signals = torch.from_numpy(reading.signals)[None]
        self._state, logits, _ = self._ode(self._state, torch.tensor([reading.elapsed_s]), signals)
        heads = logits[0].sigmoid().T.reshape(2, CELLS_PER_SIDE, CELLS_PER_SIDE).numpy()
        start, end = heads.repeat(BLOCKS_PER_CELL, 1).repeat(BLOCKS_PER_CELL, 2)
        spans = self._tracker.update(picture.t_s, reading.change.blocks, start, end)
        return Observation(picture, reading.features, spans)

    def finish(self) -> list[Span]:
        return self._tracker.finish()

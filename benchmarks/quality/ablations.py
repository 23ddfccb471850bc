"""Each stage of captioning switched off, by patching it out of the product's own pipeline."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from unittest.mock import patch

import numpy as np

from benchmarks.rig.cache import RememberingModels
from seesay_models.boundaries.sensor import Sensed
from seesay_models.captions.writer import FrameWriter
from seesay_models.memory.bank import MemoryBank
from seesay_models.memory.concepts import CONCEPTS, PLACES, Concepts
from seesay_models.scene.tracks import Tracker

CUT_SHARE = 0.45


def without_ode(frames: list[Sensed], cut_share: float = CUT_SHARE) -> Iterator[Sensed]:
    """Every changed block is real, and a cut is a jump in the share of blocks that changed."""
    before = 0.0
    for sensed in frames:
        share = float(np.mean(sensed.changed > 0))
        yield replace(sensed, start=np.ones_like(sensed.start), cut=float(share - before > cut_share))
        before = share


def _no_ode() -> AbstractContextManager:
    sensed = RememberingModels.sensed
    return patch.object(RememberingModels, "sensed", lambda *arguments: list(without_ode(sensed(*arguments))))


@contextmanager
def _no_memory() -> Iterator[None]:
    """No concept, place or sentence is retrieved. The scores that only support other sources' claims are neutral."""
    fused = MemoryBank._fused
    scores = {name: -10.0 if concept.says else 0.0 for name, concept in CONCEPTS.items()}
    with (
        patch.object(Concepts, "scores", lambda *_: dict(scores)),
        patch.object(Concepts, "place", lambda *_: (PLACES[0], 0.0)),
        patch.object(Concepts, "thing", lambda *_: ("", 0.0)),
        patch.object(MemoryBank, "_fused", lambda *arguments: replace(fused(*arguments), statements={}, learned=[])),
    ):
        yield


ABLATIONS: dict[str, Callable[[], AbstractContextManager]] = {
    "decoder": lambda: patch.object(FrameWriter, "is_needed", lambda *_: False),
    "memory": _no_memory,
    "tracks": lambda: patch.object(Tracker, "update", lambda *_: []),
    "ODE": _no_ode,
}

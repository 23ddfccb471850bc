"""What is kept of a look, for search, alerts and corrections. Using it takes no model."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from seesay_models.words import key_words

Vector = NDArray[np.float32]
"""Of unit length, in the space that pictures and phrases share."""

# SigLIP2's own scale from cosine to logit.
LOGIT_SCALE = 112.0
MOST_KEPT = 8


@dataclass(frozen=True, eq=False)
class Sight:
    t_s: float
    vector: Vector = field(repr=False)
    best_logit: float
    """Of the shared memory's best entry: what a phrase that fits this picture scores."""
    beliefs: dict[str, float] = field(default_factory=dict)
    """The memory's likeliest phrases, once the detector and the motion have had their say."""
    phrase: str = ""
    """What was made of it."""
    confidence: float = 0.0
    jpeg: bytes = field(default=b"", repr=False)

    def margin(self, phrase: Vector) -> float:
        return LOGIT_SCALE * float(self.vector @ phrase) - self.best_logit


def key_sight(sights: Sequence[Sight], caption: str) -> Sight:
    """The one that best shows what a caption says, and of those the surest, with the lead to later ones."""
    said = key_words(caption)
    return max(sights, key=lambda one: (len(said & key_words(one.phrase)), one.confidence + one.t_s / 100))


def mean_vector(sights: Sequence[Sight]) -> Vector:
    total = np.sum([one.vector for one in sights], 0, np.float32)
    return np.asarray(total / np.linalg.norm(total))


def distinct(sights: Sequence[Sight]) -> list[Sight]:
    """The clearest sight of each thing that was believed."""
    clearest = {}
    for one in sorted(sights, key=lambda one: max(one.beliefs.values(), default=0)):
        clearest[next(iter(one.beliefs), ""), one.phrase] = one
    return sorted(list(clearest.values())[-MOST_KEPT:], key=lambda one: one.t_s)

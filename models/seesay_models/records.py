"""What is kept of an analysed frame, for search, rules and corrections. Using it takes no model."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from seesay_models.picture import Region

Vector = NDArray[np.float32]
"""A picture's has unit length. A phrase's is as long as its model's logit scale, so their product is a logit."""

LIKELY = 0.5
# A phrase that fits a picture this much worse than its best description has nothing to do with it.
UNRELATED_LOGITS = -9.0
# A frame like one that is kept already is kept too only when this much later.
SAME_COSINE, RENEWED_S = 0.95, 8.0


@dataclass(frozen=True)
class Tracked:
    track_id: int
    name: str
    box: Region
    zones: tuple[str, ...] = ()


@dataclass(frozen=True)
class Facts:
    """What stands behind a caption."""

    tags: dict[str, float] = field(default_factory=dict)
    """The main one first."""
    objects: tuple[Tracked, ...] = ()
    counts: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class FrameRecord:
    t_s: float
    vector: Vector = field(repr=False)
    best_logit: float
    """Of the shared memory's best entry: what a phrase that fits this picture scores."""
    claims: dict[str, float] = field(default_factory=dict)
    """Each as a phrase, with its probability."""
    caption: str = ""
    confidence: float = 0.0
    jpeg: bytes = field(default=b"", repr=False)
    facts: Facts = field(default_factory=Facts)
    close_view: bytes = field(default=b"", repr=False)
    """A JPEG of where the action is, if that is small and a larger model may be shown it."""

    def without_pictures(self) -> "FrameRecord":
        return replace(self, jpeg=b"", close_view=b"")

    def is_news(self, kept: Sequence["FrameRecord"]) -> bool:
        """Only such a frame is stored, and so only it is shown to the rules: a trial then sees what they saw."""
        recent = [one for one in kept if self.t_s - one.t_s < RENEWED_S]
        known = {claim for one in recent for claim, chance in one.claims.items() if chance >= LIKELY}
        has_new_claim = any(chance >= LIKELY and claim not in known for claim, chance in self.claims.items())
        return has_new_claim or all(float(self.vector @ one.vector) < SAME_COSINE for one in recent)


def mean_vector(records: Sequence[FrameRecord]) -> Vector:
    total = np.sum([one.vector for one in records], 0, np.float32)
    return np.asarray(total / np.linalg.norm(total))

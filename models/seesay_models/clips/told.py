"""What is made of one event, and how one of its two captions is selected (DVC-DCSL, section 3.3)."""

from dataclasses import dataclass, field

from torch import Tensor

from seesay_models.captions.briefing import Briefing
from seesay_models.memory.concepts import Rank
from seesay_models.options import Selection
from seesay_models.records import Facts, FrameRecord, Vector

# A decoder is as sure of a stock phrase as of a true one, so a logit of fit counts for this much in either measure.
FIT_NATS, FIT_PROBABILITY = 0.2, 0.06


@dataclass(frozen=True)
class Wording:
    text: str
    confidence: float
    rank: Rank = Rank.ACTIVITY
    topic: str = ""
    """Empty where the sentence is the decoder's, and not composed from claims."""
    facts: Facts = field(default_factory=Facts)
    mean_probability: float = 0.0
    mean_entropy: float = 0.0
    fit: float = 0.0
    """How well it suits the pictures under the memory's model, in logits."""


@dataclass(frozen=True, eq=False)
class Told:
    start_s: float
    end_s: float
    proposal_confidence: float
    forward: Wording
    backward: Wording
    selection: Selection
    objects: dict[str, float]
    """The prominence of each that a second model has confirmed."""
    records: list[FrameRecord] = field(default_factory=list)
    """Only the key one has its picture."""
    topic: str = ""
    briefing: Briefing | None = None
    """For a larger model's server, if there is one."""

    @property
    def selected(self) -> Wording:
        if self.selection == "entropy":
            return min(self.forward, self.backward, key=lambda wording: wording.mean_entropy - FIT_NATS * wording.fit)
        return max(
            self.forward, self.backward, key=lambda wording: wording.mean_probability + FIT_PROBABILITY * wording.fit
        )

    @property
    def score(self) -> float:
        return self.proposal_confidence + self.selected.confidence

    @property
    def duration_s(self) -> float:
        return self.end_s - self.start_s


@dataclass(frozen=True, eq=False)
class KeyPicture:
    """What a sentence about some footage can still be checked against when its pictures are gone."""

    picture: Tensor | None
    """SmolVLM2's tokens for one frame, if that is the decoder."""
    vector: Vector


@dataclass(frozen=True)
class Passage:
    """Up to a minute and a half of a clip."""

    events: list[Told]
    sentences: list[str]
    """That could stand for all of it, the best first."""
    key: KeyPicture

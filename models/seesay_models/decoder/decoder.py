"""What the pipeline asks of a decoder. SmolVLM2 has a tuned one, and every other model the general one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from torch import Tensor

from seesay_models.decoder.drafts import Tokens
from seesay_models.decoder.patches import View
from seesay_models.runtime.batches import Stage

# Asked to describe the image, the small decoders list the furniture. Asked this, they say who does what, and invent
# someone where nobody is, which the tracks then refute.
QUESTION = "What is happening in this video? Answer in one short sentence."


@dataclass(frozen=True)
class Phrase:
    text: str
    tokens: Tokens
    log_probs: tuple[float, ...] = ()

    @property
    def mean_log_prob(self) -> float:
        return sum(self.log_probs) / len(self.log_probs)


class Prompt(NamedTuple):
    picture: Tensor
    """As `encode` gave it."""
    drafts: Sequence[str] = ()
    """For the tuned decoder to score."""
    further: Sequence[Tensor] = ()
    """More pictures, for the general decoder, which also takes any question."""
    question: str = QUESTION


class Answer(NamedTuple):
    own: Phrase
    """The decoder's greedy one."""
    drafts: list[Phrase]


class Decoder(Protocol):
    placement: str
    most_pictures: int
    """In one prompt."""
    encode: Stage[View, Tensor]
    write: Stage[Prompt, Answer]

"""The one decoding loop: greedy, and stopping where a phrase is complete."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import torch
from torch import Tensor

from seesay_models.decoder.drafts import Tokens

MIN_TOKENS, MAX_TOKENS = 4, 18
COULD_END_LOG_PROB = -4.5


class Choice(NamedTuple):
    """All that greedy writing needs to know of the next token."""

    token: int
    log_prob: float
    full_stop_log_prob: float

    @classmethod
    def of(cls, numbers: Sequence[float]) -> "Choice":
        return cls(int(numbers[0]), numbers[1], numbers[2])


def choices_of(log_probs: Tensor, full_stop: int) -> Tensor:
    """A Choice's numbers for each row, made on the device."""
    best, token = log_probs.max(-1)
    return torch.stack([token.float(), best, log_probs[..., full_stop]], -1)


@dataclass
class Generation:
    endings: Collection[int]
    joins: Collection[int]
    """Before one of these, a phrase ends if the decoder thinks that it could."""
    tokens: Tokens = ()
    choices: list[Choice] = field(default_factory=list)
    is_finished: bool = False

    def accept(self, choice: Choice) -> None:
        if self.is_finished:
            return
        could_end = len(self.tokens) >= MIN_TOKENS and choice.full_stop_log_prob > COULD_END_LOG_PROB
        self.choices.append(choice)
        if self.tokens and (choice.token in self.endings or (choice.token in self.joins and could_end)):
            self.is_finished = True
        elif len(self.tokens) == MAX_TOKENS:
            # Out of room: go back to where the phrase was most complete.
            length = max(range(MIN_TOKENS, MAX_TOKENS + 1), key=lambda at: self.choices[at].full_stop_log_prob)
            self.tokens, self.is_finished = self.tokens[:length], True
        else:
            self.tokens += (choice.token,)


def generate(advance: Callable[[Sequence[Generation]], list[list[Choice]]], generations: Sequence[Generation]) -> None:
    """`advance` runs the language model once, and gives each generation's next tokens: one or more."""
    while not all(one.is_finished for one in generations):
        for generation, choices in zip(generations, advance(generations), strict=True):
            for choice in choices:
                generation.accept(choice)

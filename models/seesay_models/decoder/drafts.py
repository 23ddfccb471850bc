"""Drafts: likely continuations, which one pass of the language model checks all at once."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
import torch
from torch import Tensor

Tokens = tuple[int, ...]

GUESSED_TOKENS = 2


class DraftTree:
    """A trunk and its drafts. They share the rows of common beginnings, and no draft sees another."""

    def __init__(self, trunk: Tokens, drafts: Sequence[Tokens], cached: int = 0) -> None:
        self._trunk, self._cached = trunk, cached
        beginnings = [(), *(draft[:length] for draft in drafts for length in range(1, len(draft) + 1))]
        self.rows = {beginning: row for row, beginning in enumerate(dict.fromkeys(beginnings))}
        """For each beginning of a draft, the row of logits that predicts its next token."""

    def __len__(self) -> int:
        """Its tokens."""
        return len(self._trunk) + len(self.rows) - 1

    def inputs(self, picture: Tensor) -> tuple[Tensor, ...]:
        """The language model's arguments, up to the cache."""
        tokens, positions, sees = map(torch.from_numpy, self.arrays())
        return tokens, picture, positions, sees, torch.arange(len(self._trunk) - 1, len(tokens))

    def arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Its tokens, their positions and which each one sees."""
        branches = list(self.rows)[1:]
        last = len(self._trunk) - 1
        tokens = np.array([*self._trunk, *(beginning[-1] for beginning in branches)])
        positions = np.array([*range(last + 1), *(last + len(beginning) for beginning in branches)]) + self._cached
        sees = np.tri(len(tokens), self._cached + len(tokens), self._cached, bool)
        for beginning in branches:
            row = last + self.rows[beginning]
            sees[row] = sees[last + self.rows[beginning[:-1]]]
            sees[row, self._cached + row] = True
        return tokens, positions, sees

    def rows_of(self, draft: Tokens) -> list[int]:
        """Those that predict its tokens."""
        return [self.rows[draft[:length]] for length in range(len(draft))]

    def cache_rows(self, beginning: Tokens) -> Tensor:
        """Which of its tokens one that follows this beginning attends to."""
        last = len(self._trunk) - 1
        own = [last + self.rows[beginning[:length]] for length in range(1, len(beginning) + 1)]
        return torch.tensor([*range(last + 1), *own])


class NgramDrafter:
    """Continues a phrase as known phrases most often do. A pass reads every weight, so a guess costs little."""

    def __init__(self, phrases: Iterable[Tokens]) -> None:
        following: defaultdict[Tokens, Counter[int]] = defaultdict(Counter)
        for phrase in phrases:
            for place, token in enumerate(phrase):
                for context in {phrase[:place][-2:], phrase[:place][-1:]}:
                    following[context][token] += 1
        self._likeliest = {context: counts.most_common(1)[0][0] for context, counts in following.items()}

    def guess(self, written: Tokens) -> Tokens:
        guessed = written
        for _ in range(GUESSED_TOKENS):
            token = self._likeliest.get(guessed[-2:], self._likeliest.get(guessed[-1:]))
            if token is None:
                break
            guessed += (token,)
        return guessed[len(written) :]

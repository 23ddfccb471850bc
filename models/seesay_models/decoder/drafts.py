"""Lays a prompt and several draft continuations out as one pass of the language model."""

from collections.abc import Sequence

import torch
from torch import Tensor

Tokens = tuple[int, ...]


class DraftTree:
    """Drafts share the rows of their common beginnings, and each sees only the prompt and itself."""

    def __init__(self, prompt: Tokens, drafts: Sequence[Tokens]) -> None:
        self._prompt = prompt
        beginnings = [(), *(draft[:length] for draft in drafts for length in range(1, len(draft) + 1))]
        self.rows = {beginning: row for row, beginning in enumerate(dict.fromkeys(beginnings))}
        """For each beginning of a draft, the row of logits that predicts its next token."""

    def inputs(self, picture: Tensor) -> tuple[Tensor, ...]:
        """The language model's arguments, up to the cache."""
        branches = list(self.rows)[1:]
        last = len(self._prompt) - 1
        tokens = [*self._prompt, *(beginning[-1] for beginning in branches)]
        positions = [*range(last + 1), *(last + len(beginning) for beginning in branches)]
        sees = torch.ones(len(tokens), len(tokens), dtype=torch.bool).tril().numpy()
        for beginning in branches:
            row = last + self.rows[beginning]
            sees[row] = sees[last + self.rows[beginning[:-1]]]
            sees[row, row] = True
        wanted = torch.arange(last, len(tokens))
        return torch.tensor(tokens), picture, torch.tensor(positions), torch.from_numpy(sees), wanted

    def cache_rows(self, beginning: Tokens) -> Tensor:
        """What a token that follows this beginning attends to."""
        last = len(self._prompt) - 1
        own = [last + self.rows[beginning[:length]] for length in range(1, len(beginning) + 1)]
        return torch.tensor([*range(last + 1), *own])

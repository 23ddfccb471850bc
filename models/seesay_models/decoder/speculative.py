"""Advances one sentence, of one picture or of several. A pass also checks drafts, so it may gain several tokens."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor

from seesay_models.decoder.drafts import DraftTree, NgramDrafter, Tokens
from seesay_models.decoder.generation import Choice, Generation, choices_of


@dataclass
class Speculation:
    """The pictures' caches lie end to end. Each token is run once for each picture, and their logits are mixed."""

    run: Callable[..., Sequence[Tensor]]
    drafter: NgramDrafter
    full_stop: int
    picture: Tensor
    cache: Sequence[Tensor]
    unread: Tokens
    """What the caches do not hold yet."""
    shares: Sequence[float] = (1.0,)
    drafts: Sequence[Tokens] = ()
    bans: Tensor | None = None
    """Added to the logits: one row for a sentence's first token, and one for the others."""
    draft_log_probs: list[list[float]] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._length = self.cache[0].shape[2] // len(self.shares)
        self._owners = torch.arange(len(self.shares)).repeat_interleave(self._length)

    def __call__(self, generations: Sequence[Generation]) -> list[list[Choice]]:
        (generation,) = generations
        drafts, self.drafts = self.drafts, ()
        tree = DraftTree(self.unread, [*drafts, self.drafter.guess(generation.tokens)])
        log_probs = self._log_probs(tree, is_opening=not generation.tokens)
        self.draft_log_probs += [log_probs[tree.rows_of(draft), list(draft)].tolist() for draft in drafts]
        rows = choices_of(log_probs, self.full_stop).tolist()
        accepted: Tokens = ()
        choices = [Choice.of(rows[0])]
        while (*accepted, choices[-1].token) in tree.rows:
            accepted += (choices[-1].token,)
            choices.append(Choice.of(rows[tree.rows[accepted]]))
        self._keep(tree, accepted)
        self.unread = (choices[-1].token,)
        return [choices]

    def _log_probs(self, tree: DraftTree, *, is_opening: bool) -> Tensor:
        tokens, picture, positions, sees, wanted = tree.inputs(self.picture)
        count = len(self.shares)
        owners = torch.arange(count).repeat_interleave(len(tokens))
        sees = torch.cat([owners[:, None] == self._owners, torch.block_diag(*[sees] * count)], 1)
        wanted = (wanted + len(tokens) * torch.arange(count)[:, None]).flatten()
        positions = positions.repeat(count) + self._length
        logits, *self.cache = self.run(tokens.repeat(count), picture, positions, sees, wanted, *self.cache)
        shares = torch.tensor(self.shares, device=logits.device) / sum(self.shares)
        mixed = (shares[:, None, None] * logits.unflatten(0, (count, -1))).sum(0)
        if self.bans is not None:
            mixed += self.bans[[int(row > 0 or not is_opening) for row in range(len(mixed))]]
        return mixed.log_softmax(-1)

    def _keep(self, tree: DraftTree, accepted: Tokens) -> None:
        """Drops the drafts that were wrong from the caches."""
        own, pictures, before = tree.cache_rows(accepted), torch.arange(len(self.shares)), len(self._owners)
        rows = torch.cat([torch.arange(before), (before + own + len(tree) * pictures[:, None]).flatten()])
        rows = rows.to(self.cache[0].device)
        self.cache = [part.index_select(2, rows) for part in self.cache]
        self._owners = torch.cat([self._owners, pictures.repeat_interleave(len(own))])
        self._length += len(own)

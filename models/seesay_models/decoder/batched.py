"""Advances a whole batch of sentences in fixed shapes, which CUDA graphs need. Each has a row of one cache."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from seesay_models.decoder.drafts import DraftTree, Tokens
from seesay_models.decoder.generation import MAX_TOKENS, Choice, Generation, choices_of
from seesay_models.decoder.language import PICTURE_SLOT, LanguageModel, mask_of
from seesay_models.runtime.graphs import Graphed
from seesay_models.runtime.hardware import Hardware

# The host hears from the device once in this many tokens, for all streams together.
TOKENS_A_ROUND = 4
# Drafts past these many tokens, less the beginnings that they share, are not scored.
LEAST_DRAFT_ROWS = 48
# The fused attention kernels want a mask whose rows are a multiple of this long.
ALIGNMENT = 16


class BatchedLanguage:
    def __init__(self, model: LanguageModel, hardware: Hardware, prompt: Tokens, full_stop: int) -> None:
        self._model, self._hardware, self._prompt, self._full_stop = model, hardware, prompt, full_stop
        config, length = model.config, _aligned(len(prompt) + MAX_TOKENS + TOKENS_A_ROUND)
        size = (config.layers, 2, hardware.batch, config.kv_heads, length, config.head_width)
        self._cache = torch.zeros(size, device=hardware.device, dtype=hardware.dtype)
        self._draft_rows = _aligned(len(prompt) + LEAST_DRAFT_ROWS) - len(prompt)
        self.read_prompts, self.write_round = Graphed(self._read_prompts), Graphed(self._write_round)

    def read(self, pictures: Sequence[Tensor], drafts: Sequence[Sequence[Tokens]]) -> list[list[list[float]]]:
        """Starts a batch. Gives each draft's tokens' log probabilities, which are endlessly low if it had no room."""
        prompt, trees = len(self._prompt), [self._tree_of(own) for own in drafts]
        length = prompt + self._draft_rows
        tokens, positions, parents = np.zeros((3, len(trees), length), np.int64)
        sees = np.tile(np.eye(length, dtype=bool), (len(trees), 1, 1))
        for row, tree in enumerate(trees):
            size = len(tree)
            tokens[row, :size], positions[row, :size], sees[row, :size, :size] = tree.arrays()
            parents[row, : size - prompt] = [tree.rows[beginning[:-1]] for beginning in tree.rows if beginning]
        arrays = (torch.from_numpy(one) for one in (sees, tokens, positions, parents[:, : self._draft_rows].copy()))
        scored = self.read_prompts(*map(self._hardware.upload, (torch.stack(list(pictures)), *arrays)))[0].tolist()
        return [
            [
                [
                    log_probs[tree.rows[draft[: at + 1]] - 1] if draft in tree.rows else -np.inf
                    for at in range(len(draft))
                ]
                for draft in own
            ]
            for own, tree, log_probs in zip(drafts, trees, scored, strict=True)
        ]

    def advance(self, generations: Sequence[Generation]) -> list[list[Choice]]:
        """Those that are finished are run too, to no effect."""
        last = len(self._prompt) - 1
        standing = [((self._prompt + one.tokens)[-1], last + len(one.tokens)) for one in generations]
        rounds = self.write_round(self._hardware.upload(torch.tensor(standing)))[0].tolist()
        return [[Choice.of(numbers) for numbers in own] for own in rounds]

    def _tree_of(self, drafts: Sequence[Tokens]) -> DraftTree:
        tree = DraftTree(self._prompt, drafts)
        return tree if len(tree.rows) - 1 <= self._draft_rows else self._tree_of(drafts[:-1])

    def _read_prompts(
        self, pictures: Tensor, sees: Tensor, tokens: Tensor, positions: Tensor, parents: Tensor
    ) -> tuple[Tensor]:
        model, prompt, first = self._model, len(self._prompt), self._prompt.index(PICTURE_SLOT)
        x = model.embed_tokens(tokens.clamp(0))
        x[:, first : first + pictures.shape[1]] = pictures
        mask, cache = self._mask(sees), self._cache[:, :, : len(tokens)]
        cache.zero_()  # a mask would not hide a NaN that an earlier batch left

        def attend(layer: int, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
            for kept, new in zip(cache[layer], (keys, values), strict=True):
                kept[:, :, :prompt] = new[:, :, :prompt]
            return _attended(queries, keys, values, mask)

        states = model.states(x.flatten(0, 1), positions, attend).view_as(x)[:, prompt - 1 :]
        logits = model.logits(states.gather(1, parents[..., None].expand(-1, -1, x.shape[2]))).float()
        return (logits.gather(2, tokens[:, prompt:, None])[..., 0] - logits.logsumexp(2),)

    def _write_round(self, standing: Tensor) -> tuple[Tensor]:
        (tokens, positions), choices = standing.unbind(1), []
        for step in range(TOKENS_A_ROUND):
            choices.append(choices_of(self._following(tokens, positions + step), self._full_stop))
            tokens = choices[-1][:, 0].long()
        return (torch.stack(choices, 1),)

    def _following(self, tokens: Tensor, positions: Tensor) -> Tensor:
        model, cache = self._model, self._cache[:, :, : len(tokens)]
        positions = positions.clamp(max=cache.shape[4] - 1)
        mask = self._mask(torch.arange(cache.shape[4], device=tokens.device) <= positions[:, None, None])

        def attend(layer: int, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
            for kept, new in zip(cache[layer], (keys, values), strict=True):
                kept.scatter_(2, positions[:, None, None, None].expand_as(new), new)
            return _attended(queries, cache[layer, 0], cache[layer, 1], mask)

        states = model.states(model.embed_tokens(tokens), positions[:, None], attend)
        return model.logits(states).float().log_softmax(-1)

    def _mask(self, sees: Tensor) -> Tensor:
        config = self._model.config
        return mask_of(sees, self._cache.dtype)[:, None].repeat(1, 1, config.heads // config.kv_heads, 1)


def _attended(queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor) -> Tensor:
    """Heads that share keys become more rows of one head, as the fused kernel that takes a mask knows no groups."""
    grouped = queries.reshape(*keys.shape[:2], -1, keys.shape[3])
    return functional.scaled_dot_product_attention(grouped, keys, values, mask).reshape(queries.shape)


def _aligned(length: int) -> int:
    return -(-length // ALIGNMENT) * ALIGNMENT

"""Continuous batching: each phrase being written has a slot in one cache, and joins or leaves every few tokens."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

import torch
from torch import Tensor
from torch.nn import functional

from seesay_models.decoder.drafts import Choice, DraftTree, Tokens, as_choice, choices_of
from seesay_models.decoder.language import PICTURE_SLOT, LanguageModel, mask_of
from seesay_models.runtime.graphs import Graphed, power_of_two
from seesay_models.runtime.hardware import Hardware
from seesay_models.runtime.stages import Stage

# The host hears from the device once in this many tokens, for all streams together.
TOKENS_A_ROUND = 4
LEAST_DRAFT_ROWS = 32
# The fused attention kernels want a mask whose rows are a multiple of this long.
ALIGNMENT = 16


@dataclass(eq=False)
class Writing:
    slot: int
    picture: Tensor
    tree: DraftTree
    draft_log_probs: list[float] = field(default_factory=list)
    """Of the last token of each beginning of a draft, in the order of the tree's rows."""
    choices: list[Choice] = field(default_factory=list)


class Slots:
    def __init__(
        self, model: LanguageModel, hardware: Hardware, prompt: Tokens, full_stop: int, most_tokens: int
    ) -> None:
        self._model, self._hardware, self._prompt, self._full_stop = model, hardware, prompt, full_stop
        self._writings: dict[int, Writing] = {}
        shapes, length = model.shapes, _aligned(len(prompt) + most_tokens + TOKENS_A_ROUND)
        size = (shapes.layers, 2, hardware.most_jobs, shapes.kv_heads, length, shapes.head_width)
        self._cache = torch.zeros(size, device=hardware.device, dtype=hardware.dtype)
        self.read_prompts, self.write_round = Graphed(self._read_prompts), Graphed(self._write_round)
        self._read = Stage("decoder_prompt", self._read_all, hardware.batch)
        self._write = Stage("decoder_language", self._write_all, hardware.most_jobs)

    @contextmanager
    def writing(self, picture: Tensor, drafts: Sequence[Tokens]) -> Iterator[Writing]:
        """Its prompt has been read and its drafts scored."""
        slot = min(set(range(self._hardware.most_jobs)) - self._writings.keys())
        self._writings[slot] = writing = Writing(slot, picture, DraftTree(self._prompt, drafts))
        try:
            writing.draft_log_probs = self._read(writing)
            yield writing
        finally:
            del self._writings[slot]

    def choice(self, writing: Writing, place: int) -> Choice:
        while len(writing.choices) <= place:
            writing.choices += self._write(writing)
        return writing.choices[place]

    def _read_all(self, writings: Sequence[Writing]) -> list[list[float]]:
        most_rows = power_of_two(max(LEAST_DRAFT_ROWS, *(len(one.tree.rows) for one in writings)))
        length = _aligned(len(self._prompt) + most_rows)
        columns = zip(*(self._padded(one, length) for one in writings), strict=True)
        return self.read_prompts(*(self._hardware.upload(torch.stack(column)) for column in columns))[0].tolist()

    def _padded(self, writing: Writing, length: int) -> tuple[Tensor, ...]:
        tokens, picture, positions, sees, _ = writing.tree.inputs(writing.picture)
        rows, missing = writing.tree.rows, length - len(tokens)
        parents = torch.tensor([rows[beginning[:-1]] for beginning in rows if beginning], dtype=torch.long)
        sees = functional.pad(sees, (0, missing, 0, missing)) | torch.eye(length, dtype=torch.bool)
        padded = (functional.pad(part, (0, missing)) for part in (tokens, positions, parents))
        return torch.tensor(writing.slot), picture, sees, *padded

    def _write_all(self, writings: Sequence[Writing]) -> list[list[Choice]]:
        """Slots that did not ask are run too, from where they stand, which changes nothing that they hold."""
        standing = [(self._prompt[-1], len(self._prompt) - 1)] * power_of_two(max(one.slot for one in writings) + 1)
        for slot, one in self._writings.items():
            if slot < len(standing) and one.choices:
                standing[slot] = one.choices[-1].token, len(self._prompt) - 1 + len(one.choices)
        rounds = self.write_round(self._hardware.upload(torch.tensor(standing)))[0].tolist()
        return [[as_choice(numbers) for numbers in rounds[one.slot]] for one in writings]

    def _read_prompts(
        self, slots: Tensor, pictures: Tensor, sees: Tensor, tokens: Tensor, positions: Tensor, parents: Tensor
    ) -> tuple[Tensor]:
        model, prompt, first = self._model, len(self._prompt), self._prompt.index(PICTURE_SLOT)
        x = model.embed_tokens(tokens.clamp(0))
        x[:, first : first + pictures.shape[1]] = pictures
        mask = self._mask(sees)

        def attend(layer: int, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
            for kept, new in zip(self._cache[layer], (keys, values), strict=True):
                kept[:, :, :prompt].index_copy_(0, slots, new[:, :, :prompt])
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
        shapes = self._model.shapes
        return mask_of(sees, self._cache.dtype)[:, None].repeat(1, 1, shapes.heads // shapes.kv_heads, 1)


def _attended(queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor) -> Tensor:
    """Heads that share keys become more rows of one head, as the fused kernel that takes a mask knows no groups."""
    grouped = queries.reshape(*keys.shape[:2], -1, keys.shape[3])
    return functional.scaled_dot_product_attention(grouped, keys, values, mask).reshape(queries.shape)


def _aligned(length: int) -> int:
    return -(-length // ALIGNMENT) * ALIGNMENT

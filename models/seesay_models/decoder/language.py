"""The decoder's language model. Positions and the mask are inputs, so that one pass can score many drafts."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from seesay_models.decoder.shapes import Shapes

PICTURE_SLOT = -1
"""Stands among the token ids wherever the next of the picture's tokens belongs."""

Attend = Callable[[int, Tensor, Tensor, Tensor], Tensor]
"""From a layer's number and its new queries, keys and values. It holds the cache and the mask."""


class LanguageLayer(nn.Module):
    def __init__(self, shapes: Shapes) -> None:
        super().__init__()
        self.shapes = shapes
        self.input_layernorm = nn.RMSNorm(shapes.width, shapes.eps)
        projected = (shapes.heads + 2 * shapes.kv_heads) * shapes.head_width
        self.qkv_proj = nn.Linear(shapes.width, projected, bias=False)
        self.o_proj = nn.Linear(shapes.heads * shapes.head_width, shapes.width, bias=False)
        self.post_attention_layernorm = nn.RMSNorm(shapes.width, shapes.eps)
        self.gate_up_proj = nn.Linear(shapes.width, 2 * shapes.hidden, bias=False)
        self.down_proj = nn.Linear(shapes.hidden, shapes.width, bias=False)

    def forward(self, x: Tensor, sequences: int, cos: Tensor, sin: Tensor, attend: Callable[..., Tensor]) -> Tensor:
        heads, kv_heads, head_width = self.shapes.heads, self.shapes.kv_heads, self.shapes.head_width
        projected = self.qkv_proj(self.input_layernorm(x)).reshape(sequences, -1, heads + 2 * kv_heads, head_width)
        rotating, values = projected.transpose(1, 2).split([heads + kv_heads, kv_heads], 1)
        first_half, second_half = rotating.chunk(2, -1)
        rotated = rotating * cos + torch.cat([second_half, first_half], -1) * sin
        attended = attend(*rotated.split([heads, kv_heads], 1), values)
        x = x + self.o_proj(attended.transpose(1, 2).reshape(-1, heads * head_width))
        gate, up = self.gate_up_proj(self.post_attention_layernorm(x)).chunk(2, -1)
        return x + self.down_proj(functional.silu(gate) * up)


class LanguageModel(nn.Module):
    def __init__(self, shapes: Shapes) -> None:
        super().__init__()
        self.shapes = shapes
        self.embed_tokens = nn.Embedding(shapes.vocabulary, shapes.width)
        self.layers = nn.ModuleList(LanguageLayer(shapes) for _ in range(shapes.layers))
        self.norm = nn.RMSNorm(shapes.width, shapes.eps)
        self.lm_head = nn.Linear(shapes.width, shapes.vocabulary, bias=False)

    def forward(
        self, tokens: Tensor, picture: Tensor, positions: Tensor, sees: Tensor, wanted: Tensor, *cache: Tensor
    ) -> tuple[Tensor, ...]:
        """Returns the logits after each `wanted` token, then the cache with all the new tokens added.

        `sees[i, j]` says whether new token i attends to token j, counting the cached ones first.
        """
        is_picture = tokens == PICTURE_SLOT
        picture_rows = picture[(is_picture.long().cumsum(0) - 1).clamp(0)]
        x = torch.where(is_picture[:, None], picture_rows, self.embed_tokens(tokens.clamp(0)))
        mask, new_cache = mask_of(sees, x.dtype), []

        def attend(layer: int, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
            keys, values = torch.cat([cache[2 * layer], keys], 2), torch.cat([cache[2 * layer + 1], values], 2)
            new_cache.extend([keys, values])
            return functional.scaled_dot_product_attention(queries, keys, values, mask, enable_gqa=True)

        return self.logits(self.states(x, positions[None], attend)[wanted]), *new_cache

    def states(self, x: Tensor, positions: Tensor, attend: Attend) -> Tensor:
        """`x` has a row for each token, and `positions` one for each sequence."""
        half = self.shapes.head_width // 2
        frequencies = self.shapes.rope_theta ** (-torch.arange(half, device=x.device).float() / half)
        angles = positions[:, None, :, None].float() * frequencies
        cos = torch.cat([angles.cos(), angles.cos()], -1).to(x.dtype)
        sin = torch.cat([-angles.sin(), angles.sin()], -1).to(x.dtype)
        for number, layer in enumerate(self.layers):
            x = layer(x, positions.shape[0], cos, sin, partial(attend, number))
        return x

    def logits(self, states: Tensor) -> Tensor:
        return self.lm_head(self.norm(states))


def mask_of(sees: Tensor, dtype: torch.dtype) -> Tensor:
    return torch.zeros_like(sees, dtype=dtype).masked_fill(~sees, -torch.inf)


def empty_language_cache(shapes: Shapes, length: int = 0) -> list[Tensor]:
    return [torch.zeros(1, shapes.kv_heads, length, shapes.head_width) for _ in range(2 * shapes.layers)]

"""The decoder's language model. Positions and the mask are inputs, so that one pass can score many drafts."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from seesay_models.decoder.config import ModelConfig

PICTURE_SLOT = -1
"""Stands among the token ids wherever the next of the picture's tokens belongs."""

Attend = Callable[[int, Tensor, Tensor, Tensor], Tensor]
"""From a layer's number and its new queries, keys and values. It holds the cache and the mask."""


class LanguageLayer(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.config = config
        self.input_layernorm = nn.RMSNorm(config.width, config.eps)
        projected = (config.heads + 2 * config.kv_heads) * config.head_width
        self.qkv_proj = nn.Linear(config.width, projected, bias=False)
        self.o_proj = nn.Linear(config.heads * config.head_width, config.width, bias=False)
        self.post_attention_layernorm = nn.RMSNorm(config.width, config.eps)
        self.gate_up_proj = nn.Linear(config.width, 2 * config.hidden, bias=False)
        self.down_proj = nn.Linear(config.hidden, config.width, bias=False)

    def forward(self, x: Tensor, sequences: int, cos: Tensor, sin: Tensor, attend: Callable[..., Tensor]) -> Tensor:
        heads, kv_heads, head_width = self.config.heads, self.config.kv_heads, self.config.head_width
        projected = self.qkv_proj(self.input_layernorm(x)).reshape(sequences, -1, heads + 2 * kv_heads, head_width)
        rotating, values = projected.transpose(1, 2).split([heads + kv_heads, kv_heads], 1)
        first_half, second_half = rotating.chunk(2, -1)
        rotated = rotating * cos + torch.cat([second_half, first_half], -1) * sin
        attended = attend(*rotated.split([heads, kv_heads], 1), values)
        x = x + self.o_proj(attended.transpose(1, 2).reshape(-1, heads * head_width))
        gate, up = self.gate_up_proj(self.post_attention_layernorm(x)).chunk(2, -1)
        return x + self.down_proj(functional.silu(gate) * up)


class LanguageModel(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.config = config
        self.embed_tokens = nn.Embedding(config.vocabulary, config.width)
        self.layers = nn.ModuleList(LanguageLayer(config) for _ in range(config.layers))
        self.norm = nn.RMSNorm(config.width, config.eps)
        self.lm_head = nn.Linear(config.width, config.vocabulary, bias=False)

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
        half = self.config.head_width // 2
        frequencies = self.config.rope_theta ** (-torch.arange(half, device=x.device).float() / half)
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


def empty_language_cache(config: ModelConfig, length: int = 0) -> list[Tensor]:
    return [torch.zeros(1, config.kv_heads, length, config.head_width) for _ in range(2 * config.layers)]

"""The decoder's language model. Positions and the mask are inputs, so that one pass can score many drafts."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from seesay_models.decoder.shapes import Shapes

PICTURE_SLOT = -1
"""Stands among the token ids wherever the next of the picture's tokens belongs."""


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

    def forward(
        self, x: Tensor, cos: Tensor, sin: Tensor, mask: Tensor, keys: Tensor, values: Tensor
    ) -> tuple[Tensor, ...]:
        heads, kv_heads, head_width = self.shapes.heads, self.shapes.kv_heads, self.shapes.head_width
        projected = self.qkv_proj(self.input_layernorm(x)).reshape(1, -1, heads + 2 * kv_heads, head_width)
        rotating, new_values = projected.transpose(1, 2).split([heads + kv_heads, kv_heads], 1)
        first_half, second_half = rotating.chunk(2, -1)
        rotated = rotating * cos + torch.cat([second_half, first_half], -1) * sin
        queries, new_keys = rotated.split([heads, kv_heads], 1)
        keys, values = torch.cat([keys, new_keys], 2), torch.cat([values, new_values], 2)
        attended = functional.scaled_dot_product_attention(queries, keys, values, mask, enable_gqa=True)
        x = x + self.o_proj(attended.transpose(1, 2).reshape(-1, heads * head_width))
        gate, up = self.gate_up_proj(self.post_attention_layernorm(x)).chunk(2, -1)
        return x + self.down_proj(functional.silu(gate) * up), keys, values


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
        half = self.shapes.head_width // 2
        frequencies = self.shapes.rope_theta ** (-torch.arange(half, device=x.device).float() / half)
        angles = positions[:, None].float() * frequencies
        cos = torch.cat([angles.cos(), angles.cos()], -1).to(x.dtype)
        sin = torch.cat([-angles.sin(), angles.sin()], -1).to(x.dtype)
        mask = torch.where(sees, 0.0, -torch.inf).to(x.dtype)
        new_cache = []
        for number, layer in enumerate(self.layers):
            x, keys, values = layer(x, cos, sin, mask, cache[2 * number], cache[2 * number + 1])
            new_cache += [keys, values]
        return self.lm_head(self.norm(x[wanted])), *new_cache


def empty_language_cache(shapes: Shapes, length: int = 0) -> list[Tensor]:
    return [torch.zeros(1, shapes.kv_heads, length, shapes.head_width) for _ in range(2 * shapes.layers)]

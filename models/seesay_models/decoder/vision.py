"""The decoder's vision tower, able to recompute some patches against cached keys and values for the rest."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from seesay_models.decoder.config import ModelConfig


class VisionLayer(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        width = config.vision_width
        self.heads = config.vision_heads
        self.layer_norm1 = nn.LayerNorm(width, config.vision_eps)
        self.qkv_proj = nn.Linear(width, 3 * width)
        self.out_proj = nn.Linear(width, width)
        self.layer_norm2 = nn.LayerNorm(width, config.vision_eps)
        self.fc1 = nn.Linear(width, config.vision_hidden)
        self.fc2 = nn.Linear(config.vision_hidden, width)

    def forward(self, x: Tensor, pictures: int, *cache: Tensor) -> tuple[Tensor, ...]:
        """`x` has a row a patch. With a cache of positions, keys and values, it is part of one picture."""
        queries, keys, values = self.qkv_proj(self.layer_norm1(x)).chunk(3, -1)
        if cache:
            keys, values = cache[1].index_put(cache[:1], keys), cache[2].index_put(cache[:1], values)
        head_width = x.shape[1] // self.heads
        by_head = [one.reshape(pictures, -1, self.heads, head_width).transpose(1, 2) for one in (queries, keys, values)]
        attended = functional.scaled_dot_product_attention(by_head[0], by_head[1], by_head[2])
        x = x + self.out_proj(attended.transpose(1, 2).reshape(-1, x.shape[1]))
        return x + self.fc2(functional.gelu(self.fc1(self.layer_norm2(x)), approximate="tanh")), keys, values


class VisionTower(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.config = config
        self.patch_embedding = nn.Linear(3 * config.patch_px**2, config.vision_width)
        self.position_embedding = nn.Embedding(config.patches, config.vision_width)
        self.layers = nn.ModuleList(VisionLayer(config) for _ in range(config.vision_layers))
        self.post_layernorm = nn.LayerNorm(config.vision_width, config.vision_eps)
        self.connector = nn.Linear(config.vision_width * config.shuffle**2, config.width, bias=False)

    def forward(self, patches: Tensor, positions: Tensor, *cache: Tensor) -> tuple[Tensor, ...]:
        """Returns the whole picture's tokens for the language model, then the new cache.

        `patches` are rows of bytes. The cache is each layer's keys and values, then the last layer's output.
        """
        x = self._embedded(patches) + self.position_embedding(positions)
        new_cache = []
        for number, layer in enumerate(self.layers):
            x, keys, values = layer(x, 1, positions, cache[2 * number], cache[2 * number + 1])
            new_cache += [keys, values]
        outputs = cache[-1].index_put((positions,), self.post_layernorm(x))
        return self._tokens(outputs), *new_cache, outputs

    def _embedded(self, patches: Tensor) -> Tensor:
        return self.patch_embedding(patches.to(self.patch_embedding.weight.dtype) / 127.5 - 1)

    def _tokens(self, outputs: Tensor) -> Tensor:
        shuffle = self.config.shuffle
        side = self.config.patches_per_side // shuffle
        blocks = outputs.reshape(-1, shuffle, side, shuffle * outputs.shape[1]).transpose(1, 2)
        return self.connector(blocks.reshape(-1, shuffle**2 * outputs.shape[1]))


class WholeVisionTower(VisionTower):
    """For batches of whole pictures."""

    def forward(self, patches: Tensor) -> tuple[Tensor]:  # type: ignore[override]
        x = (self._embedded(patches) + self.position_embedding.weight).flatten(0, 1)
        for layer in self.layers:
            x = layer(x, len(patches))[0]
        return (self._tokens(self.post_layernorm(x)).unflatten(0, (len(patches), -1)),)


def empty_vision_cache(config: ModelConfig) -> list[Tensor]:
    return [torch.zeros(config.patches, config.vision_width)] * (2 * config.vision_layers + 1)

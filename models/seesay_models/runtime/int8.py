"""Linear layers as ONNX Runtime's dynamic int8 product.

That kernel has one scale for a whole input, and a transformer's inputs have a few channels and a few tokens
hundreds of times larger than the rest. Unconditioned, the language model keeps two thirds of its top tokens.
Each kind of conditioning leaves the float result as it was.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import torch
from scipy.linalg import hadamard
from torch import Tensor, nn

# Seven bits: without VNNI the kernel adds pairs of products in 16 bits, which eight would overflow.
WEIGHT_LEVELS = 64
ROTATION_BLOCK = 64
TINY = 1e-5


@dataclass(frozen=True)
class Conditioning:
    smooth_channels: bool = False
    """Moves half of each channel's range into the weights (SmoothQuant)."""
    rotate: bool = False
    """Spreads what is left of an outlier over a block of channels, with a Hadamard matrix."""
    scale_rows: bool = False
    """Gives each token its own scale."""


class Int8Linear(nn.Module):
    """Exists to be exported: torch itself has no kernel for it."""

    smoothing: Tensor | None
    rotation: Tensor | None

    def __init__(self, linear: nn.Linear, conditioning: Conditioning, input_peaks: Tensor) -> None:
        super().__init__()
        weight = linear.weight.detach()
        self.scale_rows = conditioning.scale_rows
        self.bias = linear.bias
        self.register_buffer("smoothing", None)
        self.register_buffer("rotation", None)
        if conditioning.smooth_channels:
            self.smoothing = nn.Buffer((weight.abs().amax(0).clamp(TINY) / input_peaks.clamp(1e-3)).sqrt())
            weight = weight / self.smoothing
        if conditioning.rotate and linear.in_features % ROTATION_BLOCK == 0:
            self.rotation = nn.Buffer(torch.tensor(hadamard(ROTATION_BLOCK)).float() / ROTATION_BLOCK**0.5)
            weight = self._rotated(weight)
        self.weight_scale = nn.Buffer(weight.abs().amax(1).clamp(TINY) / WEIGHT_LEVELS)
        self.levels = nn.Buffer((weight.T / self.weight_scale).round().to(torch.int8).contiguous())

    def _rotated(self, x: Tensor) -> Tensor:
        assert self.rotation is not None
        return (x.reshape(-1, ROTATION_BLOCK) @ self.rotation).reshape(x.shape)

    def _product(self, x: Tensor, bias: Tensor | None) -> Tensor:
        return torch.onnx.ops.symbolic(
            "com.microsoft::DynamicQuantizeMatMul",
            (x, self.levels, self.weight_scale, None, bias),
            dtype=x.dtype,
            shape=(*x.shape[:-1], self.levels.shape[1]),
            version=1,
        )

    def forward(self, x: Tensor) -> Tensor:
        if self.smoothing is not None:
            x = x * self.smoothing
        if self.rotation is not None:
            x = self._rotated(x)
        if not self.scale_rows:
            return self._product(x, self.bias)
        row_peaks = x.abs().amax(-1, keepdim=True) + TINY
        product = self._product(x / row_peaks, None) * row_peaks
        return product if self.bias is None else product + self.bias


class Float16Embedding(nn.Module):
    def __init__(self, embedding: nn.Module) -> None:
        super().__init__()
        self.table = nn.Buffer(embedding.get_parameter("weight").detach().half())

    def forward(self, tokens: Tensor) -> Tensor:
        return nn.functional.embedding(tokens, self.table).float()


def quantize(
    module: nn.Module, policy: Callable[[str], Conditioning | None], examples: Sequence[tuple[Tensor, ...]]
) -> None:
    """Replaces the module's linear layers in place, calibrated on the examples."""
    chosen = {
        name: (layer, conditioning)
        for name, layer in module.named_modules()
        if isinstance(layer, nn.Linear) and (conditioning := policy(name))
    }
    peaks = {name: torch.zeros(layer.in_features) for name, (layer, _) in chosen.items()}

    def record(name: str, layer: nn.Module, inputs: tuple[Tensor]) -> None:
        peaks[name] = peaks[name].maximum(inputs[0].abs().flatten(0, -2).amax(0))

    for name, (layer, _) in chosen.items():
        layer.register_forward_pre_hook(partial(record, name))
    for example in examples:
        module(*example)
    for name, (layer, conditioning) in chosen.items():
        module.set_submodule(name, Int8Linear(layer, conditioning, peaks[name]))


def encoder_policy(name: str) -> Conditioning:
    """For an encoder, whose inputs are large: a layer norm has already evened out most layers' rows."""
    follows_norm = not name.endswith(("out_proj", "fc2"))
    return Conditioning(smooth_channels=follows_norm, scale_rows=not follows_norm)

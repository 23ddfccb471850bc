"""timm's plain ResNets as transformers' own, which is the same network. timm itself would need torchvision."""

import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from transformers import ResNetConfig

PLAIN_RESNETS = {
    "resnet18": ("basic", [2, 2, 2, 2]),
    "resnet34": ("basic", [3, 4, 6, 3]),
    "resnet50": ("bottleneck", [3, 4, 6, 3]),
    "resnet101": ("bottleneck", [3, 4, 23, 3]),
    "resnet152": ("bottleneck", [3, 8, 36, 3]),
}
WIDTHS = {"basic": [64, 128, 256, 512], "bottleneck": [256, 512, 1024, 2048]}
PARTS = {"conv": "convolution", "bn": "normalization", "0": "convolution", "1": "normalization"}


def resnet_config(architecture: str) -> "ResNetConfig":
    from transformers import ResNetConfig

    kind, depths = PLAIN_RESNETS[architecture]
    return ResNetConfig(layer_type=kind, depths=depths, hidden_sizes=WIDTHS[kind])


def from_timm_name(name: str) -> str:
    """Such as `layer2.0.bn1.bias`. One that is no ResNet's stays as it is."""
    for pattern, renamed in (
        (r"\blayer(\d)\.(\d+)\.", lambda found: f"encoder.stages.{int(found[1]) - 1}.layers.{found[2]}."),
        (r"(?<=\d\.)downsample\.(\d)", lambda found: f"shortcut.{PARTS[found[1]]}"),
        (r"(?<=\d\.)(conv|bn)(\d)", lambda found: f"layer.{int(found[2]) - 1}.{PARTS[found[1]]}"),
        (r"\b(conv|bn)1\b", lambda found: f"embedder.embedder.{PARTS[found[1]]}"),
    ):
        name = re.sub(pattern, renamed, name)
    return name

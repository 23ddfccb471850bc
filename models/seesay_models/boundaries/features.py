"""A small ResNet feature map for each frame."""

import json
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from seesay_models.boundaries.networks import INPUT_PX
from seesay_models.picture import IMAGENET_MEAN, IMAGENET_STD
from seesay_models.runtime.network import ExportSpec, Runtime

STAGE = 3
"""The stage with a stride of 16. The last one costs a third more and has only nine cells."""


class Backbone(nn.Module):
    """A ResNet of any depth, saved by timm or by transformers."""

    def __init__(self, source: Path) -> None:
        super().__init__()
        config = json.loads((source / "config.json").read_text())
        self.from_timm = "architecture" in config
        if self.from_timm:
            import timm

            self.resnet = timm.create_model(config["architecture"], features_only=True, out_indices=[STAGE])
            weights = load_file(source / "model.safetensors")
            self.resnet.load_state_dict({name: weights[name] for name in self.resnet.state_dict()})
        else:
            from transformers import ResNetModel

            self.resnet = ResNetModel.from_pretrained(source)
            del self.resnet.encoder.stages[STAGE:]
        self.mean = nn.Buffer(torch.tensor(IMAGENET_MEAN))
        self.std = nn.Buffer(torch.tensor(IMAGENET_STD))

    def forward(self, pixels: Tensor) -> tuple[Tensor]:
        outputs = self.resnet(((pixels - self.mean) / self.std).permute(0, 3, 1, 2))
        return ((outputs[0] if self.from_timm else outputs.last_hidden_state).flatten(2).mT,)


def exported_resnet(model: str, runtime: Runtime) -> Path:
    def examples() -> list[tuple[Tensor, ...]]:
        return [(torch.randint(256, (2, INPUT_PX, INPUT_PX, 3), dtype=torch.uint8),) for _ in range(2)]

    return runtime.exported(
        ExportSpec("features", model, lambda: Backbone(runtime.folder.source(model)), examples, ({0: "frames"},))
    )

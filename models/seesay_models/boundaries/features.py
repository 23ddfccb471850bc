"""A small ResNet feature map for each frame."""

from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from seesay_models.boundaries.networks import INPUT_PX
from seesay_models.picture import IMAGENET_MEAN, IMAGENET_STD
from seesay_models.runtime.network import ExportSpec, Runtime
from seesay_models.runtime.pretrained import config_of, loading
from seesay_models.runtime.resnet import PLAIN_RESNETS, from_timm_name, resnet_config

STAGE = 3
"""The stage with a stride of 16. The last one costs a third more and has only nine cells."""


class Backbone(nn.Module):
    """A ResNet of any depth, saved by timm or by transformers."""

    def __init__(self, source: Path) -> None:
        super().__init__()
        architecture = config_of(source).get("architecture")
        self.runs_in_timm = architecture not in (None, *PLAIN_RESNETS)
        with loading(source, "a ResNet"):
            self.resnet = (_in_timm if self.runs_in_timm else _in_transformers)(source, architecture)
        self.mean = nn.Buffer(torch.tensor(IMAGENET_MEAN))
        self.std = nn.Buffer(torch.tensor(IMAGENET_STD))

    def forward(self, pixels: Tensor) -> tuple[Tensor]:
        outputs = self.resnet(((pixels - self.mean) / self.std).permute(0, 3, 1, 2))
        return ((outputs[0] if self.runs_in_timm else outputs.last_hidden_state).flatten(2).mT,)


def _in_timm(source: Path, architecture: Any) -> nn.Module:
    import timm

    resnet = timm.create_model(architecture, features_only=True, out_indices=[STAGE])
    weights = load_file(source / "model.safetensors")
    resnet.load_state_dict({name: weights[name] for name in resnet.state_dict()})
    return resnet


def _in_transformers(source: Path, timm_architecture: str | None) -> nn.Module:
    from transformers import ResNetModel

    if timm_architecture:
        resnet = ResNetModel(resnet_config(timm_architecture))
        weights = {from_timm_name(name): one for name, one in load_file(source / "model.safetensors").items()}
        resnet.load_state_dict({name: weights[name] for name in resnet.state_dict()})
    else:
        resnet = ResNetModel.from_pretrained(source)
    del resnet.encoder.stages[STAGE:]
    return resnet


def exported_resnet(model: str, runtime: Runtime) -> Path:
    def examples() -> list[tuple[Tensor, ...]]:
        return [(torch.randint(256, (2, INPUT_PX, INPUT_PX, 3), dtype=torch.uint8),) for _ in range(2)]

    path = runtime.exported(
        ExportSpec("features", model, lambda: Backbone(runtime.folder.borrowed(model)), examples, ({0: "frames"},))
    )
    runtime.folder.give_back(model)
    return path

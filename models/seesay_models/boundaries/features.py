"""A small ResNet feature map for each frame."""

import json
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from seesay_models.picture import Pixels, resize
from seesay_models.runtime.network import Blueprint, Runtime
from seesay_models.samples import calibration_pixels

INPUT_PX = 96
STAGE = 3
"""The stage with a stride of 16. The last one costs a third more and has only nine cells."""
CELLS_PER_SIDE = INPUT_PX // 16
IMAGENET_MEAN = (123.675, 116.28, 103.53)
IMAGENET_STD = (58.395, 57.12, 57.375)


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
        outputs = self.resnet(((pixels - self.mean) / self.std).permute(2, 0, 1)[None])
        return ((outputs[0] if self.from_timm else outputs.last_hidden_state)[0].flatten(1).T,)


class FeatureExtractor:
    def __init__(self, model: str, runtime: Runtime) -> None:
        self.network = runtime.load(
            Blueprint(
                "features",
                model,
                lambda: Backbone(runtime.folder.source(model)),
                lambda: [(_network_input(pixels),) for pixels in calibration_pixels()],
                threads=1,
            )
        )

    def __call__(self, pixels: Pixels) -> np.ndarray:
        """One unit vector a cell, row by row."""
        cells = self.network(_network_input(pixels))[0].float()
        return nn.functional.normalize(cells, dim=1).cpu().numpy()


def _network_input(pixels: Pixels) -> Tensor:
    return torch.from_numpy(resize(pixels, INPUT_PX, INPUT_PX))

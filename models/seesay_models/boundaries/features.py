"""A small ResNet feature map for each frame."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from seesay_models.picture import Pixels, resize
from seesay_models.runtime.network import Blueprint, Runtime
from seesay_models.runtime.stages import Stage
from seesay_models.samples import calibration_pixels

INPUT_PX = 96
MOST_FRAMES = 32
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
        outputs = self.resnet(((pixels - self.mean) / self.std).permute(0, 3, 1, 2))
        return ((outputs[0] if self.from_timm else outputs.last_hidden_state).flatten(2).mT,)


class FeatureExtractor:
    def __init__(self, model: str, runtime: Runtime) -> None:
        self.network = runtime.load(
            Blueprint(
                "features",
                model,
                lambda: Backbone(runtime.folder.source(model)),
                lambda: [(_network_input([pixels] * 2),) for pixels in calibration_pixels()],
                ({0: "frames"},),
                threads=1,
                cuda_provider_batch=MOST_FRAMES,
            )
        )
        self._stage = Stage("features", self._extract, MOST_FRAMES)

    def __call__(self, pixels: Pixels) -> np.ndarray:
        """One unit vector a cell, row by row."""
        return self._stage(pixels)

    def _extract(self, pictures: Sequence[Pixels]) -> list[np.ndarray]:
        cells = nn.functional.normalize(self.network(_network_input(pictures))[0].float(), dim=2)
        return [one.copy() for one in cells.cpu().numpy()]


def _network_input(pictures: Sequence[Pixels]) -> Tensor:
    return torch.from_numpy(np.stack([resize(pixels, INPUT_PX, INPUT_PX) for pixels in pictures]))

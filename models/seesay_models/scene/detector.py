"""DETR: named boxes in one view of a picture."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import torch
from torch import Tensor, nn

from seesay_models.boundaries.features import IMAGENET_MEAN, IMAGENET_STD
from seesay_models.picture import Pixels, Region, crop
from seesay_models.runtime.int8 import encoder_policy
from seesay_models.runtime.network import Blueprint, Runtime
from seesay_models.runtime.stages import Stage
from seesay_models.samples import varied_pixels

INPUT_WIDTH, INPUT_HEIGHT = 352, 320
MIN_SCORE = 0.5
SAME_OBJECT_OVERLAP, PART_OVERLAP = 0.5, 0.9


@dataclass(frozen=True)
class Detection:
    name: str
    score: float
    box: Region


def _is_part_of(one: Detection, other: Detection) -> bool:
    """DETR often finds a figure once whole and once in part."""
    return one.name == other.name and one.box.overlap(other.box) > PART_OVERLAP * min(one.box.area, other.box.area)


class Detr(nn.Module):
    def __init__(self, source: Path) -> None:
        super().__init__()
        from transformers import DetrForObjectDetection
        from transformers.utils import logging

        logging.set_verbosity_error()
        logging.disable_progress_bar()
        self.model = DetrForObjectDetection.from_pretrained(source)
        self.mean = nn.Buffer(torch.tensor(IMAGENET_MEAN))
        self.std = nn.Buffer(torch.tensor(IMAGENET_STD))

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        outputs = self.model(((pixels - self.mean) / self.std).permute(0, 3, 1, 2))
        return outputs.logits, outputs.pred_boxes


class Detector:
    def __init__(self, model: str, runtime: Runtime) -> None:
        self.model, self._hardware = model, runtime.hardware
        source = runtime.folder.source(model)
        self._names = json.loads((source / "config.json").read_text())["id2label"]
        self.names = frozenset(self._names.values())
        self.network = runtime.load(
            Blueprint(
                "detector",
                model,
                lambda: Detr(source),
                lambda: [(self._network_input([pixels]),) for pixels in varied_pixels()],
                int8=lambda name: encoder_policy(name) if name.endswith(("fc1", "fc2")) else None,
                int8_convolutions=True,
            )
        )
        self.stage = Stage("detector", self._detect, runtime.hardware.batch)

    def __call__(self, pixels: Pixels, view: Region) -> list[Detection]:
        """Surest first. The boxes are in shares of the whole picture."""
        logits, centred = self.stage(crop(pixels, view))
        scores, classes = logits.softmax(-1)[:, :-1].max(-1)
        low, high = ((centred[:, :2] + side * centred[:, 2:] / 2).clamp(0, 1) for side in (-1, 1))
        boxes = torch.cat([low, high - low], 1) * torch.tensor([view.w, view.h] * 2)
        boxes[:, :2] += torch.tensor([view.x, view.y])
        # OpenCV's, because torchvision takes over a second to import.
        kept = cv2.dnn.NMSBoxesBatched(
            boxes.tolist(), scores.tolist(), classes.tolist(), MIN_SCORE, SAME_OBJECT_OVERLAP
        )
        found = [
            Detection(self._names[str(int(classes[row]))], float(scores[row]), Region(*boxes[row].tolist()))
            for row in kept
        ]
        return [one for place, one in enumerate(found) if not any(_is_part_of(one, surer) for surer in found[:place])]

    def _detect(self, views: Sequence[Pixels]) -> Iterable[tuple[Tensor, ...]]:
        return zip(*(output.float().cpu() for output in self.network(self._network_input(views))), strict=True)

    def _network_input(self, views: Sequence[Pixels]) -> Tensor:
        return torch.stack([self._hardware.resized(pixels, INPUT_WIDTH, INPUT_HEIGHT) for pixels in views])

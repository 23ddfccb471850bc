"""DETR: named boxes in one view of a picture."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from seesay_models.picture import IMAGENET_MEAN, IMAGENET_STD, Pixels, Region, crop
from seesay_models.runtime.batches import Stage
from seesay_models.runtime.int8 import encoder_policy
from seesay_models.runtime.network import ExportSpec, Runtime
from seesay_models.runtime.samples import varied_pixels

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
        states = self.model.model(((pixels - self.mean) / self.std).permute(0, 3, 1, 2)).last_hidden_state.float()
        return self.model.class_labels_classifier(states), self.model.bbox_predictor(states).sigmoid()


class Detector:
    def __init__(self, model: str, runtime: Runtime) -> None:
        self.model, self._hardware = model, runtime.hardware
        source = runtime.folder.source(model)
        self._names = json.loads((source / "config.json").read_text())["id2label"]
        self.names = frozenset(self._names.values())
        self.network = runtime.load(
            ExportSpec(
                "detector",
                model,
                lambda: Detr(source),
                lambda: [(self._network_input([pixels]),) for pixels in varied_pixels()],
                int8=lambda name: encoder_policy(name) if name.endswith(("fc1", "fc2")) else None,
                int8_convolutions=True,
                float32_parts=("model.class_labels_classifier", "model.bbox_predictor"),
            )
        )
        self.detect = Stage("detector", self._detect, runtime.hardware.batch)
        """For each view of a picture, surest first. The boxes are in shares of the whole picture."""

    def outputs(self, pictures: Sequence[Pixels]) -> Sequence[Tensor]:
        """Logits and centred boxes."""
        return self.network(self._network_input(pictures))

    def _detect(self, views: Sequence[tuple[Pixels, Region]]) -> list[list[Detection]]:
        logits, centred = self.outputs([crop(pixels, view) for pixels, view in views])
        scores, classes = logits.softmax(-1)[..., :-1].max(-1)
        low, high = ((centred[..., :2] + side * centred[..., 2:] / 2).clamp(0, 1) for side in (-1, 1))
        rows = torch.cat([low, high - low, scores[..., None], classes[..., None]], -1).cpu().numpy()
        return [self._kept(own[own[:, 4] > MIN_SCORE], view) for own, (_, view) in zip(rows, views, strict=True)]

    def _kept(self, rows: np.ndarray, view: Region) -> list[Detection]:
        boxes = (rows[:, :4] * (view.w, view.h, view.w, view.h) + (view.x, view.y, 0, 0)).tolist()
        scores, classes = rows[:, 4].tolist(), rows[:, 5].astype(int).tolist()
        # OpenCV's, because torchvision takes over a second to import.
        kept = cv2.dnn.NMSBoxesBatched(boxes, scores, classes, MIN_SCORE, SAME_OBJECT_OVERLAP) if boxes else ()
        found = [Detection(self._names[str(classes[row])], scores[row], Region(*boxes[row])) for row in kept]
        return [one for place, one in enumerate(found) if not any(_is_part_of(one, surer) for surer in found[:place])]

    def _network_input(self, views: Sequence[Pixels]) -> Tensor:
        return torch.stack([self._hardware.resized(pixels, INPUT_WIDTH, INPUT_HEIGHT) for pixels in views])

"""Named boxes in one view of a picture. DETR has a tuned path, and any other detector runs as transformers has it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from PIL import Image
from safetensors.torch import load_file
from scipy.special import expit, logit
from torch import Tensor, nn

from seesay_models.errors import ModelError
from seesay_models.picture import IMAGENET_MEAN, IMAGENET_STD, Pixels, Region, crop
from seesay_models.runtime.batches import Stage
from seesay_models.runtime.int8 import encoder_policy
from seesay_models.runtime.network import ExportSpec, Runtime
from seesay_models.runtime.pretrained import config_of, loading
from seesay_models.runtime.resnet import PLAIN_RESNETS, from_timm_name, resnet_config
from seesay_models.runtime.samples import varied_pixels
from seesay_models.scene.names import coco_name

INPUT_WIDTH, INPUT_HEIGHT = 352, 320
SIDE_PX = 640
MIN_SCORE = 0.5
SAME_OBJECT_OVERLAP, PART_OVERLAP = 0.5, 0.9
# A detector that scores each class by itself is customarily believed from 0.5, and DETR from 0.9.
SIGMOID_SHIFT = float(logit(0.9))


@dataclass(frozen=True)
class Detection:
    name: str
    score: float
    box: Region


def _is_part_of(one: Detection, other: Detection) -> bool:
    """DETR often finds a figure once whole and once in part."""
    return one.name == other.name and one.box.overlap(other.box) > PART_OVERLAP * min(one.box.area, other.box.area)


def _pretrained_detr(source: Path) -> Any:
    from transformers import DetrConfig, DetrForObjectDetection

    config: Any = DetrConfig.from_pretrained(source)
    backbone = config.backbone_config
    if backbone.model_type != "timm_backbone" or backbone.backbone not in PLAIN_RESNETS or config.dilation:
        return DetrForObjectDetection.from_pretrained(source)
    config.backbone_config = resnet_config(backbone.backbone)
    weights = {
        from_timm_name(name): one for file in source.glob("*.safetensors") for name, one in load_file(file).items()
    }
    loaded: Any = DetrForObjectDetection.from_pretrained(
        None, config=config, state_dict=weights, output_loading_info=True
    )
    model, report = loaded
    if report["missing_keys"]:
        raise ModelError(f"its weights lack {min(report['missing_keys'])}")
    return model


class Detr(nn.Module):
    def __init__(self, source: Path) -> None:
        super().__init__()
        with loading(source, "a detector"):
            self.model = _pretrained_detr(source)
        self.mean = nn.Buffer(torch.tensor(IMAGENET_MEAN))
        self.std = nn.Buffer(torch.tensor(IMAGENET_STD))

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        states = self.model.model(((pixels - self.mean) / self.std).permute(0, 3, 1, 2)).last_hidden_state.float()
        return self.model.class_labels_classifier(states), self.model.bbox_predictor(states).sigmoid()


class Detector:
    """Its two kinds differ in how they get `outputs` and `_rows`."""

    placement: str

    def __init__(self, model: str, runtime: Runtime, labels: dict[Any, str]) -> None:
        self.model, self._hardware = model, runtime.hardware
        self._names = {int(number): coco_name(name) for number, name in labels.items()}
        self.names = frozenset(self._names.values())
        self.detect = Stage("detector", self._detect, runtime.hardware.batch)
        """For each view of a picture, surest first. The boxes are in shares of the whole picture."""

    def outputs(self, pictures: Sequence[Pixels]) -> Sequence[Tensor]:
        """Logits and centred boxes."""
        raise NotImplementedError

    def _rows(self, pictures: Sequence[Pixels]) -> Sequence[np.ndarray]:
        """Of each picture, a row for each box: left, top, right and bottom in shares, score and class."""
        raise NotImplementedError

    def _detect(self, views: Sequence[tuple[Pixels, Region]]) -> list[list[Detection]]:
        rows = self._rows([crop(pixels, view) for pixels, view in views])
        return [self._kept(own[own[:, 4] > MIN_SCORE], view) for own, (_, view) in zip(rows, views, strict=True)]

    def _kept(self, rows: np.ndarray, view: Region) -> list[Detection]:
        low, high = np.split(rows[:, :4].clip(0, 1), 2, 1)
        boxes = (np.hstack([low, high - low]) * (view.w, view.h, view.w, view.h) + (view.x, view.y, 0, 0)).tolist()
        scores, classes = rows[:, 4].tolist(), rows[:, 5].astype(int).tolist()
        kept = cv2.dnn.NMSBoxesBatched(boxes, scores, classes, MIN_SCORE, SAME_OBJECT_OVERLAP) if boxes else ()
        found = [Detection(self._names[classes[row]], scores[row], Region(*boxes[row])) for row in kept]
        found = [one for one in found if one.box.area > 0]
        return [one for place, one in enumerate(found) if not any(_is_part_of(one, surer) for surer in found[:place])]


class DetrDetector(Detector):
    def __init__(self, model: str, runtime: Runtime) -> None:
        super().__init__(model, runtime, config_of(runtime.folder.description(model))["id2label"])
        self.network = runtime.load(
            ExportSpec(
                "detector",
                model,
                lambda: Detr(runtime.weights(model)),
                lambda: [(self._network_input([pixels]),) for pixels in varied_pixels()],
                int8=lambda name: encoder_policy(name) if name.endswith(("fc1", "fc2")) else None,
                int8_convolutions=True,
                float32_parts=("model.class_labels_classifier", "model.bbox_predictor"),
            )
        )
        runtime.folder.give_back(model)
        self.placement = self.network.placement

    def outputs(self, pictures: Sequence[Pixels]) -> Sequence[Tensor]:
        return self.network(self._network_input(pictures))

    def _rows(self, pictures: Sequence[Pixels]) -> Sequence[np.ndarray]:
        logits, centred = self.outputs(pictures)
        scores, classes = logits.softmax(-1)[..., :-1].max(-1)
        corners = [centred[..., :2] + side * centred[..., 2:] / 2 for side in (-1, 1)]
        return list(torch.cat([*corners, scores[..., None], classes[..., None]], -1).cpu().numpy())

    def _network_input(self, views: Sequence[Pixels]) -> Tensor:
        return torch.stack([self._hardware.resized(pixels, INPUT_WIDTH, INPUT_HEIGHT) for pixels in views])


class GeneralDetector(Detector):
    """In float32, since half precision is too coarse for boxes."""

    def __init__(self, model: str, runtime: Runtime) -> None:
        from transformers import AutoImageProcessor, AutoModelForObjectDetection

        source, device = runtime.folder.source(model), runtime.hardware.device
        with loading(model, "a detector"):
            self._network: Any = AutoModelForObjectDetection.from_pretrained(
                source, dtype=torch.float32, trust_remote_code=False
            ).to(device)
            self._processor = AutoImageProcessor.from_pretrained(source, trust_remote_code=False)
        super().__init__(model, runtime, self._network.config.id2label)
        self.placement = f"{device.type}, transformers float32"

    def outputs(self, pictures: Sequence[Pixels]) -> Sequence[Tensor]:
        found = self._run(pictures)
        return found.logits, found.pred_boxes

    def _rows(self, pictures: Sequence[Pixels]) -> Sequence[np.ndarray]:
        found = self._run(pictures)
        has_class_for_nothing = found.logits.shape[-1] > len(self._names)
        rows = []
        for one in self._processor.post_process_object_detection(found, 0.0, [(1, 1)] * len(pictures)):
            boxes, scores, classes = (one[part].cpu().numpy() for part in ("boxes", "scores", "labels"))
            scores = scores if has_class_for_nothing else expit(logit(scores) + SIGMOID_SHIFT)
            rows.append(np.column_stack([boxes, scores, classes]))
        return rows

    @torch.inference_mode()
    def _run(self, pictures: Sequence[Pixels]) -> Any:
        # Views of one shape need no padding, which not every detector's boxes allow for.
        images = [Image.fromarray(pixels).resize((SIDE_PX, SIDE_PX)) for pixels in pictures]
        with self._hardware.torch_threads():
            return self._network(**self._processor(images=images, return_tensors="pt").to(self._hardware.device))


def load_detector(model: str, runtime: Runtime) -> Detector:
    is_detr = config_of(runtime.folder.description(model)).get("model_type") == "detr"
    return (DetrDetector if is_detr else GeneralDetector)(model, runtime)

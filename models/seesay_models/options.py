"""Which models run, and where. Light to import: a process that runs no model reads this too."""

from pathlib import Path
from typing import Literal

from platformdirs import user_cache_path
from pydantic import BaseModel, PositiveInt

DeviceChoice = Literal["auto", "cpu", "cuda"]
Selection = Literal["entropy", "mean-probability"]

CPU_DECODER = "HuggingFaceTB/SmolVLM2-256M-Video-Instruct"
GPU_DECODER = "HuggingFaceTB/SmolVLM2-500M-Video-Instruct"
CPU_RESNET = "timm/resnet18.a1_in1k"
GPU_RESNET = "timm/resnet50.a1_in1k"
EMBEDDER = "google/siglip2-base-patch16-224"
DETECTOR = "facebook/detr-resnet-50"


class ModelOptions(BaseModel):
    """A model is a hub name or a folder. Where it is None, the device decides."""

    models_dir: Path = user_cache_path("seesay") / "models"
    decoder: str | None = None
    resnet: str | None = None
    embedder: str = EMBEDDER
    detector: str = DETECTOR
    vocabulary: Path | None = None
    boundary_weights: Path | None = None
    selection: Selection = "entropy"
    device: DeviceChoice = "auto"
    threads: PositiveInt | None = None

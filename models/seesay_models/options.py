"""Which models run, and where. Light to import: a process that runs no model reads this too."""

import os
from pathlib import Path
from typing import Annotated, Literal

from platformdirs import user_cache_path
from pydantic import BaseModel, ByteSize, Field, PositiveInt

DeviceChoice = Literal["auto", "cpu", "cuda"]
Selection = Literal["entropy", "mean-probability"]

CPU_DECODER = "HuggingFaceTB/SmolVLM2-256M-Video-Instruct"
GPU_DECODER = "HuggingFaceTB/SmolVLM2-500M-Video-Instruct"
CPU_RESNET = "timm/resnet18.a1_in1k"
GPU_RESNET = "timm/resnet50.a1_in1k"
EMBEDDER = "google/siglip2-base-patch16-224"
DETECTOR = "facebook/detr-resnet-50"
# The decoder's matrices are too small to keep more threads busy.
MAX_DEFAULT_THREADS = 8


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
    cache_bytes: Annotated[ByteSize, Field(gt=0)] | None = None


def default_threads(workers: int = 1) -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(max(1, cores // workers), MAX_DEFAULT_THREADS)

"""Which models run, and where. Light to import: a process that runs no model reads this too."""

import math
import os
from pathlib import Path
from typing import Annotated, Literal

from platformdirs import user_cache_path
from pydantic import AfterValidator, BaseModel, ByteSize, Field, PositiveInt

DeviceChoice = Literal["auto", "cpu", "cuda"]
Selection = Literal["entropy", "mean-probability"]

CPU_DECODER = "HuggingFaceTB/SmolVLM2-256M-Video-Instruct"
GPU_DECODER = "HuggingFaceTB/SmolVLM2-500M-Video-Instruct"
RESNET = "timm/resnet18.a1_in1k"
DEEP_RESNET = "timm/resnet50.a1_in1k"
EMBEDDER = "google/siglip2-base-patch16-224"
DETECTOR = "facebook/detr-resnet-50"
CPU_SPEECH, GPU_SPEECH = "openai/whisper-base", "openai/whisper-small"
# The shipped vectors and weights were made with these.
REVISIONS = {
    CPU_DECODER: "9cda5c165b28c68a52e9bb542d2b89f0f6963709",
    GPU_DECODER: "4cde9d208e19519c36917aa170fffc7e381aa0ad",
    RESNET: "491b427b45c94c7fb0e78b5474cc919aff584bbf",
    DEEP_RESNET: "767268603ca0cb0bfe326fa87277f19c419566ef",
    EMBEDDER: "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2",
    DETECTOR: "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b",
    CPU_SPEECH: "e37978b90ca9030d5170a5c07aadb050351a65bb",
    GPU_SPEECH: "973afd24965f72e36ca33b3055d56a652f456b4d",
}
# The decoder's matrices are too small to keep more threads busy.
MAX_DEFAULT_THREADS = 8
CORES_A_LANE, MOST_LANES = 2.5, 8


def from_home(path: str | Path) -> Path:
    """No shell has expanded a ~ in a config file, a quoted variable or `--flag=~/x`."""
    return Path(os.path.expanduser(path))  # noqa: PTH111  (pathlib's raises on a name that is no user's)


TypedPath = Annotated[Path, AfterValidator(from_home)]
ModelName = Annotated[str, AfterValidator(os.path.expanduser)]
Language = Annotated[str, Field(pattern=r"^[a-z]{2,3}$", description="As Whisper codes it.", examples=["en"])]


class ModelSettings(BaseModel):
    """A model is a hub name or a folder. Where it is None, the device decides."""

    models_dir: TypedPath = user_cache_path("seesay") / "models"
    decoder: ModelName | None = None
    resnet: ModelName = RESNET
    embedder: ModelName = EMBEDDER
    detector: ModelName = DETECTOR
    speech_model: ModelName | None = None
    speech_language: Language | None = None
    transcribe_files: bool = True
    vocabulary: TypedPath | None = None
    boundary_weights: TypedPath | None = None
    verifier_weights: TypedPath | None = None
    selection: Selection = "entropy"
    device: DeviceChoice = "auto"
    threads: PositiveInt | None = None
    clip_processes: PositiveInt | None = None
    cache_bytes: Annotated[ByteSize, Field(gt=0)] | None = None


class ModelOptions(ModelSettings):
    briefs_server: bool = False
    """Whether a larger model's server is to be shown events, for which more of their pictures are kept."""


def default_threads(workers: int = 1) -> int:
    return min(_cores(workers), MAX_DEFAULT_THREADS)


def default_lanes(workers: int = 1) -> int:
    """Processes for one worker's per-frame lanes."""
    return min(math.ceil(_cores(workers) / CORES_A_LANE), MOST_LANES)


def _cores(workers: int) -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, cores // workers)

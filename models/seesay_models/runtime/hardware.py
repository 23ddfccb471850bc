"""The device, its precision, its memory budget and every thread count, chosen in one place."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import cv2
import faiss  # noqa: F401  (loaded first, so that its OpenMP is limited too)
import numpy as np
import torch
from threadpoolctl import threadpool_limits
from torch import Tensor
from torch.nn import functional

from seesay_models.errors import ModelError
from seesay_models.options import DeviceChoice, default_threads
from seesay_models.picture import Pixels, resize

log = logging.getLogger(__name__)

FIRST_BF16_GENERATION = 8
CPU_CACHE_BYTES, GPU_FREE_SHARE = 4 * 10**8, 0.25
# An estimate from the default models' shapes, of what each place in a batch takes in caches and working memory.
BATCH_PLACE_BYTES, LARGEST_BATCH = 64 * 10**6, 64


@dataclass(frozen=True)
class Hardware:
    """`dtype` is what torch runs the networks in; None runs their ONNX exports instead."""

    device: torch.device
    dtype: torch.dtype | None
    threads: int
    cache_bytes: int = CPU_CACHE_BYTES

    @classmethod
    def choose(
        cls, device: DeviceChoice = "auto", threads: int | None = None, cache_bytes: int | None = None
    ) -> "Hardware":
        threads = threads or default_threads()
        obstacle = None if device == "cpu" else _obstacle_to_gpu()
        if device != "cpu" and not obstacle:
            has_bf16 = torch.cuda.get_device_capability()[0] >= FIRST_BF16_GENERATION
            cache_bytes = cache_bytes or int(GPU_FREE_SHARE * torch.cuda.mem_get_info()[0])
            return cls(torch.device("cuda"), torch.bfloat16 if has_bf16 else torch.float16, threads, cache_bytes)
        if device == "cuda":
            raise ModelError(f"The device is set to cuda, but {obstacle}.")
        if obstacle and torch.cuda.is_available():
            log.warning("The CPU is used, because %s.", obstacle)
        return cls(torch.device("cpu"), None, threads, cache_bytes or CPU_CACHE_BYTES)

    @property
    def batch(self) -> int:
        """One picture already keeps a CPU busy in the large networks, so a batch would only delay it."""
        places = 1 if self.dtype is None else min(LARGEST_BATCH, max(1, self.cache_bytes // BATCH_PLACE_BYTES))
        return 1 << (places.bit_length() - 1)

    def upload(self, x: Tensor) -> Tensor:
        """Without waiting for the device."""
        x = x.pin_memory() if self.device.type == "cuda" and not x.is_cuda else x
        return x.to(self.device, self.dtype if x.is_floating_point() else None, non_blocking=True)

    def resized(self, pixels: Pixels, width: int, height: int) -> Tensor:
        """Where the networks run."""
        if self.dtype is None:
            return torch.from_numpy(resize(pixels, width, height))
        planes = (
            self.upload(torch.from_numpy(np.require(pixels, requirements=["C", "W"]))).permute(2, 0, 1)[None].float()
        )
        scaled = functional.interpolate(planes, (height, width), mode="bicubic", antialias=True)
        return scaled[0].permute(1, 2, 0).round().clamp(0, 255).to(torch.uint8)

    @contextmanager
    def torch_threads(self) -> Iterator[None]:
        """For a model that torch runs on the CPU, where the others are ONNX exports."""
        usual = torch.get_num_threads()
        torch.set_num_threads(self.threads if self.device.type == "cpu" else usual)
        try:
            yield
        finally:
            torch.set_num_threads(usual)

    def limit_library_threads(self) -> None:
        """Leaves the cores to the networks: these libraries see small arrays, and spin while they wait.

        OpenMP keeps its count for each thread, so every thread that runs a stage must call this.
        """
        threadpool_limits(1)
        cv2.setNumThreads(1)
        torch_runs_networks = self.device.type == "cpu" and self.dtype is not None
        torch.set_num_threads(self.threads if torch_runs_networks else 1)


def _obstacle_to_gpu() -> str | None:
    if not torch.cuda.is_available():
        return "torch finds no NVIDIA GPU"
    major, minor = torch.cuda.get_device_capability()
    oldest = min((int(number) for number in re.findall(r"_(\d+)", " ".join(torch.cuda.get_arch_list()))), default=0)
    if 10 * major + minor < oldest:
        return f"this build of torch has no kernels for a card as old as the {torch.cuda.get_device_name()}"
    return None

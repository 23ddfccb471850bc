"""The device, its precision and every thread count, chosen in one place."""

import os
from dataclasses import dataclass

import cv2
import faiss  # noqa: F401  (loaded first, so that its OpenMP is limited too)
import torch
from threadpoolctl import threadpool_limits

from seesay_models.errors import ModelError
from seesay_models.options import DeviceChoice

# The decoder's matrices are too small to keep more threads busy.
MAX_DEFAULT_THREADS = 8
FIRST_BF16_GENERATION = 8


@dataclass(frozen=True)
class Hardware:
    """`dtype` is what torch runs the networks in; None runs their ONNX exports instead."""

    device: torch.device
    dtype: torch.dtype | None
    threads: int

    @classmethod
    def choose(cls, device: DeviceChoice = "auto", threads: int | None = None) -> "Hardware":
        threads = threads or min(_usable_cores(), MAX_DEFAULT_THREADS)
        if device != "cpu" and torch.cuda.is_available():
            has_bf16 = torch.cuda.get_device_capability()[0] >= FIRST_BF16_GENERATION
            return cls(torch.device("cuda"), torch.bfloat16 if has_bf16 else torch.float16, threads)
        if device == "cuda":
            raise ModelError("The device is set to cuda, but torch finds no NVIDIA GPU.")
        return cls(torch.device("cpu"), None, threads)

    def limit_library_threads(self) -> None:
        """Leaves the cores to the networks: these libraries see small arrays, and spin while they wait.

        OpenMP keeps its count for each thread, so every thread that runs a stage must call this.
        """
        threadpool_limits(1)
        cv2.setNumThreads(1)
        torch_runs_networks = self.device.type == "cpu" and self.dtype is not None
        torch.set_num_threads(self.threads if torch_runs_networks else 1)


def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1

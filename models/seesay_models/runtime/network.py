"""One torch module, run either by torch or as its ONNX export."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import onnxruntime
import torch
from torch import Tensor, nn

from seesay_models.options import ModelOptions
from seesay_models.runtime.folder import ModelsFolder
from seesay_models.runtime.graphs import Graphed, filled
from seesay_models.runtime.hardware import Hardware
from seesay_models.runtime.int8 import Conditioning

# Raise when a change to a module or to int8 makes earlier exports wrong.
EXPORT_VERSION = 2
ONNX_FILE = "network.onnx"
CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"


@dataclass(frozen=True)
class Blueprint:
    """How to build a network, and all that exporting it takes."""

    name: str
    model: str
    build: Callable[[], nn.Module]
    examples: Callable[[], Sequence[tuple[Tensor, ...]]]
    """Realistic inputs: the first is traced, the last checks the export, and the others calibrate int8."""
    dynamic_axes: Any = None
    int8: Callable[[str], Conditioning | None] | None = None
    """Given a linear layer's name, how it is conditioned; None leaves it in float."""
    threads: int | None = None
    int8_convolutions: bool = False
    takes_batches: bool = True
    """Whether its inputs' shapes are fixed, but for a batch in front."""
    cuda_provider_batch: int | None = None
    """Its largest batch, if its export is in float and takes any, and so suits ONNX Runtime's CUDA provider."""


class Network(Protocol):
    placement: str

    def __call__(self, *inputs: Tensor) -> Sequence[Tensor]: ...


class TorchNetwork:
    def __init__(self, module: nn.Module, hardware: Hardware, *, takes_batches: bool = True) -> None:
        self.module = module.eval().requires_grad_(False).to(hardware.device, hardware.dtype)
        self._run = Graphed(self.module) if takes_batches else self.module
        self._hardware = hardware
        self.placement = f"{hardware.device.type}, torch {str(hardware.dtype).removeprefix('torch.')}"

    @torch.inference_mode()
    def __call__(self, *inputs: Tensor) -> Sequence[Tensor]:
        return self._run(*map(self._hardware.upload, inputs))


class OnnxNetwork:
    def __init__(self, path: Path, threads: int, cuda_batch: int | None = None) -> None:
        self._cuda_batch = cuda_batch
        if cuda_batch:
            onnxruntime.preload_dlls()  # those that pip installed with torch
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 3
        # Spinning would take the core that the per-frame lane and the other processes need.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self._session = onnxruntime.InferenceSession(path, options, providers=[CUDA if cuda_batch else CPU])
        self._input_names = [argument.name for argument in self._session.get_inputs()]
        precision = self._session.get_modelmeta().custom_metadata_map["precision"]
        self.placement = f"{'cuda' if CUDA in self._session.get_providers() else 'cpu'}, ONNX Runtime {precision}"

    def __call__(self, *inputs: Tensor) -> Sequence[Tensor]:
        if self._cuda_batch and (count := len(inputs[0])) < self._cuda_batch:
            # It plans every convolution anew whenever the batch's size changes.
            return [output[:count] for output in self(*(filled(x, self._cuda_batch) for x in inputs))]
        feed = {name: x.numpy() for name, x in zip(self._input_names, inputs, strict=True)}
        return [torch.from_numpy(output) for output in self._session.run(None, feed)]


@dataclass(frozen=True)
class Runtime:
    folder: ModelsFolder
    hardware: Hardware

    @classmethod
    def start(cls, options: ModelOptions) -> "Runtime":
        hardware = Hardware.choose(options.device, options.threads, options.cache_bytes)
        hardware.limit_library_threads()
        return cls(ModelsFolder(options.models_dir), hardware)

    def load(self, blueprint: Blueprint) -> Network:
        has_cuda_provider = self.hardware.device.type == "cuda" and CUDA in onnxruntime.get_available_providers()
        cuda_batch = blueprint.cuda_provider_batch if has_cuda_provider else None
        if self.hardware.dtype is not None and not cuda_batch:
            return TorchNetwork(blueprint.build(), self.hardware, takes_batches=blueprint.takes_batches)

        def build(target: Path) -> None:
            from seesay_models.runtime.export import export

            export(blueprint, target / ONNX_FILE, self.hardware.threads)

        exported = self.folder.derived(blueprint.model, f"{blueprint.name}-{EXPORT_VERSION}", build)
        return OnnxNetwork(exported / ONNX_FILE, blueprint.threads or self.hardware.threads, cuda_batch)

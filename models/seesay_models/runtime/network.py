"""One torch module, run either by torch or as its ONNX export."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import torch
from torch import Tensor, nn

from seesay_models.options import ModelOptions
from seesay_models.runtime.folder import ModelsFolder
from seesay_models.runtime.graphs import Graphed
from seesay_models.runtime.hardware import Hardware
from seesay_models.runtime.int8 import Conditioning
from seesay_models.runtime.onnx_session import OnnxSession

# Raise when a change to a module or to int8 makes earlier exports wrong.
EXPORT_VERSION = 3
ONNX_FILE = "network.onnx"


@dataclass(frozen=True)
class ExportSpec:
    """How to build a network, and all that exporting it takes."""

    name: str
    model: str
    build: Callable[[], nn.Module]
    examples: Callable[[], Sequence[tuple[Tensor, ...]]]
    """Realistic inputs: the first is traced, the last checks the export, and the others calibrate int8."""
    dynamic_axes: Any = None
    int8: Callable[[str], Conditioning | None] | None = None
    """Given a linear layer's name, how it is conditioned; None leaves it in float."""
    int8_convolutions: bool = False
    float16_tables: tuple[str, ...] = ()
    """The embeddings that the export stores at half their size."""
    takes_batches: bool = True
    """Whether its inputs' shapes are fixed, but for a batch in front."""
    float32_parts: tuple[str, ...] = ()
    """The submodules that half precision would spoil."""


class Network(Protocol):
    placement: str

    def __call__(self, *inputs: Tensor) -> Sequence[Tensor]: ...


class TorchNetwork:
    def __init__(self, spec: ExportSpec, hardware: Hardware) -> None:
        self.module = spec.build().eval().requires_grad_(False)
        exact = {name: copy.deepcopy(self.module.get_submodule(name)) for name in spec.float32_parts}
        self.module.to(hardware.device, hardware.dtype)
        for name, part in exact.items():
            self.module.set_submodule(name, part.to(hardware.device))
        self._run = Graphed(self.module) if spec.takes_batches else self.module
        self._hardware = hardware
        self.placement = f"{hardware.device.type}, torch {str(hardware.dtype).removeprefix('torch.')}"

    @torch.inference_mode()
    def __call__(self, *inputs: Tensor) -> Sequence[Tensor]:
        return self._run(*map(self._hardware.upload, inputs))


class OnnxNetwork:
    def __init__(self, path: Path, threads: int) -> None:
        self._session = OnnxSession(path, threads)
        self.placement = self._session.placement

    def __call__(self, *inputs: Tensor) -> Sequence[Tensor]:
        return [torch.from_numpy(output) for output in self._session(*(x.numpy() for x in inputs))]


@dataclass(frozen=True)
class Runtime:
    folder: ModelsFolder
    hardware: Hardware

    @classmethod
    def start(cls, options: ModelOptions) -> "Runtime":
        hardware = Hardware.choose(options.device, options.threads, options.cache_bytes)
        hardware.limit_library_threads()
        return cls(ModelsFolder(options.models_dir), hardware)

    def weights(self, model: str) -> Path:
        """Torch reads a checkpoint at every start. An export needs it once."""
        return self.folder.borrowed(model) if self.hardware.dtype is None else self.folder.source(model)

    def is_unexported(self, model: str) -> bool:
        """Of a hub's model, whether this version has yet to export any of it."""
        return not Path(model).is_dir() and not self.folder.has_prepared(model, f"*-{EXPORT_VERSION}")

    def load(self, spec: ExportSpec) -> Network:
        if self.hardware.dtype is not None:
            return TorchNetwork(spec, self.hardware)
        return OnnxNetwork(self.exported(spec), self.hardware.threads)

    def exported(self, spec: ExportSpec) -> Path:
        def build(target: Path) -> None:
            from seesay_models.runtime.export import export

            export(spec, target / ONNX_FILE, self.hardware.threads)

        return self.folder.derived(spec.model, f"{spec.name}-{EXPORT_VERSION}", build) / ONNX_FILE

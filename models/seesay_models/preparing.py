"""A first start's downloads and exports, side by side. Tracing a network keeps only one core busy."""

import gc
import multiprocessing
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial

import psutil

from seesay_models.boundaries.features import exported_resnet
from seesay_models.boundaries.ode import SHIPPED_WEIGHTS, BoundaryOde
from seesay_models.decoder.smolvlm import SmolVlmDecoder
from seesay_models.errors import ModelError
from seesay_models.memory.embedder import Embedder
from seesay_models.options import ModelOptions
from seesay_models.runtime.network import Runtime
from seesay_models.runtime.parent import follow_parent
from seesay_models.runtime.pretrained import config_of
from seesay_models.scene.detector import DetrDetector

Export = tuple[Callable[[str, Runtime], object], str]
"""What loads a model, which exports it if need be, and the model."""

SIDE_BY_SIDE_BYTES = 7 * 10**9


def prepare_exports(options: ModelOptions, decoder: str, runtime: Runtime) -> None:
    """Only saves time: whatever this leaves undone is done when its model is loaded, which also says what is wrong."""
    if runtime.hardware.dtype is not None or runtime.hardware.threads < 2:
        return

    def due(load: Callable[[str, Runtime], object], model: str, kind: str | None = None) -> list[Export]:
        is_due = runtime.is_unexported(model) and kind in (None, _kind_of(model, runtime))
        return [(load, model)] if is_due else []

    # The decoder takes about as long as all the others, of which the smallest downloads come first.
    resnet, longest = due(partial(_export_lane, options), options.resnet), due(SmolVlmDecoder, decoder, "smolvlm")
    others = due(DetrDetector, options.detector, "detr") + due(Embedder, options.embedder, "siglip")
    queues = [queue for queue in (longest, resnet + others) if queue]
    if psutil.virtual_memory().available < SIDE_BY_SIDE_BYTES:
        queues = [resnet + longest + others] if queues else []
    with ExitStack() as afterwards:
        processes = []
        for queue in queues:
            share = replace(
                runtime, hardware=replace(runtime.hardware, threads=runtime.hardware.threads // len(queues))
            )
            processes.append(process := multiprocessing.get_context("spawn").Process(target=_run, args=(queue, share)))
            process.start()
            afterwards.callback(process.kill)
        for _, model in resnet + longest + others:
            if runtime.is_unexported(model):
                runtime.folder.borrowed(model)
        for process in processes:
            process.join()


def _export_lane(options: ModelOptions, resnet: str, runtime: Runtime) -> None:
    exported_resnet(resnet, runtime)
    BoundaryOde.load(options.boundary_weights or SHIPPED_WEIGHTS).exported(runtime)


def _kind_of(model: str, runtime: Runtime) -> str | None:
    return config_of(runtime.folder.description(model)).get("model_type")


def _run(queue: Sequence[Export], runtime: Runtime) -> None:
    follow_parent()
    runtime.hardware.limit_library_threads()
    # Tracing makes millions of small objects, which the collector would walk again and again.
    gc.disable()
    with suppress(ModelError):
        for load, model in queue:
            load(model, runtime)
            gc.collect()

"""CUDA graphs: a function's kernels are recorded once for each of a few batch sizes, and then launched as one."""

import logging
import threading
from collections.abc import Callable, Sequence
from typing import NamedTuple
from weakref import WeakSet

import torch
from torch import Tensor

log = logging.getLogger(__name__)

WARM_UP_RUNS = 2

# All graphs share their working memory, so one's results are copied out before the next is launched.
_launching = threading.Lock()
_functions: "WeakSet[Graphed]" = WeakSet()


class _Recording(NamedTuple):
    graph: torch.cuda.CUDAGraph
    inputs: list[Tensor]
    outputs: Sequence[Tensor]


class Graphed:
    """Every input and output has the batch first. A batch is filled up to a power of two with its first row.

    The function may not wait for the device, and running it twice must do no more than running it once.
    """

    def __init__(self, function: Callable[..., Sequence[Tensor]]) -> None:
        self._function = function
        self.recordings: dict[tuple[torch.Size, ...], _Recording] = {}
        self.is_recordable, self.is_finished = True, False
        with _launching:
            _functions.add(self)

    def __call__(self, *inputs: Tensor) -> Sequence[Tensor]:
        count = len(inputs[0])
        inputs = tuple(_filled(x, power_of_two(count)) for x in inputs)
        with _launching:
            if inputs[0].is_cuda and (recording := self._recording_for(inputs)):
                for fixed, x in zip(recording.inputs, inputs, strict=True):
                    fixed.copy_(x)
                recording.graph.replay()
                return [output[:count].clone() for output in recording.outputs]
        return [output[:count] for output in self._function(*inputs)]

    def _recording_for(self, inputs: Sequence[Tensor]) -> _Recording | None:
        shapes = tuple(x.shape for x in inputs)
        if self.is_recordable and not self.is_finished and shapes not in self.recordings:
            try:
                self.recordings[shapes] = self._record([x.clone() for x in inputs])
            except RuntimeError as error:  # a user's own model may do what a graph cannot hold
                if is_out_of_memory(error):
                    raise
                self.is_recordable = False
                log.warning("A network cannot be a CUDA graph, and runs more slowly: %s", error)
        return self.recordings.get(shapes)

    def _record(self, inputs: list[Tensor]) -> _Recording:
        for _ in range(WARM_UP_RUNS):
            self._function(*inputs)
        graph = torch.cuda.CUDAGraph()
        pool = next((one.graph.pool() for function in _functions for one in function.recordings.values()), None)
        # The outer block puts this thread back on its stream even if the recording fails.
        with torch.cuda.stream(torch.cuda.current_stream()):  # noqa: SIM117
            with torch.cuda.graph(graph, pool, capture_error_mode="thread_local"):
                outputs = self._function(*inputs)
        return _Recording(graph, inputs, outputs)


def _filled(batch: Tensor, size: int) -> Tensor:
    return batch if len(batch) == size else torch.cat([batch, batch[:1].expand(size - len(batch), *batch.shape[1:])])


def is_out_of_memory(error: Exception) -> bool:
    """Only torch's own allocator has a class for it."""
    signs = ("out of memory", "ALLOC_FAILED", "Failed to allocate memory")
    return isinstance(error, torch.OutOfMemoryError) or any(sign in str(error) for sign in signs)


def power_of_two(at_least: int) -> int:
    return 1 << (at_least - 1).bit_length()


def stop_recording() -> None:
    """Recording stalls every stream, so a shape that is first met from now on runs without a graph."""
    with _launching:
        for function in _functions:
            function.is_finished = True


def count_graphs() -> tuple[int, int]:
    """Those that are recorded, and the functions that could not be."""
    with _launching:
        return sum(len(one.recordings) for one in _functions), sum(not one.is_recordable for one in _functions)

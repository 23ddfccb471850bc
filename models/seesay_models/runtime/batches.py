"""Work on many streams at once: a model takes all their inputs together, and a failure stays with its stream."""

import logging
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Generic, TypeVar

import torch

from seesay_models.runtime.graphs import is_out_of_memory
from seesay_models.runtime.stopwatch import timed

log = logging.getLogger(__name__)

Item = TypeVar("Item")
Input = TypeVar("Input")
Result = TypeVar("Result")

# Another program may hold the card's memory for a moment.
MEMORY_WAITS_S = (0, 0.5, 2, 5)
SMALLER_BATCHES_S = 60


class Stage(Generic[Input, Result]):
    """A model's work on any number of inputs, up to `most` at a time."""

    def __init__(self, name: str, work: Callable[[Sequence[Input]], Iterable[Result]], most: int = 1) -> None:
        self.name, self._most, self._work = name, most, work
        self._lowered, self._lowered_until = most, 0.0

    @property
    def most(self) -> int:
        return self._lowered if time.monotonic() < self._lowered_until else self._most

    def __call__(self, inputs: Sequence[Input]) -> list[Result]:
        """Short of GPU memory, it goes on in smaller batches for a while."""
        results: list[Result] = []
        waits_s = list(MEMORY_WAITS_S)
        while batch := inputs[len(results) : len(results) + self.most]:
            try:
                with timed(self.name), torch.inference_mode():
                    results += list(self._work(batch))
                continue
            except Exception as error:
                if not (waits_s and is_out_of_memory(error)):
                    raise
            self._lowered, self._lowered_until = max(1, len(batch) // 2), time.monotonic() + SMALLER_BATCHES_S
            log.warning("The GPU is short of memory. The stage %s now takes %d at once.", self.name, self.most)
            torch.cuda.empty_cache()
            time.sleep(waits_s.pop(0) if len(batch) == 1 else 0)
        return results


class Batch(Generic[Item]):
    """An item whose work raises leaves the batch, and `fail` is told. Without `fail`, the error is raised."""

    def __init__(self, items: Iterable[Item], fail: Callable[[Item, Exception], None] | None = None) -> None:
        self._items, self._fail = list(items), fail

    def each(self, work: Callable[[Item], Result]) -> dict[Item, Result]:
        results = {}
        for item in self._items:
            try:
                results[item] = work(item)
            except Exception as error:
                # After an error on the device, only a new process can use it.
                if self._fail is None or isinstance(error, torch.AcceleratorError):
                    raise
                self._fail(item, error)
        self._items = list(results)
        return results

    def ask(
        self,
        model: Callable[[Sequence[Input]], Sequence[Result]],
        inputs_of: Callable[[Item], Sequence[Input]],
        answer: Callable[[Item, Sequence[Result]], None] | None = None,
    ) -> None:
        """Runs the model once on all the items' inputs, and gives each item that had any its own results."""
        asked = self.each(inputs_of)
        if not any(asked.values()):
            return
        try:
            answers = iter(model([one for inputs in asked.values() for one in inputs]))
            results = {item: [next(answers) for _ in inputs] for item, inputs in asked.items()}
        except Exception:
            results = self.each(lambda item: list(model(asked[item])))  # finds whose input it was
        if answer:
            self.each(lambda item: answer(item, results[item]) if results[item] else None)

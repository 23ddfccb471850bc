"""Batches across streams. A stream's work is written as plain calls, and is paused wherever it calls a stage."""

import logging
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Generic, TypeVar

import torch
from greenlet import getcurrent, greenlet

from seesay_models.runtime.graphs import drop_graphs, is_out_of_memory
from seesay_models.stopwatch import timed

log = logging.getLogger(__name__)

Item = TypeVar("Item")
Result = TypeVar("Result")

# Another program may hold the card's memory for a moment.
MEMORY_WAITS_S = (0, 0.5, 2, 5)
SMALLER_BATCHES_S = 60


class Stage(Generic[Item, Result]):
    """A model's work on up to `most` items at once. Outside a job, a call is a batch of one."""

    def __init__(self, name: str, work: Callable[[Sequence[Item]], Iterable[Result]], most: int = 1) -> None:
        self.name, self._most, self._work = name, most, work
        self._lowered, self._lowered_until = most, 0.0

    @property
    def most(self) -> int:
        return self._lowered if time.monotonic() < self._lowered_until else self._most

    def __call__(self, item: Item) -> Result:
        job = getcurrent()
        if isinstance(job, Job) and job.parent is not None:
            return job.parent.switch((self, item))
        return self.run([item])[0]

    def run(self, items: Sequence[Item], waits_s: Sequence[float] = MEMORY_WAITS_S) -> list[Result]:
        """Short of GPU memory, it gives up the graphs and goes on in smaller batches for a while."""
        if len(items) > self.most:
            first = self.most
            return self.run(items[:first]) + self.run(items[first:])
        try:
            with timed(self.name), torch.inference_mode():
                return list(self._work(items))
        except Exception as error:
            if not (waits_s and is_out_of_memory(error)):
                raise
        self._lowered, self._lowered_until = max(1, len(items) // 2), time.monotonic() + SMALLER_BATCHES_S
        log.warning("The GPU is short of memory. The stage %s now takes %d at once.", self.name, self.most)
        drop_graphs()
        time.sleep(waits_s[0])
        return self.run(items, waits_s[1:])


class Job(greenlet):
    """It belongs to the thread that made it."""

    def __init__(self, work: Callable[[], object]) -> None:
        super().__init__(work)
        self.resume()

    def resume(self, *result: object) -> None:
        """Runs it to its next stage, or to its end."""
        outcome = self.switch(*result)
        self.waits_for: Stage[Any, Any] | None = None if self.dead else outcome[0]
        self.item = None if self.dead else outcome[1]
        self.result: Any = outcome if self.dead else None


def advance(jobs: Sequence[Job]) -> None:
    """Runs the stage that the first job waits for, and then each other one that takes batches."""
    first = jobs[0].waits_for
    for stage in dict.fromkeys(job.waits_for for job in jobs):
        if stage and (stage is first or stage.most > 1):
            batch = [job for job in jobs if job.waits_for is stage][: stage.most]
            for job, result in zip(batch, stage.run([job.item for job in batch]), strict=True):
                job.resume(result)


def run_together(works: Iterable[Callable[[], Result]]) -> list[Result]:
    jobs = [Job(work) for work in works]
    while unfinished := [job for job in jobs if not job.dead]:
        advance(unfinished)
    return [job.result for job in jobs]

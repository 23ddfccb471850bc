"""All the workers, and which of them are ready."""

import asyncio
import itertools
import logging
from collections import Counter
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import aclosing
from functools import partial
from typing import Any, Protocol

from seesay.errors import Refused, SetupError
from seesay.ipc.clips import ClipProcess, Target
from seesay.ipc.inbox import Listener
from seesay.ipc.links import Embed, Embedded, Order, Pull, WorkerFailed, WorkerLost, WorkerReady
from seesay.settings import Settings
from seesay.workers.local import Ingest, LocalWorker
from seesay_models.events import Session
from seesay_models.options import default_lanes, default_threads
from seesay_models.records import Vector
from seesay_models.text.words import as_phrase

log = logging.getLogger(__name__)

EMBED_WAIT_S = 20
# At the start, the first worker to be ready waits this long for the others, or it would get every camera.
STRAGGLERS_S = 30
MOST_FALSE_STARTS = 3


class Worker(Protocol):
    async def run(self, listener: Listener) -> None:
        """Until it is cancelled."""

    async def send(self, order: Order) -> None: ...

    async def pull(self, ingest: Ingest, pull: Pull) -> int | None:
        """Runs an ingest process beside the worker, and returns its exit status."""

    async def start_clips(self, target: Target) -> ClipProcess:
        """A process beside the worker."""


class Pool:
    def __init__(self, settings: Settings) -> None:
        self.ready = asyncio.Event()
        self.working: list[Worker] = []
        self.placements: list[str] = []
        self._settings, self._count, self._has_started = settings, 0, False
        self._failed: set[Worker] = set()
        self._false_starts: Counter[Worker] = Counter()
        self._asked: dict[int, asyncio.Future[Vector]] = {}
        self._numbers = itertools.count()

    @property
    def problem(self) -> str | None:
        if self.ready.is_set():
            return None
        return (
            "The worker stopped, and is being started again." if self._has_started else "The models are still loading."
        )

    async def run(self, listener: Callable[[Worker, Session | None, object], None]) -> None:
        """Runs until cancelled. Raises SetupError, in a group, if no worker can load the models."""
        try:
            async with aclosing(workers_of(self._settings)) as arrivals, asyncio.TaskGroup() as tasks:
                async for workers in arrivals:
                    self._count += len(workers)
                    for worker in workers:
                        tasks.create_task(worker.run(partial(self._receive, listener, worker)))
        finally:
            self.ready.clear()

    async def embed(self, phrase: str) -> Vector:
        number = next(self._numbers)
        self._asked[number] = answer = asyncio.get_running_loop().create_future()
        try:
            async with asyncio.timeout(EMBED_WAIT_S):
                while not self.working:
                    await self.ready.wait()
                await self.working[number % len(self.working)].send(Embed(number, as_phrase(phrase)))
                return await answer
        except TimeoutError:
            raise Refused(503, "The models are still loading.", EMBED_WAIT_S) from None
        finally:
            del self._asked[number]

    def _receive(
        self,
        listener: Callable[[Worker, Session | None, object], None],
        worker: Worker,
        session: Session | None,
        report: object,
    ) -> None:
        match report:
            case WorkerReady(placements):
                if worker in self.working:  # Ray has restarted it between two calls
                    self._receive(listener, worker, None, WorkerLost())
                self.working.append(worker)
                if self._has_started or len(self.working) + len(self._failed) >= self._count:
                    self._start()
                elif not self.placements:
                    asyncio.get_running_loop().call_later(STRAGGLERS_S, self._start)
                self.placements = placements
            case WorkerLost() if worker in self.working:
                self.working.remove(worker)
                if not self.working:
                    self.ready.clear()
                listener(worker, None, report)
            case WorkerLost() if not self.placements and worker not in self._failed:
                self._false_starts[worker] += 1
                if self._false_starts[worker] >= MOST_FALSE_STARTS:
                    self._fail(worker, "The worker keeps dying while it loads the models, perhaps for lack of memory.")
            case WorkerFailed(reason):
                self._fail(worker, reason)
            case Embedded(number, vector):
                if (answer := self._asked.get(number)) and not answer.done():
                    answer.set_result(vector)
            case _:
                listener(worker, session, report)

    def _start(self) -> None:
        self._has_started = True
        if self.working:
            self.ready.set()

    def _fail(self, worker: Worker, reason: str) -> None:
        """Once the service runs, it goes on: a broadcast needs no model, and the cause may pass."""
        self._failed.add(worker)
        if not self.placements and len(self._failed) == self._count:
            raise SetupError(reason)
        log.error("A worker cannot load the models.", extra={"reason": reason})


def workers_of(settings: Settings) -> Any:
    """Lists of them, as they come."""
    if settings.ray_address is None:
        return _local_workers(settings)
    try:
        from seesay.workers.actors import ray_workers
    except ModuleNotFoundError:
        raise SetupError("ray_address is set, but Ray is not installed. Install Seesay with its `ray` extra.") from None
    return ray_workers(settings)


async def _local_workers(settings: Settings) -> AsyncIterator[Sequence[Worker]]:
    options = settings.model_options()
    options.threads = options.threads or default_threads(settings.workers)
    yield [LocalWorker(options, default_lanes(settings.workers)) for _ in range(settings.workers)]

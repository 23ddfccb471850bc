"""The gateway's end of the sockets to the ingest and worker processes."""

import asyncio
import itertools
import tempfile
from collections.abc import Callable

import zmq
import zmq.asyncio

from seesay.errors import Refused, SetupError
from seesay.gateway.supervisor import supervise
from seesay.ingest.processes import decode_pushed_images
from seesay.links import QUEUED_FRAMES, Close, Embed, Embedded, Links, PushedImage, WorkerFailed, WorkerReady
from seesay.worker import run_worker
from seesay_models.events import Session
from seesay_models.options import ModelOptions
from seesay_models.sights import Vector
from seesay_models.words import as_phrase

EMBED_WAIT_S = 20


class WorkerLink:
    def __init__(self, options: ModelOptions) -> None:
        self.ready = asyncio.Event()
        self.placements: list[str] = []
        self._options = options
        self._folder = tempfile.TemporaryDirectory(prefix="seesay-")
        self.links = Links(self._folder.name)
        self._context = zmq.asyncio.Context()
        self._images, self._phrases = self._context.socket(zmq.PUSH), self._context.socket(zmq.PUSH)
        self._reports = self._context.socket(zmq.PULL)
        self._images.sndhwm = QUEUED_FRAMES
        for name, socket in (("images", self._images), ("phrases", self._phrases), ("reports", self._reports)):
            socket.bind(self.links.address(name))
        self._asked: dict[int, asyncio.Future[Vector]] = {}
        self._numbers = itertools.count()

    async def run(self, on_report: Callable[[Session | None, object], None], on_loss: Callable[[], None]) -> None:
        """Runs until cancelled. Raises SetupError, in a group, if the models cannot be loaded."""

        def lose_worker() -> None:
            if not self.placements:
                raise SetupError("The worker process stopped before its models were loaded.")
            self.ready.clear()
            on_loss()

        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._receive(on_report))
                tasks.create_task(supervise(decode_pushed_images, lambda: (self.links,)))
                tasks.create_task(supervise(run_worker, lambda: (self.links, self._options), lose_worker))
        finally:
            self.ready.clear()
            self._context.destroy(linger=0)
            self._folder.cleanup()

    async def send(self, item: PushedImage | Close) -> None:
        await self._images.send_pyobj(item)

    async def embed(self, phrase: str) -> Vector:
        number = next(self._numbers)
        self._asked[number] = answer = asyncio.get_running_loop().create_future()
        try:
            async with asyncio.timeout(EMBED_WAIT_S):
                await self.ready.wait()
                await self._phrases.send_pyobj(Embed(number, as_phrase(phrase)))
                return await answer
        except TimeoutError:
            raise Refused(503, "The models are still loading.", EMBED_WAIT_S) from None
        finally:
            del self._asked[number]

    async def _receive(self, on_report: Callable[[Session | None, object], None]) -> None:
        while True:
            session, report = await self._reports.recv_pyobj()
            match report:
                case WorkerReady(placements):
                    self.placements = placements
                    self.ready.set()
                case WorkerFailed(reason):
                    raise SetupError(reason)
                case Embedded(number, vector):
                    if (answer := self._asked.get(number)) and not answer.done():
                        answer.set_result(vector)
                case _:
                    on_report(session, report)

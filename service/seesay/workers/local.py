"""A worker on this machine: its process, and the ingest processes that feed it."""

import asyncio
import multiprocessing
import time
from collections.abc import Callable
from contextlib import suppress
from ctypes import c_double
from functools import partial

import zmq

from seesay.ingest.processes import decode_pushed_images
from seesay.ipc.clips import ClipProcess, LocalClipProcess, Target
from seesay.ipc.inbox import Inbox, Listener
from seesay.ipc.links import QUEUED_FRAMES, Embed, Order, Outlet, Pull, Watched, WorkerLost
from seesay.ipc.supervisor import run_child, sharing_memory, supervise
from seesay.workers.process import run_worker
from seesay_models.events import Session, Sound
from seesay_models.options import ModelOptions

WATCHED_S = 3.0

Ingest = Callable[[Outlet, Pull], None]

# Each child imports the program's entry point, which leads to the command line.
run_ingest = partial(run_child, context=sharing_memory(["seesay.cli", decode_pushed_images.__module__]))


class LocalWorker:
    def __init__(self, options: ModelOptions, lanes: int = 1) -> None:
        self._options, self._inbox = options, Inbox(lanes)
        self._images = [self._inbox.socket(f"images-{lane}", zmq.PUSH, QUEUED_FRAMES) for lane in range(lanes)]
        self._phrases = self._inbox.socket("phrases", zmq.PUSH)
        self._sounds = self._inbox.socket("sounds", zmq.PUSH)
        self._watched_until: dict[Session, c_double] = {}

    async def run(self, listener: Listener) -> None:
        links = self._inbox.links
        work = partial(run_child, run_worker, links, self._options)
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._inbox.run(partial(self._receive, listener)))
            for lane in range(links.lanes):
                tasks.create_task(supervise("images", partial(run_ingest, decode_pushed_images, links, lane)))
            tasks.create_task(supervise("worker", work, partial(listener, None, WorkerLost())))

    async def send(self, order: Order) -> None:
        if isinstance(order, Embed):
            await self._phrases.send_pyobj(order)
        elif isinstance(order, Sound):
            self._offer(order)
        elif not isinstance(order, Watched):
            await self._images[self._inbox.links.lane_of(order.session)].send_pyobj(order)
        elif (until := self._watched_until.get(order.session)) is not None:
            until.value = time.monotonic() + WATCHED_S

    async def pull(self, ingest: Ingest, pull: Pull) -> int | None:
        self._watched_until[pull.session] = until = multiprocessing.RawValue(c_double, 0.0)
        try:
            return await run_ingest(ingest, Outlet(self._inbox.links, until), pull)
        finally:
            self._watched_until.pop(pull.session, None)

    async def start_clips(self, target: Target) -> ClipProcess:
        return LocalClipProcess(target, self._options)

    def _receive(self, listener: Listener, session: Session | None, report: object) -> None:
        if isinstance(report, Sound):
            self._offer(report)
        else:
            listener(session, report)

    def _offer(self, sound: Sound) -> None:
        with suppress(zmq.Again):  # the worker is down
            zmq.Socket.shadow(self._sounds.underlying).send_pyobj(sound, zmq.NOBLOCK)

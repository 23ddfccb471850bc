"""A worker on this machine: its process, and the ingest processes that feed it."""

import asyncio
import multiprocessing
import time
from collections.abc import Callable
from ctypes import c_double
from functools import partial

import zmq

from seesay.ingest.processes import decode_pushed_images
from seesay.ipc.inbox import Inbox, Listener
from seesay.ipc.links import QUEUED_FRAMES, Embed, Order, Outlet, Pull, Watched, WorkerLost
from seesay.ipc.supervisor import run_child, supervise
from seesay.workers.process import run_worker
from seesay_models.events import Session
from seesay_models.options import ModelOptions

WATCHED_S = 3.0

Ingest = Callable[[Outlet, Pull], None]


class LocalWorker:
    def __init__(self, options: ModelOptions) -> None:
        self._options, self._inbox = options, Inbox()
        self._images = self._inbox.socket("images", zmq.PUSH, QUEUED_FRAMES)
        self._phrases = self._inbox.socket("phrases", zmq.PUSH)
        self._watched_until: dict[Session, c_double] = {}

    async def run(self, listener: Listener) -> None:
        links = self._inbox.links
        work = partial(run_child, run_worker, links, self._options)
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._inbox.run(listener))
            tasks.create_task(supervise("images", partial(run_child, decode_pushed_images, links)))
            tasks.create_task(supervise("worker", work, partial(listener, None, WorkerLost())))

    async def send(self, order: Order) -> None:
        if not isinstance(order, Watched):
            await (self._phrases if isinstance(order, Embed) else self._images).send_pyobj(order)
        elif (until := self._watched_until.get(order.session)) is not None:
            until.value = time.monotonic() + WATCHED_S

    async def pull(self, ingest: Ingest, pull: Pull) -> int | None:
        self._watched_until[pull.session] = until = multiprocessing.RawValue(c_double, 0.0)
        try:
            return await run_child(ingest, Outlet(self._inbox.links, until), pull)
        finally:
            self._watched_until.pop(pull.session, None)

"""The processes that read uploads, apart from the live worker so that no file can crash or delay a stream."""

import asyncio
import multiprocessing
import os
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from ctypes import c_bool
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path

from seesay.facts import CaptionedVideo
from seesay.ipc.links import WorkerReady
from seesay.ipc.supervisor import Child
from seesay_client.clips import ClipRequest
from seesay_client.frames import InputError
from seesay_client.video import Video
from seesay_models.options import ModelOptions
from seesay_models.runtime.parent import follow_parent

GIVE_WAY_S = 0.2
LOWEST_PRIORITY = 19


@dataclass(frozen=True)
class Order:
    path: Path
    source: str
    request: ClipRequest

    @contextmanager
    def video(self) -> Iterator[Video]:
        try:
            file = self.path.open("rb")
        except FileNotFoundError:
            raise InputError(f"{self.source} is gone from the data folder.") from None
        with file, Video(file, self.source) as video:
            yield video


Answer = WorkerReady | float | CaptionedVideo | InputError
"""A number is the share of the clip that is done."""


class ClipProcess:
    """The gateway's end."""

    def __init__(self, target: Callable[..., None], *arguments: object) -> None:
        self._pipe, theirs = multiprocessing.Pipe()
        self._child = Child(target, theirs, *arguments)
        self._process = self._child.process
        theirs.close()

    def order(self, order: Order) -> None:
        with suppress(OSError):  # the next answer tells that it has died
            self._pipe.send(order)

    @property
    def is_alive(self) -> bool:
        return self._process.is_alive()

    async def was_killed(self) -> bool:
        """Of one that has died: whether from outside, and not by a crash."""
        await asyncio.to_thread(self._process.join)
        return self._process.exitcode == -signal.SIGKILL

    async def answer(self) -> Answer | None:
        """None when the process has died."""
        await self._child.wait_for(self._pipe.fileno())
        try:
            return await asyncio.to_thread(self._pipe.recv)
        except (EOFError, OSError):
            return None

    def kill(self) -> None:
        self._process.kill()

    async def aclose(self) -> None:
        self.kill()
        await asyncio.to_thread(self._process.join)
        self._pipe.close()


def _orders(gateway: Connection) -> Iterator[Order]:
    with suppress(EOFError, ConnectionError):  # the gateway has died
        while True:
            yield gateway.recv()


def screen_uploads(gateway: Connection) -> None:
    """Only opens each, which takes no model and no time."""
    follow_parent()
    for order in _orders(gateway):
        try:
            with order.video():
                gateway.send(0.0)
        except InputError as error:
            gateway.send(error)


def caption_uploads(gateway: Connection, options: ModelOptions, streams_are_behind: c_bool) -> None:
    _take_only_idle_cores()
    follow_parent()
    # Imported here, so that the gateway can name this function without loading torch.
    from seesay.clips.recorded import caption_video
    from seesay_models.models import Models

    def report(share: float) -> None:
        gateway.send(share)
        # The system's priorities do not reach a GPU.
        while streams_are_behind.value and models.hardware.device.type != "cpu":
            time.sleep(GIVE_WAY_S)

    models = Models(options)
    gateway.send(WorkerReady(models.placements()))
    for order in _orders(gateway):
        try:
            with order.video() as video:
                gateway.send(caption_video(models, video, order.request, report))
        except InputError as error:
            gateway.send(error)


def _take_only_idle_cores() -> None:
    """Threads that start later inherit it."""
    os.nice(LOWEST_PRIORITY)
    if hasattr(os, "sched_setscheduler"):
        with suppress(OSError):  # some sandboxes have no such policy
            os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))

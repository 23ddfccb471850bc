"""A process that reads one clip at a time, and how it is talked to."""

import asyncio
import multiprocessing
import signal
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from seesay.facts import CaptionedVideo
from seesay.ipc.supervisor import SPAWNING, Child, Context
from seesay_client.clips import ClipRequest

Target = Callable[..., None]
"""Is given its end of the pipe, and the models' options."""


@dataclass(frozen=True)
class ClipOrder:
    path: Path
    source: str
    request: ClipRequest
    is_live: bool = False
    is_own: bool = False
    """Whether it is the user's own file, which as a playlist may lead to others."""


@dataclass(frozen=True)
class ModelsLoaded:
    placements: list[str]
    processes: int
    """How many such suit this worker."""


@dataclass(frozen=True)
class Done:
    share: float
    waits: bool
    """To be told to go on. The system's priorities do not reach a GPU, so this is how live streams go first there."""


Answer = ModelsLoaded | Done | CaptionedVideo | Exception


class ClipProcess(Protocol):
    async def send(self, order: ClipOrder | None) -> None:
        """None tells one that waits to go on."""

    async def answer(self) -> Answer | None:
        """None when the process has died."""

    async def was_killed(self) -> bool:
        """Of one that has died: whether from outside, and not by a crash."""

    async def is_alive(self) -> bool: ...

    def kill(self) -> None: ...

    async def aclose(self) -> None: ...


class LocalClipProcess:
    def __init__(self, target: Target, *arguments: object, context: Context = SPAWNING) -> None:
        self._pipe, theirs = multiprocessing.Pipe()
        self._child = Child(target, theirs, *arguments, context=context)
        self._process = self._child.process
        theirs.close()

    async def send(self, order: ClipOrder | None) -> None:
        with suppress(OSError):  # the next answer tells that it has died
            self._pipe.send(order)

    async def answer(self) -> Answer | None:
        await self._child.wait_for(self._pipe.fileno())
        try:
            return await asyncio.to_thread(self._pipe.recv)
        except (EOFError, OSError):
            return None

    async def was_killed(self) -> bool:
        await asyncio.to_thread(self._process.join)
        return self._process.exitcode == -signal.SIGKILL

    async def is_alive(self) -> bool:
        return self._process.is_alive()

    def kill(self) -> None:
        self._process.kill()

    async def aclose(self) -> None:
        self.kill()
        await asyncio.to_thread(self._process.join)
        self._pipe.close()

"""A process for clips on a Ray node. Each file is copied to it."""

import asyncio
import tempfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from ray.exceptions import RayError

from seesay.ipc.clips import Answer, ClipOrder, ClipProcess
from seesay_client.frames import InputError

PART_BYTES = 8 * 2**20
ANSWER_WAIT_S, SILENT_S = 1, 30
NOT_YET = "not yet"


class HostedClipProcess:
    """The node's end, which its actor calls."""

    def __init__(self, process: ClipProcess) -> None:
        self._process, self._folder = process, tempfile.TemporaryDirectory(prefix="seesay-")
        self._copy = Path(self._folder.name) / "clip"
        self._answering: asyncio.Task[Answer | None] | None = None
        self.was_killed, self.is_alive = process.was_killed, process.is_alive

    async def write(self, part: bytes, is_first: bool) -> None:
        with self._copy.open("wb" if is_first else "ab") as file:
            await asyncio.to_thread(file.write, part)

    async def send(self, order: ClipOrder | None) -> None:
        await self._process.send(order and replace(order, path=self._copy, is_own=False))

    async def answer(self) -> Answer | str | None:
        """Soon, so that a node which has lost power can be told from a long clip."""
        self._answering = answering = self._answering or asyncio.create_task(self._process.answer())
        if not (await asyncio.wait([answering], timeout=ANSWER_WAIT_S))[0]:
            return NOT_YET
        self._answering = None
        return answering.result()

    async def aclose(self) -> None:
        self._process.kill()
        if self._answering:
            await asyncio.wait([self._answering])
        await self._process.aclose()
        self._folder.cleanup()


class RemoteClipProcess:
    """A node that fails in any way counts as a process that was killed."""

    def __init__(self, actor: Any, key: str) -> None:
        self._actor, self._key, self._is_lost = actor, key, False
        self._refusal: InputError | None = None

    async def send(self, order: ClipOrder | None) -> None:
        try:
            if order:
                await self._copy(order.path)
        except OSError as error:
            self._refusal = InputError(f"{order and order.source} cannot be opened: {error.strerror}.")
        else:
            await self._call("send", order)

    async def answer(self) -> Answer | None:
        answer, self._refusal = self._refusal or NOT_YET, None
        while answer == NOT_YET:
            answer = await self._call("answer")
        return None if isinstance(answer, str) else answer

    async def was_killed(self) -> bool:
        return await self._call("was_killed") is not False

    async def is_alive(self) -> bool:
        return bool(await self._call("is_alive"))

    def kill(self) -> None:
        self._is_lost = True
        self._actor.close_clips.remote(self._key)

    async def aclose(self) -> None:
        self._is_lost = True
        with suppress(RayError, TimeoutError):
            async with asyncio.timeout(SILENT_S):
                await self._actor.close_clips.remote(self._key)

    async def _copy(self, path: Path) -> None:
        with await asyncio.to_thread(path.open, "rb") as file:
            await self._call("write", await asyncio.to_thread(file.read, PART_BYTES), True)
            while not self._is_lost and (part := await asyncio.to_thread(file.read, PART_BYTES)):
                await self._call("write", part, False)

    async def _call(self, method: str, *arguments: object) -> Any:
        with suppress(RayError, TimeoutError):
            if not self._is_lost:
                async with asyncio.timeout(SILENT_S):
                    return await self._actor.call_clips.remote(self._key, method, *arguments)
        self._is_lost = True
        return None

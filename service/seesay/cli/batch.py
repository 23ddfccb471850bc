"""Captions many files at once, in child processes, so that one which crashes a decoder costs only itself."""

import asyncio
import multiprocessing
import sys
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable
from contextlib import aclosing
from functools import partial
from pathlib import Path
from typing import Protocol

from tqdm import tqdm

from seesay.cli.sources import Source, fetched
from seesay.clips.process import caption_files
from seesay.facts import CaptionedVideo
from seesay.ipc.clips import ClipOrder, ClipProcess, Done, LocalClipProcess, ModelsLoaded
from seesay.settings import Settings
from seesay_client.clips import ClipRequest
from seesay_client.frames import InputError
from seesay_models.errors import ModelError
from seesay_models.options import default_threads

# A fork starts at once, and has the pipes that a shell gave for files.
FORKING = multiprocessing.get_context("fork")
BAR = "{desc} {percentage:3.0f}%|{bar}| {remaining} left"

Start = Callable[[], Awaitable[ClipProcess]]


class Results(Protocol):
    def has(self, source: Source, version: str) -> bool: ...

    def note(self, number: int, source: Source, version: str, outcome: CaptionedVideo | Exception | None) -> None:
        """None for a version that it has."""


class Batch:
    def __init__(
        self, settings: Settings, request: ClipRequest, is_live: bool, sources: list[Source], results: Results
    ) -> None:
        self._settings, self._request, self._is_live, self._results = settings, request, is_live, results
        self._waiting, self._count, self._finished = deque(enumerate(sources)), len(sources), 0
        self._is_over, self._has_announced = asyncio.Event(), False
        sizes = [stat.st_size if (stat := source.stat) else 0 for source in sources]
        # A file's share of the time is taken to be half that of its size, and half the same for all.
        mean_size = max(1, sum(sizes)) / len(sizes)
        self._weights = [1 + size / mean_size for size in sizes]
        tqdm.monitor_interval = 0  # its thread could hold a lock at a fork
        self._bar = tqdm(
            desc=f"0/{self._count}",
            total=sum(self._weights),
            bar_format=BAR,
            smoothing=0,
            miniters=0,
            leave=False,
            disable=None,
        )
        self._rewriter = None
        if settings.rewriter_url:
            from seesay.rewriter.rewriter import Rewriter

            self._rewriter = Rewriter(settings)

    async def run(self) -> None:
        """Raises ModelError if no file can be captioned."""
        try:
            async with aclosing(self._workers()) as workers, asyncio.TaskGroup() as self._tasks:
                self._slots = [self._tasks.create_task(self._employ(workers))]
                await self._is_over.wait()
                for slot in self._slots:
                    slot.cancel()
        except ExceptionGroup as group:
            raise group.exceptions[0] from None
        finally:
            self._bar.close()
            if self._rewriter:
                await self._rewriter.server.aclose()

    async def _workers(self) -> AsyncGenerator[Start]:
        settings = self._settings
        if settings.ray_address is None:
            options = settings.model_options()
            options.threads = options.threads or default_threads(min(settings.workers, self._count))

            async def start() -> ClipProcess:
                return LocalClipProcess(caption_files, options, context=FORKING)

            for _ in range(settings.workers):
                yield start
            return
        from seesay.workers.pool import workers_of

        tqdm.write("Waiting for the cluster's free CPUs or GPUs.", sys.stderr)
        async with aclosing(workers_of(settings)) as arrivals:
            async for workers in arrivals:
                for worker in workers:
                    yield partial(worker.start_clips, caption_files)

    async def _employ(self, workers: AsyncIterator[Start]) -> None:
        async for start in workers:
            self._add_slot(start, is_first=True)

    def _add_slot(self, start: Start, *, is_first: bool = False) -> None:
        if self._waiting:
            self._slots.append(self._tasks.create_task(self._work(start, is_first)))

    async def _work(self, start: Start, is_first: bool) -> None:
        """A worker's first process finds out how many suit it."""

        def note_loaded(loaded: ModelsLoaded) -> None:
            nonlocal is_first
            if not self._has_announced:
                tqdm.write("\n".join(loaded.placements), sys.stderr)
            for _ in range(is_first * (loaded.processes - 1)):
                self._add_slot(start)
            self._has_announced, is_first = True, False

        while self._waiting:
            async with aclosing(await start()) as process:
                while self._waiting and await self._take(process, note_loaded):
                    pass

    async def _take(self, process: ClipProcess, note_loaded: Callable[[ModelsLoaded], None]) -> bool:
        """The next file. Whether the process is fit for another."""
        (number, source), shown, version, is_fit = self._waiting.popleft(), 0.0, "", True
        outcome: CaptionedVideo | Exception | None = None

        def show(share: float) -> None:
            nonlocal shown
            self._bar.update(self._weights[number] * (share - shown))
            shown = share

        try:
            async with fetched(source, self._settings.max_upload_bytes, partial(self._results.has, source)) as file:
                if file:
                    version, outcome = file[1], await self._caption(process, source, file[0], show, note_loaded)
        except (InputError, ChildProcessError) as error:
            outcome, is_fit = error, isinstance(error, InputError)
        self._results.note(number, source, version, outcome)
        self._finished += 1
        self._bar.desc = f"{self._finished}/{self._count}"
        show(1.0)
        if self._finished == self._count:
            self._is_over.set()
        return is_fit

    async def _caption(
        self,
        process: ClipProcess,
        source: Source,
        path: Path,
        show: Callable[[float], None],
        note_loaded: Callable[[ModelsLoaded], None],
    ) -> CaptionedVideo:
        await process.send(ClipOrder(path, source.name, self._request, self._is_live, is_own=not source.is_web))
        while not isinstance(answer := await process.answer(), CaptionedVideo):
            match answer:
                case ModelsLoaded():
                    note_loaded(answer)
                case Done(share, waits):
                    show(share)
                    if waits:
                        await process.send(None)
                case InputError() | ModelError():
                    raise answer
                case None:
                    raise ChildProcessError(f"{source.name} crashed the process that read it, or memory ran out.")
                case _:
                    raise ChildProcessError(f"{source.name} cannot be captioned: {answer}")
        if self._rewriter:
            from seesay.rewriter.recorded import reword_clip

            await reword_clip(self._rewriter, answer, self._request.length)
        return answer

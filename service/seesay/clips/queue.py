"""Runs the stored jobs one at a time, oldest first."""

import asyncio
import logging
import multiprocessing
from contextlib import aclosing, suppress
from ctypes import c_bool
from datetime import timedelta

from sqlalchemy.exc import DatabaseError

from seesay.clips.intake import Intake
from seesay.clips.originals import Originals
from seesay.clips.process import ClipProcess, Order, caption_uploads, screen_uploads
from seesay.facts import CaptionedVideo
from seesay.ipc.waiting import is_set_within
from seesay.rewriter.recorded import reword_clip
from seesay.rewriter.rewriter import Rewriter
from seesay.settings import Settings
from seesay.store.data_folder import UPLOADS_FOLDER
from seesay.store.jobs import JobStore
from seesay.store.tables import Job
from seesay.store.videos import Videos
from seesay_client.clips import Clip
from seesay_client.frames import InputError

log = logging.getLogger(__name__)

# A kill is seldom the file's doing, but it may be the system's answer to the memory that it takes.
MAX_CRASHES, MAX_KILLS = 2, 8
# The process holds a second copy of the models, so it ends when there is nothing to do.
IDLE_S = 120
RETRY_S = 10
SCREENING_S = 10
EXPIRY_CHECK_S = 60


class ClipQueue:
    def __init__(self, settings: Settings, jobs: JobStore, videos: Videos, rewriter: Rewriter | None = None) -> None:
        self._rewriter = rewriter
        self._rewording: asyncio.Task[None] | None = None
        self.jobs, self._options = jobs, settings.model_options()
        keep = timedelta(hours=settings.keep_originals_hours)
        self.originals = Originals(settings.data_dir / UPLOADS_FOLDER, jobs, settings.upload_quota_bytes, keep, videos)
        self.intake = Intake(settings, jobs, self.originals)
        self.streams_are_behind = multiprocessing.RawValue(c_bool, False)
        self.has_new_jobs = asyncio.Event()
        self._unscreened: asyncio.Queue[Job] = asyncio.Queue()
        self._process: ClipProcess | None = None
        self._running: str | None = None
        self._progress = 0.0
        self._obstacle: str | None = None
        """Why no job is running."""
        self._changing = asyncio.Lock()
        jobs.requeue_running()

    def note_added(self, job: Job) -> None:
        self._unscreened.put_nowait(job)
        self.has_new_jobs.set()

    def clip(self, job: Job) -> Clip:
        is_running = job.id == self._running and job.status == "running"
        clip = job.clip(self._progress if is_running else job.status == "done")
        return clip.model_copy(update={"error": self._obstacle}) if job.status == "queued" else clip

    async def cancel(self, clip_id: str) -> None:
        async with self._changing:
            await asyncio.to_thread(self.jobs.finish, clip_id, "cancelled")
            if clip_id == self._running and self._process:
                self._running = None
                self._process.kill()
                if self._rewording:
                    self._rewording.cancel()

    async def delete(self, clip_id: str) -> None:
        await self.cancel(clip_id)
        await asyncio.to_thread(self.originals.remove, clip_id)
        await asyncio.to_thread(self.jobs.delete, clip_id)

    async def expire_originals(self) -> None:
        while True:
            with suppress(DatabaseError, OSError):  # it is tried again, and must not stop live streams
                await asyncio.to_thread(self.originals.remove_expired)
            await asyncio.sleep(EXPIRY_CHECK_S)

    async def screen(self) -> None:
        """Fails at once what is no video, or is past a limit. Whatever this misses fails in its turn."""
        while True:
            job = await self._unscreened.get()
            with suppress(DatabaseError, OSError):  # a timeout too
                async with aclosing(ClipProcess(screen_uploads)) as process:
                    while await self._screen(job, process):
                        async with asyncio.timeout(IDLE_S):
                            job = await self._unscreened.get()

    async def _screen(self, job: Job, process: ClipProcess) -> bool:
        process.order(self._order(job))
        async with asyncio.timeout(SCREENING_S):
            answer = await process.answer()
        if isinstance(answer, InputError):
            await asyncio.to_thread(self.jobs.finish, job.id, "failed", error=str(answer))
        return answer is not None

    def _order(self, job: Job) -> Order:
        return Order(self.originals.path(job.id), job.source, job.request)

    async def run(self, models_are_prepared: asyncio.Event) -> None:
        """Runs until cancelled. Jobs wait out a fault that is none of theirs."""
        await models_are_prepared.wait()
        while True:
            try:
                await self._run_process()
            except (DatabaseError, OSError) as error:
                self._obstacle = f"Uploads are on hold: {getattr(error, 'orig', error)}."
                log.warning(self._obstacle)
                await asyncio.sleep(RETRY_S)

    async def _run_process(self) -> None:
        await asyncio.to_thread(self.jobs.requeue_running)
        while not await self._has_work():
            self._obstacle = None
            await self.has_new_jobs.wait()
        self._process = process = ClipProcess(caption_uploads, self._options, self.streams_are_behind)
        try:
            if not await process.answer():
                raise ChildProcessError("their process stopped while loading its models, perhaps for lack of memory")
            self._obstacle = None
            await self._work(process)
        finally:
            self._running = self._process = None
            await process.aclose()

    async def _has_work(self) -> bool:
        self.has_new_jobs.clear()
        return bool(await asyncio.to_thread(self.jobs.count_unfinished))

    async def _work(self, process: ClipProcess) -> None:
        """Returns when the process is dead or no longer needed."""
        while process.is_alive:
            self.has_new_jobs.clear()
            async with self._changing:
                job = await asyncio.to_thread(self.jobs.start_next)
                self._running, self._progress = job.id if job else None, 0.0
            if job is None:
                if not await is_set_within(self.has_new_jobs, IDLE_S):
                    return
            elif not await self._caption(job, process):
                return

    async def _caption(self, job: Job, process: ClipProcess) -> bool:
        """Whether the process is fit for another job."""
        process.order(self._order(job))
        while isinstance(answer := await process.answer(), float):
            self._progress = max(self._progress, round(answer, 3))
        if isinstance(answer, CaptionedVideo) and self._rewriter and self._running:
            async with asyncio.TaskGroup() as tasks:  # which outlives its task's cancelling
                self._rewording = tasks.create_task(reword_clip(self._rewriter, answer, job.request.length))
        async with self._changing:
            if self._running is None:
                return False
            if isinstance(answer, CaptionedVideo):
                result = answer.result.model_dump_json()
                await asyncio.to_thread(self.jobs.finish, job.id, "done", result, seen=answer.seen)
            elif isinstance(answer, InputError):
                await asyncio.to_thread(self.jobs.finish, job.id, "failed", error=str(answer))
            elif job.crashes + 1 >= (MAX_KILLS if await process.was_killed() else MAX_CRASHES):
                error = f"The process that captions uploads died {job.crashes + 1} times on {job.source}."
                await asyncio.to_thread(self.jobs.finish, job.id, "failed", error=error)
            else:
                log.warning("The process for uploads died on a clip, which will run again.", extra={"clip_id": job.id})
                await asyncio.to_thread(self.jobs.requeue_running, crashed=True)
            self._running = None
        await asyncio.to_thread(self.originals.remove_expired)
        return answer is not None

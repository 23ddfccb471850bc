"""Runs the stored jobs, oldest first, in as many processes as the workers have room for."""

import asyncio
import logging
from collections import Counter
from contextlib import aclosing, suppress
from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy.exc import DatabaseError

from seesay.clips.intake import Intake
from seesay.clips.originals import Originals
from seesay.clips.process import caption_uploads
from seesay.clips.screening import screen
from seesay.facts import CaptionedVideo
from seesay.ipc.clips import Answer, ClipOrder, ClipProcess, Done, ModelsLoaded
from seesay.ipc.waiting import is_set_within
from seesay.rewriter.recorded import reword_clip
from seesay.rewriter.rewriter import Rewriter
from seesay.settings import Settings
from seesay.store.data_folder import UPLOADS_FOLDER
from seesay.store.jobs import JobStore
from seesay.store.tables import Job
from seesay.store.videos import Videos
from seesay.workers.pool import Pool, Worker
from seesay_client.clips import Clip
from seesay_client.frames import InputError

log = logging.getLogger(__name__)

# A kill is seldom the file's doing, but it may be the system's answer to the memory that it takes.
MAX_CRASHES, MAX_KILLS = 2, 8
# A process takes a gigabyte, so it ends when there is nothing to do.
IDLE_S = 120
RETRY_S, SURVEY_S = 10, 1
EXPIRY_CHECK_S = 60


@dataclass
class _Running:
    process: ClipProcess
    progress: float = 0.0
    rewording: asyncio.Task[None] | None = None


class ClipQueue:
    def __init__(self, settings: Settings, jobs: JobStore, videos: Videos, rewriter: Rewriter | None = None) -> None:
        self.jobs, self._rewriter = jobs, rewriter
        keep = timedelta(hours=settings.keep_originals_hours)
        self.originals = Originals(settings.data_dir / UPLOADS_FOLDER, jobs, settings.upload_quota_bytes, keep, videos)
        self.intake = Intake(settings, jobs, self.originals)
        self.streams_keep_up = asyncio.Event()
        self._news = asyncio.Event()
        self._unscreened: asyncio.Queue[Job] = asyncio.Queue()
        self._running: dict[str, _Running] = {}
        self._suitable: dict[Worker, int] = {}
        self._idle: set[asyncio.Task[None] | None] = set()
        """The tasks whose processes are loading or waiting for a job."""
        self._obstacle: str | None = None
        """Why no job is running."""
        self._changing = asyncio.Lock()
        jobs.requeue_running()

    def note_added(self, job: Job) -> None:
        self._unscreened.put_nowait(job)
        self._wake()

    def clip(self, job: Job) -> Clip:
        running = self._running.get(job.id) if job.status == "running" else None
        clip = job.clip(running.progress if running else job.status == "done")
        return clip.model_copy(update={"error": self._obstacle}) if job.status == "queued" else clip

    async def cancel(self, clip_id: str) -> None:
        async with self._changing:
            await asyncio.to_thread(self.jobs.finish, clip_id, "cancelled")
            if running := self._running.pop(clip_id, None):
                running.process.kill()
                if running.rewording:
                    running.rewording.cancel()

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
        await screen(self._unscreened, self._order, self.jobs)

    async def run(self, pool: Pool) -> None:
        """Runs until cancelled. A worker's first process finds out how many suit it."""
        started = Counter[Worker]()
        async with asyncio.TaskGroup() as tasks:
            while True:
                for worker in pool.working:
                    while started[worker] < self._suitable.get(worker, 1):
                        started[worker] += 1
                        tasks.create_task(self._keep_process(pool, worker))
                await asyncio.sleep(SURVEY_S) if pool.ready.is_set() else await pool.ready.wait()

    def _order(self, job: Job) -> ClipOrder:
        return ClipOrder(self.originals.path(job.id), job.source, job.request)

    def _wake(self) -> None:
        """Whoever waits takes the event before looking at the jobs, and so misses none."""
        self._news.set()
        self._news = asyncio.Event()

    async def _keep_process(self, pool: Pool, worker: Worker) -> None:
        """Jobs wait out a fault that is none of theirs."""
        while True:
            news, is_on_hold = self._news, False
            try:
                if worker not in pool.working:
                    await asyncio.sleep(SURVEY_S)
                    continue
                if not await self._is_needed():
                    await news.wait()
                    continue
                async with aclosing(await worker.start_clips(caption_uploads)) as process:
                    await self._work(worker, process)
            except (DatabaseError, OSError) as error:
                self._obstacle, is_on_hold = f"Uploads are on hold: {getattr(error, 'orig', error)}.", True
                log.warning(self._obstacle)
            if asyncio.current_task() in self._idle:
                self._idle.remove(asyncio.current_task())
                self._wake()
            if is_on_hold:
                await asyncio.sleep(RETRY_S)
                self._wake()

    async def _is_needed(self) -> bool:
        """Whether more jobs wait than there are processes for them."""
        async with self._changing:
            waiting = await asyncio.to_thread(self.jobs.count_unfinished) - len(self._running)
            self._obstacle = self._obstacle if waiting else None
            if is_needed := waiting > len(self._idle):
                self._idle.add(asyncio.current_task())
            return is_needed

    async def _work(self, worker: Worker, process: ClipProcess) -> None:
        """Returns when the process is dead or no longer needed."""
        if not isinstance(loaded := await process.answer(), ModelsLoaded):
            raise ChildProcessError("their process stopped while loading its models, perhaps for lack of memory")
        self._obstacle, self._suitable[worker] = None, loaded.processes
        while await process.is_alive():
            news = self._news
            async with self._changing:
                await asyncio.to_thread(self.jobs.requeue_running, [*self._running])
                if job := await asyncio.to_thread(self.jobs.start_next):
                    self._running[job.id] = _Running(process)
                    self._idle.remove(asyncio.current_task())
            if job:
                try:
                    is_fit = await self._caption(job, self._running[job.id])
                finally:
                    self._idle.add(asyncio.current_task())
                    self._forget(job, process)
                if not is_fit:
                    return
            elif not await is_set_within(news, IDLE_S):
                return

    def _forget(self, job: Job, process: ClipProcess) -> None:
        """Another process may have it by now."""
        if job.id in self._running and self._running[job.id].process is process:
            del self._running[job.id]

    async def _caption(self, job: Job, running: _Running) -> bool:
        """Whether the process is fit for another job."""
        answer = await self._answer(job, running)
        if isinstance(answer, CaptionedVideo) and self._rewriter and job.id in self._running:
            async with asyncio.TaskGroup() as tasks:  # which outlives its task's cancelling
                running.rewording = tasks.create_task(reword_clip(self._rewriter, answer, job.request.length))
        most_crashes = MAX_KILLS if answer is None and await running.process.was_killed() else MAX_CRASHES
        async with self._changing:
            if job.id not in self._running:
                return False
            if isinstance(answer, CaptionedVideo):
                result = answer.result
                await asyncio.to_thread(self.jobs.finish, job.id, "done", result.model_dump_json(), seen=answer.seen)
            elif isinstance(answer, InputError):
                await asyncio.to_thread(self.jobs.finish, job.id, "failed", error=str(answer))
            elif job.crashes + 1 >= most_crashes:
                error = f"The process that captions uploads died {job.crashes + 1} times on {job.source}."
                await asyncio.to_thread(self.jobs.finish, job.id, "failed", error=error)
            else:
                log.warning("The process for uploads died on a clip, which will run again.", extra={"clip_id": job.id})
                await asyncio.to_thread(self.jobs.requeue_crashed, job.id)
            del self._running[job.id]
        await asyncio.to_thread(self.originals.remove_expired)
        return answer is not None

    async def _answer(self, job: Job, running: _Running) -> Answer | None:
        await running.process.send(self._order(job))
        while isinstance(answer := await running.process.answer(), Done):
            running.progress = max(running.progress, round(answer.share, 3))
            if answer.waits:
                await self.streams_keep_up.wait()
                await running.process.send(None)
        return answer

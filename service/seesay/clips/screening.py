"""Fails at once an upload that is no video, or is past a limit. Whatever this misses fails in its turn."""

import asyncio
from collections.abc import Callable
from contextlib import aclosing, suppress

from sqlalchemy.exc import DatabaseError

from seesay.clips.process import screen_uploads
from seesay.ipc.clips import ClipOrder, LocalClipProcess
from seesay.store.jobs import JobStore
from seesay.store.tables import Job
from seesay_client.frames import InputError

SCREENING_S, IDLE_S = 10, 120


async def screen(unscreened: asyncio.Queue[Job], order_of: Callable[[Job], ClipOrder], jobs: JobStore) -> None:
    async def survives(job: Job, process: LocalClipProcess) -> bool:
        await process.send(order_of(job))
        async with asyncio.timeout(SCREENING_S):
            answer = await process.answer()
        if isinstance(answer, InputError):
            await asyncio.to_thread(jobs.finish, job.id, "failed", error=str(answer))
        return answer is not None

    while True:
        job = await unscreened.get()
        with suppress(DatabaseError, OSError):  # a timeout too
            async with aclosing(LocalClipProcess(screen_uploads)) as process:
                while await survives(job, process):
                    async with asyncio.timeout(IDLE_S):
                        job = await unscreened.get()

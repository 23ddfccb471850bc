"""Keeps a source's ingest process beside the worker that has its stream."""

import asyncio
from functools import partial

from seesay.ingest.processes import IDLE_PREVIEW_INTERVAL_S
from seesay.ipc.supervisor import supervise
from seesay.streams.hub import Hub
from seesay.streams.stream import LiveStream
from seesay.workers.local import Ingest
from seesay.workers.pool import Worker


async def beside_worker(hub: Hub, ingest: Ingest, source: object, stream: LiveStream) -> None:
    async def run(worker: Worker) -> int | None:
        # The last process may have sent frames that are newer than its last preview.
        last_s = stream.now_s(most_ahead_s=2 * IDLE_PREVIEW_INTERVAL_S) or stream.clock.last_s
        return await worker.pull(ingest, hub.pull_for(stream, source, last_s, stream.session))

    while True:
        stream.has_moved.clear()
        async with asyncio.TaskGroup() as tasks:
            pulling = stream.worker and tasks.create_task(supervise("ingest", partial(run, stream.worker)))
            await stream.has_moved.wait()
            if pulling:
                pulling.cancel()

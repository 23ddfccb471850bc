"""Connects streams to the ingest and worker processes."""

import asyncio
import itertools
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import zmq
import zmq.asyncio

from seesay.clips.queue import ClipQueue
from seesay.errors import SetupError
from seesay.gateway.feed import Feed
from seesay.gateway.stream import LiveStream, end_message
from seesay.gateway.supervisor import supervise
from seesay.ingest.processes import decode_pushed_images, play_video
from seesay.links import QUEUED_FRAMES, Close, Links, PushedImage, WorkerFailed, WorkerReady
from seesay.settings import Settings
from seesay.store.store import Store
from seesay.worker import run_worker
from seesay_models.events import Session

READY_WAIT_S = 60
RECONNECT_GRACE_S = 1
CLOSE_RESEND_S, CLOSE_WAIT_S = 2, 30
STATUS_TICK_S = 0.1


class StreamRefused(Exception):
    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


class Hub:
    def __init__(self, settings: Settings, store: Store) -> None:
        self.store, self.feed = store, Feed(store)
        self.clips = ClipQueue(settings, store.jobs)
        self.streams: dict[str, LiveStream] = {}
        self.ready = asyncio.Event()
        self.placements: list[str] = []
        self._settings = settings
        self._session_numbers = itertools.count()
        self._stopping = False
        self._link_folder = tempfile.TemporaryDirectory(prefix="seesay-")
        self._links = Links(self._link_folder.name)
        self._context = zmq.asyncio.Context()
        self._images, self._reports = self._context.socket(zmq.PUSH), self._context.socket(zmq.PULL)
        self._images.sndhwm = QUEUED_FRAMES
        self._images.bind(self._links.address("images"))
        self._reports.bind(self._links.address("reports"))

    async def run(self) -> None:
        """Runs until cancelled. Raises SetupError, in a group, if the models cannot be loaded."""
        self._end_interrupted_events()
        options = self._settings.model_options()
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self.feed.run())
                tasks.create_task(self._route_reports())
                tasks.create_task(self._keep_statuses())
                tasks.create_task(self.clips.run(self.ready))
                tasks.create_task(self.clips.expire_originals())
                tasks.create_task(supervise(decode_pushed_images, lambda: (self._links,)))
                tasks.create_task(supervise(run_worker, lambda: (self._links, options), self._lose_worker))
        finally:
            self._context.destroy(linger=0)
            self._link_folder.cleanup()

    @asynccontextmanager
    async def stream(self, name: str) -> AsyncIterator[LiveStream]:
        """On leaving, the stream's final captions have been announced."""
        stream = await self._open(name)
        try:
            yield stream
        finally:
            await self.close(stream)

    async def push(self, stream: LiveStream, source_s: float, image: bytes) -> None:
        t_s = stream.clock.time(source_s)
        stream.note_frame(t_s, image)
        await self._images.send_pyobj(PushedImage(stream.session, t_s, image))

    async def play(self, name: str, video: Path) -> None:
        """Plays a file over and over as a camera, until cancelled."""
        async with self.stream(name) as stream:
            await supervise(play_video, lambda: (self._links, stream.session, str(video), stream.clock.last_s))

    async def stop_streams(self) -> None:
        self._stopping = True
        await asyncio.gather(*map(self.close, list(self.streams.values())))
        self.feed.end_subscriptions()

    async def _open(self, name: str) -> LiveStream:
        try:
            await asyncio.wait_for(self.ready.wait(), READY_WAIT_S)
        except TimeoutError:
            raise StreamRefused("not_ready", "The models are still loading.") from None
        if earlier := self.streams.get(name):
            with suppress(TimeoutError):
                await asyncio.wait_for(earlier.gone.wait(), RECONNECT_GRACE_S)
            if earlier.closing:
                await earlier.gone.wait()
        last_s = await asyncio.to_thread(self.store.last_s, name)
        if self._stopping:
            raise StreamRefused("not_ready", "The service is stopping.")
        if name in self.streams:
            raise StreamRefused("stream_in_use", f"Another source is feeding the stream {name}.")
        if len(self.streams) >= self._settings.max_streams:
            raise StreamRefused("too_many_streams", f"The limit of {len(self.streams)} streams is reached.")
        self.streams[name] = LiveStream(Session(name, next(self._session_numbers)), self.feed, last_s)
        return self.streams[name]

    async def close(self, stream: LiveStream) -> None:
        if stream.closing:
            await stream.gone.wait()
            return
        stream.closing = True
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._drain(stream), CLOSE_WAIT_S)
            stream.abandon_events()
            stream.drained.set()
            stream.update_status()
            await self.feed.flush()
        finally:
            del self.streams[stream.name]
            stream.gone.set()

    async def _drain(self, stream: LiveStream) -> None:
        while self.ready.is_set() and not stream.drained.is_set():
            await self._images.send_pyobj(Close(stream.session))
            with suppress(TimeoutError):
                await asyncio.wait_for(stream.drained.wait(), CLOSE_RESEND_S)

    async def _route_reports(self) -> None:
        while True:
            session, report = await self._reports.recv_pyobj()
            if isinstance(report, WorkerReady):
                self.placements = report.placements
                self.ready.set()
            elif isinstance(report, WorkerFailed):
                raise SetupError(report.reason)
            elif (stream := self.streams.get(session.stream)) and stream.session == session:
                stream.receive(report)

    async def _keep_statuses(self) -> None:
        while True:
            await asyncio.sleep(STATUS_TICK_S)
            for stream in self.streams.values():
                stream.update_status()
            self.clips.streams_are_behind.value = any(one.status.state == "behind" for one in self.streams.values())

    def _lose_worker(self) -> None:
        if not self.placements:
            raise SetupError("The worker process stopped before its models were loaded.")
        self.ready.clear()
        for stream in self.streams.values():
            stream.abandon_events()

    def _end_interrupted_events(self) -> None:
        for row in self.store.open_events():
            seq = self.feed.next_seq()
            self.feed.publish(end_message(row.start_message(), seq, row.latest_s, row.text, row.confidence))

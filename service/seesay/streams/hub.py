"""The streams that are connected: who feeds each, which worker has it, and how it ends with all its finals."""

import asyncio
import itertools
import logging
import time
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager, suppress

from seesay.ipc.links import Laps, Pull, PushedImage, Watched, WorkerLost
from seesay.ipc.waiting import is_set_within
from seesay.store.log import Entry
from seesay.store.store import Store
from seesay.streams.placement import Loads
from seesay.streams.readers import Readers
from seesay.streams.stream import LiveStream, end_message
from seesay.workers.pool import Pool, Worker
from seesay_models.events import Close, Closed, Heard, Output, Progress, Session
from seesay_models.zones import Zone

log = logging.getLogger(__name__)

READY_WAIT_S = 60
RECONNECT_GRACE_S = 1
CLOSE_RESEND_S, CLOSE_WAIT_S = 2, 30
STATUS_TICK_S = 0.25
RELIEF_INTERVAL_S = 5
PULL_RETRY_S = 5

Puller = Callable[[LiveStream], Coroutine[None, None, None]]
"""Keeps a stream fed until it is cancelled."""


class StreamRefused(Exception):
    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


class Hub:
    def __init__(self, store: Store, workers: Pool, readers: Readers, max_streams: int) -> None:
        self.feed = readers.feed
        self.streams: dict[str, LiveStream] = {}
        self.pulled: set[str] = set()
        """The cameras' names, which nobody may push to."""
        self.zones: dict[str, tuple[Zone, ...]] = {}
        self.unrecorded: set[str] = set()
        self.spoken_languages: dict[str, str | None] = {}
        """Of the cameras whose speech is transcribed."""
        self._store, self._workers, self._readers, self._max_streams = store, workers, readers, max_streams
        self._session_numbers = itertools.count()
        self._strays: set[tuple[Worker, Session]] = set()
        self._left: dict[Session, LiveStream] = {}
        """What streams that have moved still have to hear from the workers that they left."""
        self._relieved_at = 0.0
        self._stopping = False

    async def run(self, on_tick: Callable[[], None]) -> None:
        for row in self._store.log.open_events():
            seq = self.feed.next_seq()
            final = end_message(row.start_message(), seq, row.latest_s, row.text, row.confidence, row.facts)
            self.feed.publish(Entry(final, topic=row.topic, own_text=row.own_text))
            if not final.examined:
                self._readers.metrics.note_unexamined(row.stream)
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._workers.run(self._route))
            while True:
                await asyncio.sleep(STATUS_TICK_S)
                for stream in self.streams.values():
                    stream.worker_problem = self._workers.problem
                    stream.update_status()
                self._place_streams(tasks)
                while self._strays:
                    worker, session = self._strays.pop()
                    tasks.create_task(worker.send(Close(session)))
                on_tick()

    def check_room(self, name: str) -> None:
        """For a stream that is new."""
        if len({name, *self.pulled, *self.streams}) > self._max_streams:
            raise StreamRefused("too_many_streams", f"The limit of {self._max_streams} streams is reached.")
        if reason := self._loads().refusal():
            raise StreamRefused("over_capacity", reason)

    @asynccontextmanager
    async def pushed(self, name: str) -> AsyncIterator[LiveStream]:
        """On leaving, the stream's final captions have been announced."""
        if not await is_set_within(self._workers.ready, READY_WAIT_S):
            raise StreamRefused("not_ready", "The models are still loading.")
        if self.feed.problem:
            raise StreamRefused("not_ready", self.feed.problem)
        stream = await self._open(name, is_pulled=False)
        try:
            yield stream
        finally:
            await self.close(stream)

    async def push(self, stream: LiveStream, source_s: float, image: bytes) -> None:
        t_s = stream.clock.time(source_s)
        stream.note_frame(t_s, image)
        stream.record_image(t_s, image)
        await self.forward(stream, t_s, image)

    async def forward(self, stream: LiveStream, t_s: float, image: bytes, key_frame: int | None = None) -> None:
        if stream.worker:
            zones = self.zones.get(stream.name, ())
            await stream.worker.send(PushedImage(stream.session, t_s, image, zones, key_frame))

    def pull_for(self, stream: LiveStream, source: object, last_s: float | None, session: Session) -> Pull:
        records = self._readers.recorder is not None and stream.name not in self.unrecorded
        speech = stream.name in self.spoken_languages, self.spoken_languages.get(stream.name)
        return Pull(session, source, self.zones.get(stream.name, ()), last_s, records, *speech)

    async def watch(self, stream: LiveStream) -> None:
        """Its previews come faster for a while."""
        if stream.ingest and stream.worker in self._workers.working:
            await stream.worker.send(Watched(stream.session))

    async def pull(self, name: str, puller: Puller) -> None:
        """Until it is cancelled, or the stream is closed."""
        while not self._stopping:
            try:
                return await self._pull(await self._open(name, is_pulled=True), puller)
            except Exception as error:  # nobody awaits this, and a camera must not be given up
                log.error("A camera cannot be started.", extra={"stream": name, "reason": str(error)})
                await asyncio.sleep(PULL_RETRY_S)

    async def stop_streams(self) -> None:
        self._stopping = True
        await asyncio.gather(*map(self.close, list(self.streams.values())))

    async def close(self, stream: LiveStream) -> None:
        if stream.closing:
            await stream.gone.wait()
            return
        stream.closing = True
        try:
            if stream.ingest:
                stream.ingest.cancel()
                await asyncio.wait([stream.ingest])
            earlier = (one.gone.wait() for one in self._left.values() if one.name == stream.name)
            await asyncio.gather(self._drain(stream), *earlier)
            stream.update_status()
            await self.feed.flush()
        finally:
            del self.streams[stream.name]
            self._readers.metrics.forget(stream.name)
            stream.gone.set()

    async def _pull(self, stream: LiveStream, puller: Puller) -> None:
        stream.ingest = asyncio.create_task(puller(stream))
        try:
            await asyncio.wait([stream.ingest])
            if not stream.ingest.cancelled():
                stream.ingest.result()
        finally:
            await self.close(stream)

    async def _open(self, name: str, *, is_pulled: bool) -> LiveStream:
        if earlier := self.streams.get(name):
            await is_set_within(earlier.gone, RECONNECT_GRACE_S)
            if earlier.closing:
                await earlier.gone.wait()
        last_s = await asyncio.to_thread(self._store.log.last_s, name)
        if self._stopping:
            raise StreamRefused("not_ready", "The service is stopping.")
        if name in self.streams or (name in self.pulled and not is_pulled):
            raise StreamRefused("stream_in_use", f"Another source is feeding the stream {name}.")
        if name not in self.pulled:
            self.check_room(name)
        worker = self._loads().least() if self._workers.ready.is_set() else None
        stream = LiveStream(self._new_session(name, worker), self._readers, last_s, self.zones)
        stream.worker = worker
        if self._readers.recorder:
            self._readers.recorder.start_afresh(name)
        self.streams[name] = stream
        return stream

    def _new_session(self, name: str, worker: Worker | None) -> Session:
        taken = {stream.session.place for stream in self.streams.values() if stream.worker is worker}
        return Session(name, next(self._session_numbers), min(set(range(len(taken) + 1)) - taken))

    async def _drain(self, stream: LiveStream) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(CLOSE_WAIT_S):
                while stream.worker in self._workers.working and not stream.drained.is_set():
                    await stream.worker.send(Close(stream.session))
                    await is_set_within(stream.drained, CLOSE_RESEND_S)
        stream.abandon_events()
        stream.drained.set()

    async def _hear_out(self, earlier: LiveStream) -> None:
        await self._drain(earlier)
        del self._left[earlier.session]
        earlier.gone.set()

    def _loads(self) -> Loads:
        return Loads(self._workers.working, self.streams.values())

    def _place_streams(self, tasks: asyncio.TaskGroup) -> None:
        if not self._workers.ready.is_set():
            return
        working = set(self._workers.working)
        for stream in self.streams.values():
            if stream.worker not in working and not stream.closing:
                self._move(stream)
        if time.monotonic() - self._relieved_at >= RELIEF_INTERVAL_S:
            self._relieved_at = time.monotonic()
            for stream in self.streams.values():
                if stream.has_failed and not stream.closing:
                    self._move(stream)
            if relieving := self._loads().to_relieve():
                self._left[relieving.session] = earlier = relieving.part_with_events()
                tasks.create_task(self._hear_out(earlier))
                self._move(relieving)

    def _move(self, stream: LiveStream) -> None:
        if stream.worker and not stream.has_failed:
            log.info("A stream moves to another worker.", extra={"stream": stream.name})
        if stream.worker in self._workers.working:
            self._strays.add((stream.worker, stream.session))
        stream.abandon_events()
        worker = self._loads().least()
        stream.worker, stream.session = worker, self._new_session(stream.name, worker)
        stream.has_failed = False
        stream.health.start_afresh()
        stream.has_moved.set()

    def _route(self, worker: Worker, session: Session | None, report: object) -> None:
        if session and (stream := self.streams.get(session.stream)) and stream.session == session:
            stream.receive(report)
        elif session in self._left and isinstance(report, Output | Heard | Closed):
            self._left[session].receive(report)
        elif session and isinstance(report, Progress):
            self._strays.add((worker, session))  # a picture overtook its session's end, and was taken for a new one
        elif isinstance(report, Laps):
            self._readers.metrics.note_laps(worker, report)
        elif isinstance(report, WorkerLost):
            for stream in (*self.streams.values(), *self._left.values()):
                if stream.worker is worker:
                    stream.abandon_events()

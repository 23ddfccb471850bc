"""The streams that are connected: who feeds each, and how it is closed without losing a final caption."""

import asyncio
import itertools
import logging
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager, suppress

from seesay.gateway.stream import LiveStream, Readers, end_message
from seesay.gateway.supervisor import supervise
from seesay.gateway.worker_link import WorkerLink
from seesay.links import Close, Laps, Links, PushedImage
from seesay.store.store import Store
from seesay.waiting import is_set_within
from seesay_models.events import Progress, Session
from seesay_models.zones import Zone

log = logging.getLogger(__name__)

READY_WAIT_S = 60
RECONNECT_GRACE_S = 1
CLOSE_RESEND_S, CLOSE_WAIT_S = 2, 30
STATUS_TICK_S = 0.1
PULL_RETRY_S = 5

Companion = Callable[[LiveStream, Links], Coroutine[None, None, None]]


class StreamRefused(Exception):
    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


class Hub:
    def __init__(self, store: Store, worker: WorkerLink, readers: Readers, max_streams: int) -> None:
        self.feed = readers.feed
        self.streams: dict[str, LiveStream] = {}
        self.pulled: set[str] = set()
        """The cameras' names, which nobody may push to."""
        self.zones: dict[str, tuple[Zone, ...]] = {}
        self._store, self._worker, self._readers, self._max_streams = store, worker, readers, max_streams
        self._session_numbers = itertools.count()
        self._strays: set[Session] = set()
        self._stopping = False

    async def run(self, on_tick: Callable[[], None]) -> None:
        for row in self._store.log.open_events():
            seq = self.feed.next_seq()
            self.feed.publish(end_message(row.start_message(), seq, row.latest_s, row.text, row.confidence))
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._worker.run(self._route, self._abandon_events))
            while True:
                await asyncio.sleep(STATUS_TICK_S)
                for stream in self.streams.values():
                    stream.update_status()
                while self._strays:
                    await self._worker.send(Close(self._strays.pop()))
                on_tick()

    @asynccontextmanager
    async def pushed(self, name: str) -> AsyncIterator[LiveStream]:
        """On leaving, the stream's final captions have been announced."""
        stream = await self._open(name, is_pulled=False)
        try:
            yield stream
        finally:
            await self.close(stream)

    async def push(self, stream: LiveStream, source_s: float, image: bytes) -> None:
        t_s = stream.clock.time(source_s)
        stream.note_frame(t_s, image)
        await self._worker.send(PushedImage(stream.session, t_s, image, self.zones.get(stream.name, ())))

    async def pull(
        self, name: str, ingest: Callable[..., None], source: object, companion: Companion | None = None
    ) -> None:
        """Keeps an ingest process on a source until cancelled, or until the stream is closed.

        A `companion` runs beside it and passes the feed on, so the two do not wait for the models.
        """
        while not self._stopping:
            if companion is None:
                await self._worker.ready.wait()
            try:
                return await self._pull(await self._open(name, is_pulled=True), ingest, source, companion)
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
            with suppress(TimeoutError):
                async with asyncio.timeout(CLOSE_WAIT_S):
                    await self._drain(stream)
            stream.abandon_events()
            stream.drained.set()
            stream.update_status()
            await self.feed.flush()
        finally:
            del self.streams[stream.name]
            self._readers.metrics.forget(stream.name)
            stream.gone.set()

    async def _pull(
        self, stream: LiveStream, ingest: Callable[..., None], source: object, companion: Companion | None
    ) -> None:
        def arguments() -> tuple[object, ...]:
            return self._worker.links, stream.session, source, self.zones.get(stream.name, ()), stream.clock.last_s

        async def run() -> None:
            async with asyncio.TaskGroup() as tasks:
                if companion:
                    tasks.create_task(companion(stream, self._worker.links))
                await supervise(ingest, arguments)

        stream.ingest = asyncio.create_task(run())
        try:
            await asyncio.wait([stream.ingest])
            if not stream.ingest.cancelled():
                stream.ingest.result()
        finally:
            await self.close(stream)

    async def _open(self, name: str, *, is_pulled: bool) -> LiveStream:
        if not is_pulled and not await is_set_within(self._worker.ready, READY_WAIT_S):
            raise StreamRefused("not_ready", "The models are still loading.")
        if earlier := self.streams.get(name):
            await is_set_within(earlier.gone, RECONNECT_GRACE_S)
            if earlier.closing:
                await earlier.gone.wait()
        last_s = await asyncio.to_thread(self._store.log.last_s, name)
        if self._stopping:
            raise StreamRefused("not_ready", "The service is stopping.")
        if name in self.streams or (name in self.pulled and not is_pulled):
            raise StreamRefused("stream_in_use", f"Another source is feeding the stream {name}.")
        if len({name, *self.pulled, *self.streams}) > self._max_streams:
            raise StreamRefused("too_many_streams", f"The limit of {self._max_streams} streams is reached.")
        self.streams[name] = LiveStream(Session(name, next(self._session_numbers)), self._readers, last_s)
        return self.streams[name]

    async def _drain(self, stream: LiveStream) -> None:
        while self._worker.ready.is_set() and not stream.drained.is_set():
            await self._worker.send(Close(stream.session))
            await is_set_within(stream.drained, CLOSE_RESEND_S)

    def _route(self, session: Session | None, report: object) -> None:
        if isinstance(report, Laps):
            self._readers.metrics.note_laps(report.laps)
        elif session and (stream := self.streams.get(session.stream)) and stream.session == session:
            stream.receive(report)
        elif session and isinstance(report, Progress):
            self._strays.add(session)  # a picture overtook its session's end, and the worker took it for a new one

    def _abandon_events(self) -> None:
        for stream in self.streams.values():
            stream.abandon_events()

"""The service's clients: one for asyncio, and the same for plain code."""

from __future__ import annotations

import asyncio
import os
import threading
from collections.abc import (
    AsyncGenerator,
    AsyncIterable,
    AsyncIterator,
    Awaitable,
    Callable,
    Iterable,
    Iterator,
    Sequence,
)
from concurrent.futures import Future
from contextlib import asynccontextmanager
from queue import SimpleQueue
from typing import Any, TypeVar
from urllib.parse import quote, urlencode

from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed, InvalidStatus, WebSocketException

from seesay_client.clips import CaptionedClip, Clip, ClipStatus
from seesay_client.errors import ServiceError
from seesay_client.history import ClipEvent, PastEvent, Utterance
from seesay_client.messages import End, FrameTime, Message, parse_message
from seesay_client.proxy_routing import UnusableProxy, proxy_for
from seesay_client.surveillance import Surveillance
from seesay_client.uploads import Uploads
from seesay_client.video import played

DEFAULT_URL = "http://127.0.0.1:8000"
# A service that is still loading its models keeps a new stream waiting.
OPEN_TIMEOUT_S = 90

Item = TypeVar("Item")


class AsyncClient(Surveillance, Uploads):
    def __init__(self, url: str = DEFAULT_URL, token: str | None = None) -> None:
        """Without a token, the SEESAY_TOKEN variable is used."""
        token = token or os.environ.get("SEESAY_TOKEN", "")
        super().__init__(url.rstrip("/"), {"Authorization": f"Bearer {token}".strip()})

    def caption(self, source: str | os.PathLike[str], stream: str = "video") -> AsyncGenerator[Message]:
        """Plays a file or a camera to the service in real time, and yields that stream's messages."""
        return self.push(stream, _unblocked((frame.t_s, frame.jpeg()) for frame in played(os.fspath(source))))

    async def push(self, stream: str, images: AsyncIterable[tuple[float | None, bytes]]) -> AsyncGenerator[Message]:
        """Sends (time, JPEG, PNG or WebP) pairs, and yields messages until the last final caption."""

        async def send(socket: ClientConnection) -> None:
            try:
                async for t_s, image in images:
                    if t_s is not None:
                        await socket.send(FrameTime(t_s=t_s).model_dump_json())
                    await socket.send(image)
            finally:
                await socket.send(End().model_dump_json())

        async with self._connect(f"/v1/streams/{quote(stream, safe='')}/frames") as socket:
            sending = asyncio.create_task(send(socket))
            try:
                async for text in socket:
                    if message := parse_message(text):
                        yield message
                if not sending.done():
                    raise ServiceError("The service closed the stream before its end.")
                await sending
            finally:
                sending.cancel()
                await asyncio.gather(sending, return_exceptions=True)

    async def subscribe(self, streams: Sequence[str] = (), after: int | None = None) -> AsyncGenerator[Message]:
        """Yields the messages of some or all streams, from after a `seq` if one is given."""
        query: dict[str, object] = {"stream": [streams] if isinstance(streams, str) else streams}
        if after is not None:
            query["after"] = after
        async with self._connect(f"/v1/captions?{urlencode(query, doseq=True)}") as socket:
            async for text in socket:
                if message := parse_message(text):
                    yield message
        raise ServiceError("The service ended the subscription. Resume it with `after`.")

    @asynccontextmanager
    async def _connect(self, path: str) -> AsyncIterator[ClientConnection]:
        try:
            socket = await connect(
                self._url.replace("http", "ws", 1) + path,
                additional_headers=self._headers,
                compression=None,
                # A socket that stops being read stops answering pings, and the service hangs up.
                max_queue=None,
                open_timeout=OPEN_TIMEOUT_S,
                proxy=proxy_for(self._url),
            )
        except InvalidStatus as error:
            reason = bytes(error.response.body).decode(errors="replace")
            raise ServiceError(f"The service answered {error.response.status_code}: {reason}") from None
        except (OSError, WebSocketException, UnusableProxy) as error:
            raise ServiceError(f"No service answers at {self._url}: {error}") from error
        try:
            yield socket
        except ConnectionClosed as error:
            raise ServiceError(f"The service closed the connection: {error}") from error
        finally:
            await socket.close()


class Client:
    """AsyncClient's methods as plain calls and iterators. Frames keep flowing while the caller handles a message."""

    def __init__(self, url: str = DEFAULT_URL, token: str | None = None) -> None:
        self._client = AsyncClient(url, token)

    def caption(self, source: str | os.PathLike[str], stream: str = "video") -> Iterator[Message]:
        return _blocking(self._client.caption(source, stream))

    def push(self, stream: str, images: Iterable[tuple[float | None, bytes]]) -> Iterator[Message]:
        return _blocking(self._client.push(stream, _unblocked(images)))

    def subscribe(self, streams: Sequence[str] = (), after: int | None = None) -> Iterator[Message]:
        return _blocking(self._client.subscribe(streams, after))

    def add_camera(self, name: str, url: str, **settings: Any) -> None:
        _awaited(self._client.add_camera(name, url, **settings))

    def remove_stream(self, name: str) -> None:
        _awaited(self._client.remove_stream(name))

    def events(self, q: str = "", streams: Sequence[str] = (), **period: Any) -> Iterator[PastEvent | ClipEvent]:
        return _blocking(self._client.events(q, streams, **period))

    def utterances(self, q: str = "", streams: Sequence[str] = (), **period: Any) -> Iterator[Utterance]:
        return _blocking(self._client.utterances(q, streams, **period))

    def correct(self, event_id: str, text: str) -> PastEvent:
        return _awaited(self._client.correct(event_id, text))

    def caption_clip(self, path: str | os.PathLike[str], **options: Any) -> CaptionedClip:
        return _awaited(self._client.caption_clip(path, **options))

    def upload(self, path: str | os.PathLike[str], **options: Any) -> Clip:
        return _awaited(self._client.upload(path, **options))

    def wait(self, clip_id: str, on_progress: Callable[[Clip], None] | None = None) -> CaptionedClip:
        return _awaited(self._client.wait(clip_id, on_progress))

    def clip(self, clip_id: str) -> Clip:
        return _awaited(self._client.clip(clip_id))

    def clips(self, status: ClipStatus | None = None, reference: str | None = None) -> Iterator[Clip]:
        return _blocking(self._client.clips(status, reference))

    def cancel(self, clip_id: str) -> Clip:
        return _awaited(self._client.cancel(clip_id))

    def delete(self, clip_id: str) -> None:
        _awaited(self._client.delete(clip_id))


async def _unblocked(items: Iterable[Item]) -> AsyncIterator[Item]:
    iterator = iter(items)
    while item := await asyncio.to_thread(next, iterator, None):
        yield item


def _awaited(call: Awaitable[Item]) -> Item:
    async def once() -> AsyncGenerator[tuple[Item]]:
        yield (await call,)

    return next(_blocking(once()))[0]


def _blocking(messages: AsyncGenerator[Item]) -> Iterator[Item]:
    """Runs the generator in a thread that never keeps the program alive, and stops it with the iterator."""
    inbox: SimpleQueue[Item | Exception | None] = SimpleQueue()
    abandoned: Future[None] = Future()

    async def forward() -> None:
        try:
            async for message in messages:
                inbox.put(message)
            inbox.put(None)
        except Exception as error:
            inbox.put(error)

    async def forward_until_abandoned() -> None:
        waits = [asyncio.create_task(forward()), asyncio.wrap_future(abandoned)]
        await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
        waits[0].cancel()
        await asyncio.wait(waits[:1])

    threading.Thread(target=lambda: asyncio.run(forward_until_abandoned()), daemon=True).start()
    try:
        while item := inbox.get():
            if isinstance(item, Exception):
                raise item
            yield item
    finally:
        abandoned.cancel()

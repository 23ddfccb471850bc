"""The two WebSockets: frames in, and captions out."""

import asyncio
import time
from collections.abc import AsyncIterable, AsyncIterator, Collection
from contextlib import suppress

from fastapi import WebSocket, WebSocketDisconnect, status
from pydantic import ValidationError

from seesay.errors import explain
from seesay.routes.access.grants import Grant
from seesay.streams.hub import Hub, StreamRefused
from seesay.streams.stream import LiveStream
from seesay_client.messages import COMMANDS, End, Error, Message, StreamRemoved
from seesay_client.timing import MAX_FPS, frame_rate_limit


async def while_granted(
    messages: AsyncIterable[Message], grant: Grant, streams: Collection[str]
) -> AsyncIterator[Message]:
    """Of a stream that the grant loses, the last that is heard is that it was removed."""
    source, unremoved = aiter(messages), set(streams)
    with suppress(TimeoutError):
        while grant.may_follow(streams):
            async with grant.following(streams):
                message = await anext(source, None)
            if message is None:
                return
            if grant.has_ended:
                break
            if message.stream is None or grant.covers(message.stream):
                yield message
            elif message.stream in unremoved:
                unremoved.remove(message.stream)
                yield StreamRemoved(stream=message.stream)
    for name in sorted(unremoved):
        if not grant.covers(name):
            yield StreamRemoved(stream=name)
    yield Error(stream=None, code="revoked", message="The token or sign-in no longer gives access to this.")


async def serve_frames(socket: WebSocket, hub: Hub, name: str, grant: Grant) -> None:
    async with asyncio.TaskGroup() as tasks:
        try:
            async with hub.pushed(name) as stream:
                with hub.feed.subscription([name]) as subscription:
                    await socket.accept()
                    tasks.create_task(_send_all(socket, while_granted(subscription, grant, [name])))
                    await _receive_frames(socket, hub, stream, grant)
                    await hub.close(stream)
                    subscription.end()
        except StreamRefused as refusal:
            await socket.accept()
            await socket.send_text(Error(stream=name, code=refusal.code, message=str(refusal)).model_dump_json())
            await socket.close(status.WS_1013_TRY_AGAIN_LATER, refusal.code)


async def serve_captions(socket: WebSocket, messages: AsyncIterable[Message]) -> None:
    await socket.accept()
    async with asyncio.TaskGroup() as tasks:
        sending = tasks.create_task(_send_all(socket, messages))
        while (await socket.receive())["type"] != "websocket.disconnect":
            pass
        sending.cancel()


async def _send_all(socket: WebSocket, messages: AsyncIterable[Message]) -> None:
    # Starlette raises RuntimeError on a socket whose peer has already gone.
    with suppress(WebSocketDisconnect, RuntimeError):
        async for message in messages:
            await socket.send_text(message.model_dump_json())
        await socket.close()


async def _receive_frames(socket: WebSocket, hub: Hub, stream: LiveStream, grant: Grant) -> None:
    given_s: float | None = None
    previous: tuple[float, float] | None = None
    limit = frame_rate_limit()
    while (received := await socket.receive())["type"] != "websocket.disconnect":
        if stream.closing or not grant.may_follow([stream.name]):
            return
        if received.get("bytes") is not None:
            now = time.monotonic()
            if given_s is None:
                given_s = previous[0] + now - previous[1] if previous else 0.0
            await hub.push(stream, given_s, received["bytes"])
            if not limit.admits(stream.clock.last_s or 0):
                return stream.complain("too_fast", f"The stream is above the limit of {MAX_FPS:,} frames a second.")
            previous, given_s = (given_s, now), None
            continue
        try:
            command = COMMANDS.validate_json(received["text"])
        except ValidationError as error:
            stream.complain("bad_message", explain(error))
            continue
        if isinstance(command, End):
            return
        given_s = command.t_s

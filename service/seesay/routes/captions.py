"""Subscriptions to the feed."""

from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import APIRouter, Header, WebSocket
from sse_starlette import EventSourceResponse, ServerSentEvent

from seesay.routes.parameters import AS_SUBSCRIBER, MAX_SEQ, Seq, Streams, TheService, Viewer
from seesay.routes.sockets import serve_captions, while_granted
from seesay.streams.hub import CLOSE_WAIT_S
from seesay_client.messages import EventMessage

router = APIRouter(tags=["Streams"])


@router.websocket("/captions", dependencies=AS_SUBSCRIBER)
async def captions_socket(
    socket: WebSocket, service: TheService, grant: Viewer, streams: Streams, after: Seq = None
) -> None:
    await serve_captions(socket, while_granted(service.feed.follow(streams, after), grant, streams))


@router.get("/captions", response_class=EventSourceResponse, dependencies=AS_SUBSCRIBER)
async def subscribe(
    service: TheService,
    grant: Viewer,
    streams: Streams,
    after: Seq = None,
    last_event_id: Annotated[int | None, Header(ge=0, le=MAX_SEQ)] = None,
) -> EventSourceResponse:
    """Server-sent events, without end: one JSON message each."""

    async def events() -> AsyncIterator[ServerSentEvent]:
        highest_seq, messages = 0, service.feed.follow(streams, after if last_event_id is None else last_event_id)
        async for message in while_granted(messages, grant, streams):
            event = ServerSentEvent(message.model_dump_json())
            # A replayed caption can be older than the finals before it, and must not set a browser back.
            if isinstance(message, EventMessage) and message.seq > highest_seq:
                highest_seq, event.id = message.seq, str(message.seq)
            yield event

    return EventSourceResponse(events(), shutdown_grace_period=CLOSE_WAIT_S)

"""The HTTP routes."""

import re
from collections.abc import AsyncIterator
from importlib.metadata import version
from pathlib import Path
from typing import Annotated

from fastapi import (
    APIRouter,
    Body,
    Depends,
    FastAPI,
    Header,
    HTTPException,
    Query,
    Request,
    Response,
    WebSocket,
)
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from pydantic import AwareDatetime, BaseModel
from sse_starlette import EventSourceResponse, ServerSentEvent

from seesay.gateway.access import PRIVATE, Access
from seesay.gateway.clip_routes import clip_routes
from seesay.gateway.hub import CLOSE_WAIT_S, Hub
from seesay.gateway.paging import MAX_SEQ, Limit, Seq
from seesay.gateway.sockets import serve_captions, serve_frames
from seesay.gateway.stream import LiveStream
from seesay_client.messages import EventEnd, EventMessage, State

WEB_FOLDER = Path(__file__).parents[1] / "web"
PAGE_POLICY = "default-src 'self'; img-src 'self' blob: data:; frame-ancestors 'none'"
NAME_RULE = "A stream's name is up to 64 letters, digits, underscores and, after the first, spaces, dots and dashes."


def valid_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w .-]{0,63}", name):
        raise HTTPException(422, NAME_RULE)
    return name


StreamName = Annotated[str, Depends(valid_name)]
StreamNames = Annotated[list[str] | None, Query(alias="stream", max_length=1000)]


class StreamInfo(BaseModel):
    name: str
    state: State
    fps: float
    dropped: int


class StreamList(BaseModel):
    streams: list[StreamInfo]


class EventPage(BaseModel):
    events: list[EventEnd]
    next_before: int | None


def create_app(hub: Hub, access: Access, allowed_origins: list[str]) -> FastAPI:
    app = FastAPI(title="Seesay", version=version("seesay"), docs_url=None, redoc_url=None)
    app.add_middleware(CORSMiddleware, allow_origins=allowed_origins, allow_methods=["*"], allow_headers=["*"])

    @app.get("/healthz")
    async def healthz() -> dict[str, str]:
        return {"status": "ok"}

    @app.get("/readyz")
    async def readyz() -> dict[str, str]:
        if not hub.ready.is_set():
            raise HTTPException(503, "The models are still loading.")
        return {"status": "ready"}

    @app.post("/sign-in", status_code=204)
    async def sign_in(secret: Annotated[str, Body(embed=True)], request: Request, response: Response) -> None:
        access.sign_in(secret, request, response)

    for router in (_stream_routes(hub), _caption_routes(hub), clip_routes(hub.clips)):
        app.include_router(router, prefix="/v1", dependencies=[Depends(access.require)])

    @app.get("/", include_in_schema=False)
    async def page() -> FileResponse:
        return FileResponse(WEB_FOLDER / "index.html", headers={"Content-Security-Policy": PAGE_POLICY})

    app.mount("/web", StaticFiles(directory=WEB_FOLDER, follow_symlink=True))
    return app


def _stream_routes(hub: Hub) -> APIRouter:
    router = APIRouter(prefix="/streams")

    def connected(name: StreamName) -> LiveStream:
        if name not in hub.streams:
            raise HTTPException(404, f"No stream named {name} is connected.")
        return hub.streams[name]

    def info(stream: LiveStream) -> StreamInfo:
        return StreamInfo(name=stream.name, **stream.status.model_dump())

    @router.get("")
    async def list_streams() -> StreamList:
        return StreamList(streams=[info(stream) for stream in hub.streams.values()])

    @router.get("/{name}")
    async def get_stream(name: StreamName) -> StreamInfo:
        return info(connected(name))

    @router.get("/{name}/picture")
    async def newest_picture(name: StreamName) -> Response:
        if not connected(name).preview:
            raise HTTPException(404, f"The stream {name} has no picture.")
        return Response(connected(name).preview, media_type="application/octet-stream", headers=PRIVATE)

    @router.websocket("/{name}/frames")
    async def frames(socket: WebSocket, name: StreamName) -> None:
        await serve_frames(socket, hub, name)

    return router


def _caption_routes(hub: Hub) -> APIRouter:
    router = APIRouter()

    @router.websocket("/captions")
    async def captions_socket(socket: WebSocket, streams: StreamNames = None, after: Seq = None) -> None:
        await serve_captions(socket, hub.feed.follow(streams or (), after))

    @router.get("/captions")
    async def captions_sse(
        streams: StreamNames = None,
        after: Seq = None,
        last_event_id: Annotated[int | None, Header(ge=0, le=MAX_SEQ)] = None,
    ) -> EventSourceResponse:
        async def events() -> AsyncIterator[ServerSentEvent]:
            highest_seq = 0
            async for message in hub.feed.follow(streams or (), after if last_event_id is None else last_event_id):
                event = ServerSentEvent(message.model_dump_json())
                # A replayed caption can be older than the finals before it, and must not set a browser back.
                if isinstance(message, EventMessage) and message.seq > highest_seq:
                    highest_seq, event.id = message.seq, str(message.seq)
                yield event

        return EventSourceResponse(events(), shutdown_grace_period=CLOSE_WAIT_S)

    @router.get("/events")
    def history(
        streams: StreamNames = None,
        since: AwareDatetime | None = None,
        until: AwareDatetime | None = None,
        q: Annotated[str, Query(max_length=200)] = "",
        before: Seq = None,
        limit: Limit = 100,
    ) -> EventPage:
        events = hub.store.finals(streams or (), since, until, q, before, limit + 1)
        return EventPage(events=events[:limit], next_before=events[limit - 1].seq if events[limit:] else None)

    return router

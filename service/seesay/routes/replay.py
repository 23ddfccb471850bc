"""Events' videos, and reports that hold them."""

import asyncio
from typing import Annotated, Literal

from fastapi import APIRouter, Query
from fastapi.responses import FileResponse, StreamingResponse
from pydantic import BaseModel

from seesay.errors import Refused
from seesay.history.report import report
from seesay.routes.access.grants import Grant
from seesay.routes.access.tokens import PRIVATE
from seesay.routes.events import get_event
from seesay.routes.parameters import TheService, Viewer, Zone
from seesay.routes.parts import Parts
from seesay.store.tables import Event, Picture, Video
from seesay_client.messages import Seconds, TrackedObject

MOST_REPORTED = 100

router = APIRouter(tags=["History"])


class ReplayFrame(BaseModel):
    t_s: Seconds
    text: str
    objects: list[TrackedObject]


class Replay(BaseModel):
    state: Literal["recording", "ready", "none"]
    stream: str
    start_s: Seconds
    """Where the video begins, on the stream's clock."""
    frames: list[ReplayFrame]
    """Those that were analysed."""


def _event(service: Parts, grant: Grant, id: str) -> Event:
    event = service.store.get(Event, id)
    if event is None or not grant.covers(event.stream):
        raise Refused(404, "There is no such event.")
    return event


@router.get("/events/{id}/replay")
async def get_replay(service: TheService, grant: Viewer, id: str) -> Replay:
    """Whether an event has a video, and what to draw over it. The event may still be open."""
    is_recording = service.recorder.is_recording(id)
    event = await asyncio.to_thread(_event, service, grant, id)
    video, picture = await asyncio.to_thread(lambda: (service.store.get(Video, id), service.store.get(Picture, id)))
    return Replay(
        state="ready" if video else "recording" if is_recording else "none",
        stream=event.stream,
        start_s=(video or event).start_s,
        frames=(picture and picture.boxes) or [],
    )


@router.get("/events/{id}/video.mp4", response_class=FileResponse)
def get_video(service: TheService, grant: Viewer, id: str, download: bool = False) -> FileResponse:
    """From 3 s before the event to 3 s after, without sound."""
    event = _event(service, grant, id)
    if not (path := service.videos.path(event.event_id)).exists():
        raise Refused(
            404,
            "The event's video is not ready yet."
            if service.recorder.is_recording(id)
            else "No video is kept of this event.",
        )
    name, how = f"{event.stream} {event.start_time:%Y-%m-%d %H%M%S}Z.mp4", "attachment" if download else "inline"
    return FileResponse(path, headers=PRIVATE, media_type="video/mp4", filename=name, content_disposition_type=how)


@router.get("/report.html", response_class=StreamingResponse)
def get_report(
    service: TheService,
    grant: Viewer,
    zone: Zone,
    event: Annotated[list[str], Query(min_length=1, max_length=MOST_REPORTED)],
) -> StreamingResponse:
    """The named events' times, captions, pictures and videos, in one file."""
    events = [get_event(service, grant, id) for id in dict.fromkeys(event)]
    headers = PRIVATE | {"Content-Disposition": 'attachment; filename="seesay-report.html"'}
    return StreamingResponse(
        report(events, service.store, service.videos, zone), media_type="text/html", headers=headers
    )

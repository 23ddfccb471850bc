"""Cameras and pushed streams."""

import asyncio
from typing import Annotated, Any

from fastapi import APIRouter, Body, Depends, Response, WebSocket
from pydantic import BaseModel, ValidationError

from seesay.camera_settings import CameraSettings, DrawnZone, DrawnZones
from seesay.errors import Refused, explain
from seesay.fields import Context, Name, Track, Typed, valid_name
from seesay.routes.access.grants import Grant
from seesay.routes.access.tokens import PRIVATE
from seesay.routes.parameters import ADMIN_ONLY, TheService, Viewer, allowed
from seesay.routes.parts import Parts
from seesay.routes.sockets import serve_frames
from seesay.store.tables import Stream
from seesay_client.messages import RewriterState, State
from seesay_client.network import Transport

router = APIRouter(prefix="/streams", tags=["Streams"])


class CameraInfo(BaseModel):
    address: str
    """Its scheme and host. The rest may be secret."""
    transport: Transport
    verify_tls: bool
    in_config: bool
    record: bool
    speech: bool
    hls: bool
    restream: str | None = None
    """Its scheme and host."""
    restream_track: Track
    replace_captions: bool
    delay_s: float
    broadcast_problems: list[str] = []


class StreamInfo(BaseModel):
    name: str
    state: State = "offline"
    fps: float = 0
    dropped: int = 0
    problem: str | None = None
    rewriter: RewriterState | None = None
    camera: CameraInfo | None = None
    zones: list[DrawnZone]
    context: str = ""


class StreamList(BaseModel):
    streams: list[StreamInfo]


class Zones(Typed):
    zones: DrawnZones


class SiteContext(Typed):
    context: Context


def _info(service: Parts, name: str) -> StreamInfo:
    cameras, live = service.cameras, service.hub.streams.get(name)
    info = StreamInfo(name=name, zones=cameras.zones.get(name, []), **(vars(live.health.status) if live else {}))
    info.context = cameras.contexts.get(name, "")
    if camera := cameras.settings.get(name):
        address, in_config = camera.remote().address.public, name in cameras.in_config
        info.camera = CameraInfo(address=address, in_config=in_config, **camera.model_dump())
        if restream := camera.restream_remote():
            info.camera.restream = restream.address.public
        if broadcast := service.broadcasts.by_stream.get(name):
            info.camera.broadcast_problems = list(broadcast.problems.values())
    return info


@router.get("")
async def list_streams(service: TheService, grant: Viewer, ended: bool = False) -> StreamList:
    """Every camera, and every stream that frames are being pushed to. With `ended`, also those that have been."""
    rows = await asyncio.to_thread(service.store.all, Stream, Stream.last_seq > 0) if ended else []
    names = sorted({*service.cameras.settings, *service.hub.streams, *(row.name for row in rows)})
    return StreamList(streams=[_info(service, name) for name in names if grant.covers(name)])


@router.get("/{name}")
async def get_stream(service: TheService, grant: Viewer, name: Name) -> StreamInfo:
    grant.within([name])
    if name not in service.hub.streams and name not in service.cameras.settings:
        raise Refused(404, f"No stream named {name} is connected.")
    return _info(service, name)


@router.put("/{name}", dependencies=ADMIN_ONLY)
async def put_camera(service: TheService, name: Name, camera: CameraSettings) -> StreamInfo:
    """Adds a camera, or replaces its settings. It is pulled from now on, also after a restart."""
    await service.cameras.put(name, camera)
    return _info(service, name)


@router.patch("/{name}", dependencies=ADMIN_ONLY)
async def change_camera(
    service: TheService, name: Name, changes: Annotated[dict[str, Any], Body(examples=[{"hls": True}])]
) -> StreamInfo:
    """Takes any of PUT's fields, and keeps the others. For another host, give the login again or set it to null."""
    if not (camera := service.cameras.settings.get(name)):
        raise Refused(404, f"There is no camera named {name}.")
    try:
        return await put_camera(service, name, camera.changed(changes))
    except ValidationError as error:
        raise Refused(422, explain(error)) from None


@router.put("/{name}/zones", dependencies=ADMIN_ONLY)
async def put_zones(service: TheService, name: Name, drawn: Zones) -> Zones:
    await service.cameras.put_zones(name, drawn.zones)
    return drawn


@router.put("/{name}/context", dependencies=ADMIN_ONLY)
async def put_context(service: TheService, name: Name, told: SiteContext) -> SiteContext:
    """What a larger model is told of the site, and what to watch for."""
    await service.cameras.put_context(name, told.context)
    return told


@router.delete("/{name}", status_code=204, dependencies=ADMIN_ONLY)
async def delete_stream(service: TheService, name: Name) -> None:
    """Ends its open events, forgets its settings, and takes it out of every token. Its history and corrections stay."""
    await service.cameras.delete(name, service.access.withdraw)


@router.get("/{name}/picture", response_class=Response)
async def newest_picture(service: TheService, grant: Viewer, name: Name) -> Response:
    grant.within([name])
    if not (live := service.hub.streams.get(name)) or not live.preview:
        raise Refused(404, f"The stream {name} has no picture.")
    await service.hub.watch(live)
    media_type = "image/jpeg" if live.preview.startswith(b"\xff\xd8") else "application/octet-stream"
    return Response(live.preview, media_type=media_type, headers=PRIVATE)


@router.websocket("/{name}/frames")
async def frames(
    socket: WebSocket, service: TheService, grant: Annotated[Grant, Depends(allowed("push"))], name: str
) -> None:
    grant.within([name])
    try:
        valid_name(name)
    except ValueError as error:
        raise Refused(422, str(error)) from None
    await serve_frames(socket, service.hub, name, grant)

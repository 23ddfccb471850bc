"""A stream's HLS playlists and segments."""

import asyncio
from typing import Annotated, Literal
from urllib.parse import urlencode

from fastapi import APIRouter, Depends, Request, Response

from seesay.broadcast.hls import Hls, Playlist
from seesay.errors import Refused
from seesay.fields import Name
from seesay.routes.access.tokens import PRIVATE
from seesay.routes.parameters import Player, TheService
from seesay.subtitles.formats import MEDIA_TYPES
from seesay.subtitles.live import TICK_S

PLAYLIST = "application/vnd.apple.mpegurl"
FIRST_SEGMENT_WAIT_S = 15

router = APIRouter(prefix="/streams/{name}", tags=["Subtitles"])


async def _hls(service: TheService, grant: Player, name: Name) -> Hls:
    """A player that comes before the first segment is kept waiting, as most would not try again."""
    is_public = grant.role == "play"  # a cause may name the camera
    for _ in range(round(FIRST_SEGMENT_WAIT_S / TICK_S)):
        grant.within([name])
        broadcast = service.broadcasts.by_stream.get(name)
        if not broadcast or not broadcast.hls:
            raise Refused(404, f'No stream named {name} was put with "hls": true.')
        if problem := broadcast.problems.get("video"):
            raise Refused(409, f"The video of the stream {name} cannot be played." if is_public else problem)
        if broadcast.hls.published:
            return broadcast.hls
        await asyncio.sleep(TICK_S)
    cause = not is_public and (stream := service.hub.streams.get(name)) and stream.health.problem
    raise Refused(409, f"The stream {name} has no video yet. {cause or ''}".strip(), 2)


TheHls = Annotated[Hls, Depends(_hls)]


@router.get("/hls/{playlist}.m3u8", response_class=Response)
async def hls_playlist(hls: TheHls, playlist: Literal["master", Playlist], request: Request) -> Response:
    """Give a player `master.m3u8`. A `token` in its address is carried into all the others."""
    token = request.query_params.get("token")
    query = f"?{urlencode({'token': token})}" if token else ""
    text = hls.master(query) if playlist == "master" else hls.media(playlist, query)
    return Response(text, media_type=PLAYLIST, headers=PRIVATE)


@router.get("/hls/{playlist}/{number}.{kind}", response_class=Response)
async def hls_segment(hls: TheHls, playlist: Playlist, number: int, kind: Literal["mp4", "m4s", "vtt"]) -> Response:
    if (content := hls.file(playlist, number, kind)) is None:
        raise Refused(404, "That segment is no longer kept.")
    return Response(content, media_type=MEDIA_TYPES.get(kind, "video/mp4"), headers=PRIVATE)

"""A stream's subtitles: in HLS, for the overlay, and afterwards as a file."""

import asyncio
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import chain, islice
from typing import Annotated, Literal
from urllib.parse import urlencode

from fastapi import APIRouter, Depends, Query, Request, Response, WebSocket

from seesay.broadcast.hls import Hls
from seesay.camera_settings import MAX_DELAY_S
from seesay.errors import Refused
from seesay.fields import Name
from seesay.routes.access.tokens import PRIVATE
from seesay.routes.parameters import AS_SUBSCRIBER, Asked, Player, TheService, Viewer
from seesay.routes.sockets import serve_captions, while_granted
from seesay.store.tables import Stream
from seesay.subtitles.cues import cues_of_recording
from seesay.subtitles.formats import MEDIA_TYPES, WRITERS
from seesay.subtitles.lines import Layout
from seesay.subtitles.live import TICK_S, live_cues
from seesay_client.messages import Message, ShownCue

PLAYLIST = "application/vnd.apple.mpegurl"
FIRST_SEGMENT_WAIT_S = 15
SUFFIXES = {"video": ".ts", "descriptions": ".vtt"}
MOST_FILED_EVENTS = 20_000

# One at a time, because laying cues out competes with the live outputs.
_file_writer = ThreadPoolExecutor(1)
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
async def hls_playlist(hls: TheHls, playlist: Literal["master", "video", "descriptions"], request: Request) -> Response:
    """Give a player `master.m3u8`. A `token` in its address is carried into all the others."""
    token = request.query_params.get("token")
    query = f"?{urlencode({'token': token})}" if token else ""
    text = hls.master(query) if playlist == "master" else hls.media(SUFFIXES[playlist] + query)
    return Response(text, media_type=PLAYLIST, headers=PRIVATE)


@router.get("/hls/{number}.{kind}", response_class=Response)
async def hls_segment(hls: TheHls, number: int, kind: Literal["ts", "vtt"]) -> Response:
    if not (part := hls.part(number)):
        raise Refused(404, "That segment is no longer kept.")
    if kind == "ts":
        return Response(part.video.data, media_type="video/mp2t", headers=PRIVATE)
    return Response(part.subtitles, media_type=MEDIA_TYPES[kind], headers=PRIVATE)


@router.websocket("/cues", dependencies=AS_SUBSCRIBER)
async def cues_socket(
    socket: WebSocket,
    service: TheService,
    grant: Player,
    name: str,
    delay_s: Annotated[float, Query(ge=0, le=MAX_DELAY_S)] = 0,
) -> None:
    grant.within([name])

    async def shown() -> AsyncIterator[Message]:
        layout = Layout(service.settings.blocked_words)
        async for _, cues in live_cues(service.feed, name, lambda: service.hub.streams.get(name), layout, delay_s):
            for start_ms, end_ms, lines in cues:
                yield ShownCue(stream=name, start_s=start_ms / 1000, end_s=end_ms / 1000, lines=[*lines])

    await serve_captions(socket, while_granted(shown(), grant, [name]))


@router.get("/captions.{kind}", response_class=Response)
async def subtitle_file(
    service: TheService, grant: Viewer, name: Name, kind: Literal["vtt", "srt"], period: Asked
) -> Response:
    """Final captions in their latest wording, timed from `since` or else from the first event."""
    pages = service.store.history.pages(replace(period, streams=grant.within([name])))
    if name not in service.hub.streams and not await asyncio.to_thread(service.store.get, Stream, name):
        raise Refused(404, f"There has been no stream named {name}.")

    def write() -> str:
        events = islice(chain.from_iterable(pages), MOST_FILED_EVENTS + 1)
        finals = [(one.start_time.timestamp(), one.end_time.timestamp(), one.text) for one in events]
        if len(finals) > MOST_FILED_EVENTS:
            raise Refused(422, f"A subtitle file holds at most {MOST_FILED_EVENTS:,} events. Ask for a shorter period.")
        zero_s = period.since.timestamp() if period.since else min(finals, default=(0,))[0]
        timed = ((max(0, start_s - zero_s), end_s - zero_s, text) for start_s, end_s, text in finals)
        return WRITERS[kind](cues_of_recording(timed, Layout(service.settings.blocked_words)))

    text = await asyncio.get_running_loop().run_in_executor(_file_writer, write)
    headers = PRIVATE | {"Content-Disposition": f'attachment; filename="seesay.{kind}"'}
    return Response(text, media_type=MEDIA_TYPES[kind], headers=headers)

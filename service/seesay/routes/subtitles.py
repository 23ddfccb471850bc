"""A stream's subtitles: for the overlay, and afterwards as a file."""

import asyncio
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import chain, islice
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response, WebSocket

from seesay.camera_settings import MAX_DELAY_S
from seesay.errors import Refused
from seesay.fields import Name
from seesay.routes.access.tokens import PRIVATE
from seesay.routes.parameters import AS_SUBSCRIBER, Asked, Player, TheService, Viewer
from seesay.routes.sockets import serve_captions, while_granted
from seesay.store.tables import Stream
from seesay.subtitles.cues import Track, cues_of_recording
from seesay.subtitles.formats import MEDIA_TYPES, WRITERS
from seesay.subtitles.lines import Layout
from seesay.subtitles.live import live_cues
from seesay_client.messages import Message, ShownCue

MOST_FILED_EVENTS = 20_000

# One at a time, because laying cues out competes with the live outputs.
_file_writer = ThreadPoolExecutor(1)
router = APIRouter(prefix="/streams/{name}", tags=["Subtitles"])


@router.websocket("/cues", dependencies=AS_SUBSCRIBER)
async def cues_socket(
    socket: WebSocket,
    service: TheService,
    grant: Player,
    name: str,
    delay_s: Annotated[float, Query(ge=0, le=MAX_DELAY_S)] = 0,
    track: Track = "both",
) -> None:
    grant.within([name])

    async def shown() -> AsyncIterator[Message]:
        layout = Layout(service.settings.blocked_words)
        async for _, cues in live_cues(service.feed, name, lambda: service.hub.streams.get(name), layout, delay_s):
            for start_ms, end_ms, lines in cues[track]:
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

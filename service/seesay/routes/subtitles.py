"""A stream's subtitles: for the overlay, and afterwards as a file."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import datetime
from itertools import chain, islice
from typing import Annotated, Literal, TypeVar

from fastapi import APIRouter, Query, Response, WebSocket

from seesay.camera_settings import MAX_DELAY_S
from seesay.errors import Refused
from seesay.fields import Name, Track
from seesay.routes.access.tokens import PRIVATE
from seesay.routes.parameters import AS_SUBSCRIBER, Asked, Player, TheService, Viewer
from seesay.routes.sockets import serve_captions, while_granted
from seesay.store.tables import EPOCH, Stream
from seesay.subtitles.formats import MEDIA_TYPES, WRITERS
from seesay.subtitles.lines import Layout
from seesay.subtitles.live import live_cues
from seesay.subtitles.recorded import Final, cues_of_track
from seesay_client.history import Utterance
from seesay_client.messages import Message, ShownCue, Spoken

MOST_FILED_EVENTS = 20_000
Item = TypeVar("Item")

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
    service: TheService, grant: Viewer, name: Name, kind: Literal["vtt", "srt"], period: Asked, track: Track = "both"
) -> Response:
    """Speech, and final captions in their latest wording, timed from `since` or else from the first of them."""
    scope = replace(period, streams=grant.within([name]))
    if name not in service.hub.streams and not await asyncio.to_thread(service.store.get, Stream, name):
        raise Refused(404, f"There has been no stream named {name}.")

    def write() -> str:
        events = _all_of(service.store.history.pages(scope), "events")
        utterances = _all_of(service.store.transcripts.pages(scope), "utterances")
        zero = period.since or min(
            [one.start_time for one in events] + [one.start_time for one in utterances], default=EPOCH
        )
        finals = (
            Final(
                max(0, (one.start_time - zero).total_seconds()),
                (one.end_time - zero).total_seconds(),
                one.text,
                one.confidence,
            )
            for one in events
        )
        said = [_words_of(one, zero) for one in sorted(utterances, key=lambda one: one.start_time)]
        return WRITERS[kind](cues_of_track(track, finals, said, Layout(service.settings.blocked_words)))

    text = await asyncio.get_running_loop().run_in_executor(_file_writer, write)
    headers = PRIVATE | {"Content-Disposition": f'attachment; filename="seesay.{kind}"'}
    return Response(text, media_type=MEDIA_TYPES[kind], headers=headers)


def _all_of(pages: Iterable[list[Item]], name: str) -> list[Item]:
    items = list(islice(chain.from_iterable(pages), MOST_FILED_EVENTS + 1))
    if len(items) > MOST_FILED_EVENTS:
        raise Refused(422, f"A subtitle file holds at most {MOST_FILED_EVENTS:,} {name}. Ask for a shorter period.")
    return items


def _words_of(utterance: Utterance, zero: datetime) -> list[Spoken]:
    shift_s = (utterance.start_time - zero).total_seconds() - utterance.start_s
    shifted = (
        Spoken(start_s=one.start_s + shift_s, end_s=one.end_s + shift_s, text=one.text) for one in utterance.words
    )
    return [word for word in shifted if word.start_s >= 0]

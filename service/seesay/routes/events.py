"""History: pages, search, key frames, corrections, digests and exports."""

import asyncio
from collections.abc import Iterator
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response
from fastapi.responses import StreamingResponse
from pydantic import Field

from seesay.errors import Refused
from seesay.fields import Sentence, Typed
from seesay.history.activity import activity
from seesay.history.digest import digest
from seesay.history.export import COLUMNS, as_csv, as_json_lines
from seesay.history.search import search
from seesay.routes.access.tokens import PRIVATE
from seesay.routes.parameters import ADMIN_ONLY, MAX_SEQ, Asked, Limit, Seq, TheService, Viewer, Zone, stored_picture
from seesay.store.scope import Scope
from seesay.store.store import Store
from seesay.store.tables import Event
from seesay.store.vectors import Origin
from seesay_client.history import Activity, Digest, EventPage, PastEvent

MEDIA_TYPES = {"jsonl": "application/jsonl", "csv": "text/csv"}

Offset = Annotated[int, Query(ge=0, le=MAX_SEQ, description="Pages a search.")]

router = APIRouter(tags=["History"])


class Wording(Typed):
    text: Sentence = Field(examples=["The courier leaves a parcel at the door."])


@router.get("/events")
async def list_or_search(
    service: TheService,
    scope: Asked,
    q: Annotated[str, Query(max_length=200, examples=["someone carrying a box"])] = "",
    origin: Annotated[Origin | None, Query(description="By default `cameras` or, with `q`, `all`.")] = None,
    before: Seq = None,
    offset: Offset = 0,
    limit: Limit = 100,
) -> EventPage:
    """Final captions, the last to end first. With `q`, those that fit it, the best first, and where it was said."""
    if not q.strip():
        return await asyncio.to_thread(_newest, service.store, scope, origin or "cameras", before, limit)
    if before is not None:
        raise Refused(422, "A search is paged by `offset`, not `before`.")
    vector, page = await service.workers.embed(q.strip()), slice(offset, offset + limit + 1)
    await service.is_indexed.wait()
    found = await asyncio.to_thread(search, service.store.moments, q, vector, scope, origin or "all", page)
    said = await asyncio.to_thread(service.store.transcripts.search, q, scope, origin or "all", offset, limit + 1)
    next_offset = offset + limit if found[limit:] or said[limit:] else None
    return EventPage(events=found[:limit], utterances=said[:limit], next_offset=next_offset)


def _newest(store: Store, scope: Scope, origin: Origin, before: int | None, limit: int) -> EventPage:
    """Cameras' events are paged by `seq`, which a clip's lack."""
    if origin == "cameras":
        events = store.history.finals(scope, before, limit + 1)
        return EventPage(events=[*events[:limit]], next_before=events[limit - 1].seq if events[limit:] else None)
    moments = store.moments.newest(scope, origin, before, limit + 1)
    next_before = moments[limit - 1].number if moments[limit:] else None
    return EventPage(events=store.moments.events(moments[:limit]), next_before=next_before)


@router.get("/events.{kind}", response_class=StreamingResponse)
async def export(
    service: TheService, scope: Asked, kind: Literal["jsonl", "csv"], origin: Origin = "cameras"
) -> StreamingResponse:
    """All the period's events, the first to end first."""
    pages = service.store.history.pages(scope) if origin == "cameras" else service.store.moments.pages(scope, origin)
    return exported(as_csv(pages, COLUMNS[origin]) if kind == "csv" else as_json_lines(pages), "events", kind)


def exported(lines: Iterator[str], name: str, kind: str) -> StreamingResponse:
    headers = PRIVATE | {"Content-Disposition": f'attachment; filename="seesay-{name}.{kind}"'}
    return StreamingResponse(lines, media_type=MEDIA_TYPES[kind], headers=headers)


@router.get("/events/{id}")
def get_event(service: TheService, grant: Viewer, id: str) -> PastEvent:
    event = service.store.get(Event, id)
    if event is None or event.end_seq is None or not grant.covers(event.stream):
        raise Refused(404, "No such event has ended.")
    return event.past()


@router.patch("/events/{id}", dependencies=ADMIN_ONLY)
async def correct(service: TheService, grant: Viewer, id: str, wording: Wording) -> PastEvent:
    """Corrects a final caption. Later events like it, on that stream, are worded the same way."""
    await service.teaching.correct(id, wording.text)
    return await asyncio.to_thread(get_event, service, grant, id)


router.get("/events/{id}/picture", response_class=Response, name="key_frame")(stored_picture)


@router.get("/activity")
def get_activity(service: TheService, scope: Asked, zone: Zone) -> Activity:
    """Events and arrivals by hour and camera. With no `since`, those of 24 hours."""
    return activity(service.store, scope, zone)


@router.get("/digest")
async def get_digest(
    service: TheService,
    scope: Asked,
    zone: Zone,
    language: Annotated[str | None, Query(pattern=r"^[\w ()-]{2,40}$", description="Needs a larger model.")] = None,
) -> Digest:
    if language and not service.rewriter:
        raise Refused(422, "Another language needs a larger model: set rewriter_url.")
    built_in = await asyncio.to_thread(digest, service.store.history, scope, zone)
    return await service.rewriter.reword_digest(built_in, language) if service.rewriter else built_in

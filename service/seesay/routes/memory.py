"""What people have taught."""

import asyncio
from datetime import datetime

from fastapi import APIRouter, Response
from pydantic import BaseModel

from seesay.errors import Refused
from seesay.routes.parameters import ADMIN_ONLY, Streams, TheService, stored_picture
from seesay.store.tables import StoredCorrection

router = APIRouter(prefix="/memory", tags=["Teaching"])


class MemoryEntry(BaseModel):
    id: str
    stream: str
    event_id: str
    text: str
    original_text: str
    created_time: datetime
    is_in_use: bool
    """False if its event was never looked at, or was under another embedder."""


class Memory(BaseModel):
    entries: list[MemoryEntry]


@router.get("")
def list_corrections(service: TheService, streams: Streams) -> Memory:
    rows = service.store.all(StoredCorrection, *([StoredCorrection.stream.in_(streams)] if streams else []))
    entries = [
        MemoryEntry(**vars(row), is_in_use=row.vector is not None and row.embedder == service.store.embedder)
        for row in rows
    ]
    return Memory(entries=sorted(entries, key=lambda entry: entry.created_time, reverse=True))


@router.delete("/{id}", status_code=204, dependencies=ADMIN_ONLY)
async def forget(service: TheService, id: str) -> None:
    """Later events are no longer worded by it. Past ones keep their text."""
    if not await asyncio.to_thread(service.store.get, StoredCorrection, id):
        raise Refused(404, "There is no such entry.")
    await service.teaching.forget(id)


router.get("/{id}/picture", response_class=Response, name="corrected_picture")(stored_picture)

"""New wordings for final captions. A person's is remembered, and words later events like it."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from seesay.errors import Refused
from seesay.store.log import Entry
from seesay.store.store import Store
from seesay.store.tables import Event, Picture, StoredCorrection
from seesay.streams.feed import Feed
from seesay_client.messages import EventUpdate, Tag
from seesay_models.captions.corrections import Correction, Likeness, correction_for
from seesay_models.events import Captioned, Ended
from seesay_models.memory.incidents import incidents_in
from seesay_models.records import FrameRecord, mean_vector


class Teaching:
    def __init__(self, store: Store, feed: Feed) -> None:
        self._store, self._feed = store, feed
        self._corrections = self._read_corrections()
        self._changing = asyncio.Lock()

    def wording(self, stream: str, records: Sequence[FrameRecord], said: Captioned | Ended) -> str | None:
        if not records or not said.text or stream not in self._corrections:
            return None
        event = Likeness(mean_vector(records), said.topic, incidents_in(said.topic, said.facts.tags))
        correction = correction_for(self._corrections[stream], event, is_final=isinstance(said, Ended))
        return correction.text if correction else None

    async def correct(self, event_id: str, text: str) -> None:
        """Returns once it is stored and announced."""
        self._feed.check_storing()
        async with self._changing:
            event = await asyncio.to_thread(self._store.get, Event, event_id)
            if event is None:
                raise Refused(404, "There is no such event.")
            if event.end_seq is None:
                raise Refused(409, "The event has not ended yet.")
            self._feed.publish(self._update(event, text=text, worded_by="person"))
            await self._feed.flush()
            self._feed.check_storing()  # the service may have stopped before there was room
            self._corrections = await asyncio.to_thread(self._read_corrections)

    async def reword(self, event_id: str, text: str, tags: list[Tag], topic: str | None) -> bool:
        """Whether a model's wording is taken. It never overrules a person."""
        await self._feed.flush()  # the event's end may not be stored yet
        async with self._changing:
            event = await asyncio.to_thread(self._store.get, Event, event_id)
            if event is None or event.worded_by != "seesay":
                return False
            self._feed.publish(Entry(self._update(event, text=text, worded_by="model", tags=tags), topic=topic or ""))
            await self._feed.flush()
            return True

    async def forget(self, correction_id: str) -> None:
        self._feed.check_storing()
        async with self._changing:
            await asyncio.to_thread(self._store.delete, Picture, Picture.id == correction_id)
            await asyncio.to_thread(self._store.delete, StoredCorrection, StoredCorrection.id == correction_id)
            self._corrections = await asyncio.to_thread(self._read_corrections)

    def _update(self, event: Event, **fields: Any) -> EventUpdate:
        return EventUpdate(stream=event.stream, event_id=event.event_id, seq=self._feed.next_seq(), **fields)

    def _read_corrections(self) -> dict[str, list[Correction]]:
        corrections = defaultdict(list)
        rows = self._store.all(StoredCorrection, StoredCorrection.embedder == self._store.embedder)
        for row in sorted(rows, key=lambda row: row.created_time):
            if row.vector is not None:
                made_on = Likeness(row.vector, row.topic, frozenset(row.incidents))
                corrections[row.stream].append(Correction.of(row.text, made_on))
        return dict(corrections)

"""New wordings for final captions. A person's is remembered, and words later events like it."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from typing import Literal

from seesay.errors import Refused
from seesay.gateway.feed import Feed
from seesay.store.store import Store
from seesay.store.tables import Correction, Event, Picture
from seesay_client.messages import EventUpdate
from seesay_models.memory.lessons import Lesson, lesson_for
from seesay_models.sights import Sight, mean_vector


class Teaching:
    def __init__(self, store: Store, feed: Feed) -> None:
        self._store, self._feed = store, feed
        self._lessons = self._read_lessons()
        self._changing = asyncio.Lock()

    def wording(self, stream: str, sights: Sequence[Sight], gist: str, *, is_final: bool) -> str | None:
        if not sights or stream not in self._lessons:
            return None
        lesson = lesson_for(self._lessons[stream], mean_vector(sights), gist, is_final=is_final)
        return lesson.text if lesson else None

    async def reword(self, event_id: str, text: str, by: Literal["model", "person"]) -> None:
        """Returns once it is stored and announced. A model never overrules a person."""
        if by == "person":
            self._feed.check_storing()
        async with self._changing:
            event = await asyncio.to_thread(self._store.get, Event, event_id)
            if by == "model" and (event is None or event.worded_by != "seesay"):
                return
            if event is None:
                raise Refused(404, "There is no such event.")
            if event.end_seq is None:
                raise Refused(409, "The event has not ended yet.")
            seq = self._feed.next_seq()
            self._feed.publish(EventUpdate(stream=event.stream, event_id=event_id, seq=seq, text=text, worded_by=by))
            await self._feed.flush()
            if by == "person":
                self._feed.check_storing()  # the service may have stopped before there was room
                self._lessons = await asyncio.to_thread(self._read_lessons)

    async def forget(self, correction_id: str) -> None:
        self._feed.check_storing()
        async with self._changing:
            await asyncio.to_thread(self._store.delete, Picture, Picture.id == correction_id)
            await asyncio.to_thread(self._store.delete, Correction, Correction.id == correction_id)
            self._lessons = await asyncio.to_thread(self._read_lessons)

    def _read_lessons(self) -> dict[str, list[Lesson]]:
        lessons = defaultdict(list)
        rows = self._store.all(Correction, Correction.embedder == self._store.embedder)
        for row in sorted(rows, key=lambda row: row.created_time):
            if row.vector is not None:
                lessons[row.stream].append(Lesson(row.text, row.vector, row.gist))
        return dict(lessons)

"""Writes and reads the history. Every method blocks, so the gateway calls them in threads."""

from collections.abc import Collection, Sequence
from datetime import datetime
from pathlib import Path

from sqlalchemy import Select, func, select
from sqlalchemy.orm import Session

from seesay.store.database import Database
from seesay.store.jobs import JobStore
from seesay.store.tables import Event, Stream
from seesay_client.messages import Caption, EventEnd, EventStart

Numbered = EventStart | Caption | EventEnd


class Store:
    def __init__(self, path: Path) -> None:
        self._database = Database(path)
        self.jobs = JobStore(self._database)

    def close(self) -> None:
        self._database.close()

    def commit(self, messages: Sequence[Numbered]) -> None:
        with self._database.writing() as session:
            for message in messages:
                row = _apply(message, session)
                stream = session.get(Stream, message.stream) or Stream(name=message.stream, last_s=0.0)
                stream.last_s, stream.last_seq = max(stream.last_s, row.latest_s), message.seq
                session.add(stream)

    def last_seq(self) -> int:
        with self._database.reading() as session:
            return session.scalar(select(func.max(Stream.last_seq))) or 0

    def last_s(self, stream: str) -> float | None:
        with self._database.reading() as session:
            return session.scalar(select(Stream.last_s).where(Stream.name == stream))

    def open_events(self, streams: Collection[str] = ()) -> list[Event]:
        return self._rows(_of(streams).where(Event.end_seq.is_(None)).order_by(Event.caption_seq))

    def boundaries(self, streams: Collection[str], after: int, up_to: int, limit: int) -> list[Numbered]:
        """The first starts and finals in a range of `seq`, in order."""
        messages: list[Numbered] = []
        for seq, message_of in ((Event.start_seq, Event.start_message), (Event.end_seq, Event.end_message)):
            rows = self._rows(_of(streams).where(seq > after, seq <= up_to).order_by(seq).limit(limit))
            messages += map(message_of, rows)
        return sorted(messages, key=lambda message: message.seq)[:limit]

    def finals(
        self,
        streams: Collection[str],
        since: datetime | None,
        until: datetime | None,
        words: str,
        before: int | None,
        limit: int,
    ) -> list[EventEnd]:
        """Ended events that overlap a period and have all the words, the last to end first."""
        query = _of(streams).where(Event.end_seq.is_not(None))
        query = query.where(*(Event.text.icontains(word, autoescape=True) for word in words.split()))
        if since is not None:
            query = query.where(Event.end_time >= since)
        if until is not None:
            query = query.where(Event.start_time <= until)
        if before is not None:
            query = query.where(Event.end_seq < before)
        return [row.end_message() for row in self._rows(query.order_by(Event.end_seq.desc()).limit(limit))]

    def _rows(self, query: Select[Event]) -> list[Event]:
        with self._database.reading() as session:
            return list(session.scalars(query))


def _of(streams: Collection[str]) -> Select[Event]:
    return select(Event).where(Event.stream.in_(streams)) if streams else select(Event)


def _apply(message: Numbered, session: Session) -> Event:
    if isinstance(message, EventStart):
        row = Event(
            **message.model_dump(exclude={"type", "seq"}),
            start_seq=message.seq,
            start_region=message.region.model_dump(),
            latest_s=message.start_s,
            text="",
            confidence=0.0,
        )
        session.add(row)
        return row
    row = session.get_one(Event, message.event_id)
    row.text, row.confidence = message.text, message.confidence
    if isinstance(message, Caption):
        row.caption_seq, row.latest_s = message.seq, message.t_s
    else:
        row.end_seq, row.latest_s, row.end_time = message.seq, message.end_s, message.end_time
        row.region = message.region.model_dump()
    return row

"""Commits the feed's numbered messages, and reads them back for a subscriber who resumes."""

import json
import uuid
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Select, delete, func, select
from sqlalchemy.orm import Session, undefer

from seesay.facts import fields_of
from seesay.store.database import Database
from seesay.store.moments import MomentStore, packed, tokens_of
from seesay.store.outbox import enqueue
from seesay.store.scope import label
from seesay.store.tables import (
    Event,
    Fact,
    FiredAlert,
    Moment,
    Picture,
    StoredCorrection,
    StoredSpeech,
    StoredUtterance,
    Stream,
)
from seesay.store.transcripts import add_speech
from seesay_client.messages import Alert, Caption, EventEnd, EventStart, EventUpdate, Speech
from seesay_models.records import FrameRecord

Numbered = EventStart | Caption | EventEnd | EventUpdate | Speech | Alert

# An event's rows and index entries, and each record that is kept of it.
ROW_BYTES, RECORD_BYTES = 3_000, 2_400


@dataclass(frozen=True)
class Entry:
    """A message with what is stored beside it."""

    message: Numbered
    jpeg: bytes = b""
    topic: str = ""
    own_text: str | None = None
    """Seesay's words, where the message has a taught wording."""
    analysed: Sequence[FrameRecord] = ()
    """All of an ended event's records, which search averages."""
    kept: Sequence[FrameRecord] = ()
    """Those that the rules were shown."""
    notifiers: Collection[str] = ()


class EventLog:
    def __init__(self, database: Database, moments: MomentStore) -> None:
        self._database, self._moments = database, moments

    def commit(self, entries: Sequence[Entry]) -> None:
        moments, ended = [], [one.message.event_id for one in entries if isinstance(one.message, EventEnd)]
        with self._database.writing() as session:
            # One query of each kind serves the whole batch.
            ids, names = ({getattr(one.message, key) for one in entries} for key in ("event_id", "stream"))
            rows = {row.event_id: row for row in session.scalars(select(Event).where(Event.event_id.in_(ids)))}
            streams = {row.name: row for row in session.scalars(select(Stream).where(Stream.name.in_(names)))}
            streams |= {name: stream_row(session, name) for name in names - streams.keys()}
            ending = select(Picture).where(Picture.id.in_(ended)).options(undefer(Picture.jpeg))
            pictures = {picture.id: picture for picture in session.scalars(ending)} if ended else {}
            for entry in entries:
                message, row, stream = entry.message, rows.get(entry.message.event_id), streams[entry.message.stream]
                if isinstance(message, EventStart):
                    row, pictures[message.event_id] = _start(session, message, entry.jpeg)
                    rows[message.event_id], stream.is_listed = row, True
                stream.last_seq = message.seq
                if isinstance(message, Speech):
                    add_speech(session, message)
                    stream.last_s, stream.is_listed = max(stream.last_s, message.end_s), True
                if isinstance(message, Alert):
                    _alert(session, row, message, entry)
                if row is None:  # it is about speech, or retention came between a correction and its commit
                    continue
                match message:
                    case Caption():
                        row.caption_seq, row.latest_s = message.seq, message.t_s
                        _caption(row, message, entry)
                    case EventEnd():
                        moments.append(self._end(session, row, pictures.get(row.event_id), message, entry))
                    case EventUpdate():
                        _update(session, row, message, entry.topic)
                stream.last_s = max(stream.last_s, row.latest_s)
        self._moments.index(moments)

    def last_seq(self) -> int:
        with self._database.reading() as session:
            return session.scalar(select(func.max(Stream.last_seq))) or 0

    def removed_seq(self) -> int:
        with self._database.reading() as session:
            return int(session.scalar(select(Fact.value).where(Fact.name == "removed_seq")) or 0)

    def last_s(self, stream: str) -> float | None:
        with self._database.reading() as session:
            return session.scalar(select(Stream.last_s).where(Stream.name == stream, Stream.last_seq > 0))

    def open_events(self, streams: Collection[str] = ()) -> list[Event]:
        return self._rows(of_streams(Event, streams).where(Event.end_seq.is_(None)).order_by(Event.caption_seq))

    def lasting(self, streams: Collection[str], after: int, up_to: int, limit: int) -> list[Numbered]:
        """The first starts, finals, updates, speech and alerts in a range of `seq`, in order."""
        messages: list[Numbered] = []
        kinds: list[tuple[Any, Any, Any]] = [
            (Event, Event.start_seq, Event.start_message),
            (Event, Event.end_seq, Event.end_message),
            (Event, Event.update_seq, Event.update_message),
            (StoredSpeech, StoredSpeech.seq, StoredSpeech.message),
            (FiredAlert, FiredAlert.seq, FiredAlert.message),
        ]
        for table, seq, message_of in kinds:
            rows = self._rows(of_streams(table, streams).where(seq > after, seq <= up_to).order_by(seq).limit(limit))
            messages += map(message_of, rows)
        return sorted(messages, key=lambda message: message.seq)[:limit]

    def _end(self, session: Session, row: Event, picture: Picture | None, message: EventEnd, entry: Entry) -> Moment:
        row.end_seq, row.latest_s, row.end_time = message.seq, message.end_s, message.end_time
        row.region, row.worded_by = message.region.model_dump(), "memory" if entry.own_text else "seesay"
        row.examined = message.examined
        _caption(row, message, entry)
        row.size_bytes += len(json.dumps(row.facts))
        if picture:
            jpeg = entry.jpeg or picture.jpeg
            row.size_bytes += len(jpeg) - len(picture.jpeg) + RECORD_BYTES * len(entry.kept)
            picture.boxes = [
                {"t_s": one.t_s, "text": one.caption, "objects": fields_of(one.facts)["objects"]}
                for one in entry.analysed
            ]
            row.size_bytes += len(json.dumps(picture.boxes))
            picture.jpeg, picture.records = jpeg, [packed(record) for record in entry.kept]
        return self._moments.add_of_stream(session, message, entry.analysed)

    def _rows(self, query: Select[Any]) -> list[Any]:
        with self._database.reading() as session:
            return list(session.scalars(query))


def of_streams(table: type[Event | StoredSpeech | FiredAlert], streams: Collection[str]) -> Select[Any]:
    return select(table).where(table.stream.in_(streams)) if streams else select(table)


def stream_row(session: Session, name: str) -> Stream:
    row = session.get(Stream, name) or Stream(name=name, last_s=0.0, last_seq=0)
    session.add(row)
    return row


def _start(session: Session, message: EventStart, jpeg: bytes) -> tuple[Event, Picture]:
    """Its first picture stands in for the key frame, should the event never be ended properly."""
    row = Event(
        **message.model_dump(exclude={"type", "seq"}),
        start_seq=message.seq,
        start_region=message.region.model_dump(),
        latest_s=message.start_s,
        text="",
        confidence=0.0,
        size_bytes=ROW_BYTES + len(jpeg),
    )
    picture = Picture(id=message.event_id, stream=message.stream, jpeg=jpeg)
    session.add_all([row, picture])
    return row, picture


def _caption(row: Event, message: Caption | EventEnd, entry: Entry) -> None:
    row.text, row.confidence, row.facts = message.text, message.confidence, message.facts()
    row.topic, row.own_text = entry.topic, entry.own_text


def _alert(session: Session, row: Event | None, message: Alert, entry: Entry) -> None:
    facts, jpeg = message.facts(), entry.jpeg
    if cause := row or session.scalar(select(StoredUtterance).where(StoredUtterance.event_id == message.event_id)):
        cause.size_bytes += len(jpeg) + len(json.dumps(facts))
    session.add(FiredAlert(**message.model_dump(exclude={"type", *facts}), facts=facts))
    session.add(Picture(id=message.alert_id, stream=message.stream, jpeg=jpeg))
    enqueue(session, "alert", message, entry.notifiers)


def _update(session: Session, row: Event, message: EventUpdate, topic: str) -> None:
    """A model's wording is found beside the first one. A person's replaces it, and is remembered."""
    row.update_seq, row.updated_text, row.worded_by = message.seq, message.text, message.worded_by
    row.updated_tags, row.updated_topic = message.model_dump()["tags"], topic or None
    moment = session.scalars(select(Moment).where(Moment.event_id == row.event_id)).one()
    if message.worded_by != "person":
        tags = [tag.name for tag in message.tags or ()]
        moment.labels += "".join(label("tag", tag) for tag in tags)
        moment.words = tokens_of(" ".join([row.text, message.text, *tags]), row.stream)
        return
    moment.words = tokens_of(message.text, row.stream)
    earlier = delete(StoredCorrection).where(StoredCorrection.event_id == row.event_id).returning(StoredCorrection.id)
    session.execute(delete(Picture).where(Picture.id.in_(session.scalars(earlier).all())))
    correction = StoredCorrection(
        id=uuid.uuid4().hex,
        event_id=row.event_id,
        stream=row.stream,
        text=message.text,
        original_text=row.original_text,
        created_time=datetime.now(UTC),
        topic=row.topic,
        incidents=sorted(row.incidents),
        embedder=moment.embedder,
        vector=moment.vector,
    )
    jpeg = session.scalar(select(Picture.jpeg).where(Picture.id == row.event_id)) or b""
    session.add_all([correction, Picture(id=correction.id, stream=row.stream, jpeg=jpeg)])

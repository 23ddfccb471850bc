"""Reads ended events and alerts, and removes the oldest."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, Row, case, delete, exists, false, func, null, select, true, union_all

from seesay.store.database import Database
from seesay.store.moments import MomentStore, unpacked
from seesay.store.scope import Scope
from seesay.store.tables import (
    Event,
    Fact,
    FiredAlert,
    Moment,
    Picture,
    StoredCorrection,
    StoredSpeech,
    StoredUtterance,
)
from seesay_client.history import PastEvent
from seesay_client.messages import NOT_EXAMINED, Alert
from seesay_models.memory.incidents import INCIDENT_SENTENCES, INCIDENT_TOPICS
from seesay_models.records import FrameRecord

PAGE = 500
HAS_ENDED = Event.end_seq > 0


class HistoryStore:
    def __init__(self, database: Database, moments: MomentStore) -> None:
        self._database, self._moments = database, moments

    def finals(self, scope: Scope, before: int | None, limit: int) -> list[PastEvent]:
        """The last to end first."""
        query = select(Event).where(*_events_in(scope), *([] if before is None else [Event.end_seq < before]))
        with self._database.reading() as session:
            return [row.past() for row in session.scalars(query.order_by(Event.end_seq.desc()).limit(limit))]

    def pages(self, scope: Scope) -> Iterator[list[PastEvent]]:
        """All of them, the first to end first. No transaction is held between pages."""
        query, after = select(Event).where(*_events_in(scope)[1:]).order_by(Event.end_seq).limit(PAGE), 0
        while True:
            with self._database.reading() as session:
                page = [row.past() for row in session.scalars(query.where(Event.end_seq > after))]
            if not page:
                return
            yield page
            after = page[-1].seq

    def records(self, event_ids: list[str]) -> dict[str, list[FrameRecord]]:
        query = select(Picture.id, Picture.records).join(Moment, Moment.event_id == Picture.id)
        query = query.where(Picture.id.in_(event_ids), Moment.embedder == self._moments.embedder)
        with self._database.reading() as session:
            return {event_id: [unpacked(one) for one in kept or ()] for event_id, kept in session.execute(query)}

    def alerts(self, scope: Scope, before: int | None, limit: int) -> list[Alert]:
        query = select(FiredAlert).where(*_alerts_in(scope), *([] if before is None else [FiredAlert.seq < before]))
        with self._database.reading() as session:
            return [row.message() for row in session.scalars(query.order_by(FiredAlert.seq.desc()).limit(limit))]

    def last_alerts(self) -> dict[tuple[str, str], datetime]:
        """By rule and stream."""
        key = (FiredAlert.rule_id, FiredAlert.stream)
        with self._database.reading() as session:
            rows = session.execute(select(*key, func.max(FiredAlert.time)).group_by(*key))
            return {(rule_id, stream): time for rule_id, stream, time in rows}

    def tally(self, scope: Scope) -> tuple[list[Row[Any]], list[Row[Any]]]:
        """Of events and of alerts: stream, kind, text, count, first and last time, an event, and whether any was an
        incident. A model's wordings are all different, so they are counted under Seesay's. Events that were
        not examined have no kind."""
        topic = func.coalesce(Event.updated_topic, Event.topic)
        found = {topic: INCIDENT_SENTENCES[name] for topic, name in INCIDENT_TOPICS.items()}
        text = case(found, value=Event.updated_topic, else_=Event.text)
        text = case((Event.worded_by == "person", Event.updated_text), else_=text)
        kind = case((Event.worded_by.in_(("person", "memory")) | (topic == ""), text), else_=topic)
        kind, text = case((Event.examined, kind), else_=null()), case((Event.examined, text), else_=NOT_EXAMINED)
        queries = [
            select(*key, func.count(), func.min(time), func.max(time), func.min(event_id), func.max(is_incident))
            .where(*within)
            .group_by(*key)
            for key, time, event_id, is_incident, within in (
                (
                    (Event.stream, kind, text),
                    Event.start_time,
                    Event.event_id,
                    topic.in_(INCIDENT_TOPICS),
                    _events_in(scope),
                ),
                (
                    (FiredAlert.stream, FiredAlert.phrase.label("kind"), FiredAlert.phrase),
                    FiredAlert.time,
                    FiredAlert.event_id,
                    false(),
                    _alerts_in(scope),
                ),
            )
        ]
        with self._database.reading() as session:
            return list(session.execute(queries[0])), list(session.execute(queries[1]))

    def size(self) -> tuple[int, int]:
        """How many ended events there are, and their bytes with those of cameras' utterances."""
        of_speech = select(func.sum(StoredUtterance.size_bytes)).where(StoredUtterance.end_seq > 0)
        with self._database.reading() as session:
            count, size_bytes = session.execute(select(func.count(), func.sum(Event.size_bytes)).where(HAS_ENDED)).one()
            return count, (size_bytes or 0) + (session.scalar(of_speech) or 0)

    def remove_oldest(self, ended_before: datetime, excess_bytes: int) -> int:
        """Events and utterances, with their pictures and alerts. One page at most, so that live events hardly wait.
        Returns its bytes."""
        due = union_all(
            *(
                select(table.event_id, table.end_seq, table.size_bytes).where(
                    table.end_seq > 0, true() if excess_bytes > 0 else table.end_time < ended_before
                )
                for table in (Event, StoredUtterance)
            )
        ).order_by("end_seq")
        event_ids, freed_bytes, last_seq = [], 0, 0
        with self._database.reading() as session:
            for event_id, seq, size_bytes in session.execute(due.limit(PAGE)).all():
                if 0 < excess_bytes <= freed_bytes:
                    break
                event_ids.append(event_id)
                freed_bytes, last_seq = freed_bytes + max(1, size_bytes), seq or 0
        if not event_ids:
            return 0
        with self._database.writing() as session:
            alerts = delete(FiredAlert).where(FiredAlert.event_id.in_(event_ids)).returning(FiredAlert.alert_id)
            session.execute(delete(Picture).where(Picture.id.in_([*event_ids, *session.scalars(alerts)])))
            for table in (Event, StoredUtterance, StoredSpeech):
                session.execute(delete(table).where(table.event_id.in_(event_ids)))
            numbers = self._moments.delete(session, Moment.event_id.in_(event_ids))
            removed = session.get(Fact, "removed_seq") or Fact(name="removed_seq", value="0")
            removed.value = str(max(int(removed.value), last_seq))
            session.add(removed)
        self._moments.vectors.remove(numbers)
        return freed_bytes

    def remove_orphans(self, before: datetime) -> None:
        """A correction's picture is kept no longer than its event. An alert that has no event goes by its own age."""
        is_old = (FiredAlert.time < before) & ~exists().where(Event.event_id == FiredAlert.event_id)
        orphans = select(StoredCorrection.id).where(~exists().where(Event.event_id == StoredCorrection.event_id))
        with self._database.writing() as session:
            session.execute(delete(Picture).where(Picture.id.in_(orphans)))
            session.execute(delete(Picture).where(Picture.id.in_(select(FiredAlert.alert_id).where(is_old))))
            session.execute(delete(FiredAlert).where(is_old))


def _events_in(scope: Scope) -> list[ColumnElement[bool]]:
    return [HAS_ENDED, *scope.conditions(Event.stream, Event.start_time, Event.end_time, Event.event_id)]


def _alerts_in(scope: Scope) -> list[ColumnElement[bool]]:
    return scope.conditions(FiredAlert.stream, FiredAlert.time, FiredAlert.time, FiredAlert.event_id)

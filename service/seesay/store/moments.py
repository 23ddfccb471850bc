"""What search looks through: each event's words in FTS5, and its vector in an index that is rebuilt at start."""

import base64
import uuid
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from sqlalchemy import ColumnElement, Row, Select, delete, func, select, text, true
from sqlalchemy.orm import Session

from seesay.facts import SeenInClip
from seesay.store.database import Database
from seesay.store.scope import Scope, labels_of
from seesay.store.tables import Event, Job, Moment, Picture
from seesay.store.vectors import BLOCK_ROWS, Origin, VectorIndex
from seesay_client.history import ClipEvent, PastEvent
from seesay_client.messages import EventEnd
from seesay_models.records import FrameRecord, Vector, mean_vector
from seesay_models.text.phrases import with_article
from seesay_models.text.words import implied_words, key_words, subject_in

CANDIDATES, PAGE = 500, 500
STORED_FIELDS = ("t_s", "vector", "best_logit", "claims", "caption", "confidence")
INDEXED = (Moment.number, Moment.stream, Moment.start_time, Moment.end_time, Moment.embedder, Moment.vector)
NEWEST_WITH_WORDS = text(
    "SELECT rowid FROM moment_words WHERE moment_words MATCH :words AND rowid BETWEEN :first AND :last"
    f" ORDER BY rowid DESC LIMIT {CANDIDATES}"
)


class MomentStore:
    def __init__(self, database: Database, embedder: str) -> None:
        self._database, self.embedder, self.vectors = database, embedder, VectorIndex()
        with database.reading() as session:
            self._last_at_start = session.scalar(select(func.max(Moment.number))) or 0

    def load(self, after: int) -> int | None:
        """Indexes a part of what was there at the start. Returns where to go on, or None when all is done."""
        query = select(*INDEXED).where(Moment.number > after, Moment.number <= self._last_at_start)
        with self._database.reading() as session:
            rows = session.execute(query.order_by(Moment.number).limit(BLOCK_ROWS)).all()
        self.index(rows)
        return rows[-1].number if rows else None

    def index(self, moments: Sequence[Any]) -> None:
        """After their commit."""
        self.vectors.add(
            [
                (
                    one.number,
                    one.stream,
                    one.start_time,
                    one.end_time,
                    one.vector if one.embedder == self.embedder else None,
                )
                for one in moments
            ]
        )

    def add_of_stream(self, session: Session, final: EventEnd, records: Sequence[FrameRecord]) -> Moment:
        known = final.model_dump(include={"event_id", "stream", "start_time", "end_time"})
        return self._add(
            session, records, words=tokens_of(final.text, final.stream), labels=labels_of(final, records), **known
        )

    def add_of_clip(self, session: Session, job: Job, seen: SeenInClip) -> Moment:
        event_id = uuid.uuid4().hex
        session.add(Picture(id=event_id, jpeg=max((record.jpeg for record in seen.records), default=b"")))
        return self._add(
            session,
            seen.records,
            event_id=event_id,
            stream=None,
            clip_id=job.id,
            start_time=job.created_time,
            end_time=job.created_time,
            words=tokens_of(" ".join([seen.caption.text, *(seen.briefing.drafts if seen.briefing else ())]), None),
            labels=labels_of(seen.caption, seen.records),
            in_clip=seen.caption.model_dump(exclude={"confidence", "score", "worded_by"}) | {"source": job.source},
        )

    def delete(self, session: Session, condition: ColumnElement[bool]) -> list[int]:
        """With their pictures. Returns their numbers, to be taken out of `vectors` after the commit."""
        session.execute(delete(Picture).where(Picture.id.in_(select(Moment.event_id).where(condition))))
        return list(session.scalars(delete(Moment).where(condition).returning(Moment.number)))

    def candidates(self, query: str, vector: Vector, scope: Scope, origin: Origin) -> list[Row[Any]]:
        """The nearest in meaning, and the newest that have all the words."""
        numbers, span = self.vectors.nearest(vector, scope, origin, CANDIDATES)
        if span is None:
            return []
        conditions = scope.conditions(Moment.stream, Moment.start_time, Moment.end_time, Moment.event_id)
        with self._database.reading() as session:
            if words := word_tokens(key_words(query)):
                within = _within(scope.streams or ([None] if origin == "clips" else []))
                others = f" NOT {_source_token(None)}" * (origin == "cameras")
                match = f"({' AND '.join([*words, *within])}){others}"
                numbers += session.scalars(NEWEST_WITH_WORDS, {"words": match, "first": span[0], "last": span[1]})
            rows = select(Moment.__table__).where(Moment.number.in_(numbers), *conditions)
            return list(session.execute(rows))

    def newest(self, scope: Scope, origin: Origin, before: int | None, limit: int) -> list[Row[Any]]:
        query = _listed(scope, origin).where(*([] if before is None else [Moment.number < before]))
        with self._database.reading() as session:
            return list(session.execute(query.order_by(Moment.number.desc()).limit(limit)))

    def pages(self, scope: Scope, origin: Origin) -> Iterator[list[PastEvent | ClipEvent]]:
        """All of them, the first to end first. No transaction is held between pages."""
        query, after = _listed(scope, origin).order_by(Moment.number).limit(PAGE), 0
        while True:
            with self._database.reading() as session:
                rows = session.execute(query.where(Moment.number > after)).all()
            if not rows:
                return
            yield self.events(rows)
            after = rows[-1].number

    def events(self, moments: Sequence[Any]) -> list[PastEvent | ClipEvent]:
        """Less any that retention has just removed."""
        query = select(Event).where(Event.event_id.in_([one.event_id for one in moments]))
        with self._database.reading() as session:
            past = {row.event_id: row.past() for row in session.scalars(query)}
        return [
            ClipEvent(event_id=one.event_id, clip_id=one.clip_id, **one.in_clip) if one.clip_id else past[one.event_id]
            for one in moments
            if one.clip_id or one.event_id in past
        ]

    def _add(self, session: Session, records: Sequence[FrameRecord], **fields: Any) -> Moment:
        moment = Moment(**fields, embedder=self.embedder, best_logit=0.0, vector=None)
        if records:
            moment.vector, moment.best_logit = mean_vector(records), float(np.mean([one.best_logit for one in records]))
        session.add(moment)
        return moment


def _listed(scope: Scope, origin: Origin) -> Select[Any, Any, Any, Any]:
    kinds = {"all": true(), "cameras": Moment.clip_id.is_(None), "clips": Moment.clip_id.is_not(None)}
    within = scope.conditions(Moment.stream, Moment.start_time, Moment.end_time, Moment.event_id)
    return select(Moment.number, Moment.event_id, Moment.clip_id, Moment.in_clip).where(kinds[origin], *within)


def word_token(word: str) -> str:
    """FTS5 keeps what is deleted until it next merges, so it is given checksums and no text."""
    return f"w{zlib.crc32(word.encode()):x}"


def word_tokens(words: Iterable[str]) -> set[str]:
    return set(map(word_token, words))


def tokens_of(sentence: str, stream: str | None) -> str:
    return " ".join([*word_tokens(implied_words(sentence)), _source_token(stream)])


def _source_token(stream: str | None) -> str:
    return "clip" if stream is None else f"s{zlib.crc32(stream.encode()):x}"


def _within(streams: Iterable[str | None]) -> list[str]:
    either = " OR ".join(map(_source_token, streams))
    return [f"({either})"] if either else []


def packed(record: FrameRecord) -> dict[str, Any]:
    vector = base64.b64encode(record.vector.astype("<f2").tobytes()).decode()
    return {name: getattr(record, name) for name in STORED_FIELDS} | {"vector": vector}


def unpacked(stored: dict[str, Any] | list[Any]) -> FrameRecord:
    fields = dict(stored) if isinstance(stored, dict) else _from_before_claims(stored)
    fields["vector"] = np.frombuffer(base64.b64decode(fields["vector"]), "<f2").astype(np.float32)
    return FrameRecord(**fields)


def _from_before_claims(stored: list[Any]) -> dict[str, Any]:
    """Its phrases shared one probability between them, so their subject is as likely as they are together."""
    fields = dict(zip(STORED_FIELDS, stored, strict=True))
    subjects = defaultdict[str, float](float)
    for phrase, chance in fields["claims"].items():
        if subject := subject_in(phrase):
            subjects[with_article(subject)] += chance
    claims = fields["claims"] | {subject: min(1.0, chance) for subject, chance in subjects.items()}
    claims[fields["caption"]] = max(fields["confidence"], claims.get(fields["caption"], 0))
    return fields | {"claims": claims}

"""What was said on streams and in clips: utterances, their messages, and their words in FTS5."""

import json
import re
import uuid
from collections.abc import Iterator, Sequence
from datetime import timedelta
from itertools import chain
from typing import Any

from sqlalchemy import ColumnElement, Select, column, false, func, select, text, true
from sqlalchemy.orm import Session

from seesay.store.database import Database
from seesay.store.moments import word_token
from seesay.store.scope import Scope
from seesay.store.spoken_words import moments_of, words_in
from seesay.store.tables import Job, StoredSpeech, StoredUtterance
from seesay.store.vectors import Origin
from seesay_client.history import Utterance
from seesay_client.messages import Speech, Spoken

PAGE = 500
# A message's row and index entries, and its share of the utterance's.
MESSAGE_BYTES = 400
# A clip's lines are joined into utterances, so that a phrase is found across them.
PAUSE_S, LONGEST_S = 1.0, 60.0
HAS_ENDED = StoredUtterance.end_seq > 0
ORIGINS: dict[Origin, ColumnElement[bool]] = {
    "all": true(),
    "cameras": StoredUtterance.stream.is_not(None),
    "clips": StoredUtterance.stream.is_(None),
}
WITH_WORDS = text("SELECT rowid FROM utterance_words WHERE utterance_words MATCH :words")
TERMS = re.compile(r'["“„«][^"“”»]+["“”»]|\S+')


class TranscriptStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, event_id: str) -> Utterance | None:
        """It may still be open."""
        return next(iter(self._read(select(StoredUtterance).where(StoredUtterance.event_id == event_id))), None)

    def unended(self) -> list[Utterance]:
        return self._read(select(StoredUtterance).where(StoredUtterance.end_seq.is_(None), ORIGINS["cameras"]))

    def newest(self, scope: Scope, before: int | None, limit: int) -> list[Utterance]:
        """Of cameras, the last to end first."""
        query = _within(scope).where(HAS_ENDED, true() if before is None else StoredUtterance.end_seq < before)
        return self._read(query.order_by(StoredUtterance.end_seq.desc()).limit(limit))

    def pages(self, scope: Scope) -> Iterator[list[Utterance]]:
        """All of the cameras', the first to end first. No transaction is held between pages."""
        query, after = _within(scope).order_by(StoredUtterance.end_seq).limit(PAGE), 0
        while page := self._read(query.where(StoredUtterance.end_seq > after)):
            yield page
            after = page[-1].seq or 0

    def search(self, query: str, scope: Scope, origin: Origin, offset: int, limit: int) -> list[Utterance]:
        """Those with all the words, and quoted ones in a row. The newest first, but the whole query in a row before."""
        if not (terms := [term for term in TERMS.findall(query) if words_in(term)]):
            return []
        indexed = WITH_WORDS.bindparams(words=_tokens(query)).columns(column("rowid"))
        found = _within(scope).where(ORIGINS[origin], StoredUtterance.number.in_(indexed), *map(_holds, terms))
        ranked = found.order_by(_holds(query).desc(), StoredUtterance.number.desc())
        utterances = self._read(ranked.offset(offset).limit(limit))
        for one in utterances:
            one.found_s = next(chain(moments_of(query, one.words), moments_of(terms[0], one.words)), one.start_s)
        return utterances

    def _read(self, query: Select[Any]) -> list[Utterance]:
        with self._database.reading() as session:
            return [row.utterance() for row in session.scalars(query)]


def add_speech(session: Session, message: Speech) -> None:
    fields = message.model_dump(exclude={"type"})
    session.add(StoredSpeech(**fields))
    row = session.scalar(select(StoredUtterance).where(StoredUtterance.event_id == message.event_id))
    if row is None:
        known = {name: fields[name] for name in ("event_id", "stream", "start_s", "start_time", "language")}
        session.add(row := StoredUtterance(**known, words=[], size_bytes=0))
    _extend(row, message.words, message.end_s)
    row.end_time = row.start_time + timedelta(seconds=row.end_s - row.start_s)
    row.size_bytes += MESSAGE_BYTES + 3 * len(json.dumps(fields["words"]))
    if message.ends_utterance:
        row.end_seq, row.tokens = message.seq, _tokens(row.text)


def add_transcript(session: Session, job: Job, lines: Sequence[Spoken], language: str) -> None:
    rows: list[StoredUtterance] = []
    of_clip = {"clip_id": job.id, "source": job.source, "start_time": job.created_time, "end_time": job.created_time}
    for line in lines:
        if not rows or line.start_s - rows[-1].end_s > PAUSE_S or line.end_s - rows[-1].start_s > LONGEST_S:
            rows.append(StoredUtterance(**of_clip, event_id=uuid.uuid4().hex, start_s=line.start_s, words=[]))
        _extend(rows[-1], [line.model_copy(update={"text": f" {line.text.strip()}"})], line.end_s)
    for row in rows:
        row.language, row.tokens = language, _tokens(row.text)
    session.add_all(rows)


def _extend(row: StoredUtterance, words: Sequence[Spoken], end_s: float) -> None:
    row.words = [*row.words, *(word.model_dump() for word in words)]
    row.text, row.end_s = "".join(word["text"] for word in row.words).strip(), end_s


def _tokens(said: str) -> str:
    return f" {' '.join(map(word_token, words_in(said)))} "


def _holds(phrase: str) -> ColumnElement[bool]:
    return func.instr(StoredUtterance.tokens, _tokens(phrase)) > 0


def _within(scope: Scope) -> Select[Any]:
    """An utterance has no tags, objects or zones."""
    period = scope.conditions(StoredUtterance.stream, StoredUtterance.start_time, StoredUtterance.end_time)
    return select(StoredUtterance).where(false() if scope.labels else true(), *period)

"""`seesay search`: ranks a file of results as the service ranks its history."""

from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import BaseModel

from seesay.cli.archive import IndexedEvent, Line, lines_in
from seesay.history.search import ranked
from seesay.store.moments import tokens_of
from seesay.store.spoken_words import moments_of
from seesay_models.options import ModelOptions
from seesay_models.records import Vector
from seesay_models.text.words import as_phrase


class Hit(BaseModel):
    source: str
    start_s: float
    end_s: float
    text: str
    kind: Literal["seen", "said"]
    score: float | None = None


class _Candidate(NamedTuple):
    number: int
    clip_id: str
    words: str
    embedder: str
    best_logit: float
    vector: Vector | None
    event: IndexedEvent


def search_files(query: str, paths: list[Path], options: ModelOptions, limit: int) -> list[Hit]:
    """What was seen, the best first, and then where the words were said. Each has up to `limit` hits."""
    lines = {_name_of(line): line for path in paths for line, _ in lines_in(path)}  # a video's newest
    events = ((name, line, event) for name, line in lines.items() for event in _events_of(line))
    candidates = (
        _Candidate(-number, name, tokens_of(event.text, None), line.embedder, event.best_logit, event.unpacked(), event)
        for number, (name, line, event) in enumerate(events)
    )
    seen = [
        Hit(**vars(row.event), source=row.clip_id, kind="seen", score=round(score, 2))
        for score, row in ranked(candidates, query, _vector_of(query, options), options.embedder)[:limit]
    ]
    return seen + [hit for name, line in lines.items() for hit in _said(query, name, line)][:limit]


def _name_of(line: Line) -> str:
    """Uploads may share a name."""
    return line.origin.path if line.origin else line.source + f" ({line.id})" * bool(line.id)


def _events_of(line: Line) -> list[IndexedEvent]:
    return line.index or [IndexedEvent(start_s=one.start_s, end_s=one.end_s, text=one.text) for one in line.events]


def _said(query: str, name: str, line: Line) -> Iterator[Hit]:
    spaced = [one.model_copy(update={"text": f" {one.text}"}) for one in line.transcript]
    starts_s = set(moments_of(query, spaced)) if any(map(str.isalnum, query)) else set()
    return (Hit(**vars(one), source=name, kind="said") for one in line.transcript if one.start_s in starts_s)


def _vector_of(query: str, options: ModelOptions) -> Vector:
    from seesay_models.memory.embedder import Embedder
    from seesay_models.runtime.network import Runtime

    return Embedder(options.embedder, Runtime.start(options)).phrase(as_phrase(query))

"""A file of results with a line of JSON for each video, which a second run goes on with and `seesay search` reads."""

import base64
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Self

import numpy as np
from filelock import FileLock, Timeout
from pydantic import BaseModel, Field, ValidationError

from seesay.errors import SetupError, explain
from seesay.facts import CaptionedVideo, SeenInClip
from seesay_client.clips import VideoResult
from seesay_models.records import Vector, mean_vector

BYTE_ORDER_MARK = b"\xef\xbb\xbf"


class Origin(BaseModel):
    """What tells whether a line is still up to date."""

    path: str
    version: str
    options: str


class IndexedEvent(BaseModel):
    start_s: float
    end_s: float
    text: str
    best_logit: float = 0.0
    vector: str = ""
    """Its pictures' mean, as 16-bit floats in base64."""

    @classmethod
    def of(cls, seen: SeenInClip) -> Self:
        event = cls(**seen.caption.model_dump(include={"start_s", "end_s", "text"}))
        if seen.records:
            event.best_logit = round(float(np.mean([one.best_logit for one in seen.records])), 2)
            event.vector = base64.b64encode(mean_vector(seen.records).astype("<f2").tobytes()).decode()
        return event

    def unpacked(self) -> Vector | None:
        return np.frombuffer(base64.b64decode(self.vector), "<f2").astype(np.float32) if self.vector else None


class Line(VideoResult):
    """One that `--format json` or a service wrote has none of the last three."""

    id: str | None = Field(None, exclude=True)
    """An upload's."""
    origin: Origin | None = None
    embedder: str = ""
    index: list[IndexedEvent] = Field(default_factory=list)


def lines_in(path: Path) -> Iterator[tuple[Line, bytes]]:
    """Less a last one that was cut off as it was written."""
    try:
        with path.open("rb") as file:
            for number, text in enumerate((text.removeprefix(BYTE_ORDER_MARK).rstrip(b"\0") for text in file), 1):
                try:
                    if text.strip():
                        yield Line.model_validate_json(text), text.rstrip() + b"\n"
                except ValidationError as error:
                    if text.endswith(b"\n") or not text.startswith(b'{"source":'[: len(text)]):
                        raise SetupError(
                            f"Line {number} of {path} is no result of Seesay's. {explain(error)}"
                        ) from None
    except OSError as error:
        raise SetupError(f"{path} cannot be read: {error.strerror}.") from None


class Archive:
    """A changed video gets a new line, and its old one goes when the file is closed or next opened."""

    def __init__(self, path: Path) -> None:
        self._path = path.resolve() if path.is_file() else path
        self._lock = FileLock(self._path.with_name(f".{self._path.name}.lock"), blocking=False)
        self._origins: dict[str, Origin] = {}

    def __enter__(self) -> Self:
        if self._path.exists() and not self._path.is_file():
            raise SetupError("--output takes a file that can be read again. To print the lines, use --format json.")
        try:
            self._lock.acquire()
        except Timeout:
            raise SetupError(f"Another `seesay caption` is writing {self._path}.") from None
        self._path.touch()
        self._tidy()
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self._tidy()
        finally:
            self._lock.release()

    def has(self, origin: Origin) -> bool:
        return self._origins.get(origin.path) == origin

    def add(self, video: CaptionedVideo, origin: Origin, embedder: str) -> None:
        line = Line(**vars(video.result), origin=origin, embedder=embedder, index=[*map(IndexedEvent.of, video.seen)])
        with self._path.open("ab") as file:
            file.write(line.model_dump_json().encode() + b"\n")
        self._origins[origin.path] = origin

    def results(self) -> Iterator[Line]:
        return (line for line, _ in lines_in(self._path))

    def _tidy(self) -> None:
        newest, size_bytes = dict[str | int, int](), dict[int, int]()
        for number, (line, text) in enumerate(lines_in(self._path)):
            newest[line.origin.path if line.origin else number], size_bytes[number] = number, len(text)
            self._origins |= {line.origin.path: line.origin} if line.origin else {}
        kept = set(newest.values())
        if sum(size_bytes[number] for number in kept) != self._path.stat().st_size:
            write_whole(self._path, (text for number, (_, text) in enumerate(lines_in(self._path)) if number in kept))


def write_whole(path: Path, parts: Iterable[bytes]) -> None:
    """Or not at all."""
    unfinished = path.with_name(f".{uuid.uuid4().hex}")
    try:
        with unfinished.open("wb") as file:
            file.writelines(parts)
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, unfinished)
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)

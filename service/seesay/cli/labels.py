"""Files of labelled videos, with a line of JSON for each: its events, or what its people do."""

from collections.abc import Iterator
from pathlib import Path
from typing import Self, TypeVar

from pydantic import BaseModel, NonNegativeFloat, ValidationError, model_validator

from seesay.errors import SetupError, explain
from seesay_client.video import Video
from seesay_models.fitting.labels import ClipLabels
from seesay_models.options import from_home
from seesay_models.text.typed import read_typed


class _Event(BaseModel):
    start_s: NonNegativeFloat
    end_s: NonNegativeFloat

    @model_validator(mode="after")
    def ends_after_its_start(self) -> Self:
        if self.end_s < self.start_s:
            raise ValueError("end_s is before start_s")
        return self


class _Labels(BaseModel):
    source: str
    events: list[_Event]


class _Claims(ClipLabels):
    source: str


Line = TypeVar("Line", _Labels, _Claims)


def read_labels(path: Path) -> list[tuple[str, list[tuple[float, float]]]]:
    """Each video with its events."""
    videos = [(source, [(one.start_s, one.end_s) for one in line.events]) for source, line in _lines(path, _Labels)]
    if not any(events for _, events in videos):
        raise SetupError(f"{path} labels no event.")
    return videos


def read_claims(path: Path) -> dict[str, ClipLabels]:
    if clips := dict[str, ClipLabels](_lines(path, _Claims)):
        return clips
    raise SetupError(f"{path} labels no clip.")


def _lines(path: Path, kind: type[Line]) -> Iterator[tuple[str, Line]]:
    """Each with its video, which is known to open. A relative path starts at the file's folder."""
    for number, line in enumerate(read_typed(path).splitlines(), 1):
        if line.strip():
            try:
                labels = kind.model_validate_json(line)
            except ValidationError as error:
                raise SetupError(f"Line {number} of {path} is not one video's labels. {explain(error)}") from None
            source = str(path.parent / from_home(labels.source))
            Video(source).close()
            yield source, labels

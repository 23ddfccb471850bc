"""A file of labelled videos: the lines that `seesay caption --format json` prints, with the times put right."""

from pathlib import Path
from typing import Self

from pydantic import BaseModel, NonNegativeFloat, ValidationError, model_validator

from seesay.errors import SetupError, explain
from seesay_client.video import Video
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


def read_labels(path: Path) -> list[tuple[str, list[tuple[float, float]]]]:
    """Each video, which is known to open, with its events. A relative path starts at the file's folder."""
    videos = []
    for number, line in enumerate(read_typed(path).splitlines(), 1):
        if line.strip():
            try:
                labels = _Labels.model_validate_json(line)
            except ValidationError as error:
                raise SetupError(f"Line {number} of {path} is not one video's labels. {explain(error)}") from None
            source = str(path.parent / from_home(labels.source))
            Video(source).close()
            videos.append((source, [(event.start_s, event.end_s) for event in labels.events]))
    if not any(events for _, events in videos):
        raise SetupError(f"{path} labels no event.")
    return videos

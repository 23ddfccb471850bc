"""Recorded clips on the wire: what can be asked of one, its job and its result."""

from datetime import datetime
from enum import StrEnum
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from seesay_client.messages import Spoken, WithFacts

ClipStatus = Literal["queued", "running", "done", "failed", "cancelled"]
UNFINISHED: tuple[ClipStatus, ...] = ("queued", "running")
MAX_TOP = 1_000_000


class Length(StrEnum):
    short = "short"
    medium = "medium"
    long = "long"


SENTENCES = {Length.short: 1, Length.medium: 3, Length.long: 8}
"""The most that a summary has."""
WordedBy = Literal["seesay", "model"]


class ClipRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    length: Length = Length.short
    top: int | None = Field(default=None, ge=1, le=MAX_TOP)
    reference: str | None = Field(default=None, max_length=1000)


class TimedCaption(WithFacts):
    start_s: float
    end_s: float
    text: str
    confidence: float
    score: float
    """What events are ranked by."""
    worded_by: WordedBy = "seesay"


class ProminentObject(BaseModel):
    name: str
    start_s: float
    end_s: float
    prominence: float


class Chapter(BaseModel):
    start_s: float
    end_s: float
    summary: str
    worded_by: WordedBy = "seesay"


class VideoResult(BaseModel):
    source: str
    duration_s: float
    version: str
    model: str
    summary: str
    worded_by: WordedBy = "seesay"
    """Of the summary."""
    events: list[TimedCaption]
    objects: list[ProminentObject]
    chapters: list[Chapter]
    transcript: list[Spoken] = Field(default_factory=list)
    language: str | None = None
    """Of the transcript."""
    warning: str | None = None
    """Where the file breaks off, that its frame rate was assumed, or that a larger model failed."""


class Clip(BaseModel):
    """An upload's job."""

    id: str
    source: str
    status: ClipStatus
    progress: float
    error: str | None
    length: Length
    top: int | None
    reference: str | None
    created_time: datetime
    has_original: bool


class CaptionedClip(VideoResult, Clip):
    """A job that is done."""


class ClipPage(BaseModel):
    clips: list[Clip]
    next_before: int | None

"""Recorded clips on the wire: what can be asked of one, its job and its result."""

from datetime import datetime
from enum import StrEnum
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from seesay_client.messages import WithFacts

ClipStatus = Literal["queued", "running", "done", "failed", "cancelled"]
UNFINISHED: tuple[ClipStatus, ...] = ("queued", "running")
MAX_TOP = 1_000_000


class Length(StrEnum):
    short = "short"
    medium = "medium"
    long = "long"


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


class ProminentObject(BaseModel):
    name: str
    start_s: float
    end_s: float
    prominence: float


class Chapter(BaseModel):
    start_s: float
    end_s: float
    summary: str


class VideoResult(BaseModel):
    source: str
    duration_s: float
    version: str
    model: str
    summary: str
    events: list[TimedCaption]
    objects: list[ProminentObject]
    chapters: list[Chapter]
    warning: str | None = None
    """Where the file breaks off, or that its frame rate was assumed."""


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

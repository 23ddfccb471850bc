"""History on the wire: past events, what a search finds, and digests."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel

from seesay_client.messages import EventEnd, Seconds, Spoken, WithFacts


class PastEvent(EventEnd):
    """Its `text` is the latest wording."""

    original_text: str
    """In Seesay's own words."""
    worded_by: Literal["seesay", "memory", "model", "person"]
    score: float | None = None
    """In a search, higher is better."""


class ClipEvent(WithFacts):
    """An event of an uploaded clip."""

    type: Literal["clip.event"] = "clip.event"
    stream: None = None
    event_id: str
    clip_id: str
    source: str
    start_s: float
    end_s: float
    text: str
    score: float | None = None


class Utterance(Spoken):
    """What was said without a pause, on a stream or in an uploaded clip. A clip's is dated by its upload."""

    type: Literal["utterance"] = "utterance"
    event_id: str
    stream: str | None
    seq: int | None = None
    """Of the message that ended it."""
    clip_id: str | None = None
    source: str | None = None
    start_time: datetime
    end_time: datetime
    language: str
    words: list[Spoken]
    """Each with the space before it. A clip's are the lines of its transcript."""
    found_s: Seconds | None = None
    """In a search or a rule's trial, when the words were said."""


class UtterancePage(BaseModel):
    utterances: list[Utterance]
    next_before: int | None = None
    next_offset: int | None = None


class EventPage(BaseModel):
    events: list[PastEvent | ClipEvent]
    utterances: list[Utterance] = []
    """Those that a search has found."""
    next_before: int | None = None
    next_offset: int | None = None


class Happening(BaseModel):
    """Events or alerts of one kind."""

    text: str
    count: int
    first_time: datetime
    last_time: datetime
    event_id: str
    """Of one of them."""


class StreamDigest(BaseModel):
    stream: str
    events: int
    alerts: list[Happening]
    happenings: list[Happening]
    unexamined: Happening | None = None
    """These are among its `events`, and in none of its `happenings`."""


class Digest(BaseModel):
    since: datetime | None
    until: datetime | None
    text: str
    worded_by: Literal["seesay", "model"]
    streams: list[StreamDigest]


class ActiveHour(BaseModel):
    stream: str
    start_time: datetime
    events: int = 0
    arrivals: dict[str, int] = {}


class Activity(BaseModel):
    since: datetime | None
    until: datetime | None
    arrivals: dict[str, int]
    """By kind: person, vehicle or animal."""
    hours: list[ActiveHour]
    """Less those in which nothing happened."""


def not_examined(count: int) -> str:
    """As a digest says it."""
    return "1 event was not examined." if count == 1 else f"{count:,} events were not examined."

"""The messages on the wire. The service and its clients share these definitions."""

import json
from datetime import datetime
from typing import Annotated, Any, Literal, get_args

from pydantic import AfterValidator, BaseModel, Field, TypeAdapter

# Seconds since 1970 fit; milliseconds, sent by mistake, do not.
MAX_T_S = 1e10
NOT_EXAMINED = "This event was not examined."
"""The final text of an event that got no caption, under overload or because it was cut off."""

Seconds = Annotated[float, AfterValidator(lambda seconds: round(seconds, 3))]


class Region(BaseModel):
    x: float
    y: float
    w: float
    h: float


class Tag(BaseModel):
    name: str
    score: float


class TrackedObject(BaseModel):
    track_id: int
    name: str
    box: Region
    zones: list[str]
    """The named ones that it stands in."""


class WithFacts(BaseModel):
    """What stands behind a caption."""

    tags: list[Tag] = Field(default_factory=list)
    """What is happening, the main thing first."""
    objects: list[TrackedObject] = Field(default_factory=list)
    counts: dict[str, int] = Field(default_factory=dict)

    def facts(self) -> dict[str, Any]:
        return self.model_dump(include={*WithFacts.model_fields})


class StreamMessage(BaseModel):
    type: str
    stream: str | None
    """None only on an error that concerns no one stream."""


class EventMessage(StreamMessage):
    stream: str
    event_id: str
    seq: int


class EventBoundary(EventMessage):
    start_s: Seconds
    start_time: datetime
    region: Region
    continues: str | None


class EventStart(EventBoundary):
    type: Literal["event.start"] = "event.start"


class Caption(WithFacts, EventMessage):
    type: Literal["caption"] = "caption"
    start_s: Seconds
    t_s: Seconds
    text: str
    confidence: float


class EventEnd(WithFacts, EventBoundary):
    type: Literal["event.end"] = "event.end"
    end_s: Seconds
    end_time: datetime
    text: str
    confidence: float
    examined: bool = True
    """False if it got no caption, so that nothing is known of what happened."""


class EventUpdate(EventMessage):
    type: Literal["event.update"] = "event.update"
    text: str
    worded_by: Literal["model", "person"]
    tags: list[Tag] | None = None
    """With a model's text, they replace the event's."""


class Alert(WithFacts, EventMessage):
    type: Literal["alert"] = "alert"
    alert_id: str
    rule_id: str
    phrase: str
    text: str
    """What was seen that fired it."""
    score: float
    t_s: Seconds
    time: datetime


class Spoken(BaseModel):
    start_s: Seconds
    end_s: Seconds
    text: str


class Speech(EventMessage, Spoken):
    """The next words of an utterance, which `event_id` names. They never change."""

    type: Literal["speech"] = "speech"
    start_time: datetime
    language: str
    words: list[Spoken]
    ends_utterance: bool


State = Literal["live", "behind", "frozen", "offline"]
RewriterState = Literal["ok", "slow", "down"]


class Status(StreamMessage):
    type: Literal["status"] = "status"
    stream: str
    state: State
    fps: float
    dropped: int
    problem: str | None = None
    """Why a camera is offline, or its events are held back."""
    rewriter: RewriterState | None = None


class StreamRemoved(StreamMessage):
    type: Literal["stream.removed"] = "stream.removed"
    stream: str


class ShownCue(StreamMessage):
    """On a stream's socket for cues, at the moment at which it is to be shown."""

    type: Literal["cue"] = "cue"
    stream: str
    start_s: Seconds
    end_s: Seconds
    lines: list[str]


class Error(StreamMessage):
    type: Literal["error"] = "error"
    code: str
    message: str


Message = EventStart | Caption | EventEnd | EventUpdate | Speech | Alert | Status | StreamRemoved | ShownCue | Error
_BY_TYPE: dict[str, type[Message]] = {kind.model_fields["type"].default: kind for kind in get_args(Message)}


def parse_message(text: str | bytes) -> Message | None:
    """None for a type that this version does not know."""
    fields = json.loads(text)
    kind = _BY_TYPE.get(fields["type"])
    return kind.model_validate(fields) if kind else None


class FrameTime(BaseModel):
    """Gives the time of the picture that follows it."""

    type: Literal["frame"] = "frame"
    t_s: float = Field(ge=0, le=MAX_T_S, allow_inf_nan=False, strict=True)


class End(BaseModel):
    """Ends open events, delivers their final captions and closes the socket."""

    type: Literal["end"] = "end"


COMMANDS: TypeAdapter[FrameTime | End] = TypeAdapter(Annotated[FrameTime | End, Field(discriminator="type")])

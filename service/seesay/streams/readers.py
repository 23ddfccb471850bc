"""What an open stream needs of the features, which have to answer before its messages reach the feed."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Protocol

from seesay.ipc.links import CodedFrame, Laps
from seesay.streams.feed import Feed
from seesay_client.history import Utterance
from seesay_client.messages import EventStart, RewriterState, Status
from seesay_models.events import Captioned, Ended, Progress
from seesay_models.records import FrameRecord


@dataclass
class OpenEvent:
    start: EventStart
    fired: set[str]
    """The rules that have. It is shared with the events that continue this one."""
    pictures: dict[float, FrameRecord]
    """By their times. Any of them may turn out to be the key frame."""


@dataclass
class OpenUtterance:
    said: Utterance
    fired: set[str] = field(default_factory=set)
    """The rules that have."""


class Corrections(Protocol):
    def wording(self, stream: str, records: Sequence[FrameRecord], said: Captioned | Ended) -> str | None:
        """What a person has taught for events like this one."""


class Rules(Protocol):
    def see(self, event: OpenEvent, record: FrameRecord) -> None: ...

    def hear(self, event: OpenEvent, final: Ended, taught: str | None, jpeg: bytes) -> None: ...

    def hear_speech(self, utterance: OpenUtterance, picture: Callable[[], bytes]) -> None: ...


class Meters(Protocol):
    def note_progress(self, stream: str, progress: Progress) -> None: ...

    def note_status(self, status: Status) -> None: ...

    def note_caption(self, stream: str, age_s: float) -> None: ...

    def note_first_caption(self, stream: str, late_s: float) -> None: ...

    def note_unexamined(self, stream: str) -> None: ...

    def note_laps(self, worker: object, report: Laps) -> None: ...

    def forget(self, stream: str) -> None: ...


class Rewriting(Protocol):
    @property
    def state(self) -> RewriterState: ...

    def note_final(self, event: OpenEvent, final: Ended) -> None: ...


class Recording(Protocol):
    def start_afresh(self, stream: str) -> None: ...

    def note_frames(self, stream: str, frames: Iterable[CodedFrame]) -> None: ...


class Counting(Protocol):
    def note_arrival(self, stream: str, time: datetime, kind: str, zone: str) -> None: ...


@dataclass(frozen=True)
class Readers:
    """Those that every stream's reports pass through."""

    feed: Feed
    teaching: Corrections
    alerter: Rules
    metrics: Meters
    rewriter: Rewriting | None = None
    recorder: Recording | None = None
    arrivals: Counting | None = None

"""What a live stream puts into the pipeline, and what comes out. An event's `number` counts within one stream."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from seesay_models.picture import Picture, Region
from seesay_models.records import Facts, FrameRecord, Tracked

SAMPLE_RATE = 16_000
Samples = NDArray[np.float32]


@dataclass(frozen=True)
class Started:
    number: int
    start_s: float
    region: Region
    continues: int | None
    jpeg: bytes = field(default=b"", repr=False, compare=False)


@dataclass(frozen=True)
class Analysed:
    """Comes before any caption that is made from it."""

    number: int
    record: FrameRecord


@dataclass(frozen=True)
class Captioned:
    number: int
    t_s: float
    text: str
    confidence: float
    topic: str = ""
    facts: Facts = field(default_factory=Facts)


@dataclass(frozen=True)
class Ended:
    number: int
    start_s: float
    end_s: float
    region: Region
    text: str
    confidence: float
    topic: str = ""
    facts: Facts = field(default_factory=Facts)
    key_s: float | None = None
    """Of the analysed frame that shows it best."""
    examined: bool = True
    """False, with empty text, if no model looked at it."""


@dataclass(frozen=True)
class InView:
    """Every figure that an analysis of a live stream found, in an event or not."""

    t_s: float
    since_s: float
    """When the view is thought to have become so."""
    figures: tuple[Tracked, ...]
    is_first: bool = False
    """Of its scene."""
    jpeg: bytes = field(default=b"", repr=False, compare=False)
    """Unless an event's record has it."""
    hidden: frozenset[str] = frozenset()
    """The kinds that the memory sees, though the detector finds none."""
    gone: frozenset[str] = frozenset()
    """Those of which both are sure that there is none."""


Output = Started | Analysed | Captioned | Ended | InView


class Word(NamedTuple):
    start_s: float
    end_s: float
    text: str
    """With the space before it, in the languages that have one."""


def text_of(words: Iterable[Word]) -> str:
    return "".join(word.text for word in words).strip()


@dataclass(frozen=True)
class Heard:
    """The next words of an utterance, which never change. There is at least one, unless this only ends it."""

    words: tuple[Word, ...]
    language: str
    ends_utterance: bool


class Session(NamedTuple):
    """One connection of one live stream."""

    stream: str
    number: int = 0
    place: int = 0
    """Among its worker's streams."""


@dataclass(frozen=True)
class DecodedPicture:
    session: Session
    picture: Picture
    dropped_before: int = 0


@dataclass(frozen=True)
class Sound:
    session: Session
    t_s: float
    samples: Samples = field(repr=False)
    language: str | None = None


@dataclass(frozen=True)
class Listened:
    """Every word that starts before this has been reported."""

    t_s: float


@dataclass(frozen=True)
class Unheard:
    """Some of a live stream's speech is not transcribed."""

    reason: str


@dataclass(frozen=True)
class Close:
    """Follows a session's last picture down the same path. Sending it again does no harm."""

    session: Session


@dataclass(frozen=True)
class Progress:
    """How a live stream has kept up since its last report."""

    analysed: int
    dropped: int
    captions_late: bool
    is_frozen: bool = False
    waiting: int = 0
    """Decode points that are due."""

    @property
    def is_behind(self) -> bool:
        return bool(self.dropped or self.captions_late)


@dataclass(frozen=True)
class Failed:
    """The work on a live stream raised. Nothing more is reported of its events."""

    reason: str


@dataclass(frozen=True)
class Closed:
    """A live stream's last report."""

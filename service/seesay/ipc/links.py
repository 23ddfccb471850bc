"""How the service's own processes talk.

    gateway --images--> ingest --pictures--> lane --decode points--> worker --reports--> gateway
    gateway --phrases, sounds--> worker

Each worker has its own set. On another machine, a Ray actor stands where the gateway does, and passes things on.
The sockets live in a folder that only the owner can enter, which is what makes pickling over them safe.
"""

from ctypes import c_double
from dataclasses import dataclass
from typing import NamedTuple

from seesay_models.events import Close, Session, Sound
from seesay_models.records import Vector
from seesay_models.zones import Zone

QUEUED_FRAMES = 32


@dataclass(frozen=True)
class Links:
    folder: str
    lanes: int = 1

    def address(self, name: str) -> str:
        return f"ipc://{self.folder}/{name}"

    def lane_of(self, session: Session) -> int:
        return session.place % self.lanes


@dataclass(frozen=True)
class Pull:
    """What an ingest process is told about its stream."""

    session: Session
    source: object
    zones: tuple[Zone, ...]
    last_s: float | None
    records: bool = False
    hears: bool = False
    language: str | None = None


@dataclass(frozen=True)
class Outlet:
    """Where an ingest process sends what it reads."""

    links: Links
    watched_until: c_double | None
    """On the monotonic clock. None where there is no worker, and every frame goes to the gateway."""


@dataclass(frozen=True)
class Watched:
    """Someone is looking at a camera's previews."""

    session: Session


@dataclass(frozen=True)
class PushedImage:
    session: Session
    t_s: float
    data: bytes
    zones: tuple[Zone, ...] = ()
    key_frame: int | None = None


@dataclass(frozen=True)
class BadImage:
    reason: str


@dataclass(frozen=True)
class SourceLost:
    reason: str


@dataclass(frozen=True)
class DecodingBehind:
    skipped: int
    """Frames, since the last such report."""


@dataclass(frozen=True)
class BroadcastProblem:
    part: str
    problem: str | None
    """None once it is over."""


@dataclass(frozen=True)
class Embed:
    number: int
    phrase: str


@dataclass(frozen=True)
class Embedded:
    number: int
    vector: Vector


@dataclass(frozen=True)
class Laps:
    laps: list[tuple[str, float]]
    memory_entries: int


@dataclass(frozen=True)
class Preview:
    t_s: float
    jpeg: bytes
    age_s: float = 0.0
    """Since the frame arrived. Machines share no clock by which to say when."""
    key_frame: int | None = None
    is_recorded: bool = False


class CodedFrame(NamedTuple):
    """For replay: an H.264 packet, or an image."""

    t_s: float
    data: bytes
    is_key: bool = True
    size: tuple[int, int] | None = None
    """A packet's."""
    zones: tuple[Zone, ...] = ()
    """Those that are still to be hidden in an image."""

    @property
    def is_image(self) -> bool:
        return self.size is None


@dataclass(frozen=True)
class Packets:
    frames: list[CodedFrame]


@dataclass(frozen=True)
class WorkerReady:
    placements: list[str]


@dataclass(frozen=True)
class WorkerFailed:
    reason: str


@dataclass(frozen=True)
class WorkerLost:
    """Its streams' state is gone. It is being started again."""


Order = PushedImage | Close | Embed | Watched | Sound

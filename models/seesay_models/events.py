"""What comes out of the pipeline. An event's `number` counts within one stream."""

from dataclasses import dataclass
from typing import NamedTuple

from seesay_models.picture import Region


@dataclass(frozen=True)
class Started:
    number: int
    start_s: float
    region: Region
    continues: int | None


@dataclass(frozen=True)
class Captioned:
    number: int
    t_s: float
    text: str
    confidence: float


@dataclass(frozen=True)
class Ended:
    number: int
    start_s: float
    end_s: float
    region: Region
    text: str
    confidence: float


Output = Started | Captioned | Ended


class Session(NamedTuple):
    """One connection of one live stream."""

    stream: str
    number: int = 0


@dataclass(frozen=True)
class Progress:
    """How a live stream has kept up since its last report."""

    analysed: int
    dropped: int
    captions_late: bool


@dataclass(frozen=True)
class Closed:
    """A live stream's last report."""

"""What is kept of a live stream's motion while it goes on."""

import math
from collections import deque
from dataclasses import dataclass, field

from seesay_models.boundaries.decode_points import NEAR_S, DecodePoint
from seesay_models.boundaries.lane import Observation
from seesay_models.boundaries.tracker import Span
from seesay_models.captions.caption import Findings
from seesay_models.captions.claims import Claim
from seesay_models.captions.evidence import Evidence
from seesay_models.captions.from_decoder import Written
from seesay_models.captions.scene import Scene

MOST_FRAMES = 64


@dataclass
class AnnouncedEvent:
    number: int
    start_s: float
    accounted_s: float
    said: str = ""
    incidents: dict[str, Claim] = field(default_factory=dict)
    """Those that have been told, by tag."""
    incident_s: float = -math.inf
    """When one was first told."""


@dataclass
class OpenMotion:
    span: Span
    scene: Scene
    first_s: float
    event: AnnouncedEvent | None = None
    frames: deque[Evidence] = field(default_factory=lambda: deque(maxlen=MOST_FRAMES))
    written: list[Written] = field(default_factory=list)
    writes: int = 0
    written_s: float = 0.0
    analysed: Observation | None = None
    passed_over: DecodePoint | None = None
    findings: Findings | None = None
    """Of its last moments."""
    is_calm: bool = False
    """Whether its last analysis left nothing in doubt."""

    def note_written(self, written: list[Written]) -> None:
        self.written, self.writes, self.written_s = written, self.writes + 1, self.frames[-1].t_s

    def is_due_a_rewrite(self, first_wait_s: float) -> bool:
        """The wait doubles twice."""
        return self.frames[-1].t_s + NEAR_S - self.written_s >= first_wait_s * 2 ** min(self.writes - 1, 2)

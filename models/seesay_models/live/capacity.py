"""How many busy streams one worker holds, with its lanes' processes and without the service."""

import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from seesay_models.errors import ModelError
from seesay_models.events import Analysed, Failed, Progress, Session
from seesay_models.live.playback import FPS, played
from seesay_models.live.processes import lane_processes
from seesay_models.live.runner import LiveRunner, Report
from seesay_models.models import Models
from seesay_models.options import default_lanes

# Every stream opens with a cut.
SETTLING_S = 3.0
MAX_DROPPED_SHARE, MIN_POINTS_SHARE = 0.01, 0.85


@dataclass
class Load:
    checked_share: float
    """Of the frames."""
    points_a_second: float
    """Decode points of a stream that were analysed. Under load the others are passed over, so ages stay low."""
    ages_s: list[float]
    """From a frame's being due to each caption that is made from it."""
    is_on_pace: bool

    @property
    def age_s(self) -> float:
        return float(np.percentile(self.ages_s or [np.inf], 95, method="higher"))

    def is_held(self, most_age_s: float) -> bool:
        return self.checked_share >= 1 - MAX_DROPPED_SHARE and self.is_on_pace and self.age_s <= most_age_s

    def __str__(self) -> str:
        points = f"{self.points_a_second:.2f} decode points a second"
        return f"{self.checked_share:.1%} of frames checked, {points}, p95 age {self.age_s:.2f} s"


def play(models: Models, jpegs: Sequence[bytes], streams: int, length_s: float) -> Load:
    reports: list[tuple[float, Session, Report]] = []
    zero_at, lanes = time.monotonic(), min(streams, default_lanes())

    def note(session: Session, report: Report) -> None:
        if isinstance(report, Analysed | Progress | Failed):
            reports.append((time.monotonic() - zero_at, session, report))

    runner = LiveRunner(models, note)
    sources = [partial(played, jpegs, range(lane, streams, lanes), zero_at) for lane in range(lanes)]
    with (
        tempfile.TemporaryDirectory() as folder,
        lane_processes(models.lane_spec, sources, f"ipc://{folder}/lanes", runner.receive, runner.stop),
    ):
        from_s, timer = time.monotonic() - zero_at + SETTLING_S, threading.Timer(SETTLING_S + length_s, runner.stop)
        timer.daemon = True
        timer.start()
        runner.run()
    if failed := next((one for _, _, one in reports if isinstance(one, Failed)), None):
        raise ModelError(f"A stream failed: {failed.reason}")
    counted = [(now_s, session, one) for now_s, session, one in reports if from_s <= now_s <= from_s + length_s]
    analysed = [(now_s, session, one.record.t_s) for now_s, session, one in counted if isinstance(one, Analysed)]
    progress = [one for _, _, one in counted if isinstance(one, Progress)]
    checked, dropped = sum(one.analysed for one in progress), sum(one.dropped for one in progress)
    points = len({(session, t_s) for _, session, t_s in analysed}) / streams / length_s
    # A lane that is far behind reports late, and not that it has dropped anything.
    has_kept_up = checked >= MIN_POINTS_SHARE * FPS * streams * (length_s - 1)
    is_on_pace = has_kept_up and points >= MIN_POINTS_SHARE / models.pace.calm_s
    return Load(checked / max(1, checked + dropped), points, [now_s - t_s for now_s, _, t_s in analysed], is_on_pace)


def most_held(is_held: Callable[[int], bool], most: int) -> int:
    """Doubles the streams until they are not held, and then halves the gap to within an eighth."""
    held, failed = 0, most + 1
    while failed - held > max(1, held // 8):
        streams = min(most, max(1, 2 * held)) if failed > most else (held + failed) // 2
        held, failed = (streams, failed) if is_held(streams) else (held, streams)
    return held

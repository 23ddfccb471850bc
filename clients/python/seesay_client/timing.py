"""A stream's clock, frame rate and pace."""

import math
import time
from collections.abc import Iterable, Iterator

from seesay_client.frames import LiveFrame

ANALYSED_FPS, MAX_FPS = 15, 1000
TICK_S = 1 / 30
MAX_GAP_S = 24 * 3600
# Times that repeat or come out of order put themselves right within this many frames, and go back no further than this.
MOST_STRAYS, STRAY_S = 3, 1.0
NUDGE_S = 1e-4
BEARABLE_LAG_S, LONGEST_PAUSE_S = 0.25, 5.0


class StreamClock:
    """Follows a source's timestamps, shifted wherever they stand still, run backwards or leap."""

    def __init__(self, last_s: float | None = None, step_s: float = TICK_S, max_gap_s: float = MAX_GAP_S) -> None:
        self.last_s, self._step_s, self._max_gap_s = last_s, step_s, max_gap_s
        self._shift_s, self._strays, self._is_new = 0.0, 0, True
        self._due_s, self._skipped_s = (last_s or 0) + step_s, 0.0

    def skip(self, skipped_s: float) -> None:
        """So much was left out before the next time, and that gap is no leap."""
        self._due_s, self._skipped_s = self._due_s + skipped_s, self._skipped_s + skipped_s

    def time(self, source_s: float) -> float:
        t_s, is_new, self._is_new = source_s + self._shift_s, self._is_new, False
        gap_s = math.inf if self.last_s is None else t_s - self.last_s
        min_gap_s, max_gap_s, self._skipped_s = self._skipped_s - STRAY_S, self._skipped_s + self._max_gap_s, 0.0
        if gap_s > max(0, min_gap_s) and (is_new or gap_s <= max_gap_s):  # a new connection may come at any later time
            if not (is_new or self._strays) and gap_s <= STRAY_S:
                self._step_s = max(gap_s, NUDGE_S)
            self._strays = 0
        elif not is_new and min_gap_s <= gap_s <= max_gap_s and self._strays < MOST_STRAYS:
            self._strays, self._due_s, self.last_s = self._strays + 1, self._due_s + self._step_s, t_s - gap_s + NUDGE_S
            return self.last_s
        else:
            t_s, self._shift_s = self._due_s, self._due_s - source_s
        self.last_s, self._due_s = t_s, t_s + self._step_s
        return t_s


class FrameRateCap:
    """Thins a faster stream evenly, and lets all of a jittery one at that rate through."""

    def __init__(self, fps: float = ANALYSED_FPS, burst: float = 4) -> None:
        self._fps, self._burst, self._allowance = fps, burst, burst
        self._t_s: float | None = None

    def admits(self, t_s: float) -> bool:
        if self._t_s is not None:
            self._allowance = min(self._burst, self._allowance + (t_s - self._t_s) * self._fps)
        self._t_s = t_s
        if self._allowance < 1:
            return False
        self._allowance -= 1
        return True


def frame_rate_limit() -> FrameRateCap:
    """Admits no more once a stream has had a second's worth of frames too many."""
    return FrameRateCap(MAX_FPS, MAX_FPS)


class Pacer:
    def __init__(self, *, catches_up: bool) -> None:
        """Without catching up, a late frame delays the rest, as a player's buffer does."""
        self._catches_up, self._zero_at = catches_up, time.monotonic()

    def wait_for(self, t_s: float) -> None:
        early_s = self._zero_at + t_s - time.monotonic()
        if not self._catches_up and not -BEARABLE_LAG_S < early_s < LONGEST_PAUSE_S:
            self._zero_at, early_s = self._zero_at - early_s, 0
        time.sleep(max(0, early_s))


def paced(frames: Iterable[LiveFrame]) -> Iterator[LiveFrame]:
    """Plays a file as a camera would."""
    pacer = Pacer(catches_up=True)
    for frame in frames:
        pacer.wait_for(frame.t_s)
        yield frame

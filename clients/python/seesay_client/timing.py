"""A stream's clock and frame rate."""

import math

ANALYSED_FPS = 15
TICK_S = 1 / 30
MAX_GAP_S = 24 * 3600


class StreamClock:
    """Follows a source's timestamps, shifted wherever they would stand still, run backwards or leap."""

    def __init__(self, last_s: float | None = None) -> None:
        self.last_s = last_s
        self._shift_s = 0.0
        self._max_gap_s = math.inf  # a new connection may come at any later time

    def time(self, source_s: float) -> float:
        if self.last_s is not None and not 0 < source_s + self._shift_s - self.last_s <= self._max_gap_s:
            self._shift_s = self.last_s + TICK_S - source_s
        self._max_gap_s = MAX_GAP_S
        self.last_s = source_s + self._shift_s
        return self.last_s


class FrameRateCap:
    """Thins a faster stream evenly to ANALYSED_FPS, and lets all of a jittery one at that rate through."""

    BURST = 4.0

    def __init__(self) -> None:
        self._allowance = self.BURST
        self._t_s: float | None = None

    def admits(self, t_s: float) -> bool:
        if self._t_s is not None:
            self._allowance = min(self.BURST, self._allowance + (t_s - self._t_s) * ANALYSED_FPS)
        self._t_s = t_s
        if self._allowance < 1:
            return False
        self._allowance -= 1
        return True

"""A stream's state, from how its frames and captions have kept up."""

import logging
import math
import time
from collections import deque
from dataclasses import replace

from seesay_client.messages import RewriterState, State, Status
from seesay_models.events import Progress

log = logging.getLogger(__name__)

STATUS_INTERVAL_S = 2.0
OFFLINE_S = 5.0
# A stream stays behind if more than this share of its last twenty reports, or ten seconds, says so.
JUDGED_REPORTS, BEHIND_SHARE = 20, 0.6


class Health:
    def __init__(self, stream: str) -> None:
        self.status = Status(stream=stream, state="offline", fps=0, dropped=0)
        self.problem: str | None = None
        self._progress: deque[tuple[float, Progress]] = deque()
        self._were_behind: deque[bool] = deque(maxlen=JUDGED_REPORTS)
        self._dropped = self._unreported = self._skipped = 0
        self._decoded_late_at = -math.inf
        self._status_at = time.monotonic()

    @property
    def stays_behind(self) -> bool:
        return self.status.state != "offline" and sum(self._were_behind) > BEHIND_SHARE * JUDGED_REPORTS

    @property
    def is_examined_late(self) -> bool:
        return bool(self._progress) and self._progress[-1][1].captions_late

    def note_dropped(self) -> None:
        """A frame that never reached the worker."""
        self._unreported += 1

    def note_slow_decoding(self, skipped: int) -> None:
        """It says nothing of the worker's load, so it has no part in `stays_behind`."""
        self._skipped, self._decoded_late_at = self._skipped + skipped, time.monotonic()

    def start_afresh(self) -> None:
        self._were_behind.clear()

    def note(self, progress: Progress) -> Progress:
        """Returns it with the frames that the worker never heard of."""
        self._were_behind.append(progress.is_behind or self._unreported > 0)
        progress = replace(progress, dropped=progress.dropped + self._unreported + self._skipped)
        self._unreported = self._skipped = 0
        self._progress.append((time.monotonic(), progress))
        self._dropped += progress.dropped
        return progress

    def news(
        self, now: float, is_closed: bool, rewriter: RewriterState | None, service_problem: str | None
    ) -> Status | None:
        """The status, if it has changed or is due again."""
        while self._progress and now - self._progress[0][0] > OFFLINE_S:
            self._progress.popleft()
        state, last = "offline" if is_closed else self._state(now), self.status
        problem = self.problem or service_problem
        is_same = (state, problem, rewriter) == (last.state, last.problem, last.rewriter or rewriter)
        if is_same and now - self._status_at < STATUS_INTERVAL_S:
            return None
        fps = 0.0 if state == "offline" else self._fps()
        changes = {"state": state, "fps": fps, "dropped": self._dropped, "problem": problem, "rewriter": rewriter}
        self.status, self._status_at = last.model_copy(update=changes), now
        if problem != last.problem or (state != last.state and {state, last.state} != {"live", "behind"}):
            log.info("A stream's state changed.", extra={"stream": last.stream, "state": state, "problem": problem})
        return self.status

    def _state(self, now: float) -> State:
        if not self._progress or self.problem:
            return "offline"
        if self._progress[-1][1].is_frozen:
            return "frozen"
        recent = (report for at, report in self._progress if now - at <= STATUS_INTERVAL_S)
        is_decoded_late = now - self._decoded_late_at <= STATUS_INTERVAL_S
        return "behind" if is_decoded_late or any(report.is_behind for report in recent) else "live"

    def _fps(self) -> float:
        (first_at, _), *later = self._progress
        elapsed_s = later[-1][0] - first_at if later else 0
        return round(sum(report.analysed for _, report in later) / elapsed_s, 1) if elapsed_s else 0.0

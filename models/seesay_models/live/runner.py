"""Steps the pipeline over whichever live streams have decode points waiting."""

import logging
import math
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

from seesay_models import pipeline
from seesay_models.boundaries.decode_points import DecodePoint, MotionEnded
from seesay_models.captions.captioner import Captioner
from seesay_models.events import Closed, Failed, Heard, Listened, Output, Progress, Session, Unheard
from seesay_models.live.backlog import Backlog
from seesay_models.live.lanes import LaneReport
from seesay_models.models import Models
from seesay_models.runtime.scheduler import Request, in_turn

log = logging.getLogger(__name__)

Report = Output | Heard | Listened | Unheard | Progress | Failed | Closed

TURN_S, LATE_S, STUCK_S = 2.0, 3.0, 120.0
# The gateway waits a little longer than this for a stream's last events.
CLOSING_S = 20.0


@dataclass(eq=False)
class _Stream:
    session: Session
    captioner: Captioner
    backlog: Backlog = field(default_factory=Backlog)
    due_at: float = 0.0
    """When it was last served, or began to wait if that is later."""
    closed_at: float = math.inf
    has_failed: bool = False

    @property
    def is_closing(self) -> bool:
        return self.closed_at < math.inf


class LiveRunner:
    """Any thread may hand it what the lanes report. Only the one that calls `run` touches a captioner."""

    def __init__(self, models: Models, report: Callable[[Session, Report], None]) -> None:
        self._models, self._report = models, report
        self._streams: dict[Session, _Stream] = {}
        self._changed = threading.Condition()
        self._stopped = False
        self._step_began_at: float | None = None

    def receive(self, session: Session, report: LaneReport) -> None:
        now = time.monotonic()
        with self._changed:
            if session not in self._streams:
                captioner = Captioner(self._models, partial(self._report, session), session.stream)
                self._streams[session] = _Stream(session, captioner)
            stream = self._streams[session]
            if isinstance(report, Closed):
                stream.closed_at = min(stream.closed_at, now)
            elif isinstance(report, Failed):
                self._fail(stream, report)
            elif isinstance(report, Progress):
                is_late = bool(stream.backlog) and now - stream.backlog.since > LATE_S
                return self._report(session, replace(report, captions_late=is_late, waiting=stream.backlog.count))
            elif not (stream.is_closing or stream.has_failed):
                stream.due_at = stream.due_at if stream.backlog else now
                stream.backlog.add(report, now)
            self._changed.notify()

    @property
    def is_stuck(self) -> bool:
        began_at = self._step_began_at
        return began_at is not None and time.monotonic() - began_at > STUCK_S

    def stop(self) -> None:
        with self._changed:
            self._stopped = True
            self._changed.notify()

    def run(self) -> None:
        """Blocks until `stop`."""
        self._models.hardware.limit_library_threads()
        while True:
            with self._changed:
                self._step_began_at = None
                self._changed.wait_for(lambda: self._stopped or self._has_work())
                if self._stopped:
                    return
                self._step_began_at = time.monotonic()
                self._close_drained()
                ended, points = self._take_work()
            self._step(ended, points)

    def _has_work(self) -> bool:
        return any(stream.backlog or stream.is_closing for stream in self._streams.values())

    def _close_drained(self) -> None:
        now = time.monotonic()
        for stream in self._streams.values():
            if now - stream.closed_at > CLOSING_S:
                stream.backlog.give_up()
        for session in [one.session for one in self._streams.values() if one.is_closing and not one.backlog]:
            del self._streams[session]
            self._report(session, Closed())

    def _take_work(self) -> tuple[dict[_Stream, list[MotionEnded]], dict[_Stream, DecodePoint]]:
        """An ending takes no model, so it waits for no turn."""
        streams = list(self._streams.values())
        if ended := {stream: taken for stream in streams if (taken := stream.backlog.take_ended())}:
            return ended, {}
        requests = (Request(one, one.due_at, one.backlog.head_start_s) for one in streams if one.backlog)
        return {}, {
            one: point for one in in_turn(requests, self._models.hardware.batch) if (point := one.backlog.take_point())
        }

    def _step(self, ended: dict[_Stream, list[MotionEnded]], points: dict[_Stream, DecodePoint]) -> None:
        streams = {stream.captioner: stream for stream in (*ended, *points)}

        def fail(captioner: Captioner, error: Exception) -> None:
            log.error("The stream %s failed.", streams[captioner].session.stream, exc_info=error)
            with self._changed:
                self._fail(streams[captioner], Failed(repr(error)))

        pipeline.end({stream.captioner: taken for stream, taken in ended.items()}, fail)
        offered = {stream.captioner: point for stream, point in points.items()}
        for captioner in pipeline.offer(self._models, offered, self._has_time, fail):
            streams[captioner].due_at = time.monotonic()

    def _has_time(self, is_vague: bool) -> bool:
        """The cheap checks of every stream come before fine wording for any. A vague caption only takes its turn."""
        now = time.monotonic()
        with self._changed:
            waiting = [one for one in self._streams.values() if one.backlog.count]
            if is_vague:
                return all(now - one.due_at < TURN_S for one in waiting)
            return all(now - one.backlog.since < self._models.pace.patience_s for one in waiting)

    def _fail(self, stream: _Stream, failure: Failed) -> None:
        stream.has_failed, stream.backlog = True, Backlog()
        self._report(stream.session, failure)

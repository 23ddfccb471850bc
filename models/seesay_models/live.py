"""Runs many streams in real time: one thread for their frames and one for their decode points, each in batches."""

import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from functools import partial

from seesay_models.events import Closed, Output, Progress, Session
from seesay_models.freezes import FreezeWatch
from seesay_models.models import Models
from seesay_models.picture import Picture
from seesay_models.pipeline import StreamPipeline
from seesay_models.runtime.stages import Job, advance, run_together
from seesay_models.scheduler import Claim, in_turn
from seesay_models.stopwatch import timed

Report = Output | Progress | Closed

# Room for frames that the network delivers in a bunch. Beyond it, the oldest is dropped.
SLOT_PICTURES = 4
PROGRESS_INTERVAL_S = 0.5
LATE_S = 3.0
SILENT_S = 5.0
STUCK_S = 120.0


@dataclass
class _Stream:
    pipeline: StreamPipeline
    slot: deque[Picture] = field(default_factory=lambda: deque(maxlen=SLOT_PICTURES))
    freeze: FreezeWatch = field(default_factory=FreezeWatch)
    pushed_at: float = 0.0
    served_at: float = 0.0
    job: Job | None = None
    job_due_at: float = 0.0
    reported_at: float = 0.0
    analysed: int = 0
    dropped: int = 0
    has_open_events: bool = False
    closing: bool = False
    drained: bool = False


class LiveRunner:
    """`report` is called from both threads."""

    def __init__(self, models: Models, report: Callable[[Session, Report], None]) -> None:
        self._models, self._report = models, report
        self._streams: dict[Session, _Stream] = {}
        self._changed = threading.Condition()
        self._stopped = False
        self._turned_at: dict[object, float] = {}

    def push(self, session: Session, picture: Picture, dropped_before: int = 0) -> None:
        with self._changed:
            if session not in self._streams:
                self._streams[session] = _Stream(self._models.pipeline(partial(self._report, session), session.stream))
            stream = self._streams[session]
            if stream.closing:
                return
            stream.dropped += dropped_before + (len(stream.slot) == SLOT_PICTURES)
            stream.slot.append(picture)
            stream.pushed_at = time.monotonic()
            self._changed.notify_all()

    def close(self, session: Session) -> None:
        """Ends the stream's open events. `Closed` follows their final captions."""
        with self._changed:
            if session in self._streams:
                self._streams[session].closing = True
                self._changed.notify_all()
            else:
                self._report(session, Closed())

    @property
    def is_stuck(self) -> bool:
        return any(time.monotonic() - at > STUCK_S for at in list(self._turned_at.values()))

    def stop(self) -> None:
        with self._changed:
            self._stopped = True
            self._changed.notify_all()

    def run(self) -> None:
        """Blocks until `stop`, and raises whatever either thread raises."""
        with ThreadPoolExecutor(2, initializer=self._models.hardware.limit_library_threads) as pool:
            lanes = [pool.submit(self._repeat, turn) for turn in (self._frame_turn, self._decoder_turn)]
            try:
                wait(lanes, return_when=FIRST_COMPLETED)
            finally:
                self.stop()
        for lane in lanes:
            lane.result()

    def _repeat(self, next_turn: Callable[[], Callable[[], None] | None]) -> None:
        while not self._stopped:
            self._turned_at[next_turn] = time.monotonic()
            with self._changed:
                turn = next_turn()
                if turn is None:
                    self._changed.wait(PROGRESS_INTERVAL_S)
                    continue
            turn()

    def _frame_turn(self) -> Callable[[], None] | None:
        now = time.monotonic()
        due = [
            (session, stream, stream.slot.popleft() if stream.slot else None)
            for session, stream in self._streams.items()
            if stream.slot
            or (stream.closing and not stream.drained)
            or (stream.has_open_events and now - stream.pushed_at > SILENT_S)
        ]
        return partial(self._observe, due) if due else None

    def _observe(self, due: list[tuple[Session, _Stream, Picture | None]]) -> None:
        with timed("frames"):
            run_together(partial(_take, stream.pipeline, picture) for _, stream, picture in due)
        with self._changed:
            for session, stream, picture in due:
                stream.has_open_events = picture is not None
                stream.drained = picture is None and stream.closing and not stream.slot
                if picture is not None:
                    self._count(session, stream, picture)
            self._changed.notify_all()

    def _count(self, session: Session, stream: _Stream, picture: Picture) -> None:
        stream.analysed += 1
        now = time.monotonic()
        if now - stream.reported_at >= PROGRESS_INTERVAL_S:
            waits_s, is_frozen = stream.pipeline.captioner.waits_s(), stream.freeze.is_frozen(picture)
            late = max(waits_s, default=0) > LATE_S
            self._report(session, Progress(stream.analysed, stream.dropped, late, is_frozen, len(waits_s)))
            stream.reported_at, stream.analysed, stream.dropped = now, 0, 0

    def _decoder_turn(self) -> Callable[[], None] | None:
        now, claims = time.monotonic(), list[Claim[_Stream]]()
        for session, stream in list(self._streams.items()):
            captioner = stream.pipeline.captioner
            if stream.job is not None and stream.job.dead:
                stream.job, stream.served_at = None, now
            head_start_s = captioner.urgency_s()
            if stream.job is not None:
                claims.append(Claim(stream, stream.job_due_at, head_start_s or 0, True))
            elif head_start_s is not None:
                claims.append(
                    Claim(stream, max(stream.served_at, now - max(captioner.waits_s(), default=0)), head_start_s, False)
                )
            elif stream.drained:
                del self._streams[session]
                self._report(session, Closed())
        hardware = self._models.hardware
        chosen = in_turn(claims, hardware.batch, hardware.most_jobs)
        return partial(_caption, chosen, (len(claims) - 1) // hardware.batch) if chosen else None


def _take(pipeline: StreamPipeline, picture: Picture | None) -> None:
    return pipeline.finish() if picture is None else pipeline.observe(picture)


def _caption(claims: list[Claim[_Stream]], batches_waiting: int) -> None:
    """Takes them one stage further."""
    jobs = []
    for claim in claims:
        stream = claim.stream
        if stream.job is None:
            stream.job_due_at, stream.job = claim.since, Job(partial(stream.pipeline.captioner.work, batches_waiting))
        jobs.append(stream.job)
    advance(jobs)

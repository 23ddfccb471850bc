"""Many streams' per-frame lanes. They load no torch, and hear nothing from the captions."""

import logging
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from seesay_models.boundaries.decode_points import DecodePoints, Offer
from seesay_models.boundaries.freezes import FreezeWatch
from seesay_models.boundaries.loading import LaneNetworks
from seesay_models.events import Close, Closed, DecodedPicture, Failed, Progress, Session
from seesay_models.runtime.stopwatch import timed

log = logging.getLogger(__name__)

# Room for frames that the network delivers in a bunch. Beyond it they are thinned evenly, which keeps
# their optical flow.
MOST_AT_ONCE, MOST_WHILE_BUSY = 12, 4
PROGRESS_INTERVAL_S = 0.5
SILENT_S = 5.0

LaneReport = Offer | Progress | Failed | Closed


@dataclass
class _Stream:
    points: DecodePoints | None
    """None once it has failed."""
    freeze: FreezeWatch = field(default_factory=FreezeWatch)
    pushed_at: float = 0.0
    reported_at: float = 0.0
    checked: int = 0
    dropped: int = 0


class Lanes:
    def __init__(self, networks: LaneNetworks, report: Callable[[Session, LaneReport], None]) -> None:
        self._networks, self._report = networks, report
        self._streams: dict[Session, _Stream] = {}

    def step(self, arrivals: Sequence[DecodedPicture | Close]) -> None:
        """With all that has come since the last step, which may be nothing."""
        totals = Counter(one.session for one in arrivals if isinstance(one, DecodedPicture))
        waiting = totals.copy()
        for arrival in arrivals:
            session = arrival.session
            if isinstance(arrival, Close):
                self._run(session, DecodePoints.finish)
                self._streams.pop(session, None)
                self._report(session, Closed())
                continue
            if session not in self._streams:
                self._streams[session] = _Stream(self._networks.decode_points())
            waiting[session] -= 1
            stream = self._streams[session]
            most = MOST_WHILE_BUSY if stream.points and stream.points.is_busy else MOST_AT_ONCE
            self._take(arrival, stream, is_dropped=waiting[session] * most % totals[session] >= most)
        now = time.monotonic()
        for session, stream in self._streams.items():
            if now - stream.pushed_at > SILENT_S:
                self._run(session, DecodePoints.finish)

    def _take(self, arrival: DecodedPicture, stream: _Stream, *, is_dropped: bool) -> None:
        session, picture = arrival.session, arrival.picture
        stream.pushed_at = now = time.monotonic()
        stream.dropped += arrival.dropped_before + is_dropped
        stream.checked += picture.held_back + (not is_dropped)
        if is_dropped:
            return

        def observe(points: DecodePoints) -> list[Offer]:
            if now - stream.reported_at >= PROGRESS_INTERVAL_S:
                is_frozen = stream.freeze.is_frozen(picture)
                self._report(session, Progress(stream.checked, stream.dropped, False, is_frozen))
                stream.reported_at, stream.checked, stream.dropped = now, 0, 0
            with timed("frames"):
                return points.observe(picture)

        self._run(session, observe)

    def _run(self, session: Session, work: Callable[[DecodePoints], list[Offer]]) -> None:
        if not ((stream := self._streams.get(session)) and stream.points):
            return
        try:
            offers = work(stream.points)
        except Exception as error:
            log.exception("The stream %s failed in its per-frame lane.", session.stream)
            stream.points = None
            return self._report(session, Failed(repr(error)))
        for offer in offers:
            self._report(session, offer)

"""One connected stream, as the gateway knows it: the worker's reports in, wire messages out."""

import asyncio
import time
import uuid
from collections import deque
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta

from seesay.alerts.alerter import Alerter, Suspect
from seesay.gateway.feed import Feed
from seesay.gateway.health import Health
from seesay.history.teaching import Teaching
from seesay.links import BadImage, DecodingBehind, Preview, SourceLost
from seesay.outputs.metrics import Metrics
from seesay.outputs.rewriter import Rewriter
from seesay.store.log import Entry
from seesay.workers.pool import Worker
from seesay_client.messages import NOT_EXAMINED, Caption, Error, EventEnd, EventStart, Region
from seesay_client.timing import StreamClock
from seesay_models.events import Captioned, Closed, Ended, Progress, Session, Sighted, Started
from seesay_models.picture import Region as WorkerRegion
from seesay_models.sights import Sight, key_sight

REMEMBERED_SIGHTS = 64


@dataclass(frozen=True)
class Readers:
    """Those that every stream's reports pass through."""

    feed: Feed
    teaching: Teaching
    alerter: Alerter
    metrics: Metrics
    rewriter: Rewriter | None = None


@dataclass
class _Open:
    suspect: Suspect
    sights: deque[Sight] = field(default_factory=lambda: deque(maxlen=REMEMBERED_SIGHTS))
    said: Captioned | None = None


def end_message(start: EventStart, seq: int, end_s: float, text: str, confidence: float) -> EventEnd:
    return EventEnd(
        **start.model_dump(exclude={"type", "seq"}),
        seq=seq,
        end_s=end_s,
        end_time=start.start_time + timedelta(seconds=end_s - start.start_s),
        text=text or NOT_EXAMINED,
        confidence=confidence,
    )


class LiveStream:
    def __init__(self, session: Session, readers: Readers, last_s: float | None) -> None:
        self.session, self.name = session, session.stream
        self.clock, self.health = StreamClock(last_s), Health(session.stream)
        self.worker: Worker | None = None
        self.worker_problem: str | None = None
        self.has_moved = asyncio.Event()
        self.preview = b""
        self.ingest: asyncio.Task[None] | None = None
        self.closing = False
        self.drained, self.gone = asyncio.Event(), asyncio.Event()
        self._readers, self._feed = readers, readers.feed
        self._open: dict[int, _Open] = {}
        self._anchor = (last_s or 0.0, datetime.now(UTC))
        self._newest: tuple[float, float] | None = None

    def note_time(self, t_s: float, age_s: float = 0) -> None:
        if self._newest is None or t_s > self._newest[0]:
            self._newest = t_s, time.monotonic() - age_s

    def now_s(self, most_ahead_s: float) -> float | None:
        return self._newest[0] + min(time.monotonic() - self._newest[1], most_ahead_s) if self._newest else None

    def note_frame(self, t_s: float, image: bytes, age_s: float = 0) -> None:
        self._anchor, self.preview = (t_s, datetime.now(UTC) - timedelta(seconds=age_s)), image
        self.health.problem = None
        self.note_time(t_s, age_s)

    def receive(self, report: object) -> None:
        match report:
            case Started() if self._feed.takes_events:
                self._start(report)
            case Sighted(number, sight) if event := self._open.get(number):
                if event.sights and event.sights[-1].t_s == sight.t_s:
                    event.sights.pop()
                event.sights.append(sight)
                self._readers.alerter.see(event.suspect, sight)
            case Captioned(number) if event := self._open.get(number):
                self._caption(event, report)
            case Ended(number) if event := self._open.pop(number, None):
                self._end(event, report)
            case Progress():
                self._readers.metrics.note_progress(self.name, self.health.note(report))
                self.update_status()
            case Preview(t_s, jpeg, age_s):
                self.clock.last_s = t_s
                self.note_frame(t_s, jpeg, age_s)
            case DecodingBehind(skipped):
                self.health.note_slow_decoding(skipped)
            case SourceLost(reason):
                self.health.problem = reason
            case BadImage(reason):
                self.preview = b""
                self.complain("bad_image", reason)
            case Closed():
                self.drained.set()

    def count_uncaptioned(self) -> int:
        return sum(event.said is None for event in self._open.values())

    def complain(self, code: str, message: str) -> None:
        self._feed.publish(Error(stream=self.name, code=code, message=message))

    def abandon_events(self) -> None:
        """Ends open events with their last caption, for when the worker no longer can."""
        for number, event in list(self._open.items()):
            start = event.suspect.start
            said = event.said or Captioned(number, start.start_s, "", 0.0)
            region = WorkerRegion(**start.region.model_dump())
            self.receive(Ended(number, start.start_s, said.t_s, region, said.text, said.confidence, said.gist))

    def update_status(self) -> None:
        rewriter = self._readers.rewriter.state if self._readers.rewriter else None
        problem = self._feed.problem or self.worker_problem
        if status := self.health.news(time.monotonic(), self.drained.is_set(), rewriter, problem):
            self._readers.metrics.note_status(status)
            self._feed.publish(status)

    def _time_of(self, t_s: float) -> datetime:
        return self._anchor[1] + timedelta(seconds=t_s - self._anchor[0])

    def _start(self, started: Started) -> None:
        continued = None if started.continues is None else self._open.get(started.continues)
        start = EventStart(
            stream=self.name,
            event_id=uuid.uuid4().hex,
            seq=self._feed.next_seq(),
            start_s=started.start_s,
            start_time=self._time_of(started.start_s),
            region=Region(**started.region._asdict()),
            continues=continued.suspect.start.event_id if continued else None,
        )
        self._open[started.number] = _Open(
            Suspect(start, started.jpeg, continued.suspect.fired if continued else set())
        )
        self._feed.publish(Entry(start, started.jpeg))

    def _caption(self, event: _Open, said: Captioned) -> None:
        event.said, start = said, event.suspect.start
        text = self._worded(event, said, said.t_s)
        known = start.model_dump(include={"stream", "event_id", "start_s"})
        self._feed.publish(
            Caption(**known, seq=self._feed.next_seq(), t_s=said.t_s, text=text, confidence=said.confidence)
        )
        self._readers.metrics.note_caption(self.name, (datetime.now(UTC) - self._time_of(said.t_s)).total_seconds())

    def _end(self, event: _Open, said: Ended) -> None:
        text = self._worded(event, said, said.end_s) if said.text else ""
        start = event.suspect.start.model_copy(update={"region": Region(**said.region._asdict())})
        final = end_message(start, self._feed.next_seq(), said.end_s, text, said.confidence)
        jpeg = key_sight(event.sights, said.text).jpeg if event.sights else b""
        sights = [replace(sight, jpeg=b"") for sight in event.sights]
        self._feed.publish(Entry(final, jpeg, sights, said.gist, is_taught=text != said.text))

    def _worded(self, event: _Open, said: Captioned | Ended, t_s: float) -> str:
        """In a person's words, if they have taught any for this. Rules hear both wordings."""
        taught = self._readers.teaching.wording(self.name, event.sights, said.gist, is_final=isinstance(said, Ended))
        if taught:
            self._readers.alerter.hear(event.suspect, t_s, taught, 1.0)
        self._readers.alerter.hear(event.suspect, t_s, said.text, said.confidence)
        return taught or said.text

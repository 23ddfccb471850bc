"""One connected stream, as the gateway knows it: the worker's reports in, wire messages out."""

import asyncio
import logging
import time
import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any

from seesay.facts import fields_of
from seesay.ingest.images import decode_image
from seesay.ipc.links import BadImage, CodedFrame, DecodingBehind, Packets, Preview, SourceLost
from seesay.store.log import Entry
from seesay.streams.health import Health
from seesay.streams.lateness import Lateness
from seesay.streams.occupancy import Occupancy
from seesay.streams.readers import OpenEvent, OpenUtterance, Readers
from seesay.streams.utterances import ending, extend, opened
from seesay.workers.pool import Worker
from seesay_client.frames import InputError
from seesay_client.messages import NOT_EXAMINED, Caption, Error, EventEnd, EventStart, Region
from seesay_client.timing import StreamClock
from seesay_models.events import (
    Analysed,
    Captioned,
    Closed,
    Ended,
    Failed,
    Heard,
    InView,
    Listened,
    Progress,
    Session,
    Started,
    Unheard,
)
from seesay_models.picture import Region as WorkerRegion
from seesay_models.picture import key_frame
from seesay_models.records import FrameRecord
from seesay_models.zones import Zone, blurred_outside, masking

log = logging.getLogger(__name__)


@dataclass
class _Open(OpenEvent):
    first_jpeg: bytes
    analysed: list[FrameRecord] = field(default_factory=list)
    kept: list[FrameRecord] = field(default_factory=list)
    """Those that the rules were shown, for a trial to see the same."""
    said: Captioned | None = None

    def key_frame(self, key_s: float | None) -> bytes:
        if key_s is None or not self.pictures:
            return self.analysed[-1].jpeg if self.analysed else self.first_jpeg
        return self.pictures[min(self.pictures, key=lambda t_s: abs(t_s - key_s))].jpeg


def end_message(
    start: EventStart, seq: int, end_s: float, text: str, confidence: float, facts: dict[str, Any]
) -> EventEnd:
    """An event with no text was not examined."""
    return EventEnd(
        **start.model_dump(exclude={"type", "seq"}),
        seq=seq,
        end_s=end_s,
        end_time=start.start_time + timedelta(seconds=end_s - start.start_s),
        text=text or NOT_EXAMINED,
        confidence=confidence,
        examined=bool(text),
        **facts,
    )


class LiveStream:
    def __init__(
        self,
        session: Session,
        readers: Readers,
        last_s: float | None,
        zones: Mapping[str, tuple[Zone, ...]] | None = None,
    ) -> None:
        self._zones = {} if zones is None else zones
        self.occupancy, self.last_event_id = Occupancy(), ""
        self.session, self.name = session, session.stream
        self.clock, self.health = StreamClock(last_s), Health(session.stream)
        self.worker: Worker | None = None
        self.worker_problem: str | None = None
        self.has_moved = asyncio.Event()
        self.preview = b""
        self.listened_s: float | None = None
        self.ingest: asyncio.Task[None] | None = None
        self.closing = self.has_failed = False
        self.drained, self.gone = asyncio.Event(), asyncio.Event()
        self._readers, self._feed = readers, readers.feed
        self._open: dict[int, _Open] = {}
        self._utterance: OpenUtterance | None = None
        self._lateness = Lateness(partial(readers.metrics.note_first_caption, self.name))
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

    def record_image(self, t_s: float, image: bytes) -> None:
        self._record([CodedFrame(t_s, image, zones=self._zones.get(self.name, ()))])

    def receive(self, report: object) -> None:
        match report:
            case Started() if self._feed.takes_events:
                self._start(report)
            case Analysed(number, record) if event := self._open.get(number):
                self._note_record(event, record)
            case Captioned(number) if event := self._open.get(number):
                self._caption(event, report)
            case Ended(number) if event := self._open.pop(number, None):
                self._end(event, report if report.examined else replace(report, text="", confidence=0.0))
            case Heard():
                self._transcribe(report if self._feed.takes_events else replace(report, words=()))
            case Listened(t_s):
                self.listened_s = t_s
            case Unheard(reason):
                self.complain("speech", reason)
            case Progress():
                self._readers.metrics.note_progress(self.name, self.health.note(report))
                self.update_status()
            case InView():
                for arrival in self.occupancy.note_view(report):
                    if self._readers.arrivals:
                        self._readers.arrivals.note_arrival(self.name, self._time_of(arrival.t_s), *arrival[1:])
            case Packets(frames):
                self._record(frames)
            case Preview(t_s, jpeg, age_s):
                if report.is_recorded:
                    self.record_image(t_s, jpeg)
                self.clock.last_s = t_s
                self.note_frame(t_s, jpeg, age_s)
            case DecodingBehind(skipped):
                self.health.note_slow_decoding(skipped)
            case SourceLost(reason):
                self.health.problem = reason
            case BadImage(reason):
                self.preview = b""
                self.complain("bad_image", reason)
            case Failed(reason):
                log.error("A stream failed, and starts afresh.", extra={"stream": self.name, "reason": reason})
                self.has_failed = True
                self.abandon_events()
            case Closed():
                self.drained.set()

    def part_with_events(self) -> "LiveStream":
        """Before a move. What it returns ends the open events, and starts those that the worker has yet to examine."""
        earlier = LiveStream(self.session, self._readers, self.clock.last_s, self._zones)
        earlier.worker, earlier._anchor, earlier.preview = self.worker, self._anchor, self.preview
        earlier._open, self._open = self._open, earlier._open
        earlier._utterance, self._utterance = self._utterance, None
        earlier._lateness, self._lateness = self._lateness, earlier._lateness
        return earlier

    def count_uncaptioned(self) -> int:
        return sum(event.said is None for event in self._open.values())

    def complain(self, code: str, message: str) -> None:
        self._feed.publish(Error(stream=self.name, code=code, message=message))

    def abandon_events(self) -> None:
        """Ends open events with their last caption, and the open utterance, for when the worker no longer can."""
        if self._utterance:
            self._transcribe(ending(self._utterance.said))
        for number, event in list(self._open.items()):
            start = event.start
            said = event.said or Captioned(number, start.start_s, "", 0.0)
            region = WorkerRegion(**start.region.model_dump())
            told = said.text, said.confidence, said.topic, said.facts
            self.receive(Ended(number, start.start_s, said.t_s, region, *told, examined=event.said is not None))

    def update_status(self) -> None:
        rewriter = self._readers.rewriter.state if self._readers.rewriter else None
        problem = self._feed.problem or self.worker_problem
        if status := self.health.news(time.monotonic(), self.drained.is_set(), rewriter, problem):
            self._readers.metrics.note_status(status)
            self._feed.publish(status)

    def _record(self, frames: list[CodedFrame]) -> None:
        if self._readers.recorder:
            self._readers.recorder.note_frames(self.name, frames)

    def _time_of(self, t_s: float) -> datetime:
        return self._anchor[1] + timedelta(seconds=t_s - self._anchor[0])

    def _transcribe(self, heard: Heard) -> None:
        if not heard.words and not (self._utterance and heard.ends_utterance):
            return
        utterance = self._utterance or OpenUtterance(opened(self.name, heard, self._time_of(heard.words[0].start_s)))
        self._utterance = None if heard.ends_utterance else utterance
        self._feed.publish(extend(utterance.said, heard, self._feed.next_seq()))
        if heard.words:
            self._readers.alerter.hear_speech(utterance, self._picture)

    def _picture(self) -> bytes:
        """The newest, as a key frame. The last that was analysed can be of long ago."""
        try:
            pixels, zones = decode_image(self.preview), masking(self._zones.get(self.name, ()))
        except InputError:
            return self.occupancy.jpeg
        return key_frame(blurred_outside(pixels, zones) if zones else pixels)

    def _start(self, started: Started) -> None:
        continued = None if started.continues is None else self._open.get(started.continues)
        start = EventStart(
            stream=self.name,
            event_id=uuid.uuid4().hex,
            seq=self._feed.next_seq(),
            start_s=started.start_s,
            start_time=self._time_of(started.start_s),
            region=Region(**started.region._asdict()),
            continues=continued.start.event_id if continued else None,
        )
        # A change point is found late, so an event's first frames may have been analysed as those of the one before.
        pictures = {
            one.t_s: one
            for other in self._open.values()
            for one in other.analysed
            if one.t_s >= started.start_s or one is other.analysed[-1]
        }
        self.last_event_id = start.event_id
        self._lateness.start(started, start.start_time, self._open)
        self._open[started.number] = _Open(start, continued.fired if continued else set(), pictures, started.jpeg)
        self._feed.publish(Entry(start, started.jpeg))

    def _note_record(self, event: _Open, record: FrameRecord) -> None:
        if event.analysed and event.analysed[-1].t_s == record.t_s:
            event.analysed.pop()
        event.analysed.append(record)
        event.pictures[record.t_s] = record
        self.occupancy.note_record(record)
        self._show_to_rules(event, record)

    def _show_to_rules(self, event: _Open, record: FrameRecord) -> None:
        if record.is_news(event.kept):
            event.kept.append(record.without_pictures())
            self._readers.alerter.see(event, record)

    def _caption(self, event: _Open, said: Captioned) -> None:
        event.said = said
        self._lateness.caption(said.number)
        if taught := self._readers.teaching.wording(self.name, event.analysed, said):
            self._show_to_rules(event, replace(event.analysed[-1], claims={taught: 1.0}, caption=taught))
        caption = Caption(
            **event.start.model_dump(include={"stream", "event_id", "start_s"}),
            seq=self._feed.next_seq(),
            t_s=said.t_s,
            text=taught or said.text,
            confidence=said.confidence,
            **fields_of(said.facts),
        )
        self._feed.publish(Entry(caption, topic=said.topic, own_text=said.text if taught else None))
        self._readers.metrics.note_caption(self.name, (datetime.now(UTC) - self._time_of(said.t_s)).total_seconds())

    def _end(self, event: _Open, said: Ended) -> None:
        taught = self._readers.teaching.wording(self.name, event.analysed, said)
        jpeg = event.key_frame(said.key_s)
        self._readers.alerter.hear(event, said, taught, jpeg)
        start = event.start.model_copy(update={"region": Region(**said.region._asdict())})
        seq, facts = self._feed.next_seq(), fields_of(said.facts)
        final = end_message(start, seq, said.end_s, taught or said.text, said.confidence, facts)
        analysed = [record.without_pictures() for record in event.analysed]
        self._feed.publish(Entry(final, jpeg, said.topic, said.text if taught else None, analysed, event.kept))
        self._lateness.end(said)
        if not final.examined:
            self._readers.metrics.note_unexamined(self.name)
        elif self._readers.rewriter and event.pictures and not taught:
            self._readers.rewriter.note_final(OpenEvent(event.start, event.fired, event.pictures), said)

"""One connected stream, as the gateway knows it: the worker's reports in, wire messages out."""

import asyncio
import time
import uuid
from collections import deque
from datetime import UTC, datetime, timedelta

from seesay.gateway.feed import Feed
from seesay.links import BadImage, Preview
from seesay_client.messages import Caption, Error, EventEnd, EventStart, Region, State, Status
from seesay_client.timing import StreamClock
from seesay_models.events import Captioned, Closed, Ended, Progress, Session, Started

STATUS_INTERVAL_S = 2.0
OFFLINE_S = 5.0


def end_message(start: EventStart, seq: int, end_s: float, text: str, confidence: float) -> EventEnd:
    return EventEnd(
        **start.model_dump(exclude={"type", "seq"}),
        seq=seq,
        end_s=end_s,
        end_time=start.start_time + timedelta(seconds=end_s - start.start_s),
        text=text,
        confidence=confidence,
    )


class LiveStream:
    def __init__(self, session: Session, feed: Feed, last_s: float | None) -> None:
        self.session, self.name = session, session.stream
        self.clock = StreamClock(last_s)
        self.preview = b""
        self.closing = False
        self.drained, self.gone = asyncio.Event(), asyncio.Event()
        self.status = Status(stream=self.name, state="offline", fps=0, dropped=0)
        self._feed = feed
        self._starts: dict[int, EventStart] = {}
        self._captions: dict[int, Captioned] = {}
        self._anchor = (last_s or 0.0, datetime.now(UTC))
        self._progress: deque[tuple[float, Progress]] = deque()
        self._dropped = 0
        self._status_at = time.monotonic()

    def note_frame(self, t_s: float, image: bytes) -> None:
        self._anchor, self.preview = (t_s, datetime.now(UTC)), image

    def receive(self, report: object) -> None:
        match report:
            case Started():
                self._start(report)
            case Captioned(number, t_s, text, confidence) if number in self._starts:
                self._captions[number] = report
                known = self._starts[number].model_dump(include={"stream", "event_id", "start_s"})
                self._feed.publish(
                    Caption(**known, seq=self._feed.next_seq(), t_s=t_s, text=text, confidence=confidence)
                )
            case Ended(number, _, end_s, region, text, confidence) if number in self._starts:
                start = self._starts.pop(number).model_copy(update={"region": Region(**region._asdict())})
                self._captions.pop(number, None)
                self._feed.publish(end_message(start, self._feed.next_seq(), end_s, text, confidence))
            case Progress():
                self._progress.append((time.monotonic(), report))
                self._dropped += report.dropped
                self.update_status()
            case Preview(t_s, jpeg):
                self.clock.last_s = t_s
                self.note_frame(t_s, jpeg)
            case BadImage(reason):
                self.preview = b""
                self.complain("bad_image", reason)
            case Closed():
                self.drained.set()

    def complain(self, code: str, message: str) -> None:
        self._feed.publish(Error(stream=self.name, code=code, message=message))

    def abandon_events(self) -> None:
        """Ends open events with their last caption, for when the worker no longer can."""
        for number, start in self._starts.items():
            last = self._captions.get(number, Captioned(number, start.start_s, "", 0.0))
            self._feed.publish(end_message(start, self._feed.next_seq(), last.t_s, last.text, last.confidence))
        self._starts.clear()
        self._captions.clear()

    def update_status(self) -> None:
        now = time.monotonic()
        while self._progress and now - self._progress[0][0] > OFFLINE_S:
            self._progress.popleft()
        recent = [report for at, report in self._progress if now - at <= STATUS_INTERVAL_S]
        state: State = "live"
        if not self._progress or self.drained.is_set():
            state = "offline"
        elif any(report.dropped or report.captions_late for report in recent):
            state = "behind"
        if state != self.status.state or now - self._status_at >= STATUS_INTERVAL_S:
            fps = 0.0 if state == "offline" else self._fps()
            self.status, self._status_at = (
                Status(stream=self.name, state=state, fps=fps, dropped=self._dropped),
                now,
            )
            self._feed.publish(self.status)

    def _fps(self) -> float:
        (first_at, _), *later = self._progress
        elapsed_s = later[-1][0] - first_at if later else 0
        return round(sum(report.analysed for _, report in later) / elapsed_s, 1) if elapsed_s else 0.0

    def _start(self, started: Started) -> None:
        anchor_s, anchor_time = self._anchor
        continued = None if started.continues is None else self._starts.get(started.continues)
        self._starts[started.number] = message = EventStart(
            stream=self.name,
            event_id=uuid.uuid4().hex,
            seq=self._feed.next_seq(),
            start_s=started.start_s,
            start_time=anchor_time + timedelta(seconds=started.start_s - anchor_s),
            region=Region(**started.region._asdict()),
            continues=continued.event_id if continued else None,
        )
        self._feed.publish(message)

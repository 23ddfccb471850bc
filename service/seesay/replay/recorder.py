"""Holds each stream's frames until it is known which of them are events', and has those written."""

import asyncio
import logging
import math
import pickle
import time
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

from sqlalchemy.exc import OperationalError

from seesay.ipc.links import CodedFrame
from seesay.replay.mp4 import write_mp4
from seesay.replay.tape import Tape
from seesay.store.videos import Videos
from seesay.streams.feed import Feed
from seesay.workers.local import run_ingest
from seesay_client.messages import Alert, EventEnd, EventStart, Message, Status

log = logging.getLogger(__name__)

MARGIN_S = 3.0
# An event is announced some seconds after its start, and under overload up to a minute after.
USUAL_KEPT_S, KEPT_WHILE_BEHIND_S, LONGEST_KEPT_S = 15.0, 70.0, 180.0
SILENT_S, TICK_S, STOPPING_S = 3.0, 0.25, 5.0
MOST_QUEUED_BYTES = 256 * 2**20
# Captions go before video, except that of an alert.
NICENESS = 10


@dataclass
class _Recording:
    stream: str
    from_s: float
    to_s: float = math.inf
    has_alert: bool = False
    frames: list[CodedFrame] | None = None
    """Once it has been cut from its tape."""

    @property
    def size_bytes(self) -> int:
        return sum(len(frame.data) for frame in self.frames or ())


class Recorder:
    def __init__(self, videos: Videos, feed: Feed) -> None:
        self._videos, self._feed = videos, feed
        self._tapes: defaultdict[str, Tape] = defaultdict(Tape)
        self._behind_at: dict[str, float] = {}
        self._recordings: dict[str, _Recording] = {}
        self._has_cuts = asyncio.Event()
        self._is_stopping = False

    def is_recording(self, event_id: str) -> bool:
        return event_id in self._recordings

    def count_waiting(self) -> int:
        return sum(one.frames is not None for one in self._recordings.values())

    def note_frames(self, stream: str, frames: Iterable[CodedFrame]) -> None:
        for frame in frames:
            self._tapes[stream].add(frame)

    def start_afresh(self, stream: str) -> None:
        """A new connection's clock may be behind the last one's, and its zones may hide more."""
        self._cut_what_is_whole(ended=stream)
        self._tapes.pop(stream, None)
        self._behind_at.pop(stream, None)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._follow())
            tasks.create_task(self._write_cuts())
            while True:
                self._cut_what_is_whole()
                self._trim_tapes()
                await asyncio.sleep(TICK_S)

    async def finish(self) -> None:
        """Once the streams have closed."""
        self._is_stopping = True
        with suppress(TimeoutError):
            async with asyncio.timeout(STOPPING_S):
                await asyncio.sleep(0)  # for their last messages
                while any(one.to_s < math.inf for one in self._recordings.values()):  # noqa: ASYNC110
                    await asyncio.sleep(TICK_S / 5)

    async def _follow(self) -> None:
        async for message in self._feed.follow_always():
            self._note(message)

    def _note(self, message: Message) -> None:
        match message:
            case EventStart(stream=stream) if stream in self._tapes:
                self._recordings[message.event_id] = _Recording(stream, message.start_s - MARGIN_S)
            case EventEnd() if recording := self._recordings.get(message.event_id):
                recording.to_s = message.end_s + MARGIN_S
            case Alert() if recording := self._recordings.get(message.event_id):
                recording.has_alert = True
            case Status(stream=stream, state="behind") if stream in self._tapes:
                self._behind_at[stream] = time.monotonic()

    def _cut_what_is_whole(self, ended: str | None = None) -> None:
        for event_id, one in list(self._recordings.items()):
            if one.frames is not None:
                continue
            tape = self._tapes.get(one.stream)
            if tape is None or tape.newest_s - one.from_s > LONGEST_KEPT_S:
                del self._recordings[event_id]
            elif one.to_s < math.inf and (
                tape.newest_s >= one.to_s or self._is_stopping or one.stream == ended or _silent_s(tape) > SILENT_S
            ):
                one.frames = tape.cut(one.from_s, one.to_s)
                self._has_cuts.set()
                self._shed()

    def _shed(self) -> None:
        queued = [(key, one) for key, one in self._recordings.items() if one.frames]
        excess_bytes = sum(one.size_bytes for _, one in queued) - MOST_QUEUED_BYTES
        for event_id, one in sorted(queued, key=lambda item: item[1].has_alert):
            if excess_bytes > 0:
                excess_bytes -= one.size_bytes
                del self._recordings[event_id]
                log.warning("There is no time to write an event's video.", extra={"event_id": event_id})

    def _trim_tapes(self) -> None:
        wanted_s: dict[str, float] = {}
        for one in self._recordings.values():
            if one.frames is None:
                wanted_s[one.stream] = min(one.from_s, wanted_s.get(one.stream, math.inf))
        for stream, tape in list(self._tapes.items()):
            was_behind = time.monotonic() - self._behind_at.get(stream, -math.inf) < KEPT_WHILE_BEHIND_S
            kept_from_s = tape.newest_s - (KEPT_WHILE_BEHIND_S if was_behind else USUAL_KEPT_S)
            tape.forget_before(min(kept_from_s, wanted_s.get(stream, math.inf)))
            if _silent_s(tape) > KEPT_WHILE_BEHIND_S:
                del self._tapes[stream]
                self._behind_at.pop(stream, None)

    async def _write_cuts(self) -> None:
        while True:
            await self._has_cuts.wait()
            self._has_cuts.clear()
            while cuts := [item for item in self._recordings.items() if item[1].frames is not None]:
                event_id, recording = max(cuts, key=lambda item: item[1].has_alert)
                try:
                    await self._write(event_id, recording)
                except (OSError, OperationalError) as error:
                    reason = str(getattr(error, "orig", error))
                    log.warning("An event's video cannot be written.", extra={"event_id": event_id, "reason": reason})
                self._recordings.pop(event_id, None)

    async def _write(self, event_id: str, recording: _Recording) -> None:
        """The frames go by a file, since handing them to a process would hold up the gateway."""
        if not (frames := recording.frames):
            return
        await asyncio.to_thread(self._videos.make_room, 2 * recording.size_bytes)
        start_s = max(recording.from_s, min(frame.t_s for frame in frames))
        with self._videos.scratch(event_id) as (frames_file, unfinished):
            await asyncio.to_thread(lambda: frames_file.write_bytes(pickle.dumps(frames)))
            if await run_ingest(write_mp4, frames_file, start_s, unfinished, NICENESS * (not recording.has_alert)):
                raise OSError("Its frames cannot be put into an MP4.")
            await asyncio.to_thread(self._videos.add, event_id, start_s, unfinished)


def _silent_s(tape: Tape) -> float:
    return time.monotonic() - tape.fed_at

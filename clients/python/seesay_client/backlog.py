"""A camera's packets, read as they come and apart from decoding, so that a slow decoder can skip to the present."""

import atexit
import threading
import time
from collections import deque
from collections.abc import Generator, Iterator
from contextlib import closing
from typing import Final, NamedTuple

import av

BEARABLE_WAIT_S = 1.0
# What the network held up and then delivered at once may take this much longer, if it is decoded in real time.
LONGEST_BURST_S = 4.0
MOST_BYTES, MOST_PACKETS = 64 * 2**20, 8192
# RTMP announces a change of the encoder's settings once, beside a packet.
NEW_SETTINGS: Final = "new_extradata"


class Arrival(NamedTuple):
    packet: av.Packet
    at: float
    """On the monotonic clock."""
    t_s: float = 0.0
    """Its decoding time."""
    skipped: int = 0
    """How many packets were left out just before it."""
    skipped_s: float = 0.0
    is_late: bool = False


class Backlog:
    """One thread offers packets and never waits. Another iterates, and is moved on to a key frame when it is late."""

    def __init__(self) -> None:
        self._waiting: deque[Arrival] = deque()
        self._changed = threading.Condition()
        self._bytes = self._key_frames = self._skipped = 0
        self._skipped_from_s = 0.0
        self._settings: av.packet.PacketSideData | None = None
        self._needs_key_frame = self.has_ended = False

    def offer(self, packet: av.Packet, t_s: float) -> None:
        with self._changed:
            self._waiting.append(Arrival(packet, time.monotonic(), t_s))
            self._bytes, self._key_frames = self._bytes + packet.size, self._key_frames + packet.is_keyframe
            if self._is_full:
                self._skip_to_newest_key_frame()
            self._needs_key_frame = self._is_full or (self._needs_key_frame and not packet.is_keyframe)
            while self._needs_key_frame and self._waiting:
                self._skip()
            self._changed.notify()

    def end(self, *, discards: bool = False) -> None:
        with self._changed:
            self.has_ended = True
            while discards and self._waiting:
                self._skip()
            self._changed.notify()

    def __iter__(self) -> Iterator[Arrival]:
        last: Arrival | None = None
        due_at = 0.0
        while True:
            with self._changed:
                had_caught_up = not self._waiting
                self._changed.wait_for(lambda: self._waiting or self.has_ended)
                if not self._waiting:
                    return
                first = self._waiting[0]
                in_step_at = first.at if had_caught_up or last is None else due_at + first.t_s - last.t_s
                due_at = min(max(first.at, in_step_at), first.at + LONGEST_BURST_S)
                if is_late := time.monotonic() - due_at > BEARABLE_WAIT_S:
                    self._skip_to_newest_key_frame()
                last = self._take(is_late)
            if last.skipped:
                due_at = last.at
            elif self.has_ended and time.monotonic() - due_at > LONGEST_BURST_S:
                return  # no key frame will come, and the camera may be back already
            yield last

    @property
    def _is_full(self) -> bool:
        return len(self._waiting) > 1 and (self._bytes > MOST_BYTES or len(self._waiting) > MOST_PACKETS)

    def _skip_to_newest_key_frame(self) -> None:
        while self._key_frames > self._waiting[0].packet.is_keyframe:
            self._skip()

    def _skip(self) -> None:
        arrival = self._pop()
        if not self._skipped:
            self._skipped_from_s = arrival.t_s
        self._skipped += 1
        if arrival.packet.has_sidedata(NEW_SETTINGS):
            self._settings = arrival.packet.get_sidedata(NEW_SETTINGS)

    def _take(self, is_late: bool) -> Arrival:
        arrival, skipped, settings = self._pop(), self._skipped, self._settings
        self._skipped, self._settings = 0, None
        if settings and not arrival.packet.has_sidedata(NEW_SETTINGS):
            arrival.packet.set_sidedata(settings)
        skipped_s = arrival.t_s - self._skipped_from_s if skipped else 0.0
        return arrival._replace(skipped=skipped, skipped_s=skipped_s, is_late=is_late)

    def _pop(self) -> Arrival:
        arrival = self._waiting.popleft()
        self._bytes -= arrival.packet.size
        self._key_frames -= arrival.packet.is_keyframe
        return arrival


class Reader:
    """Fills a backlog from a thread of its own. Iterating raises what reading raised, after the last packet."""

    def __init__(self, timed_packets: Generator[tuple[av.Packet, float]]) -> None:
        self._backlog = Backlog()
        self._error: Exception | None = None
        self._thread = threading.Thread(target=self._read, args=[timed_packets], daemon=True)
        self._thread.start()
        atexit.register(self.close)

    def __iter__(self) -> Iterator[Arrival]:
        yield from self._backlog
        if self._error:
            raise self._error

    def close(self) -> None:
        """Waits for the read that is under way: FFmpeg crashes if its input is closed beneath it."""
        self._backlog.end(discards=True)
        self._thread.join()
        atexit.unregister(self.close)

    def _read(self, timed_packets: Generator[tuple[av.Packet, float]]) -> None:
        try:
            with closing(timed_packets):
                for packet, t_s in timed_packets:
                    if self._backlog.has_ended:
                        break
                    self._backlog.offer(packet, t_s)
        except Exception as error:
            self._error = error
        finally:
            self._backlog.end()

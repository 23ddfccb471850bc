"""The process that plays a feed's segments on to an RTMP address, with CEA-608 captions in the pictures.

It is apart from the ingest process because PyAV stops every thread while it connects.
"""

import io
import math
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import av
import zmq

from seesay.broadcast import sei
from seesay.broadcast.fmp4 import codec_of
from seesay.broadcast.segments import Segment, with_data
from seesay.broadcast.timeline import TICKS_A_SECOND
from seesay.fields import Track
from seesay.ipc.links import BroadcastProblem, Links
from seesay.subtitles.cea608 import SLOTS_A_SECOND, Encoder
from seesay.subtitles.cues import Cue
from seesay_client.ffmpeg_proxy_bypass import proxy_hidden
from seesay_client.network import TIMEOUT_S, Remote, ffmpeg_options, rtmp_login_advice, rtmp_url
from seesay_models.events import Session
from seesay_models.runtime.parent import follow_parent

# The schedule is kept through this much jitter. Video that is later than the second is skipped.
JITTER_S, TOO_LATE_S = 1.0, 8.0
RECENT_SEGMENTS = 15
FLV_OPTIONS = {
    "flvflags": "no_duration_filesize",
    "flush_packets": "1",
    "max_interleave_delta": "500000",
    "rw_timeout": str(round(TIMEOUT_S * 1e6)),
}
CARRIES_CAPTIONS = "The feed has captions of its own, which go on untouched. Set replace_captions to send Seesay's."


@dataclass(frozen=True)
class Destination:
    remote: Remote
    delay_s: float
    track: Track
    replaces_captions: bool


@dataclass(frozen=True)
class Arrived:
    segment: Segment
    at: float


def inbox_of(links: Links, session: Session) -> str:
    return links.address(f"restream-{session.number}")


def restream(links: Links, session: Session, destination: Destination) -> None:
    follow_parent()
    with proxy_hidden():
        _Player(links, session, destination).run()


class _Player:
    def __init__(self, links: Links, session: Session, destination: Destination) -> None:
        context: zmq.Context = zmq.Context.instance()
        self._inbox, self._gateway = context.socket(zmq.PULL), context.socket(zmq.PUSH)
        self._inbox.connect(inbox_of(links, session))
        self._gateway.connect(links.address("reports"))
        self._session, self._destination = session, destination
        self._arrived: deque[Arrived] = deque()
        self._captions = _Captions(destination.replaces_captions)
        self._output: _Output | None = None
        self._lengths_s: deque[float] = deque(maxlen=RECENT_SEGMENTS)
        self._played_s = self._lag_s = -math.inf
        """From a time on the stream's clock to the moment at which it is sent."""

    def run(self) -> None:
        """A lost connection is tried again with each segment that starts with a key frame."""
        while True:
            while not self._arrived:
                self._receive(1)
            arrived = self._arrived.popleft()
            segment = arrived.segment
            self._lengths_s.append(segment.end_s - segment.start_s)
            lag_s = arrived.at - segment.end_s + max(self._destination.delay_s, max(self._lengths_s) + JITTER_S)
            if arrived.at > segment.start_s + self._lag_s or lag_s < self._lag_s - JITTER_S:
                self._lag_s = lag_s
            self._wait_for(segment.start_s)
            is_in_time = time.monotonic() - (segment.start_s + self._lag_s) < (TOO_LATE_S if self._output else JITTER_S)
            # A segment that was left out may have been the one that followed a break.
            follows_break = segment.follows_break or segment.start_s != self._played_s
            if is_in_time and (segment.starts_with_key_frame or (self._output and not follows_break)):
                problem = self._play(replace(segment, follows_break=follows_break))
                self._played_s = segment.end_s
                self._gateway.send_pyobj((self._session, BroadcastProblem("restream", problem)))

    def _play(self, segment: Segment) -> str | None:
        address = self._destination.remote.address
        try:
            with av.open(io.BytesIO(segment.header + segment.data), "r", "mp4") as source:
                if (codec := codec_of(source.streams.video[0])) != "h264":
                    return f"A restream needs H.264 video, and this is {codec}."
                self._send(segment, source)
        except Exception as error:  # its own words, or a traceback, might hold the stream key
            self._disconnect()
            reason = getattr(error, "strerror", None) or type(error).__name__
            advice = rtmp_login_advice(address, error)
            return f"The restream to {address.public} failed, and is tried again: {reason}.{advice}"
        return CARRIES_CAPTIONS if self._captions.are_refused else None

    def _send(self, segment: Segment, source: Any) -> None:
        # A receiver is told what the tracks are like only once.
        if self._output and self._output.header != segment.header:
            self._disconnect()
        if self._output is None:
            self._output = _Output(self._destination.remote, source.streams, segment)
            self._captions.restart(length_bytes=(source.streams.video[0].codec_context.extradata[4] & 3) + 1)
        packets = sorted(filter(bytes, source.demux()), key=_due_s)
        self._captions.expect([packet for packet in packets if packet.stream.type == "video"], segment.follows_break)
        for packet in packets:
            self._wait_for(_due_s(packet))
            data = self._captions.added_to(packet) if packet.stream.type == "video" else bytes(packet)
            self._output.send(packet, data)

    def _disconnect(self) -> None:
        output, self._output = self._output, None
        if output:
            with suppress(av.FFmpegError, OSError):
                output.container.close()

    def _wait_for(self, t_s: float) -> None:
        self._receive(0)
        while (early_s := t_s + self._lag_s - time.monotonic()) > 0:
            self._receive(early_s)

    def _receive(self, timeout_s: float) -> None:
        while self._inbox.poll(math.ceil(1000 * timeout_s)):
            item, timeout_s = self._inbox.recv_pyobj(), 0
            if isinstance(item, Cue):
                self._captions.encoder.waiting.append(item)
            else:
                self._arrived.append(item)


def _due_s(packet: Any) -> float:
    return float(packet.dts * packet.time_base)


class _Output:
    def __init__(self, remote: Remote, tracks: Any, first: Segment) -> None:
        options = ffmpeg_options(remote) | FLV_OPTIONS
        self.container = av.open(rtmp_url(remote.address), "w", "flv", container_options=options)
        self._tracks = {one.type: self.container.add_stream_from_template(one, opaque=True) for one in tracks}
        self.header, self._zero_s = first.header, first.start_s
        self._sent = dict.fromkeys(self._tracks, -1)

    def send(self, like: Any, data: bytes) -> None:
        kind, zero = like.stream.type, round(self._zero_s / like.time_base)
        if like.dts - zero > self._sent[kind]:
            packet = with_data(like, data)
            packet.stream, packet.dts, packet.pts = self._tracks[kind], like.dts - zero, like.pts - zero
            self._sent[kind] = like.dts - zero
            self.container.mux(packet)


class _Captions:
    """A decoder reads captions in the order in which pictures are shown, which with B-frames is not that of sending."""

    def __init__(self, replaces: bool) -> None:
        self.encoder, self.are_refused, self._replaces = Encoder(), False, replaces
        self._unassigned: deque[int] = deque()
        self._assigned: dict[int, tuple[list[bytes], float]] = {}
        self._last_s, self._length_bytes = 0.0, 4

    def restart(self, length_bytes: int) -> None:
        self._length_bytes = length_bytes
        waiting, self.encoder = self.encoder.waiting, Encoder()
        self.encoder.waiting = waiting

    def expect(self, pictures: list[av.Packet], follows_break: bool) -> None:
        self.are_refused &= not follows_break
        if not self._replaces:
            self.are_refused |= any(sei.has_captions(bytes(one), self._length_bytes) for one in pictures)
        self._unassigned, self._assigned = deque(sorted(one.pts or 0 for one in pictures)), {}

    def added_to(self, picture: av.Packet) -> bytes:
        if self.are_refused:
            return bytes(picture)
        while self._unassigned and self._unassigned[0] <= (picture.pts or 0):
            self._assign(self._unassigned.popleft())
        return sei.with_captions(bytes(picture), self._length_bytes, *self._assigned.pop(picture.pts or 0, ([], 0.0)))

    def _assign(self, pts: int) -> None:
        t_s = max(pts / TICKS_A_SECOND, self._last_s)
        slots = range(int(self._last_s * SLOTS_A_SECOND), int(t_s * SLOTS_A_SECOND))[-sei.MOST_PAIRS :]
        pairs = [self.encoder.pair_at((slot + 1) / SLOTS_A_SECOND) for slot in slots]
        self._assigned[pts], self._last_s = (self._assigned.get(pts, ([],))[0] + pairs, t_s - self._last_s), t_s

"""Copies a connection's packets into MPEG-TS segments, in memory."""

import io
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import av

from seesay.broadcast import sei
from seesay.broadcast.timeline import TICKS_A_SECOND

VIDEO_CODECS, AUDIO_CODECS = ("h264", "hevc"), ("aac", "mp3", "mp2", "ac3", "eac3")
# A segment ends at the first key frame after the first of these or, if none comes, at the others.
SHORTEST_S, LONGEST_S, LARGEST_BYTES = 1.9, 20.0, 48 * 2**20
# Timestamps in a segment are this much ahead of the stream's clock, which leaves room for the clock reference.
HEAD_START_S = 1
TS_OPTIONS = {
    "mpegts_copyts": "1",
    "output_ts_offset": str(HEAD_START_S),
    "max_delay": "500000",
    # Each segment has a muxer of its own, whose packet counters start afresh.
    "mpegts_flags": "initial_discontinuity",
}


@dataclass(frozen=True)
class Segment:
    """Its times are the video's decoding times."""

    start_s: float
    end_s: float
    follows_break: bool
    size: tuple[int, int]
    data: bytes = field(repr=False)


def codec_of(track: Any) -> str:
    return str(track.codec_context.codec.canonical_name) if track.codec_context else "an unknown codec"


def with_data(like: av.Packet, data: bytes) -> av.Packet:
    if data == bytes(like):
        return like
    packet = av.Packet(data)
    for name in ("stream", "time_base", "pts", "dts", "duration", "is_keyframe"):
        setattr(packet, name, getattr(like, name))
    return packet


class Segmenter:
    def __init__(self, video: Any, audio: Any | None, deliver: Callable[[Segment], None]) -> None:
        self._tracks, self._deliver = [video, *filter(None, [audio])], deliver
        self._follows_break = True
        self._output: Any = None
        self._start_s = self._end_s = 0.0
        header = video.codec_context.extradata or b""
        has_lengths = codec_of(video) == "h264" and len(header) > 4 and header[0] == 1
        self._length_bytes = (header[4] & 3) + 1 if has_lengths else None

    def add(self, packet: av.Packet) -> None:
        """The first is a key frame."""
        source = packet.stream
        if source.type == "video":
            dts_s = (packet.dts or 0) / TICKS_A_SECOND
            is_full = self._output and (dts_s - self._start_s >= LONGEST_S or self._file.tell() >= LARGEST_BYTES)
            if is_full or (packet.is_keyframe and dts_s - self._start_s >= SHORTEST_S):
                self._end_s = dts_s
                self.finish()
            if self._output is None:
                self._open(dts_s)
            self._end_s = dts_s + max(packet.duration or 0, TICKS_A_SECOND // 100) / TICKS_A_SECOND
            if self._length_bytes:
                packet = with_data(packet, sei.with_messages_in_front(bytes(packet), self._length_bytes))
        packet.stream = self._copies[source.type]
        try:
            self._output.mux(packet)
        except av.InvalidDataError:
            pass  # a damaged packet costs only itself
        finally:
            packet.stream = source

    def finish(self) -> None:
        if self._output:
            output, self._output = self._output, None
            output.close()
            size = self._tracks[0].width, self._tracks[0].height
            self._deliver(Segment(self._start_s, self._end_s, self._follows_break, size, self._file.getvalue()))
            self._follows_break = False

    def _open(self, start_s: float) -> None:
        self._file, self._start_s = io.BytesIO(), start_s
        self._output = av.open(self._file, "w", "mpegts", container_options=TS_OPTIONS)
        self._copies = {one.type: self._output.add_stream_from_template(one, opaque=True) for one in self._tracks}

"""Cuts a connection's packets into segments, in memory."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

import av
from av.bitstream import BitStreamFilterContext

from seesay.broadcast import fmp4
from seesay.broadcast.sound import Sound
from seesay.broadcast.timeline import TICKS_A_SECOND

# No segment's length rounds to more than the target. Key frames up to LONGEST_S apart each start one.
TARGET_S = 3
SHORTEST_S, LONGEST_S, LARGEST_BYTES = 1.6, TARGET_S + 0.4, 48 * 2**20
# How long a picture lasts if none follows it.
LAST_PICTURE_S = 0.04
# A gap between pictures that is longer than the first, and than so many times the one before it, is a stall.
STALL_S, STALL_STEPS = 0.5, 4


@dataclass(frozen=True)
class Segment:
    """Its times are the video's decoding times. Its header is that of all since the last break."""

    start_s: float
    end_s: float
    follows_break: bool
    size: tuple[int, int]
    header: bytes = field(repr=False)
    data: bytes = field(repr=False)
    starts_with_key_frame: bool = True


def with_data(like: av.Packet, data: bytes) -> av.Packet:
    packet = av.Packet(data)
    for name in ("stream", "time_base", "pts", "dts", "duration", "is_keyframe"):
        setattr(packet, name, getattr(like, name))
    return packet


class Segmenter:
    def __init__(self, video: Any, audio: Any | None, deliver: Callable[[Segment], None]) -> None:
        self._video, self._sound, self._deliver = video, Sound(audio), deliver
        self._pictures: list[av.Packet] = []
        self._frames: list[av.Packet] = []
        self._number = self._bytes = 0
        self._last_s, self._step_s, self._awaits_key_frame = -math.inf, math.inf, False
        self._header: bytes | None = None
        self._parameter_sets: bytes | None = video.codec_context.extradata
        # Where units follow their lengths, new parameter sets come beside a packet and not in it.
        has_lengths = (self._parameter_sets or b"").startswith(b"\x01")
        self._extractor = BitStreamFilterContext("null" if has_lengths else "extract_extradata", video)

    def add(self, packet: av.Packet) -> None:
        """The first is a key frame."""
        self._frames += self._sound.frames_for(packet)
        if packet.stream.type == "video" and packet.size and self._is_decodable(packet):
            parameter_sets = self._parameter_sets_in(packet) or self._parameter_sets
            if self._pictures:
                self._cut_before(packet, is_new_format=parameter_sets != self._parameter_sets)
            self._parameter_sets, self._bytes = parameter_sets, self._bytes + packet.size
            self._pictures.append(with_data(packet, bytes(packet)))

    def finish(self) -> None:
        """What comes next follows a break."""
        if self._pictures:
            self._cut_at(_time_of(self._pictures[-1]) + Fraction(LAST_PICTURE_S))
        self._header = None

    def _is_decodable(self, picture: av.Packet) -> bool:
        """After a stall, pictures may refer to ones that were lost, and Chromium stops for good at such a picture."""
        t_s = float(_time_of(picture))
        has_stalled = t_s - self._last_s > max(STALL_S, STALL_STEPS * self._step_s)
        self._last_s, self._step_s = t_s, t_s - self._last_s
        self._awaits_key_frame = (self._awaits_key_frame or has_stalled) and not picture.is_keyframe
        return not self._awaits_key_frame

    def _parameter_sets_in(self, packet: av.Packet) -> bytes | None:
        carriers = [packet]
        if packet.is_keyframe:
            with suppress(av.FFmpegError):
                carriers += self._extractor.filter(av.Packet(bytes(packet)))
        found = (bytes(one.get_sidedata("new_extradata")) for one in carriers if one.has_sidedata("new_extradata"))
        return next(found, None)

    def _cut_before(self, picture: av.Packet, is_new_format: bool) -> None:
        t_s, last_s = _time_of(picture), _time_of(self._pictures[-1])
        if is_new_format or t_s - last_s > LONGEST_S:
            return self.finish()
        if t_s - _time_of(self._pictures[0]) > LONGEST_S:
            self._cut_at(last_s)
        first = self._pictures[0]
        is_due = t_s - _time_of(first) >= SHORTEST_S or not first.is_keyframe
        if (picture.is_keyframe and is_due) or self._bytes >= LARGEST_BYTES:
            self._cut_at(t_s)

    def _cut_at(self, end_s: Fraction) -> None:
        first, follows_break = self._pictures[0], self._header is None
        start_s, size = _time_of(first), (self._video.width, self._video.height)
        pictures, self._pictures = _parted(self._pictures, end_s)
        frames, self._frames = _parted(self._frames, end_s)
        if follows_break:
            frames = _parted(frames, start_s)[1]
        pictures[-1].duration = round((end_s - _time_of(pictures[-1])) * TICKS_A_SECOND)
        self._number, self._bytes = self._number + 1, 0
        header, data = fmp4.muxed(self._video, self._parameter_sets, pictures, self._sound, frames, self._number)
        self._header = self._header or header
        self._deliver(Segment(float(start_s), float(end_s), follows_break, size, self._header, data, first.is_keyframe))


def _parted(packets: list[av.Packet], t_s: Fraction) -> tuple[list[av.Packet], list[av.Packet]]:
    count = sum(_time_of(one) < t_s for one in packets)
    return packets[:count], packets[count:]


def _time_of(packet: av.Packet) -> Fraction:
    return (packet.dts or 0) * Fraction(packet.time_base or 0)

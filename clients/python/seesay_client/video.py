"""Reads pictures from a file, a camera device or a network address."""

import logging
import math
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, closing, nullcontext, suppress
from pathlib import Path
from types import TracebackType
from typing import BinaryIO, Self

import av
import numpy as np
from av.container import InputContainer
from av.stream import Disposition
from numpy.typing import NDArray

from seesay_client.address import parse_address
from seesay_client.backlog import Arrival, Reader
from seesay_client.display import Display
from seesay_client.frames import DECODER_LIMITS, Frame, InputError, LiveFrame, check_size
from seesay_client.hls import PLAYLIST_MARK
from seesay_client.network import PLAYLIST_TIMEOUT_S, Remote, open_remote
from seesay_client.timing import MAX_FPS, TICK_S, FrameRateCap, Pacer, frame_rate_limit, paced
from seesay_client.track_clock import ASSUMED_FPS, PICTURE_FORMATS, TrackClock, timed_by
from seesay_client.truncation import TruncationCheck

log = logging.getLogger(__name__)

MAX_DURATION_S = 48 * 3600
# Cameras on these send each frame when it is taken. Anything else on the network comes in bursts.
UNBUFFERED_FORMATS = ("rtsp", "flv", "live_flv")
STILL_FORMATS, STILL_BRANDS = (*PICTURE_FORMATS, "gif"), ("avif", "heic", "mif1")
PICTURE_CODECS = ("mjpeg", "png", "bmp")

Choice = Callable[[float, NDArray[np.uint8]], bool]
"""From a frame's time and brightness."""


def is_address(source: str) -> bool:
    return "://" in source


def is_camera(source: str) -> bool:
    return is_address(source) or Path(source).is_char_device()


class Video:
    def __init__(self, source: str | Remote | BinaryIO, name: str | None = None) -> None:
        """An open file is read alone: a playlist in it cannot lead to another file or address."""
        if isinstance(source, str) and is_address(source):
            source = Remote(parse_address(source))
        self._is_remote = isinstance(source, Remote)
        self.is_file = not (self._is_remote or (isinstance(source, str) and is_camera(source)))
        self.name = name or (source.address.public if isinstance(source, Remote) else str(source))
        self.last_frame_s = 0.0
        self.on_packet: Callable[[av.Packet], None] | None = None
        """Is shown each of a camera's packets, also those that there is no time to decode."""
        self.on_sound: Callable[[av.Packet], None] | None = None
        """Is given the sound's packets, as they are read between the frames."""
        self.zero_s: float | None = None
        """The time stamp, in seconds, at which the frames' times start. It moves where the stamps jump."""
        self.read_s = 0.0
        """How far it has been read: its duration, once it has been read to the end."""
        with ExitStack() as resources:
            try:
                self._container = resources.enter_context(_open(source, resources))
            except (av.FFmpegError, OSError) as error:
                # PyAV's own message repeats the whole address.
                cause = _fault_in(source) or error.strerror
                raise InputError(f"{self.name} cannot be opened as a video: {cause}.") from None
            self.track = self._main_track()
            self._timed_by = timed_by(self.track, self._is_remote)
            self._truncation = TruncationCheck(self._container, self.track, self.is_file)
            self._stated_s = self._truncation.stated_s
            self.track.codec_context.options = dict(DECODER_LIMITS)
            self._check_limits()
            self._resources = resources.pop_all()

    @property
    def expected_duration_s(self) -> float | None:
        """A browser's recording states none, so it is judged by how much of the file has been read."""
        if self._stated_s:
            return self._stated_s
        size_bytes, read_bytes = self._container.size or 0, self._truncation.read_bytes
        return self.read_s * size_bytes / read_bytes if min(read_bytes, size_bytes) > 0 else None

    @property
    def cut_warning(self) -> str | None:
        """Known once it has been read to the end."""
        cut = f"{self.name} breaks off at {self.read_s:.1f} s: the rest is missing."
        return cut if self._truncation.is_cut_short else None

    @property
    def rate_warning(self) -> str | None:
        assumption = f"{self.name} states no frame rate, so {ASSUMED_FPS} frames a second were assumed."
        return assumption if self._timed_by == "assumed rate" else None

    @property
    def warning(self) -> str | None:
        return " ".join(filter(None, [self.rate_warning, self.cut_warning])) or None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        self.close()

    def close(self) -> None:
        self._resources.close()

    @property
    def audio_track(self) -> av.AudioStream | None:
        return next(iter(self._container.streams.audio), None)

    @property
    def is_unbuffered(self) -> bool:
        if self._timed_by == "arrival":
            return True
        kind = self._container.format.name
        is_download = self.name.startswith("http") and bool(self._container.duration)
        return kind in UNBUFFERED_FORMATS and not is_download if self._is_remote else "v4l2" in kind

    def frames(self) -> Iterator[Frame]:
        """At most ANALYSED_FPS a second, timed from 0."""
        return (Frame(frame.t_s, frame.pixels) for frame in self.frames_of(self._arrivals()))

    def live_frames(self, converts: Choice | None = None) -> Iterator[LiveFrame]:
        """A file's at its own pace. A camera's as they come, less those that there is no time for."""
        if self.is_file:
            yield from paced(self.frames_of(self._arrivals(), converts))
        else:
            reader = Reader(self._live_packets())
            self._resources.callback(reader.close)  # this generator may be left unfinished
            with closing(reader):
                yield from self.frames_of(reader, converts)

    def frames_of(
        self, arrivals: Iterable[Arrival], converts: Choice | None = None, *, from_zero: bool = True
    ) -> Iterator[LiveFrame]:
        clock = TrackClock(self.track, self._is_remote, from_zero=from_zero)
        cap, limit, display = FrameRateCap(), frame_rate_limit(), Display(self.track)
        count = key_frames = skipped = 0
        pixels: NDArray[np.uint8] | None = None
        for arrival, frame in self._decoded(arrivals):
            if frame is None:
                clock.skip(arrival.skipped_s)
                skipped += arrival.skipped
                continue
            t_s = clock.time(frame, frame.best_effort_timestamp, arrival.at)
            self.zero_s = float((frame.pts or 0) * (frame.time_base or 0)) - t_s
            # With B-frames, a duration may be that of another frame.
            self.read_s = min(t_s + clock.shown_s, max(self._stated_s or math.inf, t_s + TICK_S))
            count, key_frames = count + 1, key_frames + frame.key_frame
            self._check_limits(t_s, is_too_fast=self.is_file and not limit.admits(t_s))
            if cap.admits(t_s):
                self.last_frame_s = t_s
                try:
                    is_repeat = converts is not None and not converts(t_s, display.luma(frame))
                    pixels = pixels if is_repeat and pixels is not None else display(frame)
                except av.FFmpegError as error:
                    raise InputError(f"{self.name} has pictures that cannot be converted: {error.strerror}.") from None
                age_s = time.monotonic() - arrival.at
                yield LiveFrame(t_s, pixels, key_frames, age_s, skipped, arrival.is_late, is_repeat, frame.pts)
                skipped = 0
        if not count:
            raise InputError(f"{self.name} has no picture that can be decoded.")
        brand = self._container.metadata.get("major_brand")
        if count == 1 and (self._container.format.name.endswith(STILL_FORMATS) or brand in STILL_BRANDS):
            raise InputError(f"{self.name} is a still picture, not a video.")

    def packets(self, *other_tracks: av.AudioStream) -> Iterator[av.Packet]:
        """A file that is cut short just ends. A camera that breaks off raises."""
        wanted, seen_at = {track.index for track in (self.track, *other_tracks)}, time.monotonic()
        try:
            for packet in self._container.demux():
                self._truncation.note_packet(packet)
                if packet.stream.index in wanted:
                    yield packet
                if packet.stream.index == self.track.index:
                    seen_at = time.monotonic()
                elif self._is_remote and time.monotonic() - seen_at > PLAYLIST_TIMEOUT_S:
                    raise InputError(f"{self.name} sends only sound.")
        except av.ExitError:
            raise InputError(f"{self.name} has stopped sending video.") from None
        except av.FFmpegError as error:
            if not self.is_file:
                raise InputError(f"{self.name} broke off at {self.read_s:.1f} s: {error.strerror}.") from None
            self._truncation.note_unreadable_rest()
        self._truncation.note_end()

    def _arrivals(self) -> Iterator[Arrival]:
        return (Arrival(packet, time.monotonic()) for packet in self._picture_packets())

    def _picture_packets(self) -> Iterator[av.Packet]:
        for packet in self.packets(*filter(None, [self.on_sound and self.audio_track])):
            if packet.stream.index == self.track.index:
                yield packet
            elif self.on_sound:
                self.on_sound(packet)

    def _live_packets(self) -> Generator[tuple[av.Packet, float]]:
        """Each with its decoding time. What comes in bursts is spread out, as by a player's buffer."""
        clock, pacer = TrackClock(self.track, self._is_remote), None if self.is_unbuffered else Pacer(catches_up=False)
        for packet in self._picture_packets():
            t_s = clock.time(packet, packet.pts if packet.dts is None else packet.dts, time.monotonic())
            if pacer:
                pacer.wait_for(t_s)
            if self.on_packet:
                self.on_packet(packet)
            yield packet, t_s

    def _decoded(self, arrivals: Iterable[Arrival]) -> Iterator[tuple[Arrival, av.VideoFrame | None]]:
        """None stands where packets were skipped."""
        last: Arrival | None = None
        for arrival in arrivals:
            if arrival.skipped:
                if last:  # the decoder still holds the frames that it was putting in order
                    for frame in self._decode(None):
                        yield last, frame
                    self.track.codec_context.flush_buffers()
                yield arrival, None
            last = arrival
            for frame in self._decode(arrival.packet):
                yield arrival, frame

    def _decode(self, packet: av.Packet | None) -> list[av.VideoFrame]:
        try:
            return self.track.decode(packet)
        except av.FFmpegError:  # a damaged packet costs its own frame, not the rest of the video
            self._check_limits()
            return []

    def _main_track(self) -> av.VideoStream:
        streams = self._container.streams
        tracks = [one for one in streams.video if Disposition.attached_pic not in one.disposition]
        # FFmpeg would play a text file as a terminal that shows it.
        if not tracks or self._container.format.name == "tty":
            raise InputError(f"{self.name} has no video track{', only sound' * bool(streams.audio)}.")
        if not (tracks := [one for one in tracks if one.codec_context]):
            raise InputError(f"{self.name} is in a video codec that FFmpeg cannot decode.")
        # Cover art is not always marked as such.
        return min(tracks, key=lambda one: one.frames == 1 if one.frames else one.codec_context.name in PICTURE_CODECS)

    def _check_limits(self, reached_s: float = 0, *, is_too_fast: bool = False) -> None:
        check_size(self.track.width, self.track.height, self.name)
        if self.is_file and max(self._stated_s, reached_s) > MAX_DURATION_S:
            raise InputError(f"{self.name} is longer than the limit of {MAX_DURATION_S // 3600} hours.")
        if is_too_fast or (self._stated_s and min(self.track.frames, self.track.average_rate or 0) > MAX_FPS):
            raise InputError(f"{self.name} is above the limit of {MAX_FPS:,} frames a second.")


def _open(source: str | Remote | BinaryIO, resources: ExitStack) -> InputContainer:
    if isinstance(source, Remote):
        return open_remote(source, resources)
    if not isinstance(source, str):
        return av.open(source, "r", options=DECODER_LIMITS | {"protocol_whitelist": "none"}, metadata_errors="replace")
    if is_camera(source):
        return av.open(source, format="v4l2")
    # Without the prefix, a colon in a file's name would be read as a protocol.
    return av.open(f"file:{source}", options=dict(DECODER_LIMITS), metadata_errors="replace")


def _fault_in(source: str | Remote | BinaryIO) -> str | None:
    """FFmpeg calls all of these invalid data."""
    if isinstance(source, Remote) or (isinstance(source, str) and not Path(source).is_file()):
        return None
    with suppress(OSError), Path(source).open("rb") if isinstance(source, str) else nullcontext(source) as file:
        file.seek(0)
        if not (head := file.read(16)):
            return "it is empty"
        if head.startswith((PLAYLIST_MARK, b"ffconcat")):
            return "it is a playlist"
        if head[4:8] == b"ftyp":
            return "its index is missing, as when a recording or a copy was cut short"
    return None


def played(source: str | Video, converts: Choice | None = None) -> Iterator[LiveFrame]:
    with Video(source) if isinstance(source, str) else source as video:
        if video.rate_warning:
            log.warning(video.rate_warning)
        yield from video.live_frames(converts)
    if video.cut_warning:
        raise InputError(video.cut_warning)

"""Reads pictures from a file, a camera device or a network address."""

import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from types import TracebackType
from typing import BinaryIO, Self

import av
import numpy as np
from av.container import InputContainer
from av.stream import Disposition
from av.video.reformatter import VideoReformatter

from seesay_client.address import parse_address
from seesay_client.frames import Frame, InputError, analysed_size
from seesay_client.network import Remote, open_remote
from seesay_client.timing import FrameRateCap, StreamClock

FALLBACK_FPS = 25
# These carry no times, and FFmpeg would take them for 25 frames a second.
UNTIMED_FORMATS = ("mpjpeg", "mjpeg", "jpeg_pipe")
# Cameras on these send each frame when it is taken. Anything else on the network comes in bursts.
UNBUFFERED_FORMATS = ("rtsp", "flv", "live_flv", *UNTIMED_FORMATS)
BEARABLE_LAG_S, LONGEST_PAUSE_S = 0.25, 5.0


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
        self.name = name or (source.address.public if isinstance(source, Remote) else str(source))
        self.last_frame_s = 0.0
        self._read_bytes = 0
        self.read_s = 0.0
        """How far it has been read: its duration, once it has been read to the end."""
        with ExitStack() as resources:
            try:
                self._container = resources.enter_context(_open(source, resources))
            except (av.FFmpegError, OSError) as error:
                # PyAV's own message repeats the whole address.
                raise InputError(f"{self.name} cannot be opened as a video: {error.strerror}.") from None
            tracks = [one for one in self._container.streams.video if Disposition.attached_pic not in one.disposition]
            # FFmpeg would play a text file as a terminal that shows it.
            if not tracks or self._container.format.name == "tty":
                raise InputError(f"{self.name} has no video track.")
            self._resources = resources.pop_all()
        self.track = tracks[0]
        self._stated_duration_s = self._container.duration / av.time_base if self._container.duration else None

    @property
    def expected_duration_s(self) -> float | None:
        """A browser's recording states none, so it is judged by how much of the file has been read."""
        size_bytes = self._container.size or 0
        if self._stated_duration_s or min(self._read_bytes, size_bytes) <= 0:
            return self._stated_duration_s
        return self.read_s * size_bytes / self._read_bytes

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
        kind = self._container.format.name
        return kind in UNBUFFERED_FORMATS if self._is_remote else "v4l2" in kind

    def live_frames(self) -> Iterator[Frame]:
        """A camera's frames as they come, and any others at their own pace."""
        return self.frames() if self.is_unbuffered else paced(self.frames(), catches_up=not self._is_remote)

    def frames(self, packets: Iterable[av.Packet] | None = None) -> Iterator[Frame]:
        """At most ANALYSED_FPS a second, timed from 0. Packets that are given keep their own times."""
        clock, cap, scaler, converter = StreamClock(), FrameRateCap(), VideoReformatter(), VideoReformatter()
        frame_s = 1 / float(self.track.guessed_rate or FALLBACK_FPS)
        first_s, number = None if packets is None else 0.0, -1
        is_untimed = self._is_remote and self._container.format.name in UNTIMED_FORMATS
        for number, frame in enumerate(self._decoded(self.packets() if packets is None else packets)):
            source_s = time.monotonic() if is_untimed else number * frame_s if frame.pts is None else frame.time
            first_s = source_s if first_s is None else first_s
            t_s = clock.time(source_s - first_s)
            self.read_s = t_s + (
                float(frame.duration * frame.time_base) if frame.duration and frame.time_base else frame_s
            )
            if cap.admits(t_s):
                self.last_frame_s = t_s
                width, height = analysed_size(frame.width * float(self.track.sample_aspect_ratio or 1), frame.height)
                # FFmpeg has a fast way to RGB for the usual format, but only if it is not scaling as well.
                kind = frame.format.name if frame.format.name in ("yuv420p", "yuvj420p") else "rgb24"
                scaled = scaler.reformat(frame, width, height, kind, interpolation="AREA", threads=1)
                scaled = converter.reformat(scaled, format="rgb24", threads=1)
                yield Frame(t_s, np.ascontiguousarray(np.rot90(scaled.to_ndarray(), round(frame.rotation / 90))))
        if number < 0:
            raise InputError(f"{self.name} has no picture that can be decoded.")
        if number == 0 and self._container.format.name.endswith(("image2", "_pipe")):
            raise InputError(f"{self.name} is a still picture, not a video.")

    def packets(self, *other_tracks: av.AudioStream) -> Iterator[av.Packet]:
        with self._breaks_named():
            for packet in self._container.demux(self.track, *other_tracks):
                self._read_bytes = packet.pos or self._read_bytes
                yield packet

    def _decoded(self, packets: Iterable[av.Packet]) -> Iterator[av.VideoFrame]:
        with self._breaks_named():
            for packet in packets:
                with suppress(av.InvalidDataError):  # a damaged packet costs its own frame, not the rest of the video
                    yield from self.track.decode(packet)

    @contextmanager
    def _breaks_named(self) -> Iterator[None]:
        try:
            yield
        except av.ExitError:
            raise InputError(f"{self.name} has stopped sending video.") from None
        except av.FFmpegError as error:
            raise InputError(f"{self.name} broke off at {self.read_s:.1f} s: {error.strerror}.") from None


def _open(source: str | Remote | BinaryIO, resources: ExitStack) -> InputContainer:
    if isinstance(source, Remote):
        return open_remote(source, resources)
    if not isinstance(source, str):
        return av.open(source, "r", options={"protocol_whitelist": "none"}, metadata_errors="replace")
    if is_camera(source):
        return av.open(source, format="v4l2")
    # Without the prefix, a colon in a file's name would be read as a protocol.
    return av.open(f"file:{source}", metadata_errors="replace")


def looped(source: str, speed: float) -> Iterator[Frame]:
    start_s = 0.0
    while True:
        with Video(source) as video:
            yield from (Frame((start_s + frame.t_s) / speed, frame.pixels) for frame in video.frames())
        start_s += video.read_s


class Pacer:
    def __init__(self, *, catches_up: bool) -> None:
        """Without catching up, a late frame delays the rest, as a player's buffer does."""
        self._catches_up, self._zero_at = catches_up, time.monotonic()

    def wait_for(self, t_s: float) -> None:
        early_s = self._zero_at + t_s - time.monotonic()
        if not self._catches_up and not -BEARABLE_LAG_S < early_s < LONGEST_PAUSE_S:
            self._zero_at, early_s = self._zero_at - early_s, 0
        time.sleep(max(0, early_s))


def paced(frames: Iterable[Frame], *, catches_up: bool = True) -> Iterator[Frame]:
    """Plays a file as a camera would."""
    pacer = Pacer(catches_up=catches_up)
    for frame in frames:
        pacer.wait_for(frame.t_s)
        yield frame


def played(source: str) -> Iterator[Frame]:
    with Video(source) as video:
        yield from video.live_frames()

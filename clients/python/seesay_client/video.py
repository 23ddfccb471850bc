"""Reads pictures from a file, a camera device or a network address."""

import re
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import TracebackType
from typing import BinaryIO, Self

import av
import numpy as np
from av.container import InputContainer
from av.stream import Disposition
from av.video.reformatter import VideoReformatter

from seesay_client.frames import Frame, InputError, analysed_size
from seesay_client.timing import FrameRateCap, StreamClock

NETWORK_TIMEOUT_S = 10.0
FALLBACK_FPS = 25


def is_address(source: str) -> bool:
    return "://" in source


def is_camera(source: str) -> bool:
    return is_address(source) or Path(source).is_char_device()


def display_name(source: str) -> str:
    """An address's password, path and query may all be secrets."""
    if not is_address(source):
        return source
    scheme, _, rest = source.partition("://")
    return f"{scheme}://{re.split('[/?#]', rest.rpartition('@')[2])[0]}"


class Video:
    def __init__(self, source: str | BinaryIO, name: str | None = None) -> None:
        """An open file is read alone: a playlist in it cannot lead to another file or address."""
        self.name = name or display_name(str(source))
        self.last_frame_s = 0.0
        self._read_bytes = 0
        self.read_s = 0.0
        """How far it has been read: its duration, once it has been read to the end."""
        try:
            self._container = _open(source)
        except (av.FFmpegError, OSError) as error:
            # PyAV's own message repeats the whole address.
            raise InputError(f"{self.name} cannot be opened as a video: {error.strerror}.") from None
        tracks = [track for track in self._container.streams.video if Disposition.attached_pic not in track.disposition]
        # FFmpeg would play a text file as a terminal that shows it.
        if not tracks or self._container.format.name == "tty":
            self._container.close()
            raise InputError(f"{self.name} has no video track.")
        self._track = tracks[0]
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
        self._container.close()

    def frames(self) -> Iterator[Frame]:
        """Timed from 0, at most ANALYSED_FPS a second."""
        clock, cap, reformatter = StreamClock(), FrameRateCap(), VideoReformatter()
        frame_s = 1 / float(self._track.guessed_rate or FALLBACK_FPS)
        first_s = None
        for number, frame in enumerate(self._decoded()):
            source_s = number * frame_s if frame.pts is None else frame.time
            first_s = source_s if first_s is None else first_s
            t_s = clock.time(source_s - first_s)
            self.read_s = t_s + (
                float(frame.duration * frame.time_base) if frame.duration and frame.time_base else frame_s
            )
            if cap.admits(t_s):
                self.last_frame_s = t_s
                width, height = analysed_size(frame.width * float(self._track.sample_aspect_ratio or 1), frame.height)
                scaled = reformatter.reformat(frame, width, height, "rgb24", interpolation="AREA", threads=1)
                yield Frame(t_s, np.ascontiguousarray(np.rot90(scaled.to_ndarray(), round(frame.rotation / 90))))
        if first_s is None:
            raise InputError(f"{self.name} has no picture that can be decoded.")
        if number == 0 and self._container.format.name.endswith(("image2", "_pipe")):
            raise InputError(f"{self.name} is a still picture, not a video.")

    def _decoded(self) -> Iterator[av.VideoFrame]:
        try:
            for packet in self._container.demux(self._track):
                self._read_bytes = packet.pos or self._read_bytes
                try:
                    yield from self._track.decode(packet)
                except av.InvalidDataError:
                    continue  # a damaged packet costs its own frame, not the rest of the video
        except av.FFmpegError as error:
            raise InputError(f"{self.name} broke off at {self.read_s:.1f} s: {error.strerror}.") from None


def _open(source: str | BinaryIO) -> InputContainer:
    if not isinstance(source, str):
        return av.open(source, "r", options={"protocol_whitelist": "none"}, metadata_errors="replace")
    if is_address(source):
        options = {"tls_verify": "1", "rtsp_flags": "prefer_tcp"}
        return av.open(source, options=options, timeout=NETWORK_TIMEOUT_S, metadata_errors="replace")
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


def paced(frames: Iterable[Frame]) -> Iterator[Frame]:
    """Plays a file as a camera would."""
    started = time.monotonic()
    for frame in frames:
        time.sleep(max(0, started + frame.t_s - time.monotonic()))
        yield frame


def played(source: str) -> Iterator[Frame]:
    """A camera's frames as they come, or a file's in real time."""
    with Video(source) as video:
        yield from video.frames() if is_camera(source) else paced(video.frames())

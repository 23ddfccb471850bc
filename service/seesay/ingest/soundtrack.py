"""A video's sound as speech recognition takes it: one channel at 16 kHz, on the frames' clock."""

from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from typing import Any

import av
import numpy as np

from seesay_client.video import Video
from seesay_models.events import SAMPLE_RATE, Samples

PIECE_S = 0.2
# Sound that is stamped further than this from the newest frame is on another clock. A file's frames may be far apart.
JUMP_S, FURTHEST_S, FURTHEST_IN_FILE_S = 1.0, 5.0, 600.0
MOST_EARLY_PACKETS = 5000


@lru_cache(1)
def decoded(packet: av.Packet) -> list[Any]:
    """A broadcast may both transcode and transcribe a packet, and its decoder must see each only once."""
    return packet.decode()


def _stamp_of(packet: av.Packet) -> float:
    return float((packet.pts or 0) * (packet.time_base or 0))


class Soundtrack:
    def __init__(self, deliver: Callable[[float, Samples], None], piece_s: float = PIECE_S) -> None:
        self._deliver, self._piece_s = deliver, piece_s
        self._resampler, self._shape = av.AudioResampler(), tuple[object, ...]()
        self._early: deque[av.Packet] = deque(maxlen=MOST_EARLY_PACKETS)
        self._pieces: list[Samples] = []
        self._start_s: float | None = None
        self._length_s = self._offset_s = 0.0

    def add_beside(self, video: Video, packet: av.Packet, shift_s: float = 0.0) -> None:
        """Sound that comes before the first frame waits for it, since that starts the clock."""
        self._early.append(packet)
        while video.zero_s is not None and self._early:
            packet = self._early.popleft()
            if packet.pts is not None:
                self._follow(_stamp_of(packet) + shift_s - video.zero_s, shift_s + video.read_s, video.is_file)
            self.add(packet, shift_s - video.zero_s + self._offset_s)

    def _follow(self, stamped_s: float, frame_s: float, is_file: bool) -> None:
        """At the start and at each jump, decides whether the sound's stamps are on the frames' clock."""
        end_s = self._end_s
        if end_s is not None and abs(stamped_s + self._offset_s - end_s) <= JUMP_S:
            return
        goes_forward = is_file and (end_s is None or stamped_s > end_s)
        if abs(stamped_s - frame_s) <= (FURTHEST_IN_FILE_S if goes_forward else FURTHEST_S):
            self._offset_s = 0.0
        else:
            self._offset_s = (end_s if is_file and end_s is not None else frame_s) - stamped_s

    @property
    def _end_s(self) -> float | None:
        return None if self._start_s is None else self._start_s + self._length_s

    def add(self, packet: av.Packet, shift_s: float = 0.0) -> None:
        """`shift_s` leads from its stamp to the clock."""
        t_s = (self._end_s or 0.0) if packet.pts is None else _stamp_of(packet) + shift_s
        if abs(t_s - (self._end_s or 0.0)) > PIECE_S:
            self.flush()
        if not self._pieces:
            self._start_s, self._length_s = t_s, 0.0
        with suppress(av.FFmpegError):  # a damaged packet costs only itself
            for frame in decoded(packet):
                self._convert(frame)
        if self._length_s >= self._piece_s:
            self.flush()

    def flush(self) -> None:
        if self._pieces and self._start_s is not None:
            pieces, self._pieces = self._pieces, []
            self._deliver(self._start_s, np.nan_to_num(np.concatenate(pieces)).clip(-1, 1))

    def _convert(self, frame: av.AudioFrame) -> None:
        if self._shape != (shape := (frame.format.name, frame.layout.name, frame.sample_rate)):
            self._resampler, self._shape = av.AudioResampler("flt", "mono", SAMPLE_RATE), shape
        frame.pts = None
        for converted in self._resampler.resample(frame):
            self._pieces.append(converted.to_ndarray()[0].astype(np.float32))
            self._length_s += converted.samples / SAMPLE_RATE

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
# Sound that is stamped further than this from the newest frame is on another clock, or is stored apart from it.
FURTHEST_S = 5.0
MOST_EARLY_PACKETS = 5000


@lru_cache(1)
def decoded(packet: av.Packet) -> list[Any]:
    """A broadcast may both transcode and transcribe a packet, and its decoder must see each only once."""
    return packet.decode()


class Soundtrack:
    def __init__(self, deliver: Callable[[float, Samples], None], piece_s: float = PIECE_S) -> None:
        self._deliver, self._piece_s = deliver, piece_s
        self._resampler, self._shape = av.AudioResampler(), tuple[object, ...]()
        self._early: deque[av.Packet] = deque(maxlen=MOST_EARLY_PACKETS)
        self._pieces: list[Samples] = []
        self._start_s: float | None = None
        self._length_s = 0.0

    def add_beside(self, video: Video, packet: av.Packet, shift_s: float = 0.0) -> None:
        """Sound that comes before the first frame waits for it, since that starts the clock."""
        self._early.append(packet)
        while video.zero_s is not None and self._early:
            self.add(self._early.popleft(), shift_s - video.zero_s, shift_s + video.read_s)

    def add(self, packet: av.Packet, shift_s: float, frame_s: float | None) -> None:
        """`shift_s` leads from its stamp to the clock, on which the newest frame is at `frame_s`."""
        t_s = None if packet.pts is None else float(packet.pts * (packet.time_base or 0)) + shift_s
        end_s = None if self._start_s is None else self._start_s + self._length_s
        if t_s is None or (frame_s is not None and abs(t_s - frame_s) > FURTHEST_S):
            t_s = (frame_s or 0.0) if end_s is None else end_s
        if end_s is not None and abs(t_s - end_s) > PIECE_S:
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

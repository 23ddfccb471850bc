"""Copies a connection's H.264 packets for replay, on the stream's clock."""

from collections import deque
from contextlib import suppress

import av
from av.bitstream import BitStreamFilterContext

from seesay.ipc.links import CodedFrame
from seesay_client.frames import LiveFrame

PLAYABLE_FORMATS = ("yuv420p", "yuvj420p")
PASSED_ON_S, MOST_WAITING = 1.0, 3000
# A packet that is further than this from the frame just decoded is from across a jump in the camera's timestamps.
FURTHEST_S = 30.0


class PacketCopier:
    """The thread that reads offers packets, and the one that decodes takes them."""

    def __init__(self, track: av.VideoStream) -> None:
        self._track, self._has_key_frame = track, False
        # Each key frame then has the parameter sets in front of it, and needs no header.
        self._filter = BitStreamFilterContext("h264_mp4toannexb,dump_extra", track)
        self._waiting: deque[tuple[int, float, bytes, bool]] = deque(maxlen=MOST_WAITING)
        self._last: LiveFrame | None = None
        self._taken_s = 0.0

    def offer(self, packet: av.Packet) -> None:
        self._has_key_frame |= packet.is_keyframe
        if self._has_key_frame and packet.size and packet.pts is not None:
            copy = av.Packet(bytes(packet))  # the filter would empty the one that is to be decoded
            copy.is_keyframe = packet.is_keyframe
            with suppress(av.FFmpegError):
                for one in self._filter.filter(copy):
                    self._waiting.append((packet.pts, float(packet.time_base or 0), bytes(one), packet.is_keyframe))

    def suits(self, frame: LiveFrame) -> bool:
        """Whether a browser can play them."""
        return frame.pts is not None and self._track.codec_context.pix_fmt in PLAYABLE_FORMATS

    def due_at(self, frame: LiveFrame) -> list[CodedFrame]:
        self._last = frame
        return self.rest() if abs(frame.t_s - self._taken_s) >= PASSED_ON_S else []

    def rest(self) -> list[CodedFrame]:
        if self._last is None or self._last.pts is None:
            return []
        t_s, known, size = self._last.t_s, self._last.pts, (self._track.width, self._track.height)
        self._taken_s, waiting = t_s, (self._waiting.popleft() for _ in range(len(self._waiting)))
        frames = (CodedFrame(t_s + (pts - known) * unit_s, data, is_key, size) for pts, unit_s, data, is_key in waiting)
        return [one for one in frames if abs(one.t_s - t_s) <= FURTHEST_S]

"""Puts a feed's packets on the stream's clock, which goes on evenly through reconnects, jumps and wraps."""

import time
from dataclasses import dataclass
from fractions import Fraction

import av

TICKS_A_SECOND = 90_000
# FLV counts in milliseconds, and wants each packet's time to differ.
LEAST_STEP_S = 0.001
# A track that steps further back than the first, or further ahead of the wall clock than the second, has jumped.
MOST_BACKWARD_S, MOST_FORWARD_S = 0.3, 1.5
# RTSP gives no decoding time for its first pictures if it has B-frames.
REORDERING_S = 0.3


@dataclass
class _Track:
    shift_s: float
    dts_s: float
    step_s: float
    at: float

    def goes_on_at(self, dts_s: float, now: float) -> bool:
        return -MOST_BACKWARD_S <= dts_s - self.dts_s <= MOST_FORWARD_S + now - self.at


class Timeline:
    def __init__(self, last_s: float | None) -> None:
        self._last_s, self._last_at = last_s or 0.0, time.monotonic()
        self._tracks: dict[str, _Track] = {}
        self._newest_shift_s = 0.0

    def reconnect(self) -> None:
        self._tracks.clear()

    def place(self, packet: av.Packet, now: float) -> bool:
        """Retimes it, in ticks. False for one that is of no use: without a time, or before the first key frame."""
        kind, unit_s = packet.stream.type, float(packet.time_base or 0)
        if packet.pts is None or not (self._tracks or (kind == "video" and packet.is_keyframe)):
            return False
        pts_s, track = packet.pts * unit_s, self._tracks.get(kind)
        dts_s = pts_s - REORDERING_S if packet.dts is None else packet.dts * unit_s
        if track is None:
            track = self._tracks[kind] = self._first(dts_s, now)
        elif not track.goes_on_at(dts_s + track.shift_s, now):
            # The other track's new shift, if it has jumped too, keeps sound and picture in step.
            if not track.goes_on_at(dts_s + self._newest_shift_s, now):
                self._newest_shift_s = max(track.dts_s + track.step_s, self._last_s - MOST_BACKWARD_S) - dts_s
            track.shift_s = self._newest_shift_s
        placed_s = max(dts_s + track.shift_s, track.dts_s + LEAST_STEP_S)
        track.step_s, track.dts_s, track.at = min(placed_s - track.dts_s, MOST_FORWARD_S), placed_s, now
        self._last_s, self._last_at = max(self._last_s, placed_s), now
        duration_s = (packet.duration or 0) * unit_s
        packet.time_base = Fraction(1, TICKS_A_SECOND)
        packet.dts, packet.duration = round(placed_s * TICKS_A_SECOND), round(duration_s * TICKS_A_SECOND)
        packet.pts = round(max(placed_s, pts_s + track.shift_s) * TICKS_A_SECOND)
        return True

    def _first(self, dts_s: float, now: float) -> _Track:
        if not self._tracks:
            self._newest_shift_s = self._last_s + max(now - self._last_at, REORDERING_S) - dts_s
        elif abs(dts_s + self._newest_shift_s - self._last_s) > 4 * MOST_FORWARD_S:
            return _Track(self._last_s - dts_s, self._last_s - LEAST_STEP_S, 0, now)  # the tracks share no clock
        return _Track(self._newest_shift_s, max(0, dts_s + self._newest_shift_s) - LEAST_STEP_S, 0, now)

"""Tells a file that was cut short from a whole one, by how far its packets reach."""

import math

import av
from av.container import InputContainer

from seesay_client.track_clock import frame_s_of

# These state their duration, where others' is a guess from their times or their size.
FORMATS_WITH_DURATION = ("mov", "matroska", "flv", "hxvs")
# A camera ends one of these with an index, which alone states the duration.
FORMATS_ENDING_IN_INDEX = ("hxvs",)
MOST_MISSING_S = 1.0
# RFC 2046 allows a boundary 70 characters, between dashes and line breaks.
CLOSING_BOUNDARY_BYTES = 80


class TruncationCheck:
    def __init__(self, container: InputContainer, track: av.VideoStream, is_file: bool) -> None:
        self._container, self._track = container, track
        self._format = container.format.name
        self._needs_index = is_file and self._format in FORMATS_ENDING_IN_INDEX
        self._start_s = (container.start_time or 0) / av.time_base
        self.stated_s = self._stated_duration_s() if is_file else 0
        """0 if it states no duration."""
        self.read_bytes = self._end_byte = 0
        self._reached_s = -math.inf
        self.is_cut_short = False

    def note_packet(self, packet: av.Packet) -> None:
        if packet.size:
            self.read_bytes = packet.pos or self.read_bytes
            self.is_cut_short = packet.is_corrupt and not self._is_all_read(within_s=0)
            self._reached_s, self._end_byte = max(self._reached_s, _end_s(packet)), self.read_bytes + packet.size

    def note_unreadable_rest(self) -> None:
        is_trailer = self._is_all_read(within_s=MOST_MISSING_S) or self._is_at_closing_boundary()
        self.is_cut_short |= not is_trailer

    def note_end(self) -> None:
        self.is_cut_short |= self._missing_s() > MOST_MISSING_S if self.stated_s else self._needs_index

    def _stated_duration_s(self) -> float:
        """Some files state their end instead. Where it could be either, this is the shorter."""
        if not self._format.startswith(FORMATS_WITH_DURATION):
            return 0
        stated_s = (self._container.duration or 0) / av.time_base
        may_be_end = stated_s > self._start_s > 0 and not self._needs_index
        return stated_s - self._start_s if may_be_end else stated_s

    def _missing_s(self) -> float:
        return self._start_s + self.stated_s - self._reached_s - frame_s_of(self._track)

    def _is_all_read(self, within_s: float) -> bool:
        """What FFmpeg cannot read after that is no video, but a vendor's index or another trailer."""
        # A fragmented MP4 states only the duration of the fragments that are there.
        is_stated = self.stated_s > 0 and not self._format.startswith("mov")
        return is_stated and self._missing_s() <= within_s

    def _is_at_closing_boundary(self) -> bool:
        unread_bytes = (self._container.size or 0) - self._end_byte
        return self._format == "mpjpeg" and unread_bytes <= CLOSING_BOUNDARY_BYTES


def _end_s(packet: av.Packet) -> float:
    return ((packet.pts or packet.dts or 0) + (packet.duration or 0)) * float(packet.time_base or 0)

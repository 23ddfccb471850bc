"""A stream's HLS playlists and their recent segments, in memory (RFC 8216)."""

import math
import time
from collections import deque
from dataclasses import dataclass

from seesay.broadcast.segments import HEAD_START_S, Segment
from seesay.broadcast.timeline import TICKS_A_SECOND
from seesay.subtitles.cues import LONGEST_MS, Cue
from seesay.subtitles.formats import as_vtt

RENDITION = "Descriptions (automatic)"
WRAP_TICKS = 2**33
LISTED_S, LEAST_LISTED, LEAST_TARGET_S = 24, 4, 2
MOST_BYTES = 256 * 2**20


@dataclass(frozen=True)
class Published:
    number: int
    breaks: int
    """How many there have been, up to and with its own."""
    video: Segment
    subtitles: str

    @property
    def duration_s(self) -> float:
        return self.video.end_s - self.video.start_s


class Hls:
    """A segment is held back until its cues are settled, which takes the delay and never longer."""

    def __init__(self) -> None:
        self.published: deque[Published] = deque()
        self._held: deque[Segment] = deque()
        self._cues: list[Cue] = []
        # A segment lasts over a second, so the numbers never repeat after a restart.
        self._number, self._breaks = int(time.time()), -1
        self._target_s, self._peak_bits, self._first_listed = LEAST_TARGET_S, 1, 0

    def hold(self, segment: Segment) -> None:
        self._held.append(segment)

    def advance(self, settled_s: float, cues: list[Cue]) -> None:
        self._cues += cues
        while self._held and (self._held[0].end_s <= settled_s or _bytes_of(self._held) > MOST_BYTES / 2):
            self._publish(self._held.popleft())
        needed_s = self._held[0].start_s if self._held else self.published[-1].video.end_s if self.published else 0
        self._cues = [cue for cue in self._cues[-100:] if cue.end_ms > 1000 * needed_s]

    def end_connection(self) -> None:
        self.advance(math.inf, [])
        self._cues = []

    def part(self, number: int) -> Published | None:
        return next((one for one in self.published if one.number == number), None)

    def master(self, query: str) -> str:
        width, height = self.published[-1].video.size
        return _playlist(
            f'#EXT-X-MEDIA:TYPE=SUBTITLES,GROUP-ID="descriptions",NAME="{RENDITION}",LANGUAGE="en",'
            f'DEFAULT=NO,AUTOSELECT=NO,URI="descriptions.m3u8{query}"',
            f'#EXT-X-STREAM-INF:BANDWIDTH={self._peak_bits},RESOLUTION={width}x{height},SUBTITLES="descriptions"',
            f"video.m3u8{query}",
        )

    def media(self, suffix: str) -> str:
        """Of the segments whose addresses end so."""
        listed = [one for one in self.published if one.number >= self._first_listed]
        lines = [
            f"#EXT-X-TARGETDURATION:{self._target_s}",
            f"#EXT-X-MEDIA-SEQUENCE:{listed[0].number}",
            f"#EXT-X-DISCONTINUITY-SEQUENCE:{listed[0].breaks}",
        ]
        for one in listed:
            lines += ["#EXT-X-DISCONTINUITY"] * (one.video.follows_break and one is not listed[0])
            lines += [f"#EXTINF:{one.duration_s:.3f},", f"{one.number}{suffix}"]
        return _playlist(*lines)

    def _publish(self, segment: Segment) -> None:
        self._number, self._breaks = self._number + 1, self._breaks + segment.follows_break
        cues = [
            cue for cue in self._cues if cue.start_ms < 1000 * segment.end_s and cue.end_ms > 1000 * segment.start_s
        ]
        new = Published(self._number, max(0, self._breaks), segment, _subtitles(segment, cues))
        self._peak_bits = max(self._peak_bits, round(8 * len(segment.data) / max(1, new.duration_s)))
        self.published.append(new)
        # Players stay three targets behind, so one stall's long segment must not set the target for good.
        self._target_s = max(LEAST_TARGET_S, *(round(one.duration_s) for one in self.published))
        self._first_listed = max(self._first_listed, self._newest(1)[0].number)
        # A player may still ask for a segment for as long again as it was listed.
        self.published = deque(self._newest(2))
        while len(self.published) > 1 and _bytes_of([one.video for one in self.published]) > MOST_BYTES:
            self.published.popleft()

    def _newest(self, windows: int) -> list[Published]:
        newest, length_s = list[Published](), 0.0
        for one in reversed(self.published):
            if length_s >= windows * max(LISTED_S, LEAST_LISTED * self._target_s):
                break
            newest.append(one)
            length_s += one.duration_s
        return newest[::-1]


def _subtitles(segment: Segment, cues: list[Cue]) -> str:
    """Cue times read as the video's own timestamps do, wraps included, for the players that ignore the map."""
    wraps = max(0, (segment.start_s - LONGEST_MS / 1000) * TICKS_A_SECOND) // WRAP_TICKS
    zero_ms = math.ceil(1000 * wraps * WRAP_TICKS / TICKS_A_SECOND)
    header = f"X-TIMESTAMP-MAP=MPEGTS:{zero_ms * TICKS_A_SECOND // 1000 % WRAP_TICKS},LOCAL:00:00:00.000"
    return as_vtt(cues, earlier_ms=zero_ms - 1000 * HEAD_START_S, header=header)


def _playlist(*lines: str) -> str:
    return "\n".join(["#EXTM3U", "#EXT-X-VERSION:3", *lines, ""])


def _bytes_of(segments: deque[Segment] | list[Segment]) -> int:
    return sum(len(segment.data) for segment in segments)

"""A stream's HLS playlists and their recent segments, in memory (RFC 8216)."""

import math
import time
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from seesay.broadcast.fmp4 import codecs_in
from seesay.broadcast.segments import TARGET_S, Segment
from seesay.fields import Track
from seesay.subtitles.cues import Cue
from seesay.subtitles.formats import as_vtt

GENERATED, DIALOG = "public.machine-generated", "public.accessibility.transcribes-spoken-dialog"
# Speech has no LANGUAGE, since that may be found only as it is spoken.
RENDITIONS: dict[Track, str] = {
    "both": 'NAME="Speech and descriptions (automatic)",DEFAULT=YES,AUTOSELECT=YES,'
    f'CHARACTERISTICS="{DIALOG},public.accessibility.describes-video,{GENERATED}"',
    "speech": f'NAME="Speech (automatic)",DEFAULT=NO,AUTOSELECT=YES,CHARACTERISTICS="{DIALOG},{GENERATED}"',
    "descriptions": 'NAME="Descriptions (automatic)",LANGUAGE="en",DEFAULT=NO,AUTOSELECT=NO,'
    f'CHARACTERISTICS="{GENERATED}"',
}
# Cues and video are both on the stream's clock, which also suits the players that ignore this.
TIMESTAMP_MAP = "X-TIMESTAMP-MAP=MPEGTS:0,LOCAL:00:00:00.000"
LISTED_S, MOST_CUES = 24, 100
MOST_BYTES = 256 * 2**20

Playlist = Literal["video", Track]


@dataclass(frozen=True)
class Published:
    number: int
    breaks: int
    """How many there have been, up to and with its own."""
    header_number: int
    """That of the first segment that had its header."""
    video: Segment
    subtitles: dict[Track, str]

    @property
    def duration_s(self) -> float:
        return self.video.end_s - self.video.start_s


class Hls:
    """A segment is held back until its cues are settled, which takes the delay and never longer."""

    def __init__(self, tracks: Sequence[Track]) -> None:
        self.tracks = tracks
        """Those on offer. The others are kept up too, for players that began when they were."""
        self.published: deque[Published] = deque()
        self._held: deque[Segment] = deque()
        self._cues: dict[Track, deque[Cue]] = {track: deque(maxlen=MOST_CUES) for track in RENDITIONS}
        # Segments last over a second on average, so the numbers never repeat after a restart.
        self._number, self._peak_bits = int(time.time()), 1

    def hold(self, segment: Segment) -> None:
        self._held.append(segment)

    def advance(self, settled_s: float, cues: Mapping[Track, list[Cue]]) -> None:
        for track, new in cues.items():
            self._cues[track] += new
        while self._held and (self._held[0].end_s <= settled_s or _bytes_of(self._held) > MOST_BYTES / 2):
            self._publish(self._held.popleft())

    def end_connection(self) -> None:
        self.advance(math.inf, {})
        for cues in self._cues.values():
            cues.clear()

    def master(self, query: str) -> str:
        newest = self.published[-1].video
        width, height = newest.size
        return _playlist(
            *(
                f'#EXT-X-MEDIA:TYPE=SUBTITLES,GROUP-ID="subtitles",{RENDITIONS[track]},URI="{track}.m3u8{query}"'
                for track in self.tracks
            ),
            f'#EXT-X-STREAM-INF:BANDWIDTH={self._peak_bits},CODECS="{codecs_in(newest.header)}",'
            f'RESOLUTION={width}x{height},SUBTITLES="subtitles"',
            f"video.m3u8{query}",
        )

    def media(self, playlist: Playlist, query: str) -> str:
        listed = self._newest(LISTED_S)
        lines = [
            f"#EXT-X-TARGETDURATION:{TARGET_S}",
            f"#EXT-X-MEDIA-SEQUENCE:{listed[0].number}",
            f"#EXT-X-DISCONTINUITY-SEQUENCE:{max(0, listed[0].breaks - listed[0].video.follows_break)}",
        ]
        for one in listed:
            lines += ["#EXT-X-DISCONTINUITY"] * (one.video.follows_break and one.breaks > 0)
            if playlist == "video" and (one is listed[0] or one.header_number == one.number):
                lines += [f'#EXT-X-MAP:URI="video/{one.header_number}.mp4{query}"']
            kind = "m4s" if playlist == "video" else "vtt"
            lines += [f"#EXTINF:{one.duration_s:.3f},", f"{playlist}/{one.number}.{kind}{query}"]
        return _playlist(*lines)

    def file(self, playlist: Playlist, number: int, kind: str) -> bytes | str | None:
        """One that a media playlist has named."""
        for one in self.published:
            if (playlist, number, kind) == ("video", one.header_number, "mp4"):
                return one.video.header
            if (playlist, number, kind) == ("video", one.number, "m4s"):
                return one.video.data
            if playlist != "video" and (number, kind) == (one.number, "vtt"):
                return one.subtitles[playlist]
        return None

    def _publish(self, segment: Segment) -> None:
        self._number, last = self._number + 1, self.published[-1] if self.published else None
        breaks = last.breaks + segment.follows_break if last else 0
        header_number = last.header_number if last and last.video.header == segment.header else self._number
        subtitles = {track: _subtitles(segment, cues) for track, cues in self._cues.items()}
        self.published.append(new := Published(self._number, breaks, header_number, segment, subtitles))
        self._peak_bits = max(self._peak_bits, round(8 * len(segment.data) / max(1, new.duration_s)))
        # A player may still ask for a segment for its own length and that of the longest playlist.
        self.published = deque(self._newest(2 * (LISTED_S + TARGET_S)))
        while len(self.published) > 1 and _bytes_of(one.video for one in self.published) > MOST_BYTES:
            self.published.popleft()

    def _newest(self, least_s: float) -> list[Published]:
        newest, length_s = list[Published](), 0.0
        for one in reversed(self.published):
            if length_s >= least_s:
                break
            newest.append(one)
            length_s += one.duration_s
        return newest[::-1]


def _subtitles(segment: Segment, cues: Iterable[Cue]) -> str:
    shown = (cue for cue in cues if cue.start_ms < 1000 * segment.end_s and cue.end_ms > 1000 * segment.start_s)
    return as_vtt(shown, header=TIMESTAMP_MAP)


def _playlist(*lines: str) -> str:
    return "\n".join(["#EXTM3U", "#EXT-X-VERSION:6", *lines, ""])


def _bytes_of(segments: Iterable[Segment]) -> int:
    return sum(len(segment.data) for segment in segments)

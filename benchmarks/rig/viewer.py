"""What a viewer gets from a broadcast, read with other people's parsers."""

import io
import re
import subprocess
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import av
import httpx
import m3u8
import pysubs2

from benchmarks.rig.loopback import program

WRAP_S = 2**33 / 90_000
POLL_S = 0.25


@dataclass
class Recording:
    """Times are the video's timestamps in seconds."""

    videos: dict[int, bytes] = field(default_factory=dict)
    """Each after its header."""
    subtitles: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    """By the rendition's name."""
    breaks: set[int] = field(default_factory=set)

    def frames(self) -> Iterator[tuple[int, float, av.VideoFrame]]:
        """Each with its segment's number."""
        for number, data in sorted(self.videos.items()):
            with av.open(io.BytesIO(data)) as segment:
                yield from ((number, frame.time, frame) for frame in segment.decode(video=0))

    def cues(self, rendition: str = "Descriptions (automatic)") -> list[tuple[float, float, str]]:
        cues = set()
        for text in self.subtitles[rendition]:
            zero_s = int(re.search(r"X-TIMESTAMP-MAP=MPEGTS:(\d+),LOCAL:00:00:00.000", text)[1]) / 90_000
            for cue in pysubs2.SSAFile.from_string(text, "vtt"):
                cues.add((zero_s + cue.start / 1000, zero_s + cue.end / 1000, cue.plaintext))
        return sorted(cues)


@contextmanager
def watching_hls(url: str) -> Iterator[Recording]:
    recording, is_over = Recording(), threading.Event()

    def follow() -> None:
        with httpx.Client(timeout=60) as http:

            def playlist(address: str) -> m3u8.M3U8:
                return m3u8.loads(http.get(address).raise_for_status().text, address)

            while http.get(url).status_code == httpx.codes.CONFLICT:
                pass
            master, read = playlist(url), set()
            while not is_over.wait(POLL_S):
                video = playlist(master.playlists[0].absolute_uri)
                for rendition in master.media:
                    for address in {one.absolute_uri for one in playlist(rendition.absolute_uri).segments} - read:
                        recording.subtitles[rendition.name].add(http.get(address).text)
                        read.add(address)
                for number, part in enumerate(video.segments, video.media_sequence):
                    if number not in recording.videos:
                        header, data = (http.get(one.absolute_uri).content for one in (part.init_section, part))
                        recording.videos[number] = header + data
                        recording.breaks |= {number} if part.discontinuity else set()

    thread = threading.Thread(target=follow, daemon=True)
    thread.start()
    try:
        yield recording
    finally:
        is_over.set()
        thread.join(60)


@contextmanager
def recording_rtmp(url: str, file: Path) -> Iterator[None]:
    """From when the stream is there."""
    command = [program("ffmpeg"), "-v", "quiet", "-y", "-i", url, "-map", "0:v", "-map", "0:a?", "-c", "copy"]
    deadline = time.monotonic() + 60
    while True:
        process = subprocess.Popen([*command, "-flush_packets", "1", file], stdin=subprocess.DEVNULL)
        while process.poll() is None and not file.exists() and time.monotonic() < deadline:
            time.sleep(POLL_S)
        if process.poll() is None or time.monotonic() > deadline:
            break
    try:
        yield
    finally:
        process.kill()
        process.wait()


def closed_captions(file: Path) -> list[tuple[float, float, str]]:
    """As ffmpeg decodes them. It gives a caption only once it has been erased or replaced."""
    source = ["-f", "lavfi", "-i", f"movie={file.name}[out0+subcc]"]
    command = [program("ffmpeg"), "-v", "quiet", "-copyts", *source, "-map", "0:s", "-f", "ass", "-"]
    decoded = subprocess.run(command, cwd=file.parent, capture_output=True, text=True, check=False).stdout
    cues = pysubs2.SSAFile.from_string(decoded, "ass") if decoded else []
    return [(cue.start / 1000, cue.end / 1000, " ".join(cue.plaintext.split())) for cue in cues]


def shown_times(file: Path) -> list[float]:
    """Of all its pictures but the last few, which a cut-off file may have only some of."""
    with av.open(file) as container:
        return sorted(float(one.pts * one.time_base) for one in container.demux(video=0) if one.pts is not None)[:-8]


def missing_frames(times_s: list[float], fps: float) -> int:
    return round((times_s[-1] - times_s[0]) * fps) + 1 - len(times_s)

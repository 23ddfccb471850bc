"""What a load's cameras show, as JPEGs that can be played over and over."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import av
import cv2
import numpy as np

from benchmarks.rig.footage import frames_of, items_of, resampled, scene
from seesay_models.picture import Pixels, resize

FPS = 15
KINDS = ("still", "quarter", "busy", "moving")
# In the people scene. Someone moves throughout the active stretch.
ACTIVE_FROM_S, PANNED_FROM_S, ACTIVE_S = 5.0, 49.0, 6
BUSY_S = 30
NOISE_LEVELS = 2


@dataclass(frozen=True)
class Programme:
    size: tuple[int, int]
    jpegs: list[bytes]


def programme(data: Path, kind: str, width: int, height: int) -> Programme:
    jpegs = filmed(_pictures(data, kind), width, height)
    return Programme((width, height), jpegs if kind == "still" else jpegs + jpegs[::-1])


def filmed(pictures: Iterable[Pixels], width: int, height: int) -> list[bytes]:
    """Smaller footage is scaled up, and gets sensor noise at its new size."""
    random, jpegs = np.random.default_rng(0), []
    noise = (NOISE_LEVELS * random.standard_normal((height + 64, width + 64, 3), np.float32)).astype(np.int8)
    for pixels in pictures:
        top, left = random.integers(64, size=2)
        scaled = resize(np.ascontiguousarray(pixels[..., ::-1]), width, height)
        grainy = cv2.add(scaled, noise[top : top + height, left : left + width], dtype=cv2.CV_8U)
        jpegs.append(cv2.imencode(".jpg", grainy, [cv2.IMWRITE_JPEG_QUALITY, 80])[1].tobytes())
    return jpegs


def encode(shown: Programme, path: Path, frames: int) -> Path:
    """As a camera would: H.264 with a key frame every 2 s."""
    with av.open(path, "w") as file:
        track = file.add_stream("libx264", FPS, {"preset": "superfast", "g": str(2 * FPS), "bf": "0", "crf": "26"})
        track.width, track.height = shown.size
        for number, jpeg in zip(range(frames), itertools.cycle(shown.jpegs)):
            frame = av.VideoFrame.from_ndarray(cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR), "bgr24")
            frame.pts = number
            file.mux(track.encode(frame))
        file.mux(track.encode())
    return path


def _pictures(data: Path, kind: str) -> list[Pixels]:
    people = scene(data, "one-by-one-person-detection")
    if kind == "still":
        return list(_stretch(people, 0, 1 / FPS)) * 2 * FPS
    if kind == "quarter":
        active = list(_stretch(people, ACTIVE_FROM_S, ACTIVE_S))
        return [active[0]] * (3 * len(active) // 2) + active + [active[-1]] * (3 * len(active) // 2)
    if kind == "busy":
        return list(_stretch(max(items_of(data, "uca"), key=lambda item: _busyness(item["video"]))["video"], 0, BUSY_S))
    # A slow pan and tilt over the people.
    shown = list(_stretch(people, PANNED_FROM_S, BUSY_S))
    height, width = (side // 4 for side in shown[0].shape[:2])
    corners = (
        (round(height * (0.5 + np.sin(n / 47) / 2)), round(width * (0.5 + np.sin(n / 19) / 2)))
        for n in itertools.count()
    )
    return [one[y : y + 3 * height, x : x + 3 * width] for one, (y, x) in zip(shown, corners, strict=False)]


def _stretch(video: str, from_s: float, length_s: float) -> Iterator[Pixels]:
    frames = itertools.islice(resampled(frames_of(video), FPS), round(from_s * FPS), round((from_s + length_s) * FPS))
    return (frame.pixels for frame in frames)


def _busyness(video: str) -> float:
    """How much changes in a second, in all but its quietest seconds."""
    seconds = list(_stretch(video, 0, BUSY_S))[::FPS]
    changed = [np.mean(cv2.absdiff(*pair) > 24) for pair in itertools.pairwise(seconds)]
    return float(np.percentile(changed, 10)) * (len(seconds) == BUSY_S)

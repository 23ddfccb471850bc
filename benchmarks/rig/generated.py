"""Footage whose events are known because it is made here, by other means than the training splices."""

from collections.abc import Callable, Iterable, Iterator

import av
import cv2
import numpy as np

from seesay_models.boundaries.decode_points import MotionEnded
from seesay_models.boundaries.gate import admitted
from seesay_models.boundaries.tracker import Interval
from seesay_models.models import Models
from seesay_models.picture import Picture, Pixels, resize
from seesay_models.runtime.samples import sample_pixels

FPS = 15
WIDTH, HEIGHT = 640, 360
SWITCH_S = 4
FIGURE = resize(sample_pixels("carphone_pristine.mp4", 60)[:, 50:116], 70, 110)


def _clock(pixels: Pixels, t_s: float) -> Pixels:
    text = f"2026-03-14 21:{int(t_s) // 60:02}:{int(t_s) % 60:02}"
    return cv2.putText(pixels.copy(), text, (12, 28), cv2.FONT_HERSHEY_DUPLEX, 0.7, (255,) * 3, 2)


def _infrared(pixels: Pixels, t_s: float) -> Pixels:
    return np.repeat(pixels[..., :1], 3, 2) if t_s // SWITCH_S % 2 else pixels


def _shake(pixels: Pixels, t_s: float) -> Pixels:
    shift = np.array([[1, 0, 3 * np.sin(31 * t_s)], [0, 1, 2 * np.sin(47 * t_s)]]) if t_s > SWITCH_S else np.eye(2, 3)
    return cv2.warpAffine(pixels, shift, (WIDTH, HEIGHT), borderMode=cv2.BORDER_REFLECT)


NUISANCES: dict[str, Callable[[Pixels, float], Pixels]] = {
    "clock": _clock,
    "exposure": lambda pixels, t_s: cv2.convertScaleAbs(pixels, alpha=0.65 if t_s // SWITCH_S % 2 else 1),
    "infrared": _infrared,
    "shake": _shake,
}


def filmed(pictures: Iterable[Pixels], noise_levels: float = 6) -> Iterator[Picture]:
    """Through sensor noise and H.264 at a low rate, whose key frames flicker."""
    random, decoder = np.random.default_rng(0), av.CodecContext.create("h264", "r")
    encoder = av.CodecContext.create("libx264", "w")
    encoder.width, encoder.height, encoder.pix_fmt, encoder.gop_size = WIDTH, HEIGHT, "yuv420p", 2 * FPS
    encoder.options = {"crf": "30", "preset": "ultrafast", "tune": "zerolatency"}
    noise = (noise_levels * random.standard_normal((2 * HEIGHT, 2 * WIDTH, 3))).astype(np.int16)
    for number, pixels in enumerate(pictures):
        top, left = random.integers((HEIGHT, WIDTH))
        grainy = cv2.add(pixels, noise[top : top + HEIGHT, left : left + WIDTH], dtype=cv2.CV_8U)
        frame = av.VideoFrame.from_ndarray(grainy, "rgb24")
        frame.pts = number
        for packet in encoder.encode(frame):
            for decoded in decoder.decode(packet):
                yield Picture(number / FPS, decoded.to_ndarray(format="rgb24"))


def still(scene: Pixels, nuisance: str, length_s: float) -> Iterator[Picture]:
    scene = resize(scene, WIDTH, HEIGHT)
    return filmed(NUISANCES[nuisance](scene, number / FPS) for number in range(int(length_s * FPS)))


def with_figure(scene: Pixels, x: int, y: int = 150) -> Pixels:
    scene = scene.copy()
    scene[y : y + 110, x : x + 70] = FIGURE
    return scene


def two_movers(scene: Pixels) -> Iterator[Picture]:
    """From 3 s to 7 s, one goes down at the left and one up at the right."""
    scene = resize(scene, WIDTH, HEIGHT)
    steps = [int(40 * np.clip(number / FPS - 3, 0, 4)) for number in range(10 * FPS)]
    return filmed(with_figure(with_figure(scene, 40, 20 + step), 520, 220 - step) for step in steps)


def events_in(pictures: Iterable[Picture], models: Models) -> list[Interval]:
    points = models.lanes.decode_points()
    offers = [offer for picture in admitted(pictures) for offer in points.observe(picture)] + points.finish()
    return sorted((one.span.start_s, one.span.end_s) for one in offers if isinstance(one, MotionEnded))


def report_generated(scenes: list[Pixels], models: Models) -> None:
    """Every stream's first picture opens one event."""
    print(f"\nTen still, noisy minutes with a clock: {len(events_in(still(scenes[0], 'clock', 600), models))} event(s)")
    for nuisance in NUISANCES:
        counts = [len(events_in(still(scene, nuisance, 4 * SWITCH_S), models)) for scene in scenes]
        print(f"Still scenes with {nuisance}: one event in {counts.count(1)} of {len(scenes)}")
    runs = [events_in(two_movers(scene), models)[1:] for scene in scenes]
    overlapping = sum(len(run) == 2 and run[1][0] < run[0][1] - 2 for run in runs)
    print(f"Two movers: two overlapping events in {overlapping} of {len(scenes)}", flush=True)

"""What a second of a busy stream costs in code other than the networks, at a GPU's pace.

All streams show the same real footage, so each network's answer is computed once. Its time is left out.
"""

import argparse
import pickle
import time
from collections import Counter
from collections.abc import Callable
from typing import Any
from unittest.mock import patch

import cv2
import numpy as np

from benchmarks.rig.cache import digest
from benchmarks.rig.footage import machine, parser_with_data
from benchmarks.rig.programmes import FPS, programme
from seesay_models import pipeline
from seesay_models.boundaries.decode_points import DecodePoint, MotionEnded, Offer
from seesay_models.boundaries.gate import admitted
from seesay_models.captions.captioner import Captioner
from seesay_models.models import GPU_PACE, Models
from seesay_models.options import ModelOptions
from seesay_models.picture import Picture
from seesay_models.runtime.hardware import Hardware

spent_s: Counter[str] = Counter()


def apart(name: str, work: Callable[..., Any], key: Callable[..., str] | None = None) -> Callable[..., Any]:
    answers: dict[str, Any] = {}

    def run(*inputs: Any) -> Any:
        started = time.thread_time()
        if key and (tag := key(*inputs)) not in answers:
            answers[tag] = work(*inputs)
        answer = answers[tag] if key else work(*inputs)
        spent_s[name] += time.thread_time() - started
        return answer

    return run


def offers_of(models: Models, jpegs: list[bytes]) -> list[bytes]:
    """As a lane's process sends them."""
    decoded = [cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR_RGB) for jpeg in jpegs]
    pictures = list(admitted(Picture(number / FPS, pixels) for number, pixels in enumerate(decoded)))
    models.lanes.extractor.network = apart("ResNet", models.lanes.extractor.network)
    points = models.lanes.decode_points()

    def sent(offer: Offer) -> bytes:
        if isinstance(offer, DecodePoint):
            _ = offer.seen.jpeg
        return pickle.dumps(offer)

    return apart("lane", lambda: [sent(offer) for picture in pictures for offer in points.observe(picture)])()


def caption(models: Models, offers: list[bytes], streams: int) -> None:
    captioners = [Captioner(models, pickle.dumps, f"stream-{number}") for number in range(streams)]
    for offer in offers:
        own = {captioner: pickle.loads(offer) for captioner in captioners}
        pipeline.end({captioner: [one] for captioner, one in own.items() if isinstance(one, MotionEnded)})
        pipeline.offer(models, {captioner: one for captioner, one in own.items() if isinstance(one, DecodePoint)})


def measure(arguments: argparse.Namespace) -> None:
    models = Models(ModelOptions(), pace=GPU_PACE)
    embedder, decoder = models.embedder, models.decoder
    models.detector.network = apart("networks", models.detector.network, digest)
    embedder.picture_tower = apart("networks", embedder.picture_tower, digest)
    embedder.text_tower = apart("networks", embedder.text_tower, digest)
    encode, write = decoder.encode, decoder.write
    encoded = apart("networks", lambda view: encode([view])[0], lambda view: digest(view.pixels))
    written = apart("networks", lambda prompt: write([prompt])[0], lambda prompt: digest(*prompt))
    decoder.encode, decoder.write = (lambda views: [*map(encoded, views)]), (lambda prompts: [*map(written, prompts)])
    resized = apart("networks", Hardware.resized, lambda _, pixels, *size: digest(pixels[::8, ::8], size))

    jpegs = programme(arguments.data, arguments.kind, 640, 360).jpegs[: arguments.seconds * FPS]
    offers, length_s = offers_of(models, jpegs), len(jpegs) / FPS
    with patch.object(Hardware, "resized", resized):
        apart("worker", caption)(models, offers, arguments.streams)
    worker_ms = 1000 * (spent_s["worker"] - spent_s["networks"]) / arguments.streams / length_s
    lane_ms, resnet_ms = (1000 * spent_s[name] / length_s for name in ("lane", "ResNet"))
    print(f"{len(offers) / length_s:.1f} decode points a second. Of one core, a second of one of {arguments.streams}:")
    print(f"The worker: {worker_ms:.1f} ms. A lane: {lane_ms - resnet_ms:.1f} ms, and {resnet_ms:.1f} in its ResNet.")


def main() -> None:
    parser = parser_with_data(__doc__)
    parser.add_argument("--kind", default="busy")
    parser.add_argument("--streams", type=int, default=64)
    parser.add_argument("--seconds", type=int, default=30)
    print(machine())
    measure(parser.parse_args())


if __name__ == "__main__":
    main()

"""One stream through every stage on a GPU capped at 8 GB, with random weights. Needs no hub and no footage.

This is the worst case: every patch changes, no draft is accepted, and every decode point gets the decoder,
which writes its full 18 tokens. The stages take turns here, where a live stream overlaps them.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from torch.profiler import ProfilerActivity, profile

from benchmarks.random_models import write_random_models
from seesay_models.captions.describer import Describer
from seesay_models.captions.look import Looker
from seesay_models.captions.schedule import DECODE_INTERVAL_S
from seesay_models.models import Models
from seesay_models.objects.tracks import Sightings
from seesay_models.picture import Picture, resize

FPS = 15
MEMORY_CAP_BYTES = 8e9


def play(models: Models, video_s: int) -> tuple[list[float], list[float]]:
    """Seconds spent on each frame and on each decode point. Each ends by reading its result on the host."""
    scenery = resize(np.random.default_rng(0).integers(0, 256, (36, 64, 3), np.uint8), 640, 360)
    lane, looker = models.frame_lane(), Looker(models.detector, models.embedder, models.bank, "timed")
    describer, sightings = (
        Describer(models.decoder, models.embedder, models.detector, models.bank, "timed"),
        Sightings(),
    )
    span = None
    frames_s: list[float] = []
    points_s: list[float] = []
    for number in range(video_s * FPS):
        picture = Picture(number / FPS, np.roll(scenery, 7 * number, axis=1))
        started = time.perf_counter()
        seen = lane.observe(picture)
        span = seen.spans[-1] if seen.spans else span
        frames_s.append(time.perf_counter() - started)
        if picture.t_s >= len(points_s) * DECODE_INTERVAL_S:
            started = time.perf_counter()
            look = looker.look(seen, span, None, sightings, at_rest=False)
            describer.describe(look, [describer.propose(look, exact=True)], sightings, None)
            points_s.append(time.perf_counter() - started)
    return frames_s, points_s


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=20)
    video_s = parser.parse_args().seconds
    if not torch.cuda.is_available():
        parser.error("torch finds no NVIDIA GPU")
    card = torch.cuda.get_device_properties()
    torch.cuda.set_per_process_memory_fraction(min(1.0, MEMORY_CAP_BYTES / card.total_memory))
    with tempfile.TemporaryDirectory() as folder:
        models = Models(write_random_models(Path(folder), tiny=False))
    print(card.name, *models.placements(), sep="\n")
    play(models, 2)
    frames_s, points_s = play(models, video_s)
    with profile(activities=[ProfilerActivity.CUDA]) as profiled:
        play(models, 2)
    kernels_ms = sum(event.self_device_time_total for event in profiled.key_averages()) / 1e3 / 2
    print(f"A frame: median {1e3 * np.median(frames_s):.1f} ms, worst {1e3 * max(frames_s):.1f} ms of {1e3 / FPS:.0f}")
    print(f"A decode point: median {1e3 * np.median(points_s):.0f} ms, worst {1e3 * max(points_s):.0f} ms of 500")
    print(
        f"A second of video: {1e3 * sum(frames_s + points_s) / video_s:.0f} ms elapsed, {kernels_ms:.0f} ms in kernels"
    )
    print(f"Peak memory: {torch.cuda.max_memory_reserved() / 1e9:.2f} GB")


if __name__ == "__main__":
    main()

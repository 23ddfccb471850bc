"""Busy streams through every stage on a GPU, and the decoder beside transformers. Needs no hub and no footage.

The weights are random. This is the worst case: every 0.5 s each stream gets an analysis and the decoder, which
accepts no draft and writes all its tokens.
"""

import argparse
import multiprocessing
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch
from transformers import SmolVLMForConditionalGeneration

from benchmarks.random_models import write_random_models
from seesay_models.captions.captioner import Captioner
from seesay_models.captions.schedule import GPU_PACE
from seesay_models.check import FPS, Played, agreements, play, together
from seesay_models.decoder.language import PICTURE_SLOT
from seesay_models.models import Models
from seesay_models.options import ModelOptions
from seesay_models.picture import Pixels, key_frame, resize
from seesay_models.runtime.folder import ModelsFolder
from seesay_models.runtime.graphs import count_graphs
from seesay_models.runtime.hardware import Hardware
from seesay_models.runtime.network import Runtime

TOKENS = 16
MOST_AGE_S = 0.5
STOCK_BATCHES = (1, 8, 32, 64, 128, 256)


def scenery() -> list[Pixels]:
    """A pan that comes round."""
    wide = resize(np.random.default_rng(0).integers(0, 256, (36, 64, 3), np.uint8), 640, 360)
    return [np.roll(wide, shift, axis=1) for shift in range(0, 640, 8)]


def load(options: ModelOptions, device: str) -> Models:
    dtype = Hardware.choose("cuda").dtype if device == "cuda" else torch.float32
    hardware = Hardware(torch.device(device), dtype, 1, 3 * 10**9 if device == "cuda" else 3 * 10**8)
    hardware.limit_library_threads()
    patch("seesay_models.decoder.decoder.MAX_TOKENS", TOKENS).start()
    models = Models(options, Runtime(ModelsFolder(options.models_dir), hardware))
    models.pace = GPU_PACE
    return models


def work(options: ModelOptions, device: str, length_s: float, start: object, streams: int) -> tuple[Played, int, tuple]:
    models = load(options, device)
    models.warm_up()
    jpegs = [key_frame(pixels) for pixels in scenery()]
    start.wait(600)
    with (
        patch.object(Captioner, "_needs_decoder", lambda *_: True),
        patch("seesay_models.captions.captioner.accounts_for_motion", lambda _: True),
    ):
        played = play(models, jpegs, streams, length_s)
    return played, torch.cuda.max_memory_reserved() if device == "cuda" else 0, count_graphs()


def rate(run: Callable[[], object], count: int) -> float:
    """Each run ends by reading its result on the host."""
    run()
    started = time.perf_counter()
    for _ in range(3):
        run()
    return 3 * count / (time.perf_counter() - started)


def beside_transformers(models: Models, batches: tuple[int, ...]) -> tuple[float, dict[int, float]]:
    """Captions a second. Ours start from 640x360 pictures, and transformers' from tensors that are on the device."""
    decoder, hardware = models.decoder, models.hardware
    pictures = scenery()[: hardware.most_jobs]
    write = partial(together, lambda pixels: decoder.write(decoder.new_patch_cache().encode(pixels)), pictures)
    stock = SmolVLMForConditionalGeneration.from_pretrained(models.decoder_name, dtype=hardware.dtype)
    stock, side = stock.to(hardware.device).eval(), decoder.shapes.image_px
    prompt = torch.tensor([stock.config.image_token_id if one == PICTURE_SLOT else one for one in decoder.prompt])

    def generate(tokens: torch.Tensor, pixels: torch.Tensor) -> None:
        lengths = {"min_new_tokens": TOKENS, "max_new_tokens": TOKENS}
        stock.generate(tokens, attention_mask=torch.ones_like(tokens), pixel_values=pixels, **lengths).tolist()

    theirs = {}
    for size in batches:
        pixels = hardware.upload(torch.rand(size, 1, 3, side, side))
        theirs[size] = rate(partial(generate, hardware.upload(prompt.repeat(size, 1)), pixels), size)
    return rate(write, len(pictures)), theirs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--streams", type=int, default=100)
    parser.add_argument("--workers", type=int, default=10)
    parser.add_argument("--seconds", type=float, default=20)
    parser.add_argument("--rehearse", action="store_true", help="on the CPU, with tiny models")
    arguments = parser.parse_args()
    device, workers = "cpu" if arguments.rehearse else "cuda", arguments.workers
    if device == "cuda" and not torch.cuda.is_available():
        parser.error("torch finds no NVIDIA GPU")
    context = multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory() as folder, context.Manager() as manager:
        options = write_random_models(Path(folder), tiny=arguments.rehearse)
        models = load(options, device)
        print(torch.cuda.get_device_name() if device == "cuda" else "A rehearsal", *models.placements(), sep="\n")
        print(*agreements(models, load(options, "cpu"), scenery()[::20]), sep="\n")
        ours, theirs = beside_transformers(models, STOCK_BATCHES[: 2 if arguments.rehearse else None])
        print("transformers, captions a second by batch:", {size: round(value) for size, value in theirs.items()})
        print(f"Seesay: {ours:.0f}, or {ours / max(theirs.values()):.1f}x the best", flush=True)
        torch.cuda.empty_cache()
        shares = [len(range(number, arguments.streams, workers)) for number in range(workers)]
        with ProcessPoolExecutor(workers, context) as pool:
            one = partial(work, options, device, arguments.seconds, manager.Barrier(workers))
            runs, memory, graphs = zip(*pool.map(one, shares), strict=True)
    ages_s = [age_s for run in runs for age_s in run.ages_s]
    print(f"{arguments.streams} streams at {FPS} fps on {workers} workers")
    print(f"Held: {all(run.is_held(MOST_AGE_S) for run in runs)}")
    print(f"Frames analysed, on the worst worker: {min(run.analysed_share for run in runs):.1%}")
    # Each decode point is reported after its look, and again after the decoder.
    print(f"Decode points a stream and second: {len(ages_s) / 2 / arguments.streams / arguments.seconds:.2f}")
    print(f"Age after the decoder, p95: {np.percentile(ages_s or [np.inf], 97.5, method='higher'):.2f} s")
    print(f"GPU memory: {sum(memory) / 1e9:.1f} GB; graphs, and networks without: {graphs[0]}")


if __name__ == "__main__":
    main()

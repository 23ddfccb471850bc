"""The parts of benchmarks.speed.gpu."""

import gc
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from unittest.mock import patch

import numpy as np
import torch
from transformers import SmolVLMForConditionalGeneration

from seesay_models.captions.writer import FrameWriter
from seesay_models.decoder.decoder import Prompt
from seesay_models.decoder.generation import MAX_TOKENS
from seesay_models.decoder.language import PICTURE_SLOT
from seesay_models.decoder.patches import View
from seesay_models.live.capacity import Load, play
from seesay_models.models import GPU_PACE, Models
from seesay_models.options import ModelOptions, default_threads
from seesay_models.picture import Pixels, key_frame, resize
from seesay_models.runtime.folder import ModelsFolder
from seesay_models.runtime.hardware import GPU_FREE_SHARE, Hardware
from seesay_models.runtime.network import Runtime

MOST_AGE_S = 1.0
FRAMES, FIGURES_X = 60, (0.14, 0.38, 0.62, 0.86)
PERSON = 1
FEWER_SHARE, MOST_TRIALS = 0.75, 4


def scenery() -> list[Pixels]:
    """Figures that go to and fro before a still background."""
    random = np.random.default_rng(0)
    background = resize(random.integers(60, 160, (36, 64, 3), np.uint8), 640, 360)
    figure = resize(random.integers(0, 256, (16, 6, 3), np.uint8), 60, 160)
    pictures = [background.copy() for _ in range(FRAMES)]
    for number, pixels in enumerate(pictures):
        for x in FIGURES_X:
            left = round(640 * x - 30 + 40 * np.sin(2 * np.pi * (number / FRAMES + x)))
            pixels[100:260, left : left + 60] = figure
    return pictures


def reference(options: ModelOptions) -> Models:
    hardware = Hardware(torch.device("cpu"), torch.float32, default_threads(), 3 * 10**8)
    hardware.limit_library_threads()
    return Models(options, Runtime(ModelsFolder(options.models_dir), hardware), GPU_PACE)


@contextmanager
def loaded(options: ModelOptions, *, on_gpu: bool, most_bytes: float | None = None) -> Iterator[Models]:
    if on_gpu:
        gc.collect()
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()
        torch.cuda.set_per_process_memory_fraction(min(1.0, (most_bytes or np.inf) / torch.cuda.mem_get_info()[1]))
        hardware = Hardware.choose("cuda")
        hardware = replace(hardware, cache_bytes=int(GPU_FREE_SHARE * most_bytes)) if most_bytes else hardware
        hardware.limit_library_threads()
    models = Models(options, Runtime(ModelsFolder(options.models_dir), hardware)) if on_gpu else reference(options)
    models.warm_up()
    yield models


def memory_use(models: Models) -> str:
    peak_bytes = torch.cuda.max_memory_reserved() if models.hardware.device.type == "cuda" else 0
    return f"Batches of up to {models.hardware.batch}; {peak_bytes / 1e9:.1f} GB of GPU memory at the peak"


@dataclass
class Trial:
    streams: int
    load: Load

    def __str__(self) -> str:
        return f"{self.streams} streams {'held' if self.load.is_held(MOST_AGE_S) else 'NOT held'}: {self.load}"


def play_busy(models: Models, streams: int, length_s: float, writes: bool) -> Trial:
    outputs, upload = models.detector.outputs, models.hardware.upload
    people = upload(torch.tensor([[x, 0.5, 0.2, 0.45] for x in FIGURES_X])).float()

    def with_people(pictures: Sequence[Pixels]) -> tuple[torch.Tensor, torch.Tensor]:
        logits, boxes = outputs(pictures)
        logits[:, : len(people), PERSON] += 20
        boxes[:, : len(people)] = people
        return logits, boxes

    with (
        patch.object(models.detector, "outputs", with_people),
        patch.object(FrameWriter, "is_needed", lambda *_: writes),
        # Or it would give way under load, and the trial would be an easier one.
        patch("seesay_models.live.runner.LiveRunner._has_time", lambda *_: True),
    ):
        return Trial(streams, play(models, [key_frame(pixels) for pixels in scenery()], streams, length_s))


def until_held(models: Models, streams: int, length_s: float, writes: bool) -> Iterator[Trial]:
    for number in range(MOST_TRIALS):
        yield (trial := play_busy(models, round(streams * FEWER_SHARE**number), length_s, writes))
        if trial.load.is_held(MOST_AGE_S) or trial.streams == 1:
            return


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
    pictures = (2 * scenery())[: hardware.batch]
    stock = SmolVLMForConditionalGeneration.from_pretrained(models.decoder_name, dtype=hardware.dtype)
    stock, side = stock.to(hardware.device).eval(), decoder.config.image_px
    prompt = torch.tensor([stock.config.image_token_id if one == PICTURE_SLOT else one for one in decoder.prompt])

    def write() -> None:
        decoder.write([*map(Prompt, decoder.encode([View(decoder.new_patch_cache(), one) for one in pictures]))])

    def generate(tokens: torch.Tensor, pixels: torch.Tensor) -> None:
        lengths = {"min_new_tokens": MAX_TOKENS, "max_new_tokens": MAX_TOKENS}
        stock.generate(tokens, attention_mask=torch.ones_like(tokens), pixel_values=pixels, **lengths).tolist()

    theirs = {}
    for size in batches:
        pixels = torch.rand(size, 1, 3, side, side, device=hardware.device, dtype=hardware.dtype)
        theirs[size] = rate(partial(generate, hardware.upload(prompt.repeat(size, 1)), pixels), size)
    return rate(write, len(pictures)), theirs

"""`seesay models check`: the device's results against the CPU's, and then its capacity."""

from collections.abc import Callable

import numpy as np
import torch

from seesay_models.check import agreements, most_held, play
from seesay_models.models import Models
from seesay_models.options import ModelOptions
from seesay_models.runtime.graphs import count_graphs
from seesay_models.runtime.hardware import Hardware
from seesay_models.runtime.network import Runtime
from seesay_models.samples import busy_jpegs, calibration_pixels

PLAYED_S, MOST_STREAMS = 8, 128
GPU_AGE_S, CPU_AGE_S = 0.5, 2.0


def check_models(options: ModelOptions, say: Callable[[str], None]) -> bool:
    """Whether every stage agrees."""
    runtime = Runtime.start(options)
    models, on_gpu = Models(options, runtime), runtime.hardware.device.type == "cuda"
    say("\n".join([torch.cuda.get_device_name() if on_gpu else "No GPU is used.", *models.placements()]))
    same = options.model_copy(update={"decoder": models.decoder_name, "resnet": models.resnet_name})
    in_float = Runtime(runtime.folder, Hardware(torch.device("cpu"), torch.float32, runtime.hardware.threads))
    say("\nAgainst the same models on the CPU, in float32:")
    found = agreements(models, Models(same, in_float), calibration_pixels())
    for one in found:
        say(f"{one.stage:20}{one.measure} {one.value:.3f}: {'agrees' if one.is_met else 'DIFFERS'}")

    jpegs, most_age_s = busy_jpegs(), GPU_AGE_S if on_gpu else CPU_AGE_S
    models.warm_up()

    def is_held(streams: int) -> bool:
        played = play(models, jpegs, streams, PLAYED_S)
        age_s = np.percentile(played.ages_s or [np.inf], 95, method="higher")
        say(f"{streams:3} streams: {played.analysed_share:.1%} of frames analysed, p95 age {age_s:.2f} s")
        return played.is_held(most_age_s)

    say("\nBusy 640x360 streams at 15 fps:")
    say(f"One worker holds {most_held(is_held, MOST_STREAMS)} within {most_age_s} s.")
    if on_gpu:
        recorded, unrecordable = count_graphs()
        say(f"{recorded} CUDA graphs; {unrecordable} networks run without. Batches of up to {runtime.hardware.batch}.")
        say(f"Peak GPU memory: {torch.cuda.max_memory_reserved() / 1e9:.1f} GB. More `workers` can share the card.")
    return all(one.is_met for one in found)

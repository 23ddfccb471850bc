"""`seesay models check`: the device's results against the CPU's, and then its capacity."""

from collections.abc import Callable

import torch

from seesay_models.live.agreement import agreements
from seesay_models.live.capacity import most_held, play
from seesay_models.models import Models
from seesay_models.options import ModelOptions
from seesay_models.runtime.graphs import count_graphs
from seesay_models.runtime.hardware import Hardware
from seesay_models.runtime.network import Runtime
from seesay_models.runtime.samples import busy_jpegs, calibration_pixels

PLAYED_S, MOST_STREAMS = 8, 128
GPU_AGE_S, CPU_AGE_S = 0.5, 2.0


def check_models(options: ModelOptions, say: Callable[[str], None]) -> bool:
    """Whether every stage agrees."""
    runtime = Runtime.start(options)
    models, on_gpu = Models(options, runtime), runtime.hardware.device.type == "cuda"
    say("\n".join([torch.cuda.get_device_name() if on_gpu else "No GPU is used.", *models.placements()]))
    same = options.model_copy(update={"decoder": models.decoder_name})
    in_float = Runtime(runtime.folder, Hardware(torch.device("cpu"), torch.float32, runtime.hardware.threads))
    say("\nAgainst the same models on the CPU, in float32:")
    found = agreements(
        models,
        Models(same, in_float, decoder=models.decoder if models.describes_events else None),
        calibration_pixels(),
    )
    say("\n".join(map(str, found)))

    jpegs, most_age_s = busy_jpegs(), GPU_AGE_S if on_gpu else CPU_AGE_S
    models.warm_up()

    def is_held(streams: int) -> bool:
        load = play(models, jpegs, streams, PLAYED_S)
        say(f"{streams:3} streams: {load}")
        return load.is_held(most_age_s)

    say("\nBusy 640x360 streams at 15 fps:")
    say(f"One worker holds {most_held(is_held, MOST_STREAMS)} within {most_age_s} s.")
    if on_gpu:
        recorded, unrecordable = count_graphs()
        say(f"{recorded} CUDA graphs; {unrecordable} networks run without. Batches of up to {runtime.hardware.batch}.")
        say(f"Peak GPU memory: {torch.cuda.max_memory_reserved() / 1e9:.1f} GB.")
    return all(one.is_met for one in found)

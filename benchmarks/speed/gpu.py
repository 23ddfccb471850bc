"""Checks and times the GPU path in one run, on a host with no network, no model hub and no footage.

The weights are random, so the decoder always writes all its tokens. Four figures move in each stream, and their
boxes are laid over the detector's output, so that tracks and claims have their usual work.
"""

import argparse
import tempfile
import time
from pathlib import Path

from seesay_models.options import default_lanes

# Of a card of 8 GB, this much is left beside CUDA's own.
SMALL_CARD_BYTES, SMALL_CARD_STREAMS = 7.2e9, 8


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--streams", type=int, default=100)
    parser.add_argument("--seconds", type=float, default=8, help="counted in each trial")
    parser.add_argument("--rehearse", action="store_true", help="on the CPU, with tiny models")
    arguments, started = parser.parse_args(), time.monotonic()
    # Imported here, since each lane's process imports this module too, and has no use for torch.
    import torch

    from benchmarks.rig.random_models import write_random_models
    from benchmarks.speed import gpu_trials as trials
    from seesay_models.live.agreement import agreements
    from seesay_models.runtime.graphs import count_graphs

    def say(*lines: object) -> None:
        print(*(f"{time.monotonic() - started:4.0f} s  {line}" for line in lines), sep="\n", flush=True)

    on_gpu = not arguments.rehearse
    if on_gpu and not torch.cuda.is_available():
        parser.error("torch finds no NVIDIA GPU")
    say(f"{torch.cuda.get_device_name() if on_gpu else 'A rehearsal'}, {default_lanes()} lane processes")
    with tempfile.TemporaryDirectory() as folder:
        options = write_random_models(Path(folder), tiny=arguments.rehearse)
        with trials.loaded(options, on_gpu=on_gpu, most_bytes=SMALL_CARD_BYTES) as models:
            load = trials.play_busy(models, min(SMALL_CARD_STREAMS, arguments.streams), arguments.seconds, True)
            say(f"Within 8 GB, the decoder at every point, {load}", trials.memory_use(models))
        del models
        with trials.loaded(options, on_gpu=on_gpu) as models:
            say(*models.placements())
            for writes in (False, True):
                for load in trials.until_held(models, arguments.streams, arguments.seconds, writes):
                    say(f"The decoder at {'every' if writes else 'no'} point, {load}")
            say(trials.memory_use(models), "{} CUDA graphs; {} networks run without".format(*count_graphs()))
            ours, theirs = trials.beside_transformers(models, (1, 32, 256) if on_gpu else (2,))
            say(f"transformers, captions a second by batch: { ({size: round(rate) for size, rate in theirs.items()}) }")
            say(f"Seesay: {ours:.0f}, or {ours / max(theirs.values()):.1f}x the best")
            found = agreements(models, trials.reference(options), trials.scenery()[::20])
            say("Against the CPU in float32:", *found)
    if not all(one.is_met for one in found):
        parser.exit(1)


if __name__ == "__main__":
    main()

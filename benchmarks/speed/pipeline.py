"""Times the pipeline beside the stock decoder, with the same weights, in one run."""

import math
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np

from benchmarks.rig.baseline import Baseline
from benchmarks.rig.footage import SETS, frames_of, items_of, machine, parser_with_data, resampled
from benchmarks.rig.programmes import FPS, encode, programme
from seesay_models.boundaries.change import ChangeMap, thumbnail_of
from seesay_models.boundaries.decode_points import DECODE_INTERVAL_S
from seesay_models.decoder.decoder import Prompt
from seesay_models.live.unpaced import caption_unpaced
from seesay_models.models import Models
from seesay_models.options import ModelOptions
from seesay_models.picture import Picture, Pixels
from seesay_models.runtime.network import Runtime

STILL, STILL_S = "still", 60


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def survey(videos: list[str], samples: int) -> tuple[list[Pixels], int]:
    """Evenly spread decode points, and the number of all at which the picture has changed since the last."""
    pictures, changed = [], 0
    for video in videos:
        change_map = ChangeMap()
        for frame in resampled(frames_of(video), 1 / DECODE_INTERVAL_S):
            changed += change_map.update(frame.t_s, thumbnail_of(frame.pixels)).blocks.any() or frame.t_s == 0
            pictures.append(frame.pixels)
    return [pictures[int((number + 0.5) * len(pictures) / samples)] for number in range(samples)], changed


def measure(name: str, items: list[dict], models: Models, baseline: Baseline, samples: int) -> None:
    def decode_unseen(pixels: Pixels) -> None:
        models.decoder.write([Prompt(models.decoder.new_patch_cache().encode(pixels))])

    def caption(video: str) -> None:
        caption_unpaced(models, (Picture(*frame) for frame in frames_of(video)))

    videos, duration_s = [item["video"] for item in items], sum(item["duration_s"] for item in items)
    pictures, changed_points = survey(videos, samples)
    pairs = [
        (seconds(partial(baseline.caption, pixels)), seconds(partial(decode_unseen, pixels))) for pixels in pictures
    ]
    stock_s, ours_s = np.mean(pairs, axis=0)
    with patch.object(models.decoder, "write", wraps=models.decoder.write) as write:
        pipeline_s = sum(seconds(partial(caption, video)) for video in videos)
    writes = sum(len(call.args[0]) for call in write.call_args_list)
    points = sum(math.ceil(item["duration_s"] / DECODE_INTERVAL_S) for item in items)
    print(
        f"| {name} | {duration_s:.0f} s | {stock_s:.2f} s | {ours_s:.2f} s | {stock_s / ours_s:.2f}x "
        f"| {pipeline_s / duration_s:.2f} s | {points * stock_s / pipeline_s:.1f}x "
        f"| {changed_points * stock_s / pipeline_s:.1f}x | {60 * writes / duration_s:.0f} |",
        flush=True,
    )


def still(data: Path, folder: Path) -> list[dict]:
    """An empty room in 720p H.264, with sensor noise."""
    shown = programme(data, STILL, 1280, 720)
    return [{"video": str(encode(shown, folder / "still.mp4", STILL_S * FPS)), "duration_s": STILL_S}]


def main() -> None:
    parser = parser_with_data(__doc__)
    parser.add_argument("--sets", nargs="+", choices=[*SETS, STILL], default=[*SETS, STILL])
    parser.add_argument("--clips", type=int, default=15, help="at most this many of each set, from its start")
    parser.add_argument("--samples", type=int, default=20, help="frames a set on which single runs are timed")
    arguments = parser.parse_args()
    runtime = Runtime.start(ModelOptions())
    models = Models(ModelOptions(), runtime)
    folder = tempfile.TemporaryDirectory()
    sets = {
        name: still(arguments.data, Path(folder.name))
        if name == STILL
        else items_of(arguments.data, name)[: arguments.clips]
        for name in arguments.sets
    }
    first = next(frames_of(sets[arguments.sets[0]][0]["video"])).pixels
    baseline = Baseline.fastest(runtime.folder.source(models.decoder_name), runtime.hardware, first)
    models.warm_up()
    print(f"{machine()}; baseline in {baseline.dtype}")
    print("| Set | Video | Stock caption | Our decoder, unseen frame | Faster | All stages, a second of video "
          "| Faster than stock | Than stock that skips | Decoder runs a minute |")  # fmt: skip
    for name, items in sets.items():
        measure(name, items, models, baseline, arguments.samples)


if __name__ == "__main__":
    main()

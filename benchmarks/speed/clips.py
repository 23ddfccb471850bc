"""Times recorded clips from outside: through the command line, and as uploads beside a live stream."""

import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import av
import numpy as np

from benchmarks.rig.footage import frames_of, items_of, machine, parser_with_data, resampled, scene
from benchmarks.rig.running import TOKEN, running_service
from benchmarks.speed.live import FPS, play, spread
from seesay_client import Client, Status
from seesay_models.picture import resize

SHORT_S, REPEATS = 360, 10
WIDTH, HEIGHT = 768, 432
UPLOADS_BESIDE_LIVE = 12


def timed_command(*videos: str | Path) -> tuple[list[dict], float, float]:
    """The results, the seconds with start-up, and the peak resident gigabytes."""
    started = time.perf_counter()
    command = [sys.executable, "-m", "seesay", "caption", "--format", "json", *videos]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        results = [json.loads(line) for line in process.stdout]
        peak_kib = os.wait4(process.pid, 0)[2].ru_maxrss
    assert len(results) == len(videos)
    return results, time.perf_counter() - started, peak_kib * 1024 / 1e9


def fixed(data: Path, folder: Path) -> None:
    scenes = [item["video"] for item in items_of(data, "fixed-camera")]
    signs = sorted((data / "fixed-camera/videos").glob("asl-*"))
    for name, videos in {"fixed-camera scenes": scenes, "sign clips": signs}.items():
        results, spent_s, _ = timed_command(*videos)
        duration_s = sum(result["duration_s"] for result in results)
        print(
            f"{name}: {duration_s:.0f} s of video in {spent_s:.0f} s, {spent_s / duration_s:.2f} s a second", flush=True
        )


def length(data: Path, folder: Path) -> None:
    """The three scenes and then a still picture, once and ten times over."""
    scenes = (resampled(frames_of(item["video"]), FPS) for item in items_of(data, "fixed-camera"))
    frames, pixels = itertools.chain.from_iterable(scenes), None
    with av.open(folder / "short.mp4", "w") as container:
        track = container.add_stream("libx264", FPS, {"preset": "ultrafast"}, width=WIDTH, height=HEIGHT)
        for _ in range(SHORT_S * FPS):
            pixels = resize(frame.pixels, WIDTH, HEIGHT) if (frame := next(frames, None)) else pixels
            container.mux(track.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        container.mux(track.encode())
    (folder / "list.txt").write_text("file short.mp4\n" * REPEATS)
    with av.open(folder / "list.txt", format="concat") as source, av.open(folder / "long.mp4", "w") as container:
        track = container.add_stream_from_template(source.streams.video[0])
        for packet in source.demux():
            if packet.dts is not None:
                packet.stream = track
                container.mux(packet)
    for name in ("short.mp4", "long.mp4"):
        (result,), spent_s, peak_gb = timed_command(folder / name)
        found = f"{len(result['events'])} events, {len(result['chapters'])} chapters"
        print(f"{result['duration_s']:.0f} s of video: {spent_s:.0f} s, {peak_gb:.2f} GB at peak, {found}")
        print(f"  {result['summary']}", *(f"\n  {chapter}" for chapter in result["chapters"]), flush=True)


def beside_live(data: Path, folder: Path) -> None:
    clips = items_of(data, "msrvtt")[: UPLOADS_BESIDE_LIVE + 2]
    with running_service(folder) as service:
        client = Client(service.url, TOKEN)

        def stream(name: str) -> float:
            run = play(service, name, resampled(frames_of(scene(data, "one-by-one-person-detection")), FPS))
            print(f"Caption age, {name}: {spread(run.ages_s())}; {run.of(Status)[-1][1].dropped} frames dropped")
            return float(np.percentile(run.ages_s(), 95, method="inverted_cdf"))

        alone_s = stream("alone")
        for state, item in zip(("first", "next"), clips, strict=False):
            started = time.perf_counter()
            client.caption_clip(item["video"])
            print(f"The {state} upload, of {item['duration_s']:.0f} s, took {time.perf_counter() - started:.1f} s")
        jobs = [client.upload(item["video"]) for item in clips[2:]]
        print(f"Rise at p95: {100 * (stream('beside uploads') / alone_s - 1):+.0f}%")
        print(f"Uploads done meanwhile: {sum(client.clip(job.id).status == 'done' for job in jobs)} of {len(jobs)}")
        print(f"Resident memory: {service.memory_mb() / 1e3:.2f} GB")


def main() -> None:
    parts = {part.__name__.replace("_", "-"): part for part in (fixed, length, beside_live)}
    parser = parser_with_data(__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    arguments = parser.parse_args()
    print(machine())
    with tempfile.TemporaryDirectory() as folder:
        for name in arguments.parts:
            parts[name](arguments.data, Path(folder))


if __name__ == "__main__":
    main()

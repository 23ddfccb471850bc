"""The labelled sets that benchmarks read, and the machine that they ran on."""

import argparse
import json
import platform
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from seesay_client.frames import Frame
from seesay_client.video import Video
from seesay_models.runtime.hardware import Hardware

SETS = ("uca", "falls", "fixed-camera", "msrvtt")
HALVES = ("tuning", "test")


def parser_with_data(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="a folder of sets, each with a manifest.json")
    return parser


def items_of(data: Path, name: str) -> list[dict]:
    """Of `fixed-camera`, only the scenes."""
    items = json.loads((data / name / "manifest.json").read_text())["items"]
    return [item | {"video": str(data / name / item["video"])} for item in items if item.get("kind") != "sign"]


def half_of(data: Path, name: str, half: str) -> list[dict]:
    """Source videos go to the two halves in turn, in the order of their names."""
    items = items_of(data, name)
    sources = sorted({item.get("group", item["id"]) for item in items})
    return [item for item in items if HALVES[sources.index(item.get("group", item["id"])) % 2] == half]


def scene(data: Path, name: str) -> str:
    return next(item["video"] for item in items_of(data, "fixed-camera") if item["id"] == name)


def frames_of(path: str) -> Iterator[Frame]:
    with Video(path) as video:
        yield from video.frames()


def pixels_at(path: str, times_s: Iterable[float]) -> Iterator[np.ndarray]:
    """The first frame at or after each of the rising times, or else the video's last."""
    frames = frames_of(path)
    shown = next(frames)
    for t_s in times_s:
        while shown.t_s < t_s - 1e-6 and (following := next(frames, None)):
            shown = following
        yield shown.pixels


def resampled(frames: Iterable[Frame], fps: float) -> Iterator[Frame]:
    """What a screen would show at each tick: frames are repeated or left out."""
    tick, shown = 0, None
    for frame in frames:
        while shown is not None and tick / fps < frame.t_s - 1e-6:
            yield Frame(tick / fps, shown.pixels)
            tick += 1
        shown = frame


def machine() -> str:
    cpu = Path("/proc/cpuinfo").read_text() if platform.system() == "Linux" else ""
    name = re.search(r"model name\s*: (.*)", cpu)
    features = [flag for flag in ("avx2", "avx512f", "avx512_vnni", "avx512_bf16") if f" {flag}" in cpu]
    hardware = Hardware.choose()
    processor = f"{name[1] if name else platform.processor()} ({', '.join(features)})"
    return f"{processor}, {hardware.threads} threads, {hardware.device}"

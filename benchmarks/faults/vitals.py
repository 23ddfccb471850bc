"""What a long run must not let grow, and whether a fall is still reported at its end."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil

from benchmarks.rig.incident_reports import incident_reports
from benchmarks.rig.labels import Labelled, labelled_set
from benchmarks.rig.running import TOKEN, Service
from seesay_client import Alert, Caption, Client, EventStart

FALL_RULE = {"phrase": "a person lying on the floor", "cooldown_s": 0}
FALLS = 3


def vitals_of(service: Service) -> dict[str, float]:
    totals = np.zeros(2)
    for process in service.processes():
        with suppress(psutil.NoSuchProcess):
            totals += process.num_threads(), process.num_fds()
    return dict(zip(("threads", "file handles"), totals.tolist(), strict=True)) | {
        "memory, MB": service.memory_mb(),
        "data folder, MB": sum(file.stat().st_size for file in (service.log.parent / "data").rglob("*")) / 1e6,
        "of that, video": service.api().get("service").json()["video_bytes"] / 1e6,
        "memory bank": next(one.value for one in service.metrics() if one.name == "seesay_memory_entries"),
    }


def print_round(name: str, sample: dict[str, float], ages_s: Sequence[float]) -> None:
    age = f"{1000 * np.median(ages_s):.0f} ms" if ages_s else "none"
    print(name, *(f"{value:.1f}" for value in sample.values()), f"median age {age} of {len(ages_s)}", flush=True)


def compare(samples: Sequence[dict[str, float]], ages_s: Sequence[Sequence[float]], warm_up: int) -> None:
    """The first third of the rounds after the warm-up, with the last."""
    third = (len(samples) - warm_up) // 3
    parts = slice(warm_up, warm_up + third), slice(-third, None)
    rows = {name: [np.median([one[name] for one in samples[part]]) for part in parts] for name in samples[0]}
    pooled = [np.concatenate(ages_s[part]) for part in parts]
    rows |= {f"caption age, p{rank}, ms": [1000 * np.percentile(one, rank) for one in pooled] for rank in (50, 95)}
    print(f"Rounds {warm_up + 1} to {warm_up + third}, and the last {third}; captions: {[*map(len, pooled)]}")
    for name, (early, late) in rows.items():
        print(f"{name:22}{early:10.1f}{late:10.1f}{late / (early or 1) - 1:+8.1%}")


def falls_in(data: Path) -> list[Labelled]:
    return [video for video in labelled_set(data, "falls") if video.incident == "fall"][:FALLS]


def report_falls(service: Service, data: Path, stream: str) -> None:
    videos, runs, alerts = falls_in(data), [], 0
    service.api().post("rules", json=FALL_RULE).raise_for_status()
    for video in videos:
        heard = list(Client(service.url, TOKEN).caption(video.video, stream))
        zero_s = next(one.start_s for one in heard if isinstance(one, EventStart))
        runs.append([(one.t_s - zero_s, one.text) for one in heard if isinstance(one, Caption)])
        alerts += any(isinstance(one, Alert) for one in heard)
        print(f"A fall at {video.incident_s} s:", *(f"{t_s:.1f} {text}" for t_s, text in runs[-1]))
    told = incident_reports("fall", videos, runs)
    print(f"Falls told, slowest, false: {told}. Alerts: {alerts} of {len(videos)}")
    print(f"Tracebacks in the log: {service.log.read_text().count('Traceback')}")

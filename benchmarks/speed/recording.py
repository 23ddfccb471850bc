"""What keeping its events' video costs a camera."""

import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.faults.overload import SIZE
from benchmarks.rig.footage import machine, parser_with_data
from benchmarks.rig.loopback import mediamtx
from benchmarks.rig.programmes import FPS, encode, programme
from benchmarks.rig.running import TOKEN, Service, running_service
from benchmarks.speed.load import publish
from seesay_client import Client


def cost(data: Path, folder: Path, seconds: float) -> None:
    """One camera, with recording off, on, on and off."""
    for size in (SIZE, (1920, 1080)):
        shown = programme(data, "quarter", *size)
        video = encode(shown, folder / f"{size[0]}.mp4", len(shown.jpegs))
        with mediamtx(folder) as media, publish(media, "in", video, 0), running_service(folder) as service:
            client, spent = Client(service.url, TOKEN), {}
            for record in (False, True, True, False):
                client.add_camera("door", media.url("rtsp", "in"), record=record)
                time.sleep(6)
                before = core_seconds(service)
                time.sleep(seconds)
                spent[record] = spent.get(record, 0) + (core_seconds(service) - before) / seconds / 2
                client.remove_stream("door")
        rate = 8 * video.stat().st_size * FPS / len(shown.jpegs) / 1e6
        (off, worker_off), (on, worker_on) = spent[False], spent[True]
        print(f"{size[0]}x{size[1]} at {rate:.1f} Mbit/s. Of a core, gateway and ingest: {off:.1%} off, {on:.1%} on.")
        print(
            f"The worker: {worker_off:.1%} and {worker_on:.1%}. Recording adds {(on - off) / (off + worker_off):.1%}."
        )


def core_seconds(service: Service) -> np.ndarray:
    """Of all but the worker, with the writers that have ended; and of the worker and its lanes, which never record."""
    own = [(worker := service.worker()), *worker.children()]
    parts = ([one for one in service.processes() if one not in own], own)
    return np.array([sum(sum(process.cpu_times()[:4]) for process in part) for part in parts])


def main() -> None:
    parser = parser_with_data(__doc__)
    parser.add_argument("--seconds", type=float, default=24, help="of each run: half a loop of the feed")
    arguments = parser.parse_args()
    print(machine())
    with tempfile.TemporaryDirectory() as folder:
        cost(arguments.data, Path(folder), arguments.seconds)


if __name__ == "__main__":
    main()

"""One gateway between many streams and their subscribers, with the models replaced by a fixed delay."""

import argparse
import asyncio
import heapq
import itertools
import json
import logging
import multiprocessing
import os
import random
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import psutil
import uvloop
import zmq
from websockets.asyncio.client import connect

from benchmarks.rig.loopback import HOST, free_port, wait_for_port
from benchmarks.rig.running import TOKEN
from seesay.app import server
from seesay.ingest.processes import IDLE_PREVIEW_INTERVAL_S
from seesay.ipc.links import Links, Preview, WorkerReady
from seesay.settings import Settings
from seesay.streams.hub import Hub
from seesay_models.events import Analysed, Captioned, Ended, Progress, Session, Started
from seesay_models.picture import WHOLE_PICTURE
from seesay_models.records import Facts, FrameRecord, Tracked
from seesay_models.runtime.parent import follow_parent

DELAY_S, EVENT_S, PROGRESS_S = 0.3, 10.0, 0.5
JPEG_BYTES = 30_000
TEXT = "A person in a grey top is walking to the left."
TOPIC, FACTS = "person walking", Facts({"walking": 0.9}, (Tracked(1, "person", WHOLE_PICTURE),), {"person": 1})
WARM_UP_S = 12


def reports_of(caption_s: float, now: float) -> Iterator[tuple[float, object]]:
    """A camera that is always in an event. Each report is sent DELAY_S after its frame, whose time is the clock's."""
    jpeg, vector = os.urandom(JPEG_BYTES), np.full(768, 768**-0.5, np.float32)

    def events() -> Iterator[tuple[float, object]]:
        for number in itertools.count():
            start_s = now + number * EVENT_S
            yield start_s, Started(number, start_s, WHOLE_PICTURE, None, jpeg)
            for t_s in np.arange(start_s, start_s + EVENT_S - 0.01, caption_s).tolist():
                yield (
                    t_s,
                    Analysed(number, FrameRecord(t_s, vector, 10, {"a person walking": 0.9}, TEXT, 0.9, jpeg, FACTS)),
                )
                yield t_s, Captioned(number, t_s, TEXT, 0.9, TOPIC, FACTS)
            yield start_s + EVENT_S, Ended(number, start_s, start_s + EVENT_S, WHOLE_PICTURE, TEXT, 0.9, TOPIC, FACTS)

    progress = ((t_s, Progress(8, 0, False)) for t_s in itertools.count(now, PROGRESS_S))
    previews = ((t_s, Preview(t_s, jpeg)) for t_s in itertools.count(now, IDLE_PREVIEW_INTERVAL_S))
    return heapq.merge(previews, progress, events(), key=lambda timed: timed[0])


def delayed_worker(streams: int, caption_s: float, goes: object, links: Links, _: object) -> None:
    follow_parent()
    reports = zmq.Context.instance().socket(zmq.PUSH)
    reports.connect(links.address("reports"))
    reports.send_pyobj((None, WorkerReady(["a fixed delay"])))
    goes.wait()
    now, chance = time.monotonic(), random.Random(0)
    each = [
        zip(
            reports_of(caption_s, now + EVENT_S * chance.random()),
            itertools.repeat(Session(f"s{number}", number, number)),
        )
        for number in range(streams)
    ]
    for (t_s, report), session in heapq.merge(*each, key=lambda entry: entry[0][0]):
        if (early_s := t_s + DELAY_S - time.monotonic()) > 0:
            time.sleep(max(early_s, 0.002))
        reports.send_pyobj((session, report))


def run_gateway(folder: Path, port: int, streams: int, caption_s: float, goes: object) -> None:
    run = Hub.run

    async def with_streams(hub: Hub, on_tick: object) -> None:
        running = asyncio.create_task(run(hub, on_tick))
        await hub._workers.ready.wait()
        for number in range(streams):
            await hub._open(f"s{number}", is_pulled=False)
        await running

    logging.disable(logging.INFO)
    worker = partial(delayed_worker, streams, caption_s, goes)
    with patch("seesay.workers.local.run_worker", worker), patch.object(Hub, "run", with_streams):
        server.serve(
            Settings(data_dir=folder, port=port, token=TOKEN, max_streams=streams, max_subscribers=streams + 1)
        )


async def measure(port: int, streams: int, length_s: float, goes: object, gateway: psutil.Process) -> None:
    added_s: dict[str, list[float]] = {"One stream each": [], "All streams": []}
    counts = False

    async def listen(socket: object, delays_s: list[float]) -> None:
        async for text in socket:
            message = json.loads(text)
            if counts and (t_s := message.get("t_s") or message.get("end_s") or message.get("start_s")):
                delays_s.append(time.monotonic() - t_s - DELAY_S)

    async def subscribe(query: str, kind: str) -> asyncio.Task:
        url, login = f"ws://{HOST}:{port}/v1/captions{query}", {"Authorization": f"Bearer {TOKEN}"}
        socket = await connect(url, additional_headers=login, ping_interval=None, proxy=None, open_timeout=60)
        return asyncio.create_task(listen(socket, added_s[kind]))

    tasks = [await subscribe(f"?stream=s{number}", "One stream each") for number in range(streams)]
    tasks.append(await subscribe("", "All streams"))
    goes.set()
    await asyncio.sleep(WARM_UP_S)
    counts, _ = True, gateway.cpu_percent()
    await asyncio.sleep(length_s)
    counts, cores = False, gateway.cpu_percent() / 100
    for kind, delays_s in added_s.items():
        median, p95, p99 = 1000 * np.percentile(delays_s, [50, 95, 99])
        print(f"{kind}: {len(delays_s) / length_s:.0f} a second, adding {median:.0f} ms, p95 {p95:.0f}, p99 {p99:.0f}")
    print(f"Subscribers lost: {sum(task.done() for task in tasks)}")
    print(f"The gateway took {cores:.2f} cores and {gateway.memory_info().rss / 1e9:.2f} GB.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--streams", type=int, default=1000)
    parser.add_argument("--caption-every", type=float, default=2.5, help="seconds; a busy camera's, as measured")
    parser.add_argument("--seconds", type=float, default=30)
    arguments = parser.parse_args()
    server.allow_many_sockets()
    context, port = multiprocessing.get_context("spawn"), free_port()
    with ExitStack() as parts:
        folder, goes = Path(parts.enter_context(tempfile.TemporaryDirectory())), context.Event()
        gateway = context.Process(
            target=run_gateway, args=(folder, port, arguments.streams, arguments.caption_every, goes)
        )
        gateway.start()
        parts.callback(gateway.join)
        parts.callback(gateway.kill)
        wait_for_port(port)
        uvloop.run(measure(port, arguments.streams, arguments.seconds, goes, psutil.Process(gateway.pid)))


if __name__ == "__main__":
    main()

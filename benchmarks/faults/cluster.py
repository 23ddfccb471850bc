"""Kills a worker of a two-node Ray cluster under four streams, two pushed and two pulled.

It runs itself again in a network namespace that has only loopback, because Ray picks its own addresses.
"""

import argparse
import asyncio
import itertools
import json
import os
import re
import secrets
import subprocess
import sys
import tempfile
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil

from benchmarks.rig.loopback import HOST, camera, free_port, isolate, mediamtx, wait_for_port
from benchmarks.rig.running import TOKEN, Service, running_service
from seesay_client import AsyncClient, Caption, Client, EventEnd, EventStart, Message
from seesay_models.runtime.samples import busy_jpegs, sample_video

VICTIMS = ("process", "actor", "node")
NAMES = ["pushed-a", "pushed-b", "pulled-a", "pulled-b"]
FPS, CLIPS = 5, 4
PATIENCE_S = 120


@contextmanager
def node(folder: Path, *arguments: str) -> Iterator[psutil.Process]:
    sizes = ["--num-cpus=1", "--object-store-memory=100000000", f"--node-ip-address={HOST}"]
    command = [Path(sys.executable).with_name("ray"), "start", "--block", "--disable-usage-stats", *sizes, *arguments]
    with (folder / "ray.log").open("ab") as log:
        started = psutil.Popen(command, stdout=log, stderr=log)
    try:
        yield started
    finally:
        kill_all(started)


def kill_all(parent: psutil.Process) -> None:
    with suppress(psutil.NoSuchProcess):
        for process in [parent, *parent.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                process.kill()


def kill(victim: str, its_node: psutil.Process) -> None:
    actor = next(child for child in its_node.children(recursive=True) if child.name().startswith("ray::Actor"))
    if victim == "node":
        kill_all(its_node)
    else:
        (actor if victim == "actor" else max(actor.children(), key=lambda child: child.memory_info().rss)).kill()


async def trial(service: Service, url: str, victim: str, its_node: psutil.Process) -> dict:
    client, heard, jpegs = AsyncClient(service.url, TOKEN), list[tuple[float, Message]](), busy_jpegs()

    async def frames() -> AsyncIterator[tuple[float, bytes]]:
        for number in itertools.count():
            await asyncio.sleep(1 / FPS)
            yield time.monotonic() - started, jpegs[number % len(jpegs)]

    async def keep(messages: AsyncIterator[Message], into: list) -> None:
        async for message in messages:
            into.append((time.monotonic(), message))

    async def captioned_anew(names: list[str], after: float) -> dict[str, float]:
        """The seconds until each stream's first caption of an event that started since."""
        async with asyncio.timeout(PATIENCE_S):
            while True:
                new = {one.event_id for at, one in heard if isinstance(one, EventStart) and at > after}
                late_first = (entry for entry in reversed(heard) if isinstance(entry[1], Caption))
                firsts = {one.stream: round(at - after, 1) for at, one in late_first if one.event_id in new}
                if firsts.keys() >= {*names}:
                    return {name: firsts[name] for name in names}
                await asyncio.sleep(0.2)

    started, tasks = time.monotonic(), [asyncio.create_task(keep(client.subscribe(), heard))]
    for name in NAMES:
        if name.startswith("pulled"):
            await client.add_camera(name, url)
        else:
            tasks.append(asyncio.create_task(keep(client.push(name, frames()), [])))
        await asyncio.sleep(1)
    await captioned_anew(NAMES, started)
    killed_at = time.monotonic()
    kill(victim, its_node)
    async with asyncio.timeout(PATIENCE_S):
        while len(moved := re.findall(r'another worker\." stream=(\S+)', service.log.read_text())) < len(NAMES) / 2:  # noqa: ASYNC110
            await asyncio.sleep(0.05)
    moved_s = time.monotonic() - killed_at
    recovered_s = {
        name: round(moved_s + s, 1) for name, s in (await captioned_anew(moved, killed_at + moved_s)).items()
    }
    await asyncio.gather(*map(client.remove_stream, NAMES))
    await asyncio.sleep(0.5)
    for task in tasks:
        task.cancel()
    starts, finals = (
        {one.event_id: one for _, one in heard if isinstance(one, kind)} for kind in (EventStart, EventEnd)
    )
    captioned = {one.event_id for _, one in heard if isinstance(one, Caption)}
    stored = {one["event_id"] for one in service.api().get("events", params={"limit": 1000}).json()["events"]}
    return {
        "captioned again, s": recovered_s,
        "events": len(starts),
        "without a final": len(starts.keys() - finals.keys()),
        "finals that lost their caption": sum(not finals[key].text for key in captioned & finals.keys()),
        "not in history": len(finals.keys() - stored),
    }


def nodes_at_work(nodes: list[psutil.Process]) -> int:
    """An actor that is asked only for clips has no other large child."""

    def has_models(process: psutil.Process) -> bool:
        with suppress(psutil.NoSuchProcess):
            return process.memory_info().rss > 10**9 and not process.children()
        return False

    return sum(any(map(has_models, one.children(recursive=True))) for one in nodes)


def clips(folder: Path, settings: dict[str, str], nodes: list[psutil.Process]) -> dict:
    """From the command line, and then as uploads, under which a node dies."""
    video, busiest = sample_video("carphone_pristine.mp4"), 0
    command = [sys.executable, "-m", "seesay", "caption", "--format", "json", *[video] * CLIPS]
    with psutil.Popen(command, env=os.environ | settings, stdout=subprocess.PIPE) as captioning:
        while captioning.poll() is None:
            busiest = max(busiest, nodes_at_work(nodes))
            time.sleep(0.5)
        summaries = [json.loads(line)["summary"] for line in captioning.stdout]
    with running_service(folder, **settings) as service:
        client = Client(service.url, TOKEN)
        jobs = [client.upload(video) for _ in range(CLIPS)]
        deadline = time.monotonic() + PATIENCE_S
        while (running := len(list(client.clips("running")))) < len(nodes) and time.monotonic() < deadline:
            time.sleep(0.2)
        kill_all(nodes[1])
        uploaded = [client.wait(job.id).summary for job in jobs]
    return {"nodes at work": busiest, "files": summaries, "uploads at once": running, "uploads": uploaded}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("victim", choices=[*VICTIMS, "clips"], help="on the node that is not the head")
    arguments = parser.parse_args()
    isolate()
    os.environ |= {"RAY_USAGE_STATS_ENABLED": "0", "RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex()}
    with ExitStack() as parts:
        folder, port = Path(parts.enter_context(tempfile.TemporaryDirectory())), free_port()
        head = ["--head", f"--port={port}", "--include-dashboard=false", f"--temp-dir={folder}/ray"]
        nodes = [parts.enter_context(node(folder, *head))]
        wait_for_port(port)
        nodes.append(parts.enter_context(node(folder, f"--address={HOST}:{port}")))
        while "Ray runtime started" not in (folder / "ray.log").read_text().partition("runtime started")[2]:
            assert all(one.poll() is None for one in nodes), (folder / "ray.log").read_text()
            time.sleep(0.1)
        settings = {"SEESAY_RAY_ADDRESS": f"{HOST}:{port}", "SEESAY_THREADS": "1"}
        if arguments.victim == "clips":
            return print(json.dumps(clips(folder, settings, nodes)))
        media = parts.enter_context(mediamtx(folder))
        service = parts.enter_context(running_service(folder, **settings))
        parts.enter_context(camera(sample_video("carphone_pristine.mp4"), media.url("rtsp", "in"), fps=FPS))
        try:
            print(json.dumps(asyncio.run(trial(service, media.url("rtsp", "in"), arguments.victim, nodes[1]))))
        finally:
            print(service.log.read_text(), file=sys.stderr)


if __name__ == "__main__":
    main()

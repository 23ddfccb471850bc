"""Puts each awkward recording through every way in, with real models, and compares its events with the clean one's."""

import argparse
import asyncio
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from benchmarks.rig.awkward import CASES, CLEAN, Case
from benchmarks.rig.loopback import receiver
from benchmarks.rig.running import TOKEN, Service, running_service
from seesay_client import AsyncClient, EventEnd, Status
from seesay_client.clips import TimedCaption, VideoResult

Events = Sequence[TimedCaption | EventEnd]


def by_command(paths: list[Path], *flags: str) -> list[Events]:
    command = [sys.executable, "-m", "seesay", "caption", "--format", "json", *flags, *paths]
    lines = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout.splitlines()
    return [VideoResult.model_validate_json(line).events for line in lines]


async def uploaded(client: AsyncClient, path: Path, _: str) -> Events:
    clip = await client.caption_clip(path)
    await client.delete(clip.id)
    return clip.events


async def pushed(client: AsyncClient, path: Path, name: str) -> Events:
    return [message async for message in client.caption(path, name) if isinstance(message, EventEnd)]


async def pulled(client: AsyncClient, path: Path, name: str) -> Events:
    """From a web server that sends it once."""
    answers = iter([(200, await asyncio.to_thread(path.read_bytes))])
    with receiver(lambda _: next(answers, (404, b""))) as server:
        await client.add_camera(name, server.url)
        async for message in client.subscribe([name]):
            if isinstance(message, Status) and message.problem:
                break
        await client.remove_stream(name)
    return [event async for event in client.events(streams=[name])]


def by_service(service: Service, way: str, paths: list[Path]) -> list[Events]:
    async def each() -> list[Events]:
        client, send = AsyncClient(service.url, TOKEN), {"upload": uploaded, "socket": pushed, "pulled": pulled}[way]
        return [await send(client, path, f"{way}-{number}") for number, path in enumerate(paths)]

    return asyncio.run(each())


def times_of(events: Events) -> list[tuple[float, float]]:
    return sorted((event.start_s, event.end_s) for event in events)


def report(way: str, cases: list[Case], results: list[Events]) -> bool:
    """The first is the clean one. Every caption goes to standard error."""
    same = 0
    for case, events in zip(cases, results, strict=True):
        same += (is_same := case.has_same_events(times_of(events), times_of(results[0])))
        said = sorted(f"{one.start_s:.2f}-{one.end_s:.2f} {one.text}" for one in events)
        print(f"  {case.name}{'' if is_same else ' DIFFERS'}:", *said, file=sys.stderr)
    print(f"{way}: {same} of {len(cases)} have the clean video's events", flush=True)
    return same == len(cases)


def main() -> None:
    ways = ["command", "live", "upload", "socket", "pulled"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ways", nargs="+", choices=ways, default=ways)
    parser.add_argument("--names", nargs="+", default=[case.name for case in CASES])
    arguments, has_failed = parser.parse_args(), False
    with tempfile.TemporaryDirectory() as name, running_service(folder := Path(name)) as service:
        for way in arguments.ways:
            cases: list[Case] = [one for one in CASES if one is CLEAN or one.name in arguments.names]
            cases = [case for case in cases if case.streams or way != "pulled"]
            paths = [case.written_in(folder) for case in cases]
            flags = ["--live"] * (way == "live")
            results = by_command(paths, *flags) if way in ways[:2] else by_service(service, way, paths)
            has_failed |= not report(way, cases, results)
    sys.exit(has_failed)


if __name__ == "__main__":
    main()

"""Raises the number of 15 fps streams on a real service until frames drop or captions come late."""

import asyncio
import tempfile
import time
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil

from benchmarks.rig.footage import machine, parser_with_data
from benchmarks.rig.loopback import MediaServer, mediamtx, running
from benchmarks.rig.programmes import FPS, KINDS, Programme, encode, programme
from benchmarks.rig.running import TOKEN, Service, running_service
from benchmarks.rig.traffic import push
from benchmarks.speed.peer import peer_holds
from seesay_client import AsyncClient, Caption, EventEnd, EventStart, Message, Status
from seesay_models.live.capacity import MAX_DROPPED_SHARE, most_held
from seesay_models.runtime.samples import sample_video

SETTLING_S, MEMORY_SAMPLES = 6, 4
# Each stream's first picture needs the whole decoder, so they do not all come at once.
STAGGER_S = 1.5
# Further cameras read one of these again, since each feed takes from the cores that are measured.
MOST_FEEDS = 16


class Camera(NamedTuple):
    media: MediaServer
    video: Path


@dataclass
class Heard:
    """In the time that counts."""

    starts: dict[str, EventStart] = field(default_factory=dict)
    ends: set[tuple[str, float]] = field(default_factory=set)
    ages_s: list[float] = field(default_factory=list)
    late_s: dict[str, float | None] = field(default_factory=dict)
    unexamined: int = 0
    dropped: dict[str, list[int]] = field(default_factory=dict)
    fps: list[float] = field(default_factory=list)
    counts: bool = False

    def note(self, message: Message) -> None:
        """A frame's time is when the service got it: from its sender, or from the decoder of its camera."""
        if isinstance(message, EventStart):
            self.starts[message.event_id] = message
        elif isinstance(message, Status) and self.counts:
            self.dropped.setdefault(message.stream, []).append(message.dropped)
            self.fps.append(message.fps)
        elif isinstance(message, Caption | EventEnd) and (start := self.starts.get(message.event_id)):
            since_start_s = time.time() - start.start_time.timestamp()
            self.late_s.setdefault(message.event_id, since_start_s if self.counts else None)
            if isinstance(message, EventEnd):
                self.ends.add((message.stream, message.end_s))
                self.unexamined += self.counts and not message.examined
            elif self.counts:
                self.ages_s.append(since_start_s - (message.t_s - start.start_s))

    @property
    def firsts_s(self) -> list[float]:
        """From each change to its first caption. An event that takes over from another is backdated, and left out."""
        timed = ((self.starts[event_id], late_s) for event_id, late_s in self.late_s.items() if late_s is not None)
        return [late_s for start, late_s in timed if (start.stream, start.start_s) not in self.ends]


def p95(values: list[float]) -> float:
    return float(np.percentile(values or [0], 95, method="inverted_cdf"))


def spent_s(service: Service) -> Counter[str]:
    """By stage, and then processor time by process."""
    spent = Counter({one.labels["stage"]: one.value for one in service.metrics() if "stage_seconds_sum" in one.name})
    gateway, worker = service.process, service.worker()
    roles = {gateway: "GATEWAY", worker: "WORKER"} | dict.fromkeys(worker.children(), "LANES")
    for process in service.processes():
        with suppress(psutil.NoSuchProcess):
            spent[roles.get(process, "UPLOADS" if process.nice() else "INGEST")] += sum(process.cpu_times()[:2])
    return spent


def shares_of(spent: Counter[str], length_s: float) -> str:
    shares = (f"{name} {value / length_s:.2f}" for name, value in spent.most_common() if value > 0.2)
    return f"seconds a second: {', '.join(shares)}"


def publish(media: MediaServer, name: str, video: Path, first: int) -> ExitStack:
    """Copied, so that playing a camera takes next to nothing from the service."""
    playlist, entry = video.with_name(f"{name}.txt"), f"file {video.name}\n"
    playlist.write_text(f"{entry}inpoint {first // FPS // 2 * 2}\n{entry * 1000}")
    source = ["-re", "-f", "concat", "-i", playlist, "-c", "copy"]
    return running("ffmpeg", *source, "-f", "rtsp", "-rtsp_transport", "tcp", media.url("rtsp", name))


@asynccontextmanager
async def playing(
    service: Service, shown: Programme, camera: Camera | None, names: list[str], stagger_s: float = STAGGER_S
) -> AsyncIterator[None]:
    """Each from its own place in the programme. They have settled on entry."""
    client, api, tasks = AsyncClient(service.url, TOKEN), service.api(), []
    with ExitStack() as cameras:
        for number, name in enumerate(names):
            await asyncio.sleep(stagger_s)
            first = int(np.random.default_rng(number).integers(len(shown.jpegs)))
            if camera:
                if number < MOST_FEEDS:
                    cameras.enter_context(publish(camera.media, name, camera.video, first))
                url = camera.media.url("rtsp", names[number % MOST_FEEDS])
                await asyncio.to_thread(api.put, f"streams/{name}", json={"url": url})
            else:
                tasks.append(asyncio.create_task(push(client, name, shown.jpegs[first:] + shown.jpegs[:first])))
        await asyncio.sleep(SETTLING_S + 4 * bool(camera))
        yield
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        cameras.close()
        for name in names:
            await asyncio.to_thread(api.delete, f"streams/{name}")


@dataclass
class Trial:
    service: Service
    shown: Programme
    camera: Camera | None
    length_s: float
    most_late_s: float
    uploads: bool = False

    def is_held(self, streams: int) -> bool:
        names = [f"s{time.monotonic_ns()}-{number}" for number in range(streams)]
        heard, spent, memory_mb = asyncio.run(self._play(names))
        dropped = sum(counts[-1] - counts[0] for counts in heard.dropped.values()) / (streams * FPS * self.length_s)
        fps, firsts_s = np.mean(heard.fps or [0]), heard.firsts_s
        kept_up = len(heard.dropped) == streams and dropped <= MAX_DROPPED_SHARE and fps >= 0.95 * FPS
        is_held = kept_up and max(p95(heard.ages_s), p95(firsts_s)) < self.most_late_s and not heard.unexamined
        print(
            f"  {streams} streams, {'held' if is_held else 'NOT held'}: {fps:.1f} fps, {dropped:.1%} dropped; "
            f"age p95 {p95(heard.ages_s):.2f} s (n = {len(heard.ages_s)}); change to first caption, median "
            f"{np.median(firsts_s or [0]):.2f} s, p95 {p95(firsts_s):.2f} s (n = {len(firsts_s)}); "
            f"{heard.unexamined} unexamined; {memory_mb:.0f} MB at the most\n    {shares_of(spent, self.length_s)}",
            flush=True,
        )
        return bool(is_held)

    async def _play(self, names: list[str]) -> tuple[Heard, Counter[str], float]:
        client, heard, memory_mb = AsyncClient(self.service.url, TOKEN), Heard(), 0.0

        async def listen() -> None:
            async for message in client.subscribe(names):
                heard.note(message)

        async def upload() -> None:
            while self.uploads:
                await client.caption_clip(sample_video())

        tasks = [asyncio.create_task(work()) for work in (listen, upload)]
        async with playing(self.service, self.shown, self.camera, names):
            before, heard.counts = await asyncio.to_thread(spent_s, self.service), True
            for _ in range(MEMORY_SAMPLES):
                measuring = asyncio.to_thread(self.service.memory_mb)
                memory_mb = max(
                    memory_mb, (await asyncio.gather(measuring, asyncio.sleep(self.length_s / MEMORY_SAMPLES)))[0]
                )
            heard.counts, spent = False, await asyncio.to_thread(spent_s, self.service) - before
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
        return heard, spent, memory_mb


def main() -> None:
    parser = parser_with_data(__doc__)
    parser.add_argument("cases", nargs="+", help=f"WAY:KIND:WIDTHxHEIGHT[:STREAMS]; ws or rtsp; {', '.join(KINDS)}")
    parser.add_argument("--seconds", type=float, default=60, help="counted for each number of streams")
    parser.add_argument("--age", type=float, default=2, help="the limit at p95 for caption age and first captions")
    parser.add_argument("--uploads", action="store_true", help="keep an upload running")
    parser.add_argument("--most", type=int, default=128, help="streams")
    parser.add_argument("--peer", nargs=2, metavar=("URL", "MODEL"), help="time an OpenAI-compatible server instead")
    arguments = parser.parse_args()
    print(machine())
    with ExitStack() as parts:
        folder = Path(parts.enter_context(tempfile.TemporaryDirectory()))
        service = None if arguments.peer else parts.enter_context(running_service(folder))
        uses_rtsp = service and any(case.startswith("rtsp") for case in arguments.cases)
        media = parts.enter_context(mediamtx(folder)) if uses_rtsp else None
        for case in arguments.cases:
            way, kind, size, *counts = case.split(":")
            shown = programme(arguments.data, kind, *map(int, size.split("x")))
            print(case, flush=True)
            if service is None:
                is_held = peer_holds(*arguments.peer, shown.jpegs, arguments.seconds, arguments.age)
            else:
                camera = (
                    Camera(media, encode(shown, folder / "camera.mp4", len(shown.jpegs))) if way == "rtsp" else None
                )
                is_held = Trial(service, shown, camera, arguments.seconds, arguments.age, arguments.uploads).is_held
            for streams in counts:
                is_held(int(streams))
            if not counts:
                print(f"  Held: {most_held(is_held, arguments.most)}", flush=True)


if __name__ == "__main__":
    main()

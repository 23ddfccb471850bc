"""Raises the number of 15 fps streams on a real service until frames drop or captions come late."""

import asyncio
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import psutil

from benchmarks.footage import machine, parser_with_data
from benchmarks.loopback import MediaServer, mediamtx, running
from benchmarks.peer import peer_holds
from benchmarks.programmes import FPS, KINDS, Programme, encode, programme
from benchmarks.running import TOKEN, Service, running_service
from benchmarks.traffic import push
from seesay_client import AsyncClient, Caption, EventStart, Message, Status
from seesay_models.live.capacity import MAX_DROPPED_SHARE, most_held

SETTLING_S = 6
# Each stream's first picture needs the whole decoder, so they do not all come at once.
STAGGER_S = 1.5


@dataclass
class Heard:
    """In the time that counts."""

    starts: dict[str, tuple[EventStart, float]] = field(default_factory=dict)
    ages_s: list[float] = field(default_factory=list)
    firsts_s: list[float] = field(default_factory=list)
    dropped: dict[str, list[int]] = field(default_factory=dict)
    fps: list[float] = field(default_factory=list)
    captioned: set[str] = field(default_factory=set)
    counts: bool = False

    def note(self, message: Message) -> None:
        """A frame's time is when the service got it: from its sender, or from the decoder of its camera."""
        if isinstance(message, EventStart):
            self.starts[message.event_id] = message, time.time()
        elif isinstance(message, Status) and self.counts:
            self.dropped.setdefault(message.stream, []).append(message.dropped)
            self.fps.append(message.fps)
        elif isinstance(message, Caption) and message.event_id in self.starts:
            start, heard_at = self.starts[message.event_id]
            if self.counts:
                self.ages_s.append(time.time() - start.start_time.timestamp() - (message.t_s - start.start_s))
                self.firsts_s += [time.time() - heard_at] * (message.event_id not in self.captioned)
            self.captioned.add(message.event_id)


def p95(values: list[float]) -> float:
    return float(np.percentile(values or [0], 95, method="inverted_cdf"))


def spent_s(service: Service) -> Counter[str]:
    """By stage, and then processor time by process."""
    spent = Counter({one.labels["stage"]: one.value for one in service.metrics() if "stage_seconds_sum" in one.name})
    gateway, *children = service.processes()
    worker = max(children, key=lambda child: child.memory_info().rss)
    for process in (gateway, *children):
        with suppress(psutil.NoSuchProcess):
            spent["GATEWAY" if process is gateway else "WORKER" if process is worker else "INGEST"] += sum(
                process.cpu_times()[:2]
            )
    return spent


def publish(media: MediaServer, name: str, video: Path, first: int) -> ExitStack:
    """Copied, so that playing a camera takes next to nothing from the service."""
    playlist, entry = video.with_name(f"{name}.txt"), f"file {video.name}\n"
    playlist.write_text(f"{entry}inpoint {first // FPS // 2 * 2}\n{entry * 1000}")
    source = ["-re", "-f", "concat", "-i", playlist, "-c", "copy"]
    return running("ffmpeg", *source, "-f", "rtsp", "-rtsp_transport", "tcp", media.url("rtsp", name))


@dataclass
class Trial:
    service: Service
    shown: Programme
    camera: tuple[MediaServer, Path] | None
    length_s: float
    most_age_s: float

    def is_held(self, streams: int) -> bool:
        names = [f"s{time.monotonic_ns()}-{number}" for number in range(streams)]
        heard, spent = asyncio.run(self._play(names))
        dropped = sum(counts[-1] - counts[0] for counts in heard.dropped.values()) / (streams * FPS * self.length_s)
        fps = np.mean(heard.fps or [0])
        kept_up = len(heard.dropped) == streams and dropped <= MAX_DROPPED_SHARE and fps >= 0.95 * FPS
        is_held = kept_up and p95(heard.ages_s) < self.most_age_s
        shares = ", ".join(f"{name} {value / self.length_s:.2f}" for name, value in spent.most_common() if value > 0.2)
        print(
            f"  {streams} streams, {'held' if is_held else 'NOT held'}: {fps:.1f} fps, {dropped:.1%} dropped; "
            f"age p95 {p95(heard.ages_s):.2f} s (n = {len(heard.ages_s)}); event.start to first caption p95 "
            f"{p95(heard.firsts_s):.2f} s (n = {len(heard.firsts_s)})\n    seconds a second: {shares}",
            flush=True,
        )
        return bool(is_held)

    async def _play(self, names: list[str]) -> tuple[Heard, Counter[str]]:
        client, heard, api = AsyncClient(self.service.url, TOKEN), Heard(), self.service.api()

        async def listen() -> None:
            async for message in client.subscribe(names):
                heard.note(message)

        with ExitStack() as cameras:
            tasks = [asyncio.create_task(listen())]
            for number, name in enumerate(names):
                await asyncio.sleep(min(STAGGER_S, 20 / len(names)))
                first = int(np.random.default_rng(number).integers(len(self.shown.jpegs)))
                if self.camera:
                    cameras.enter_context(publish(self.camera[0], name, self.camera[1], first))
                    api.put(f"streams/{name}", json={"url": self.camera[0].url("rtsp", name)})
                else:
                    tasks.append(
                        asyncio.create_task(push(client, name, self.shown.jpegs[first:] + self.shown.jpegs[:first]))
                    )
            await asyncio.sleep(SETTLING_S + 4 * bool(self.camera))
            before, heard.counts = await asyncio.to_thread(spent_s, self.service), True
            await asyncio.sleep(self.length_s)
            heard.counts, spent = False, await asyncio.to_thread(spent_s, self.service) - before
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
            await asyncio.gather(*(asyncio.to_thread(api.delete, f"streams/{name}") for name in names))
        return heard, spent


def main() -> None:
    parser = parser_with_data(__doc__)
    parser.add_argument("cases", nargs="+", help=f"WAY:KIND:WIDTHxHEIGHT[:STREAMS]; ws or rtsp; {', '.join(KINDS)}")
    parser.add_argument("--seconds", type=float, default=60, help="counted for each number of streams")
    parser.add_argument("--age", type=float, default=2, help="the limit for caption age at p95")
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
                camera = (media, encode(shown, folder / "camera.mp4", len(shown.jpegs))) if way == "rtsp" else None
                is_held = Trial(service, shown, camera, arguments.seconds, arguments.age).is_held
            for streams in counts:
                is_held(int(streams))
            if not counts:
                print(f"  Held: {most_held(is_held, arguments.most)}", flush=True)


if __name__ == "__main__":
    main()

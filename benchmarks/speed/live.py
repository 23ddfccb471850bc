"""Times a real service from outside: its start, its memory, and how soon a change is captioned."""

import asyncio
import tempfile
import time
from collections import Counter
from collections.abc import AsyncIterator, Iterable
from dataclasses import dataclass
from itertools import compress
from pathlib import Path

import numpy as np

from benchmarks.rig.footage import frames_of, items_of, machine, parser_with_data, resampled, scene
from benchmarks.rig.running import TOKEN, Service, running_service
from seesay_client import AsyncClient, Caption, EventEnd, EventStart, Message, Status
from seesay_client.frames import Frame
from seesay_models.picture import resize

FPS = 15
MOTION_S, STILL_S = 2.0, 4.5
NOISE_LEVELS = 2.0
# Stretches in which something moves from the first frame to the last: (scene, from second).
MOVING = [
    *(("one-by-one-person-detection", t_s) for t_s in (6.0, 17.2, 23.0, 50.4, 67.5, 74.6, 92.3, 123.6)),
    *(("bottle-detection", t_s) for t_s in (11.2, 15.8, 22.0, 35.0)),
    *(("car-detection", t_s) for t_s in (5.0, 15.5)),
]


@dataclass(frozen=True)
class Run:
    """Times are seconds since the first frame was due."""

    sent: dict[float, float]
    received: list[tuple[float, Message]]

    def of(self, kind: type) -> list:
        return [(at_s, message) for at_s, message in self.received if isinstance(message, kind)]

    def ages_s(self) -> list[float]:
        return [at_s - self.sent[round(caption.t_s, 3)] for at_s, caption in self.of(Caption)]


def play(service: Service, stream: str, frames: Iterable[Frame]) -> Run:
    images, run = [(frame.t_s, frame.jpeg()) for frame in frames], Run({}, [])

    async def exchange() -> None:
        started = time.monotonic()

        async def paced() -> AsyncIterator[tuple[float, bytes]]:
            for t_s, image in images:
                await asyncio.sleep(started + t_s - time.monotonic())
                run.sent[round(t_s, 3)] = time.monotonic() - started
                yield t_s, image

        async for message in AsyncClient(service.url, TOKEN).push(stream, paced()):
            run.received.append((time.monotonic() - started, message))

    asyncio.run(exchange())
    return run


def filmed(pictures: Iterable[np.ndarray]) -> Iterable[Frame]:
    """Adds sensor noise, so that a held picture is not identical from frame to frame."""
    random = np.random.default_rng(0)
    for number, pixels in enumerate(pictures):
        noise = NOISE_LEVELS * random.standard_normal((*pixels.shape[:2], 1), np.float32)
        yield Frame(number / FPS, (pixels + noise).clip(0, 255).astype(np.uint8))


def stretch(path: str, from_s: float, length_s: float) -> list[np.ndarray]:
    pictures = []
    for frame in resampled(frames_of(path), FPS):
        if frame.t_s >= from_s:
            pictures.append(resize(frame.pixels, 768, 432))
        if len(pictures) >= length_s * FPS:
            break
    return pictures


def spread(values: list[float]) -> str:
    median, p95 = np.percentile(values, [50, 95], method="inverted_cdf")
    return f"median {median:.2f} s, p95 {p95:.2f} s, worst {max(values):.2f} s (n = {len(values)})"


def pace(service: Service, data: Path) -> None:
    run = play(service, "people", resampled(frames_of(scene(data, "one-by-one-person-detection")), FPS))
    for at_s, message in run.received:
        if isinstance(message, Caption | EventEnd):
            print(f"  {at_s:6.1f}  {message.type:9}  {message.text}")
    statuses = [status for _, status in run.of(Status)]
    fps = [status.fps for status in statuses if status.fps]
    print(f"Analysed: median {np.median(fps):.1f} fps, least {min(fps):.1f}")
    print(f"Dropped: {statuses[-1].dropped} of {len(run.sent)} frames")
    print(f"Caption age: {spread(run.ages_s())}")


def reaction(service: Service, data: Path) -> None:
    """Each stretch is cut to and held, played, and held again: two changes whose moments are known."""
    stretches = [stretch(scene(data, name), from_s, MOTION_S) for name, from_s in MOVING]
    stretches += [stretch(item["video"], 0.3, MOTION_S) for item in items_of(data, "falls") if not item["fall"]][:2]
    order = np.random.default_rng(0).permutation(len(stretches))
    pictures: list[np.ndarray] = []
    changes: list[tuple[str, float, float]] = []
    for moving in (stretches[number] for number in order):
        changes.append(("cut", len(pictures) / FPS, len(pictures) / FPS))
        pictures += [moving[0]] * int(STILL_S * FPS)
        changes.append(("motion", len(pictures) / FPS, (len(pictures) + len(moving) - 2) / FPS))
        pictures += moving[1:] + [moving[-1]] * int(STILL_S * FPS)
    run = play(service, "changes", filmed(pictures))

    delays: dict[str, list[float]] = {"event.start": [], "first caption": [], "first description": [], "event.end": []}
    for (kind, begins_s, stops_s), next_s in zip(
        changes, [*(change[1] for change in changes[1:]), np.inf], strict=True
    ):
        starts = [(at_s, start) for at_s, start in run.of(EventStart) if begins_s <= at_s < next_s]
        ids = {start.event_id for _, start in starts}
        captions = [(at_s, caption.text) for at_s, caption in run.of(Caption) if caption.event_id in ids]
        ends = [at_s for at_s, end in run.of(EventEnd) if end.event_id in ids]
        row = (
            starts[0][0] - begins_s if starts else np.inf,
            captions[0][0] - begins_s if captions else np.inf,
            next((at_s for at_s, text in captions if not text.startswith("Something moves")), np.inf) - begins_s,
            max(ends, default=np.inf) - stops_s,
        )
        print(f"  {kind:6} at {begins_s:5.1f} s: {len(starts)} event(s)", *(f"{delay:5.2f}" for delay in row))
        for values, delay in zip(delays.values(), row, strict=True):
            values.append(delay)
    has_event = np.isfinite(delays["event.start"])
    noticed = Counter(kind for kind, _, _ in compress(changes, has_event))
    print(f"Events, from {len(stretches)} changes of each kind: {dict(noticed)}")
    for name, values in delays.items():
        print(f"{name}: {spread(list(compress(values, has_event)))}")


def main() -> None:
    parts = {part.__name__: part for part in (pace, reaction)}
    parser = parser_with_data(__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    arguments = parser.parse_args()
    print(machine())
    with tempfile.TemporaryDirectory() as folder, running_service(Path(folder)) as service:
        print(f"Ready in {service.ready_s:.1f} s")
        for name in arguments.parts:
            parts[name](service, arguments.data)
        print(f"Memory, all processes: {service.memory_mb() / 1e3:.2f} GB")


if __name__ == "__main__":
    main()

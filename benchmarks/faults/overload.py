"""Whether falls are alerted on a real service that has more busy cameras than it can keep up with."""

import asyncio
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from benchmarks.rig.footage import frames_of, machine, parser_with_data, resampled
from benchmarks.rig.labels import Labelled, labelled_set
from benchmarks.rig.loopback import mediamtx
from benchmarks.rig.programmes import FPS, Programme, encode, filmed, programme
from benchmarks.rig.running import TOKEN, Service, running_service
from benchmarks.rig.traffic import paced
from benchmarks.speed.load import Camera, playing, shares_of, spent_s
from seesay_client import Alert, AsyncClient, Client
from seesay_models.boundaries.decode_points import BUSY_S

PHRASES = ("a person falling", "a person lying down")
SIZE, STAGGER_S = (640, 360), 0.2
BEFORE_S, FALLING_S, DOWN_S, LIMIT_S = 4, 1.5, 2, 15


def fall_of(video: Labelled, *, gets_up: bool) -> list[bytes]:
    """Whoever gets up does so by the same frames backwards, at half their speed."""
    pictures = [frame.pixels for frame in resampled(frames_of(video.video), FPS)]
    if gets_up:
        landed = round((video.incident_s + FALLING_S + DOWN_S) * FPS)
        down = (pictures + [pictures[-1]] * landed)[:landed]
        rising = down[: round((video.incident_s + FALLING_S) * FPS)][::-1]
        pictures = down + [pixels for pixels in rising for _ in range(2)]
    held = [pictures[0]] * BEFORE_S * FPS + pictures + [pictures[-1]] * LIMIT_S * FPS
    return filmed(held[: round((BEFORE_S + video.incident_s + LIMIT_S) * FPS)], *SIZE)


async def play_falls(service: Service, busy: Programme, camera: Camera, streams: int, videos: list[Labelled]) -> None:
    """One after another, on one further camera. A full service refuses new streams, so all are opened before it is."""
    client, is_loaded = AsyncClient(service.url, TOKEN), asyncio.Event()
    falls = {
        f"{video.name}, {'gets up' if gets_up else 'stays down'}": (video.incident_s, fall_of(video, gets_up=gets_up))
        for video in videos
        for gets_up in (False, True)
    }
    delays_s, fell_at = dict[str, float](), dict[str, float]()

    def jpegs() -> Iterator[bytes]:
        while not is_loaded.is_set():
            yield next(iter(falls.values()))[1][0]
        for name, (incident_s, own) in falls.items():
            fell_at[name] = time.monotonic() + BEFORE_S + incident_s
            yield from own

    async def listen() -> None:
        async for message in client.push("falls", paced(jpegs())):
            past = {fall: time.monotonic() - at for fall, at in fell_at.items() if at < time.monotonic()}
            if isinstance(message, Alert) and past and (fall := min(past, key=past.get)) not in delays_s:
                delays_s[fall] = past[fall]
                print(f"  {fall}: {message.phrase!r} after {past[fall]:.1f} s: {message.text}", flush=True)

    listening = asyncio.create_task(listen())
    async with playing(service, busy, camera, [f"busy-{number}" for number in range(streams)], STAGGER_S):
        await asyncio.sleep(BUSY_S)
        before, started = spent_s(service), time.monotonic()
        is_loaded.set()
        await listening
        states = Counter(stream["state"] for stream in service.api().get("streams").json()["streams"])
        print(f"Busy streams: {dict(states)}; {shares_of(spent_s(service) - before, time.monotonic() - started)}")
        ends = Counter(event.examined for event in Client(service.url, TOKEN).events() if event.stream != "falls")
        print(f"Of their {ends.total()} events, {ends[False]} were not examined.")
    in_time = [delay_s for delay_s in delays_s.values() if delay_s <= LIMIT_S]
    print(f"{len(in_time)} of {len(falls)} within {LIMIT_S} s; the slowest of them {max(in_time, default=0):.1f} s")


def main() -> None:
    parser = parser_with_data(__doc__)
    parser.add_argument("--streams", type=int, default=12, help="busy cameras, beside one that shows falls")
    parser.add_argument("--falls", type=int, default=4, help="videos, each played in both ways")
    arguments = parser.parse_args()
    print(machine())
    busy = programme(arguments.data, "busy", *SIZE)
    videos = [video for video in labelled_set(arguments.data, "falls") if video.incident == "fall"]
    with tempfile.TemporaryDirectory() as name, mediamtx(folder := Path(name)) as media:
        camera = Camera(media, encode(busy, folder / "camera.mp4", len(busy.jpegs)))
        with running_service(folder) as service:
            for phrase in PHRASES:
                service.api().post("rules", json={"phrase": phrase, "cooldown_s": 0}).raise_for_status()
            asyncio.run(play_falls(service, busy, camera, arguments.streams, videos[: arguments.falls]))


if __name__ == "__main__":
    main()

"""Whether falls are alerted on a real service that has more busy cameras than it can keep up with."""

import asyncio
import tempfile
import time
from pathlib import Path

from benchmarks.footage import frames_of, machine, parser_with_data, resampled
from benchmarks.labels import Labelled, labelled_set
from benchmarks.load import Camera, playing
from benchmarks.loopback import mediamtx
from benchmarks.programmes import FPS, Programme, encode, filmed, programme
from benchmarks.running import TOKEN, Service, running_service
from benchmarks.traffic import paced_images
from seesay_client import Alert, AsyncClient

PHRASES = ("a person falling", "a person lying down")
SIZE = 640, 360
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
    client, delays_s = AsyncClient(service.url, TOKEN), dict[str, float]()
    falls = {(video.name, gets_up): fall_of(video, gets_up=gets_up) for video in videos for gets_up in (False, True)}

    async def play(video: Labelled, gets_up: bool) -> None:
        name, jpegs = f"{video.name}-{'gets-up' if gets_up else 'stays-down'}", falls[video.name, gets_up]
        fell_at, alerts = time.monotonic() + BEFORE_S + video.incident_s, {}
        async for message in client.push(name, paced_images(jpegs, len(jpegs))):
            if isinstance(message, Alert) and time.monotonic() > fell_at:
                alerts.setdefault(message.phrase, time.monotonic() - fell_at)
        delays_s[name] = min(alerts.values(), default=float("inf"))
        print(f"  {name}: {'; '.join(f'{phrase} after {s:.1f} s' for phrase, s in alerts.items())}", flush=True)

    async def play_all(gets_up: bool) -> None:
        await asyncio.sleep(LIMIT_S / 2 * gets_up)
        for video in videos:
            await play(video, gets_up)

    async with playing(service, busy, camera, [f"busy-{number}" for number in range(streams)]):
        await asyncio.gather(play_all(False), play_all(True))
    in_time = [delay_s for delay_s in delays_s.values() if delay_s <= LIMIT_S]
    print(f"{len(in_time)} of {len(delays_s)} within {LIMIT_S} s; the slowest of them {max(in_time, default=0):.1f} s")


def main() -> None:
    parser = parser_with_data(__doc__)
    parser.add_argument("--streams", type=int, default=12, help="busy cameras, beside two that show falls")
    arguments = parser.parse_args()
    print(machine())
    busy = programme(arguments.data, "busy", *SIZE)
    videos = [video for video in labelled_set(arguments.data, "falls") if video.incident == "fall"]
    with tempfile.TemporaryDirectory() as name, mediamtx(folder := Path(name)) as media:
        camera = Camera(media, encode(busy, folder / "camera.mp4", len(busy.jpegs)))
        with running_service(folder) as service:
            for phrase in PHRASES:
                service.api().post("rules", json={"phrase": phrase, "cooldown_s": 0}).raise_for_status()
            asyncio.run(play_falls(service, busy, camera, arguments.streams, videos))


if __name__ == "__main__":
    main()

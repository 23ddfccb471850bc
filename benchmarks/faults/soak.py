"""Half an hour of a real service. In each minute a camera, a pushed stream, an upload and subscribers come and go."""

import asyncio
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import httpx

from benchmarks.faults.vitals import compare, print_round, report_falls, vitals_of
from benchmarks.rig.awkward import CLEAN
from benchmarks.rig.footage import machine, parser_with_data
from benchmarks.rig.loopback import HOST, MediaServer, mediamtx
from benchmarks.rig.programmes import FPS, Programme, encode, programme
from benchmarks.rig.running import TOKEN, Service, running_service
from benchmarks.rig.traffic import push
from benchmarks.speed.load import Heard, publish
from seesay_client import AsyncClient

ROUND_S, VISIT_S, SUBSCRIBERS = 60, 24, 10
# Small enough to be reached in the warm-up.
BOUNDS = {"SEESAY_HISTORY_BYTES": "2MB", "SEESAY_UPLOAD_QUOTA_BYTES": "2MB", "SEESAY_VIDEO_BYTES": "4MB"}


async def subscribe_briefly(service: Service, client: AsyncClient) -> None:
    """By WebSocket, by SSE with a replay, and without ever reading."""

    async def by_socket() -> None:
        async for _ in client.subscribe():
            pass

    async def by_sse() -> None:
        async with httpx.AsyncClient(headers=service.api().headers, timeout=None) as http:
            await http.get(f"{service.url}/v1/captions?after=0")

    _, deaf = await asyncio.open_connection(HOST, httpx.URL(service.url).port)
    deaf.write(f"GET /v1/captions HTTP/1.1\r\nHost: {HOST}\r\nAuthorization: Bearer {TOKEN}\r\n\r\n".encode())
    deaf.transport.pause_reading()
    with suppress(TimeoutError):
        await asyncio.wait_for(asyncio.gather(by_socket(), by_sse()), VISIT_S)
    deaf.transport.abort()


async def soak(service: Service, media: MediaServer, shown: Programme, clip: Path, rounds: int) -> None:
    client, heard, samples, ages_s = AsyncClient(service.url, TOKEN), Heard(counts=True), [], []

    async def listen() -> None:
        async for message in client.subscribe():
            heard.note(message)

    async def visit(number: int) -> None:
        await client.add_camera(f"camera-{number}", media.url("rtsp", "in"))
        await asyncio.sleep(VISIT_S)
        await client.remove_stream(f"camera-{number}")
        await push(client, f"pushed-{number}", shown.jpegs, VISIT_S * FPS)
        await anext(client.events("a person walking"), None)

    listening, started = asyncio.create_task(listen()), time.monotonic()
    await client.add_camera("steady", media.url("rtsp", "in"))
    for number in range(1, rounds + 1):
        subscribers = (subscribe_briefly(service, client) for _ in range(SUBSCRIBERS))
        await asyncio.gather(visit(number), client.caption_clip(clip), *subscribers)
        await asyncio.sleep(started + number * ROUND_S - time.monotonic())
        samples.append(await asyncio.to_thread(vitals_of, service))
        ages_s.append(heard.ages_s)
        heard.ages_s = []
        print_round(f"Minute {number}", samples[-1], ages_s[-1])
    listening.cancel()
    await client.remove_stream("steady")
    compare(samples, ages_s, rounds // 3)


def main() -> None:
    parser = parser_with_data(__doc__)
    parser.add_argument("--minutes", type=int, default=30)
    arguments = parser.parse_args()
    print(machine())
    shown = programme(arguments.data, "quarter", 640, 360)
    with tempfile.TemporaryDirectory() as name, mediamtx(folder := Path(name)) as media:
        video, clip = encode(shown, folder / "camera.mp4", len(shown.jpegs)), CLEAN.written_in(folder)
        with publish(media, "in", video, 0), running_service(folder, **BOUNDS) as service:
            asyncio.run(soak(service, media, shown, clip, arguments.minutes))
            report_falls(service, arguments.data, "steady")


if __name__ == "__main__":
    main()

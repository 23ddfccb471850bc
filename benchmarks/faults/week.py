"""A week of one camera's time through a real service, as fast as it answers, with the large networks replaced.

The camera sends a short shot every two minutes, while others come and go. At the end the real networks are put back,
and falls are played to the same stream, with all that it has learned.
"""

import asyncio
import itertools
import json
import tempfile
import time
import timeit
from pathlib import Path

from websockets.asyncio.client import ClientConnection, connect

from benchmarks.faults.vitals import compare, falls_in, print_round, report_falls, vitals_of
from benchmarks.rig.footage import machine, parser_with_data, pixels_at
from benchmarks.rig.running import TOKEN, Service, running_service
from seesay.ingest.images import decode_image
from seesay_client.frames import Frame
from seesay_models.runtime.samples import sample_video

ROUND_S, SHOT_EVERY_S, ROUNDS_A_DAY = 6 * 3600, 120, 4
SHOWN_S, HELD_S = (0, 0.2, 0.4), (1, 2, 3, 5)
HISTORY = "20MB"
PATIENCE_S, CONTROL_RUNS = 60, 50

Shot = list[bytes]


def shots_of(data: Path) -> list[Shot]:
    """A room before its fall, and a close-up. A view that is known is an event only if someone is in it."""
    starts = [(falls_in(data)[0].video, 0), (str(sample_video("carphone_pristine.mp4")), 0)]
    return [
        [Frame(0, pixels).jpeg() for pixels in pixels_at(path, (start_s + t_s for t_s in SHOWN_S))]
        for path, start_s in starts
    ]


async def play(socket: ClientConnection, shots: list[Shot], from_s: int) -> list[float]:
    """One round. Returns how long each shot's first caption took."""
    ages_s = []
    for start_s, shot in zip(range(from_s, from_s + ROUND_S, SHOT_EVERY_S), itertools.cycle(shots)):
        shown, held = zip(SHOWN_S, shot, strict=True), zip(HELD_S, itertools.repeat(shot[-1]))
        for frames, awaited in ((shown, "caption"), (held, "event.end")):
            sent_at = time.monotonic()
            for t_s, jpeg in frames:
                await socket.send(json.dumps({"type": "frame", "t_s": start_s + t_s}))
                await socket.send(jpeg)
            async with asyncio.timeout(PATIENCE_S):
                while (message := json.loads(await socket.recv()))["type"] not in (awaited, "event.end") or (
                    message["start_s"] < start_s
                ):
                    pass
            ages_s += [time.monotonic() - sent_at] * (awaited == "caption")
    return ages_s


def control_ms(shots: list[Shot]) -> float:
    """Work that never changes, to tell the machine's drift from the service's."""
    jpegs = [jpeg for shot in shots for jpeg in shot]
    return 1000 * timeit.timeit(lambda: [*map(decode_image, jpegs)], number=CONTROL_RUNS) / CONTROL_RUNS


async def week(service: Service, shots: list[Shot], rounds: int) -> None:
    def socket_to(name: str) -> connect:
        url = f"{service.url.replace('http', 'ws')}/v1/streams/{name}/frames"
        return connect(url, additional_headers={"Authorization": f"Bearer {TOKEN}"}, proxy=None, max_queue=None)

    async def visit() -> None:
        async with socket_to(f"visitor-{next(numbers)}") as socket:
            await play(socket, shots, 0)

    samples, ages_s, numbers = [], [], itertools.count()
    async with socket_to("steady") as steady:
        for number in range(rounds):
            ages_s.append((await asyncio.gather(play(steady, shots, number * ROUND_S), visit()))[0])
            control = {"control, ms": await asyncio.to_thread(control_ms, shots)}
            samples.append(await asyncio.to_thread(vitals_of, service) | control)
            print_round(f"Day {(number + 1) / ROUNDS_A_DAY}", samples[-1], ages_s[-1])
    compare(samples, ages_s, ROUNDS_A_DAY)


def main() -> None:
    parser = parser_with_data(__doc__)
    parser.add_argument("--days", type=int, default=7)
    arguments = parser.parse_args()
    print(machine())
    with tempfile.TemporaryDirectory() as name:
        (flag := Path(name) / "replaced").touch()
        variables = {"REPLACED_WHILE": str(flag), "SEESAY_HISTORY_BYTES": HISTORY}
        with running_service(Path(name), module="benchmarks.faults.replaced", **variables) as service:
            asyncio.run(week(service, shots_of(arguments.data), arguments.days * ROUNDS_A_DAY))
            flag.unlink()
            report_falls(service, arguments.data, "steady")


if __name__ == "__main__":
    main()

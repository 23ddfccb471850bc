"""When rules about time, place and number fire on a real service, and how many arrivals it counts."""

import asyncio
import itertools
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.faults.overload import SIZE
from benchmarks.rig.footage import frames_of, machine, parser_with_data, resampled, scene
from benchmarks.rig.programmes import FPS, filmed
from benchmarks.rig.running import TOKEN, running_service
from benchmarks.rig.traffic import paced
from seesay_client import Alert, AsyncClient, Client
from seesay_models.picture import Pixels, resize

PEOPLE, ARRIVALS = "one-by-one-person-detection", 6
# Read from its frames, so model-labelled: when three of its people step up to the table, and when the first steps away.
COME_S, GOES_S = (24.0, 51.0, 76.0), 44.2
TABLE = {"mode": "label", "name": "table", "points": [[0.42, 0.5], [0.76, 0.5], [0.76, 1], [0.42, 1]]}


def rules(data: Path, folder: Path) -> None:
    """Spliced: someone stays for as long as a few seconds of standing are played to and fro."""
    frames = [resize(frame.pixels, *SIZE) for frame in resampled(frames_of(scene(data, PEOPLE)), FPS) if frame.t_s < 84]

    def visit(t_s: float, comes_s: float, stays_s: float = np.inf, who: int = 0) -> Pixels:
        since_s, gone_s = t_s - comes_s, t_s - comes_s - stays_s
        source_s = (
            GOES_S + min(gone_s, 4)
            if gone_s > -1
            else COME_S[who] + (max(-1.9, since_s) if since_s < 3 else 3 + abs((since_s - 1) % 4 - 2))
        )
        return frames[round(source_s * FPS)]

    def side_by_side(t_s: float, *come_s: float) -> Pixels:
        left, right = (round(share * SIZE[0]) for share in (0.42, 0.76))
        return np.hstack([visit(t_s, own, who=who)[:, left:right] for who, own in enumerate(come_s)])

    stay, crowd, absence = "someone at the table for 60 seconds", "three people", "nobody at the table for 60 seconds"
    cases = {
        "stays 66 s": (stay, 65, lambda t_s: visit(t_s, 5, 66)),
        "stays 45 s": (stay, None, lambda t_s: visit(t_s, 5, 45)),
        "three come": (crowd, 40, lambda t_s: side_by_side(t_s, 20, 30, 40)),
        "two come": (crowd, None, lambda t_s: side_by_side(t_s, 25, 35, np.inf)),
        "away 65 s": (absence, 75, lambda t_s: visit(t_s, 9, 6)),
        "away 45 s": (absence, None, lambda t_s: visit(t_s, 2, 10) if t_s < 40 else visit(t_s, 57)),
        "offline from 30 s": (absence, None, lambda t_s: visit(t_s, -5, 23) if t_s < 30 else None),
    }
    filmings = {
        name: filmed(
            itertools.takewhile(lambda one: one is not None, (shown(at / FPS) for at in range(80 * FPS))), *SIZE
        )
        for name, (_, _, shown) in cases.items()
    }

    async def play(client: AsyncClient, name: str) -> None:
        async def images():
            async for image in paced(filmings[name]):
                yield image
            await asyncio.sleep(80 - len(filmings[name]) / FPS)

        (phrase, due_s, _), started = cases[name], time.monotonic()
        fired_s = [time.monotonic() - started async for one in client.push(name, images()) if isinstance(one, Alert)]
        print(f"| {phrase} | {name} | {due_s or 'never'} | {', '.join(f'{one:.1f}' for one in fired_s) or 'never'} |")

    async def play_all(client: AsyncClient) -> None:
        """A rule's cases at a time, since seven streams with people in them would wait for two cores."""
        for phrase in (crowd, stay, absence):
            await asyncio.gather(*(play(client, name) for name, case in cases.items() if case[0] == phrase))

    with running_service(folder) as service:
        for name, (phrase, _, _) in cases.items():
            service.api().put(f"streams/{name}/zones", json={"zones": [TABLE]}).raise_for_status()
            service.api().post("rules", json={"phrase": phrase, "streams": [name]}).raise_for_status()
        print("| Rule | Footage | Due at, s | Fired at |\n| --- | --- | --- | --- |")
        asyncio.run(play_all(AsyncClient(service.url, TOKEN)))


def arrivals(data: Path, folder: Path) -> None:
    with running_service(folder) as service:
        list(Client(service.url, TOKEN).caption(scene(data, PEOPLE)))
        time.sleep(2)
        print(f"Arrivals: {service.api().get('activity').json()['arrivals']}, of {ARRIVALS} people")


def main() -> None:
    parts = {part.__name__: part for part in (rules, arrivals)}
    parser = parser_with_data(__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    arguments = parser.parse_args()
    print(machine())
    for name in arguments.parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](arguments.data, Path(folder))


if __name__ == "__main__":
    main()

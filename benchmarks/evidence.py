"""On a real service: from a fall to a mail and its replay, rules about time and place, and what recording costs."""

import asyncio
import itertools
import re
import shutil
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import av
import numpy as np
from playwright.sync_api import sync_playwright

from benchmarks.footage import frames_of, machine, parser_with_data, resampled, scene
from benchmarks.labels import labelled_set
from benchmarks.load import publish
from benchmarks.loopback import HOST, camera, free_port, mailbox, mediamtx
from benchmarks.overload import SIZE, fall_of
from benchmarks.programmes import FPS, Programme, encode, filmed, programme
from benchmarks.running import TOKEN, Service, running_service
from benchmarks.traffic import paced, push
from seesay_client import Alert, AsyncClient, Client
from seesay_models.picture import Pixels, resize

PARTS = ("replay", "rules", "arrivals", "cost")
PEOPLE, ARRIVALS = "one-by-one-person-detection", 6
# Read from its frames, so model-labelled: when three of its people step up to the table, and when the first steps away.
COME_S, GOES_S = (24.0, 51.0, 76.0), 44.2
TABLE = {"mode": "label", "name": "table", "points": [[0.42, 0.5], [0.76, 0.5], [0.76, 1], [0.42, 1]]}
QUIET_BROWSER = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


def until(condition: Callable[[], object], most_s: float = 90) -> object:
    deadline = time.monotonic() + most_s
    while not (met := condition()) and time.monotonic() < deadline:
        time.sleep(0.1)
    return met


def replay(data: Path, folder: Path, shots: Path) -> None:
    fall = next(video for video in labelled_set(data, "falls", "test") if video.incident == "fall")
    jpegs, port = fall_of(fall, gets_up=False), free_port()
    video = encode(Programme(SIZE, jpegs), folder / "fall.mp4", len(jpegs))
    with mediamtx(folder) as media, mailbox(port) as mails, running_service(folder) as service:
        api, client = service.api(), Client(service.url, TOKEN)
        address = f"mailto://{HOST}:{port}?from=seesay@example.com&to=guard@example.com&format=text"
        notifier = api.post("notifiers", json={"name": "guard", "url": address}).json()
        api.post("rules", json={"phrase": "a person fell", "notify": [notifier["id"]]}).raise_for_status()
        for codec in ("h264", "h265", "mjpeg", "pushed"):
            with ExitStack() as playing:
                if codec == "pushed":
                    asyncio.run(push(AsyncClient(service.url, TOKEN), codec, jpegs, len(jpegs)))
                else:
                    playing.enter_context(camera(video, media.url("rtsp", codec), codec))
                    client.add_camera(codec, media.url("rtsp", codec))
                    playing.callback(client.remove_stream, codec)
                if not until(lambda: mails):
                    print(f"{codec}: NO MAIL", api.get("streams").text)
                    continue
                mail = mails.pop()
                link = re.search(r"http\S+", mail.get_body().get_content())[0]
                picture_kb = len(next(mail.iter_attachments()).get_content()) / 1000
                played = watched(service, link, shots / f"{codec}.png")
                print(f"{codec}: {mail['subject']!r} with {picture_kb:.0f} kB; {played}", flush=True)
        with camera(video, media.url("rtsp", "killed")):
            client.add_camera("killed", media.url("rtsp", "killed"))
            until(lambda: mails)
            service.process.kill()
    with running_service(folder):
        files = sorted((folder / "data/videos").iterdir())
        print(f"After a kill in mid-event, {sum(map(is_playable, files))} of the {len(files)} files in videos/ play.")


def watched(service: Service, link: str, shot: Path) -> str:
    """In a browser that is signed in."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET_BROWSER)
        page = browser.new_page()
        page.request.post(f"{service.url}/sign-in", data={"secret": TOKEN}, headers={"Origin": service.url})
        page.goto(link)
        player = page.locator("dialog[open] video")
        until(lambda: player.count() and player.evaluate("video => video.currentTime > video.duration - 3"))
        page.screenshot(path=shot)
        played = player.evaluate("video => [video.currentTime, video.duration, video.videoWidth]")
        browser.close()
    return "its link played {:.1f} s of {:.1f}, {} px wide".format(*played)


def is_playable(file: Path) -> bool:
    with av.open(file) as container:
        return sum(1 for _ in container.decode(video=0)) > 1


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


def cost(data: Path, folder: Path, seconds: float) -> None:
    """One camera, with recording off, on, on and off."""
    for size in (SIZE, (1920, 1080)):
        shown = programme(data, "quarter", *size)
        video = encode(shown, folder / f"{size[0]}.mp4", len(shown.jpegs))
        with mediamtx(folder) as media, publish(media, "in", video, 0), running_service(folder) as service:
            client, spent = Client(service.url, TOKEN), {}
            for record in (False, True, True, False):
                client.add_camera("door", media.url("rtsp", "in"), record=record)
                time.sleep(6)
                before = core_seconds(service)
                time.sleep(seconds)
                spent[record] = spent.get(record, 0) + (core_seconds(service) - before) / seconds / 2
                client.remove_stream("door")
        rate = 8 * video.stat().st_size * FPS / len(shown.jpegs) / 1e6
        (off, worker_off), (on, worker_on) = spent[False], spent[True]
        print(f"{size[0]}x{size[1]} at {rate:.1f} Mbit/s. Of a core, gateway and ingest: {off:.1%} off, {on:.1%} on.")
        print(
            f"The worker: {worker_off:.1%} and {worker_on:.1%}. Recording adds {(on - off) / (off + worker_off):.1%}."
        )


def core_seconds(service: Service) -> np.ndarray:
    """Of all but the worker, with the writers that have ended; and of the worker and its lanes, which never record."""
    own = [(worker := service.worker()), *worker.children()]
    parts = ([one for one in service.processes() if one not in own], own)
    return np.array([sum(sum(process.cpu_times()[:4]) for process in part) for part in parts])


def main() -> None:
    parser = parser_with_data(__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--seconds", type=float, default=24, help="of each of the cost's runs: half a loop of its feed")
    parser.add_argument("--output", type=Path, default=Path("benchmark-results"), help="for screenshots")
    arguments = parser.parse_args()
    arguments.output.mkdir(exist_ok=True)
    print(machine())
    parts = {
        "replay": partial(replay, shots=arguments.output),
        "rules": rules,
        "arrivals": arrivals,
        "cost": partial(cost, seconds=arguments.seconds),
    }
    for part in arguments.parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[part](arguments.data, Path(folder))


if __name__ == "__main__":
    main()

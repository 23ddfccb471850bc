"""Follows a fall to its mail and its replay in a browser, for each kind of camera and across a kill."""

import asyncio
import re
import shutil
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import av
from playwright.sync_api import sync_playwright

from benchmarks.faults.overload import SIZE, fall_of
from benchmarks.rig.footage import machine, parser_with_data
from benchmarks.rig.labels import labelled_set
from benchmarks.rig.loopback import HOST, camera, free_port, mailbox, mediamtx
from benchmarks.rig.programmes import Programme, encode
from benchmarks.rig.running import TOKEN, Service, running_service
from benchmarks.rig.traffic import push
from seesay_client import AsyncClient, Client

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


def main() -> None:
    parser = parser_with_data(__doc__)
    parser.add_argument("--output", type=Path, default=Path("benchmark-results"), help="for screenshots")
    arguments = parser.parse_args()
    arguments.output.mkdir(exist_ok=True)
    print(machine())
    with tempfile.TemporaryDirectory() as folder:
        replay(arguments.data, Path(folder), arguments.output)


if __name__ == "__main__":
    main()

"""Goes past each limit of a service with default settings, under a cap on memory, and times the refusal."""

import http.client
import json
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from websockets.exceptions import InvalidStatus
from websockets.sync.client import ClientConnection, connect

from benchmarks.rig.awkward import H264, ffmpeg
from benchmarks.rig.running import TOKEN, Service, running_service
from seesay.app.server import MAX_MESSAGE_BYTES, allow_many_sockets
from seesay.settings import Settings
from seesay_client import Client, Error, ServiceError
from seesay_client.clips import UNFINISHED
from seesay_client.timing import MAX_FPS

# A cap counts what is mapped as well as what is used. Decoding the largest file would take more than either leaves.
COMMAND_BYTES, HEADROOM_BYTES = 600 * 10**6, 400 * 10**6
LOGIN = {"Authorization": f"Bearer {TOKEN}"}
FILES = {
    "pixels": "color=s=16000x16000:d=0.04",
    "duration": "color=s=16x16:r=1/3600:d=180000",
    "frame rate": "color=s=16x16:r=2000:d=2",
}


def socket_to(service: Service, path: str) -> ClientConnection:
    url = f"{service.url.replace('http', 'ws')}/v1/{path}"
    return connect(url, additional_headers=LOGIN, proxy=None, ping_interval=None, max_queue=None)


def _connection(service: Service) -> http.client.HTTPConnection:
    return http.client.HTTPConnection(service.url.removeprefix("http://"), timeout=30)


def _captioned(path: Path) -> str:
    cap = partial(resource.setrlimit, resource.RLIMIT_DATA, (COMMAND_BYTES,) * 2)
    command = [sys.executable, "-m", "seesay", "caption", path]
    return subprocess.run(command, preexec_fn=cap, capture_output=True, text=True).stderr.strip()


def _uploaded(service: Service, path: Path) -> str:
    client = Client(service.url, TOKEN)
    clip = client.upload(path)
    for _ in range(600):
        if (clip := client.clip(clip.id)).status not in UNFINISHED:
            break
        time.sleep(0.05)
    return str(clip.error)


def _announced(service: Service, size_bytes: int) -> str:
    connection = _connection(service)
    connection.request("POST", "/v1/clips", headers=LOGIN | {"Content-Length": str(size_bytes)})
    return json.load(connection.getresponse())["detail"]


def _pushed(service: Service, name: str, *images: bytes) -> str:
    """All within a hundredth of a second of the stream's time."""
    try:
        messages = Client(service.url, TOKEN).push(name, ((number / 10**5, one) for number, one in enumerate(images)))
        return next((one.message for one in messages if isinstance(one, Error)), "Taken.")
    except ServiceError as error:
        return str(error)


def _subscribed(service: Service) -> str:
    try:
        socket_to(service, "captions").close()
    except InvalidStatus as refusal:
        return json.loads(refusal.response.body)["detail"]
    return "Taken."


def trials(service: Service, folder: Path) -> Iterator[tuple[str, Callable[[], str]]]:
    """Each is to be run before the next is asked for. It returns the refusal."""
    for name, source in FILES.items():
        ffmpeg(path := folder / f"{name}.mp4", H264, "-f lavfi", source)
        yield f"{name}, command line", partial(_captioned, path)
        yield f"{name}, upload", partial(_uploaded, service, path)
    defaults = {name: field.default for name, field in Settings.model_fields.items()}
    yield "upload size", partial(_announced, service, 2 * defaults["max_upload_bytes"])
    vast, small = (cv2.imencode(".png", np.zeros((side, side), np.uint8))[1].tobytes() for side in (12_000, 8))
    yield "pixels, socket", partial(_pushed, service, "vast", vast)
    yield "message size", partial(_pushed, service, "long", bytes(MAX_MESSAGE_BYTES + 1))
    yield "frame rate, socket", partial(_pushed, service, "fast", *[small] * (MAX_FPS + 20))
    for name in ("vast", "long", "fast"):
        service.api().delete(f"streams/{name}")
    with ExitStack() as held:
        for number in range(defaults["max_streams"]):
            held.enter_context(socket_to(service, f"streams/{number}/frames"))
        yield "streams", partial(_pushed, service, "another", small)
        for _ in range(defaults["max_subscribers"]):
            held.callback((connection := _connection(service)).close)
            connection.request("GET", "/v1/captions?stream=quiet", headers=LOGIN)
            held.enter_context(connection.getresponse())
        yield "subscribers", partial(_subscribed, service)


def refusals(folder: Path) -> Iterator[tuple[str, str, float]]:
    """The worker, which has the models and sees none of this, is not capped."""
    allow_many_sockets()
    with running_service(folder) as service:
        capped = sorted(service.processes(), key=lambda process: process.memory_info().rss)[:-1]
        for process in capped:
            process.rlimit(resource.RLIMIT_DATA, (process.memory_info().data + HEADROOM_BYTES,) * 2)
        for name, trial in trials(service, folder):
            started = time.monotonic()
            yield name, trial(), time.monotonic() - started
        if not all(process.is_running() for process in capped):
            raise RuntimeError(f"A process has died:\n{service.log.read_text()}")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for name, refusal, took_s in refusals(Path(folder)):
            print(f"{name:26}{took_s:5.2f} s  {refusal}", flush=True)


if __name__ == "__main__":
    main()

"""Kills, restarts and freezes one RTSP camera beside another, and times a real service from outside."""

import signal
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from benchmarks.rig.footage import machine, parser_with_data, scene
from benchmarks.rig.loopback import camera, mediamtx, running
from benchmarks.rig.running import TOKEN, running_service
from benchmarks.speed.live import spread
from seesay_client import Caption, Client, EventStart, Message, ServiceError, Status

DOWN_S = (3, 10, 25)
UP_S, CALM_S = 8, 30
SIZE = "scale=640:360"


class Ear:
    def __init__(self, url: str) -> None:
        self.heard: list[tuple[float, Message]] = []
        threading.Thread(target=self._listen, args=[url], daemon=True).start()

    def _listen(self, url: str) -> None:
        with suppress(ServiceError):
            for message in Client(url, TOKEN).subscribe():
                self.heard.append((time.time(), message))

    def wait_s(self, since: float, stream: str, condition: Callable[[Message], bool]) -> float:
        while time.time() < since + 60:
            for at, message in self.heard:
                if at > since and message.stream == stream and condition(message):
                    return at - since
            time.sleep(0.1)
        return float("inf")

    def pace(self, stream: str, periods: list[tuple[float, float]]) -> str:
        starts = {one.event_id: one for _, one in self.heard if isinstance(one, EventStart)}
        own = [(at, one) for at, one in self.heard if one.stream == stream and any(a < at < b for a, b in periods)]
        ages_s = [
            at - starts[one.event_id].start_time.timestamp() - (one.t_s - one.start_s)
            for at, one in own
            if isinstance(one, Caption)
        ]
        fps = min(one.fps for _, one in own if isinstance(one, Status))
        minutes = sum(end - start for start, end in periods) / 60
        return f"{len(ages_s) / minutes:.0f} captions a minute, at least {fps} fps, caption age {spread(ages_s)}"


def main() -> None:
    data = parser_with_data(__doc__).parse_args().data
    print(machine())
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        cuts = {
            "steady": ("car-detection", 3, 15),
            "shaky": ("bottle-detection", 0, 8),
            "still": ("bottle-detection", 0, 0.01),
        }
        for file, (source, from_s, length_s) in cuts.items():
            options = ["-ss", from_s, "-i", scene(data, source), "-t", length_s, "-an", "-vf", SIZE]
            with running("ffmpeg", *options, folder / f"{file}.mp4") as cutting:
                cutting.wait()
        with (
            mediamtx(folder) as media,
            running_service(folder) as service,
            camera(folder / "steady.mp4", media.url("rtsp", "steady")),
        ):
            ear, client = Ear(service.url), Client(service.url, TOKEN)
            client.add_camera("steady", media.url("rtsp", "steady"))
            time.sleep(UP_S + CALM_S)
            print("The second camera, alone:", ear.pace("steady", [(time.time() - CALM_S, time.time())]))
            client.add_camera("shaky", media.url("rtsp", "shaky"))
            ups, downs = [], []
            for down_s in (*DOWN_S, 0):
                with camera(folder / "shaky.mp4", media.url("rtsp", "shaky")):
                    started = time.time()
                    took_s = ear.wait_s(started, "shaky", lambda one: isinstance(one, Caption))
                    print(f"Captioned {took_s:.1f} s after it was started", flush=True)
                    time.sleep(UP_S)
                killed = time.time()
                took_s = ear.wait_s(killed, "shaky", lambda one: getattr(one, "state", "") == "offline")
                print(f"Offline {took_s:.1f} s after it was killed; it stays down for {down_s} s")
                time.sleep(max(0, killed + down_s - time.time()))
                ups.append((started, killed))
                downs.append((killed, time.time()))
            for label, periods in (("down", downs), ("starting or up", ups)):
                print(f"The second camera, while the first is {label}:", ear.pace("steady", periods))
            with camera(folder / "still.mp4", media.url("rtsp", "shaky")) as process:
                waits = []
                for states in (("live", "behind"), ("frozen",)):
                    waits.append(ear.wait_s(killed + 1, "shaky", lambda one, s=states: getattr(one, "state", "") in s))
                print(f"Frozen {waits[1] - waits[0]:.1f} s after one picture began to repeat")
                process.send_signal(signal.SIGSTOP)
                took_s = ear.wait_s(time.time(), "shaky", lambda one: getattr(one, "state", "") == "offline")
                print(f"Offline {took_s:.1f} s after it fell silent, still connected")


if __name__ == "__main__":
    main()

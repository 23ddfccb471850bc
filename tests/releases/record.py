"""Writes a data folder from generated video, with what the API then answers, for test_releases.py.

With a release installed: python -m tests.releases.record tests/releases/COMMIT.tar.gz
"""

import hashlib
import json
import sys
import tarfile
import tempfile
from pathlib import Path

import cv2
import numpy as np

from benchmarks.rig.loopback import HOST
from benchmarks.rig.running import TOKEN, running_service
from seesay_client import Client, EventEnd
from tests.media import FPS, jpeg, write_video

NOWHERE = f"{HOST}:1"
ZONES = [{"mode": "ignore", "points": [[0, 0], [0.1, 0], [0, 0.1]]}]


def rolling_balls():
    for ground, colour in (((60, 150, 60), (220, 30, 30)), ((200, 190, 150), (30, 30, 220))):
        for step in range(2 * FPS):
            pixels = np.full((120, 160, 3), ground, np.uint8)
            pixels[:50] = 255 - pixels[:50]
            yield cv2.circle(pixels, (20 + 4 * step, 80), 18, colour, -1)


def fill(service, folder):
    """Returns the tokens, by role."""
    api, client = service.api(), Client(service.url, TOKEN)
    tokens = {}
    for role, streams in (("view", ["Tür 1"]), ("push", ["Tür 1"]), ("clips", []), ("admin", [])):
        tokens[role] = api.post("tokens", json={"name": role, "role": role, "streams": streams}).json()["token"]
    api.post("webhooks", json={"url": f"http://{NOWHERE}/hook"}).raise_for_status()
    api.post("rules", json={"phrase": "a ball", "cooldown_s": 0}).raise_for_status()
    hours = {"start": "22:00", "end": "06:00", "time_zone": "Europe/London"}
    api.post("rules", json={"phrase": "a person lying on the floor", "hours": hours}).raise_for_status()
    client.add_camera("gate", f"rtsp://{NOWHERE}/live", username="admin", password="Haus€2024", zones=ZONES)
    client.add_camera("show", f"rtmp://me:p%40ss@{NOWHERE}/show", hls=True, delay_s=3)
    video = write_video(folder / "balls.mp4", list(rolling_balls()))
    first = next(one for one in list(client.caption(video, "Tür 1")) if isinstance(one, EventEnd))
    client.correct(first.event_id, "A ball rolls past the café.")
    list(client.caption(video, "Tür 1"))
    Client(service.url, tokens["clips"]).caption_clip(video, reference="balls", idempotency_key="first")
    (folder / "photo.jpg").write_bytes(jpeg(next(rolling_balls())))
    client.upload(folder / "photo.jpg")
    client.caption_clip(video, length="long")
    return tokens


def answers(api):
    lists = ("events", "alerts", "rules", "memory", "tokens", "webhooks", "clips", "streams")
    replies = {path: api.get(path).json() for path in lists}
    for stream in replies["streams"]["streams"]:
        for passing in ("problem", "state"):
            del stream[passing]
        del stream["camera"]["broadcast_problems"]
    for webhook in replies["webhooks"]["webhooks"]:
        del webhook["problem"]
    clips = [f"clips/{clip['id']}" for clip in replies["clips"]["clips"]]
    replies |= {path: api.get(path).json() for path in clips}
    files = [f"{clip}/original" for clip in clips]
    for kind, listed, key in (
        ("events", "events", "event_id"),
        ("alerts", "alerts", "alert_id"),
        ("memory", "entries", "id"),
    ):
        files += [f"{kind}/{one[key]}/picture" for one in replies[kind][listed]]
    digests = {path: hashlib.sha256(api.get(path).raise_for_status().content).hexdigest() for path in files}
    return {"replies": replies, "sha256": digests}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        with running_service(folder) as service:
            expected = {"tokens": fill(service, folder)} | answers(service.api())
        (folder / "expected.json").write_text(json.dumps(expected))
        with tarfile.open(sys.argv[1], "w:gz") as archive:
            for name in ("data", "expected.json"):
                archive.add(folder / name, name)

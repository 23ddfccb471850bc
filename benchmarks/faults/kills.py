"""Kills a loaded service's own processes at random moments, then checks all that it had announced or accepted."""

import argparse
import asyncio
import json
import random
import sqlite3
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path

import httpx
import psutil

from benchmarks.rig.awkward import CLEAN, scene
from benchmarks.rig.footage import machine
from benchmarks.rig.loopback import HOST, camera, free_port, mediamtx, receiver
from benchmarks.rig.running import TOKEN, start_service, stop
from benchmarks.rig.traffic import RETRY_S, follow, push
from seesay_client import Alert, AsyncClient, Caption, EventEnd, EventStart, ServiceError
from seesay_client.clips import UNFINISHED
from seesay_client.frames import Frame
from seesay_client.messages import NOT_EXAMINED, EventMessage

UPLOAD_EVERY_S = 25
# The others come while it is still recovering from the last.
SHARE_AT_WORK = 0.75
PATIENCE_S = 240
BROKEN_ROWS = """SELECT count(*) FROM events WHERE end_seq IS NULL OR event_id NOT IN (SELECT id FROM pictures)
    OR event_id NOT IN (SELECT event_id FROM moments)"""


def is_alive(process: psutil.Process) -> bool:
    return process.is_running() and process.status() != psutil.STATUS_ZOMBIE


def role_of(process: psutil.Process, gateway: psutil.Process) -> str:
    if process.pid == gateway.pid:
        return "gateway"
    if process.nice():
        return "uploads"
    return "worker" if any("libtorch" in part.path for part in process.memory_maps()) else "ingest and others"


class Trial:
    def __init__(self, folder: Path, seed: int) -> None:
        self.folder, self.port, self.chance = folder, free_port(), random.Random(seed)
        self.url, self.logs = f"http://{HOST}:{self.port}", ""
        self.client, self.gateway = AsyncClient(self.url, TOKEN), self._start()
        self.api = httpx.AsyncClient(base_url=f"{self.url}/v1/", headers={"Authorization": f"Bearer {TOKEN}"})
        self.heard: list[EventMessage] = []
        self.accepted: list[str] = []
        self.stored: dict = {}
        self.seen: set[psutil.Process] = set()

    def _start(self) -> psutil.Popen:
        return start_service(self.folder, SEESAY_PORT=str(self.port))

    async def restart_it(self) -> None:
        """As systemd would."""
        while True:
            await asyncio.sleep(RETRY_S)
            if self.gateway.poll() is not None:
                self.logs += (self.folder / "service.log").read_text()
                self.gateway = self._start()

    async def until_ready(self) -> None:
        while True:
            with suppress(httpx.TransportError):
                if (await self.api.get(f"{self.url}/readyz")).is_success:
                    return
            await asyncio.sleep(RETRY_S)

    async def keep_pushing(self) -> None:
        jpegs = [Frame(0, pixels).jpeg() for pixels in scene()]
        while True:
            await push(self.client, "pushed", jpegs)
            await asyncio.sleep(RETRY_S)

    async def keep_uploading(self, video: Path) -> None:
        while True:
            with suppress(ServiceError):
                self.accepted.append((await self.client.upload(video)).id)
            await asyncio.sleep(self.chance.uniform(0, 2 * UPLOAD_EVERY_S))

    async def kill_one(self) -> str:
        if self.chance.random() < SHARE_AT_WORK:
            await self.until_ready()
            count = len(self.heard)
            while not any(isinstance(one, Caption) for one in self.heard[count:]):  # noqa: ASYNC110
                await asyncio.sleep(0.1)
        while True:
            await asyncio.sleep(self.chance.uniform(0, 4))
            with suppress(psutil.NoSuchProcess):
                living = [self.gateway, *filter(is_alive, self.gateway.children(True))]
                roles = {one: role_of(one, self.gateway) for one in living}
                self.seen.update(roles)
                role = self.chance.choice(sorted(set(roles.values())))
                self.chance.choice([one for one in roles if roles[one] == role]).kill()
                return role

    async def run(self, kills: int, camera_url: str, video: Path, hook_url: str) -> tuple[dict, list]:
        """Returns the clips, and the kills."""
        lasting = [asyncio.create_task(work) for work in (self.restart_it(), follow(self.client, self.heard))]
        await self.until_ready()
        await self.api.post("rules", json={"phrase": "a person", "cooldown_s": 0}, timeout=60)
        await self.api.post("webhooks", json={"url": hook_url})
        await self.client.add_camera("pulled", camera_url)
        load, killed = [asyncio.create_task(work) for work in (self.keep_pushing(), self.keep_uploading(video))], []
        for _ in range(kills):
            killed.append(await asyncio.wait_for(self.kill_one(), PATIENCE_S))
            print(f"{len(killed)}: {killed[-1]}", file=sys.stderr, flush=True)
        for task in load:
            task.cancel()
        async with asyncio.timeout(PATIENCE_S):
            await asyncio.sleep(2)
            await self.until_ready()
            await self.client.remove_stream("pulled")
            while [one async for one in self.client.clips() if one.status in UNFINISHED] or (  # noqa: ASYNC110
                await self.api.get("webhooks")
            ).json()["webhooks"][0]["waiting"]:
                await asyncio.sleep(1)
        self.stored = {one.event_id: one async for one in self.client.events()}
        clips = {clip_id: await self.client.clip(clip_id) for clip_id in self.accepted}
        for task in lasting:
            task.cancel()
        return clips, killed


def losses(trial: Trial, clips: dict, told: list[dict]) -> dict[str, int]:
    starts, captions, finals, alerts = (
        [one for one in trial.heard if isinstance(one, kind)] for kind in (EventStart, Caption, EventEnd, Alert)
    )
    print(f"Announced: {len(starts)} events, {len(captions)} captions, {len(alerts)} alerts.")
    print(f"Accepted: {len(clips)} clips.")
    print("Events that were cut off before their first caption:", sum(one.text == NOT_EXAMINED for one in finals))
    stored, delivered = trial.stored, {one["data"].get("alert_id") or one["data"]["id"] for one in told}
    with closing(sqlite3.connect(trial.folder / "data/seesay.db")) as store:
        store.execute("INSERT INTO moment_words(moment_words) VALUES ('integrity-check')")
        damage = store.execute("PRAGMA integrity_check").fetchall() != [("ok",)]
        damage += store.execute(BROKEN_ROWS).fetchone()[0]
    results = Counter(clip.summary + str(clip.events) for clip in clips.values() if clip.status == "done")
    return {
        "events not in history": sum(one.event_id not in stored for one in starts),
        "finals that differ from history": sum(EventEnd(**vars(stored[one.event_id])) != one for one in finals),
        "events that lost their caption": sum(stored[one.event_id].text in ("", NOT_EXAMINED) for one in captions),
        "finals that the subscriber missed": len(stored.keys() - {one.event_id for one in finals}),
        "numbers used twice": len(trial.heard) - len({one.seq for one in trial.heard}),
        "clips not done, or done differently": len(clips) - max(results.values(), default=0),
        "alerts and clips not told to the webhook": len({*clips, *(one.alert_id for one in alerts)} - delivered),
        "damage in the store": damage,
        "processes left behind": sum(map(is_alive, trial.seen)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    print(machine())
    with tempfile.TemporaryDirectory() as name, mediamtx(folder := Path(name)) as media:
        video, url = CLEAN.written_in(folder), media.url("rtsp", "in")
        with camera(video, url), receiver(lambda _: (204, b"")) as hook:
            trial, started = Trial(folder, arguments.seed), time.monotonic()
            try:
                clips, killed = asyncio.run(trial.run(arguments.kills, url, video, hook.url))
            finally:
                stop(trial.gateway)
                print(trial.logs + (folder / "service.log").read_text(), file=sys.stderr)
        print(f"Killed in {time.monotonic() - started:.0f} s: {dict(Counter(killed))}")
        lost = losses(trial, clips, [json.loads(request.body) for request in hook.requests])
    print(*(f"{count} {what}" for what, count in lost.items()), sep="\n")
    sys.exit(any(lost.values()))


if __name__ == "__main__":
    main()

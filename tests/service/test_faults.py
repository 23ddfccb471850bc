"""Faults around a real gateway. Kills are in test_api.py and test_clips.py."""

import asyncio
import json
import signal
import socket
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta

import httpx
import psutil
import pytest
import time_machine
from sqlalchemy import event

from benchmarks.faults.limits import socket_to
from benchmarks.rig.loopback import HOST, free_port, mosquitto, receiver
from benchmarks.rig.running import TOKEN
from seesay.app import server
from seesay.errors import SetupError
from seesay.ipc.supervisor import run_child
from seesay.settings import Settings
from seesay.store import wall_clock
from seesay_client import Error
from seesay_models.errors import ModelError
from seesay_models.events import Ended, Progress, Started
from seesay_models.picture import WHOLE_PICTURE
from seesay_models.runtime.folder import ModelsFolder
from tests.service.test_outputs import listener
from tests.stand_ins import eventually, gateway

KILLED_WHILE_BUILDING = """
import os, pathlib, sys
from seesay_models.runtime.folder import ModelsFolder
def build(folder):
    (folder / "half").touch()
    os.kill(os.getpid(), 9)
ModelsFolder(pathlib.Path(sys.argv[1])).built_once("hub/model", build)
"""


@contextmanager
def full_disk(site):
    """SQLite answers as it does to a full disk when it may have no further page."""
    engine, most_pages = site.service.store.database._engine, [1]
    event.listen(
        engine, "checkout", lambda connection, *_: connection.execute(f"PRAGMA max_page_count={most_pages[0]}")
    )
    yield
    most_pages[0] = 10**9


def happen(site, stream, *numbers):
    async def receive():
        for number in numbers:
            live = site.service.hub.streams[stream]
            live.receive(Progress(1, 0, False))
            live.receive(Started(number, number, WHOLE_PICTURE, None, bytes(99_999)))
            live.receive(Ended(number, number, number + 1, WHOLE_PICTURE, f"Number {number}.", 1))

    site.run(receive())


def test_a_full_disk_is_named_and_events_wait_for_room_within_a_bound(tmp_path, monkeypatch):
    monkeypatch.setattr("seesay.streams.feed.MOST_HELD", 4)
    with gateway(tmp_path) as site, socket_to(site, "captions") as subscriber, socket_to(site, "streams/door/frames"):
        earlier = site.event("door", "A cat is sitting.")
        with full_disk(site):
            happen(site, "door", 1)
            while "disk is full" not in ((message := json.loads(subscriber.recv(30))).get("problem") or ""):
                assert message.get("seq", 0) <= earlier["seq"]
            happen(site, "door", 2, 3, 4)
            refused = [
                httpx.get(f"{site.url}/readyz"),
                site.api.patch(f"events/{earlier['event_id']}", json={"text": "A dog."}),
                site.api.post("tokens", json={"name": "a", "role": "view", "streams": ["a" * 60] * 900}),
            ]
            assert [(one.status_code, "disk is full" in one.text) for one in refused] == [(503, 1), (507, 1), (507, 1)]
            assert site.get("events")["events"] == [earlier]
        finals = (message for message in map(json.loads, subscriber) if message["type"] == "event.end")
        assert [next(finals)["text"] for _ in range(3)] == ["Number 1.", "Number 2.", "Number 3."]
        assert len(site.get("events")["events"]) == 4 and httpx.get(f"{site.url}/readyz").is_success


def test_the_service_stops_although_the_disk_is_full(tmp_path):
    with gateway(tmp_path) as site:
        earlier = site.event("door", "A cat is sitting.")
        (disk := full_disk(site)).__enter__()
        happen(site, "door", 1)
        eventually(lambda: site.service.feed.problem)
    assert not site.service.hub.streams and disk
    with gateway(tmp_path) as site:
        assert site.get("events")["events"] == [earlier]


def test_a_store_that_is_damaged_or_from_a_newer_version_is_named_and_left_alone(tmp_path):
    path, settings = tmp_path / "seesay.db", Settings(data_dir=tmp_path)
    server._store(settings).close()
    with closing(sqlite3.connect(path)) as store, store:
        store.execute("UPDATE alembic_version SET version_num = '9999'")
    for content, cause in ((path.read_bytes(), "newer Seesay"), (b"Something else." * 999, "not a database")):
        path.write_bytes(content)
        with pytest.raises(SetupError, match=cause):
            server._store(settings)
        assert path.read_bytes() == content


@pytest.mark.parametrize("upgrade", [False, True], ids=["SSE", "WebSocket"])
def test_a_subscriber_that_never_reads_holds_up_nobody_and_loses_its_place(tmp_path, monkeypatch, upgrade):
    monkeypatch.setattr(server, "UNREAD_S", 1)
    headers = {"Host": HOST, "Authorization": f"Bearer {TOKEN}"}
    if upgrade:
        key = {"Sec-WebSocket-Key": "A" * 22 + "==", "Sec-WebSocket-Version": 13}
        headers |= {"Connection": "Upgrade", "Upgrade": "websocket"} | key
    request = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    with gateway(tmp_path) as site, socket_to(site, "captions?stream=door") as other, socket.socket() as deaf:
        deaf.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        deaf.connect((HOST, httpx.URL(site.url).port))
        deaf.sendall(f"GET /v1/captions HTTP/1.1\r\n{request}\r\n".encode())
        eventually(lambda: len(site.service.feed._subscriptions[None]) == 4)  # with webhooks, notifiers and replay

        async def flood():
            for _ in range(100):
                site.service.feed.publish(Error(stream="yard", code="long", message="x" * 99_999))

        site.run(flood())
        site.event("door", "A cat is sitting.")
        assert any(json.loads(message)["type"] == "event.end" for message in other)
        eventually(lambda: site.service.seats_taken["subscribers"] == 1)


@pytest.mark.needs("mosquitto")
def test_an_alert_waits_for_a_broker_that_is_down(tmp_path, monkeypatch):
    monkeypatch.setattr("seesay.outputs.mqtt_alerts.RECONNECT_HOLD_S", 0.3)
    with (
        socket.create_server((HOST, port := free_port())) as down,
        gateway(tmp_path, mqtt_url=f"mqtt://{HOST}:{port}") as site,
    ):
        site.api.post("rules", json={"phrase": "a cat"})
        site.event("door", "A cat is sitting.")
        for _ in range(2):  # after these two tries, the next is far enough off for the listener to come first
            down.accept()[0].close()
        down.close()
        with mosquitto(tmp_path, port), listener(port) as home:
            assert json.loads(eventually(lambda: home.latest("/alert")))["phrase"] == "a cat"
            assert eventually(lambda: home.latest("/caption")) == b"A cat is sitting."


@pytest.mark.parametrize("step", [timedelta(days=3650), timedelta(days=-3650)], ids=["forward", "back"])
def test_a_wall_clock_that_steps_erases_nothing_and_delays_no_webhook(tmp_path, monkeypatch, step):
    monkeypatch.setattr(wall_clock, "_last_seen_at", {})
    status = [500]
    with receiver(lambda _: (status[0], b"")) as hook, gateway(tmp_path) as site:
        service = site.service
        site.api.post("webhooks", json={"url": hook.url})
        site.api.post("rules", json={"phrase": "a cat"})
        earlier = site.event("door", "A cat is sitting.")
        eventually(lambda: site.get("webhooks")["webhooks"][0]["problem"])
        with time_machine.travel(datetime.now(UTC) + step):
            tries = len(hook.requests)
            eventually(lambda: len(hook.requests) > tries)
            status[0], tries = 204, len(hook.requests)
            later = site.event("door", "A dog is sitting.", start_s=5)
            site.run(service.retention.apply(service.store))
            assert site.get("events")["events"] == [later, earlier]
            eventually(lambda: len(hook.requests) > tries and not service.store.outbox.waiting())


def test_a_stopped_camera_process_gives_its_file_handles_back_at_once():
    async def stopped_child():
        child = asyncio.create_task(run_child(time.sleep, 60))
        await asyncio.sleep(0)
        child.cancel()
        await asyncio.wait([child])
        return child, psutil.Process().num_fds()

    (_, first), *_, (_, last) = [asyncio.run(stopped_child()) for _ in range(4)]
    assert last <= first


def test_a_step_forward_is_believed_once_it_has_held(monkeypatch):
    monkeypatch.setattr(wall_clock, "_last_seen_at", {})
    monkeypatch.setattr(wall_clock, "TRUSTED_AFTER_S", 0.2)
    year = wall_clock.trusted_now().year
    with time_machine.travel(datetime(year + 9, 6, 1, tzinfo=UTC)):
        time.sleep(0.25)
        assert wall_clock.trusted_now().year == year + 9


def test_a_download_or_export_that_was_killed_or_had_no_room_is_done_again(tmp_path):
    def without_room(folder):
        with open("/dev/full", "wb", buffering=0) as file:  # noqa: PTH123
            file.write(b"weights")

    killed = subprocess.run([sys.executable, "-c", KILLED_WHILE_BUILDING, tmp_path])
    assert killed.returncode == -signal.SIGKILL
    with pytest.raises(ModelError, match="No space left"):
        ModelsFolder(tmp_path).built_once("hub/model", without_room)
    built = ModelsFolder(tmp_path).built_once("hub/model", lambda folder: (folder / "whole").touch())
    assert [file.name for file in built.iterdir()] == ["whole"]

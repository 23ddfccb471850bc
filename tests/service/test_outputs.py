import json
import time
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from email.utils import formatdate

import pytest
import standardwebhooks
import time_machine
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from benchmarks.rig.loopback import HOST, free_port, mosquitto, receiver
from seesay.store import wall_clock
from seesay.store.tables import Delivery
from tests.stand_ins import JPEG, eventually, gateway


def test_a_webhook_is_signed_and_tried_until_it_is_taken_even_across_a_restart(tmp_path, monkeypatch):
    async def idle(*_):
        pass

    monkeypatch.setattr("seesay.clips.queue.ClipQueue.run", idle)
    port = free_port()
    with gateway(tmp_path) as site:
        secret = site.api.post("webhooks", json={"url": f"http://{HOST}:{port}/hook?key=hunter2"}).json()["secret"]
        site.api.post("rules", json={"phrase": "a cat"})
        site.event("door", "A cat is sitting.")
        listed = eventually(lambda: [one for one in site.get("webhooks")["webhooks"] if one["problem"]])
        assert listed[0]["waiting"] == 1 and "hunter2" not in str(listed) and secret not in str(listed)
    statuses = iter([500, 204, 204])
    with receiver(lambda _: (next(statuses), b""), port) as hook, gateway(tmp_path) as site:
        eventually(lambda: site.get("webhooks")["webhooks"][0]["waiting"] == 0)
        clip = site.api.post("clips", files={"file": ("a.mp4", b"video")}).json()
        site.service.store.jobs.finish(clip["id"], "failed", error="It is no video.")
        eventually(lambda: len(hook.requests) == 3)
    told = [standardwebhooks.Webhook(secret).verify(one.body, dict(one.headers)) for one in hook.requests]
    assert [one["type"] for one in told] == ["alert", "alert", "clip.finished"]
    assert (told[0]["data"]["phrase"], told[2]["data"]["id"]) == ("a cat", clip["id"])
    assert len({one.headers["webhook-id"] for one in hook.requests}) == 2


def test_a_webhook_that_is_gone_is_sent_nothing_more_even_after_a_restart(tmp_path):
    with receiver(lambda _: (410, b"")) as gone, receiver(lambda _: (204, b"")) as other:
        with gateway(tmp_path) as site:
            for hook in (gone, other):
                site.api.post("webhooks", json={"url": hook.url})
            for phrase in ("a cat", "a sitting cat"):
                site.api.post("rules", json={"phrase": phrase})
            site.event("door", "A cat is sitting.")
            eventually(lambda: site.get("webhooks")["webhooks"][0]["problem"] and len(other.requests) == 2)
            assert site.get("webhooks")["webhooks"][0]["waiting"] == 0
        with gateway(tmp_path) as site:
            site.event("yard", "A cat is sitting.")
            eventually(lambda: len(other.requests) == 4)
            listed = site.get("webhooks")["webhooks"][0]
    assert len(gone.requests) == 1 and listed["waiting"] == 0
    assert "410" in listed["problem"] and "add it again" in listed["problem"]


@pytest.mark.parametrize(
    ("retry_after", "step_days"),
    [
        (lambda: "2", 0),
        (lambda: formatdate(time.time() + 3, usegmt=True), 0),
        (lambda: "2", 9),
        (lambda: "9" * 400, -9),
    ],
    ids=["seconds", "a date", "a clock that steps forward", "too long, and a clock that steps back"],
)
def test_retry_after_holds_back_all_of_a_receivers_messages(tmp_path, monkeypatch, retry_after, step_days):
    monkeypatch.setattr(wall_clock, "_last_seen_at", {})
    monkeypatch.setattr("seesay.outputs.courier.POLL_S", 0.05)
    monkeypatch.setattr("seesay.outputs.webhooks.LONGEST_HOLD_S", 3 if step_days >= 0 else 2, raising=False)
    times = []

    def answer(_):
        times.append(time.monotonic())
        return (204, b"") if times[1:] else (429, b"", {"Retry-After": retry_after()})

    with receiver(answer) as hook, gateway(tmp_path) as site:
        site.api.post("webhooks", json={"url": hook.url})
        site.api.post("rules", json={"phrase": "a cat"})
        site.event("door", "A cat is sitting.")
        eventually(lambda: site.get("webhooks")["webhooks"][0]["problem"])
        with time_machine.travel(datetime.now(UTC) + timedelta(days=step_days)):
            site.event("yard", "A cat is sitting.")
            eventually(lambda: site.get("webhooks")["webhooks"][0]["waiting"] == 0)
    assert len(times) == 3 and times[1] - times[0] >= 2


@pytest.mark.parametrize("retry_after", ["3600", "soon", "-5", "Fri, 31 Dec 99999 23:59:59 GMT"])
def test_a_day_old_message_is_given_up_whatever_pause_is_asked_for(tmp_path, retry_after):
    with receiver(lambda _: (503, b"", {"Retry-After": retry_after})) as hook, gateway(tmp_path) as site:
        hook_id = site.api.post("webhooks", json={"url": hook.url}).json()["id"]
        old = dict.fromkeys(("created_time", "due_time"), datetime.now(UTC) - timedelta(hours=25))
        site.service.store.put(*(Delivery(id=name, webhook_id=hook_id, body="{}", tries=0, **old) for name in "ab"))
        eventually(lambda: site.get("webhooks")["webhooks"][0]["waiting"] == 0)
    assert len(hook.requests) == (1 if retry_after == "3600" else 2)


@contextmanager
def listener(port):
    client, heard = Client(CallbackAPIVersion.VERSION2), []
    client.on_message = lambda _, data, message: heard.append(message)
    client.connect(HOST, port)
    client.subscribe("#")
    client.loop_start()
    client.heard = heard
    client.latest = lambda topic: next((one.payload for one in reversed(heard) if one.topic.endswith(topic)), None)
    yield client
    client.disconnect()


@pytest.mark.needs("mosquitto")
def test_each_camera_is_one_device_in_home_assistant(tmp_path):
    port = free_port()
    with mosquitto(tmp_path, port), listener(port) as home, gateway(tmp_path, mqtt_url=f"mqtt://{HOST}:{port}") as site:
        eventually(lambda: home.latest("seesay/status") == b"online")
        site.api.post("rules", json={"phrase": "a cat"})
        site.event("Tür 1", "A cat is sitting" + " still" * 60)
        device = json.loads(eventually(lambda: home.latest("/config")))
        home.publish("homeassistant/status", "online")
        eventually(lambda: home.latest("/alert"))
        parts = device["components"]
        assert [one["platform"] for one in parts.values()] == ["sensor", "image", "event", "device_automation"]
        assert len(eventually(lambda: home.latest(parts["caption"]["state_topic"])).decode()) == 255
        assert home.latest(parts["key_frame"]["image_topic"]) == JPEG
        assert json.loads(home.latest(parts["alert"]["state_topic"]))["event_type"] in parts["alert"]["event_types"]
        assert [home.latest(one["topic"]) for one in parts["caption"]["availability"]] == [b"online", b"online"]
        with listener(port) as late:
            eventually(lambda: len({one.topic for one in late.heard}) >= 6)
            assert late.latest("/config") and late.latest("/alert") is None

        home.heard.clear()
        home.publish("homeassistant/status", "online")
        assert json.loads(eventually(lambda: home.latest("/config"))) == device
        site.api.delete("streams/Tür 1")
        eventually(lambda: home.latest("/config") == home.latest("/key_frame") == b"")


@pytest.mark.needs("mosquitto")
def test_a_camera_deleted_while_mqtt_was_off_is_cleared_and_the_others_keep_their_ids(tmp_path):
    port = free_port()
    with mosquitto(tmp_path, port), listener(port) as home:

        def devices():
            return {topic: home.latest(topic) for topic in [one.topic for one in home.heard] if "config" in topic}

        with gateway(tmp_path, mqtt_url=f"mqtt://{HOST}:{port}") as site:
            for stream in ("door", "yard"):
                site.event(stream, "A cat is sitting.")
            door, yard = eventually(lambda: len(devices()) == 2 and list(devices().items()))
        eventually(lambda: home.latest("seesay/status") == b"offline")
        with gateway(tmp_path) as site:
            site.api.delete("streams/yard")
        home.heard.clear()
        with gateway(tmp_path, mqtt_url=f"mqtt://{HOST}:{port}"):
            eventually(lambda: devices() == {door[0]: door[1], yard[0]: b""})

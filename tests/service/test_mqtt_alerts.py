import json
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

import psutil
import pytest
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.rig.loopback import HOST, free_port, mosquitto
from seesay.store.tables import Delivery
from seesay.streams.stream import LiveStream
from seesay_models.events import Captioned, Progress, Session, Started
from seesay_models.picture import WHOLE_PICTURE
from tests.stand_ins import JPEG, analysed, eventually, gateway

pytestmark = pytest.mark.needs("mosquitto")

BIRTH = "homeassistant/status"
KILLED_AFTER_AN_ALERT = """
import os, pathlib, signal, sys
from tests.stand_ins import gateway
with gateway(pathlib.Path(sys.argv[1]), mqtt_url=sys.argv[2]) as site:
    site.api.post("rules", json={"phrase": "a cat"})
    site.event("door", "A cat is sitting.")
    os.kill(os.getpid(), signal.SIGKILL)
"""


@pytest.fixture
def shorten(monkeypatch):
    def set_times(**times):
        for name, value in times.items():
            monkeypatch.setattr(f"seesay.outputs.mqtt_alerts.{name}", value)

    set_times(DISCOVERY_HOLD_S=0.3, RECONNECT_HOLD_S=600, PICTURE_GAP_S=0.3)
    return set_times


@pytest.fixture
def port():
    return free_port()


@contextmanager
def site_with_a_rule(folder, port):
    with gateway(folder, mqtt_url=f"mqtt://{HOST}:{port}") as site:
        if not site.get("rules")["rules"]:
            site.api.post("rules", json={"phrase": "a cat", "cooldown_s": 0})
        yield site


@contextmanager
def home_assistant(port):
    """Notes each alert with the picture that it then has."""
    home = Client(CallbackAPIVersion.VERSION2)
    home.latest, home.alerts, home.is_subscribed = {}, [], False

    def hear(_, data, message):
        home.latest[message.topic.rpartition("/")[2]] = message.payload
        if message.topic.endswith("/alert"):
            home.alerts.append((json.loads(message.payload)["text"], home.latest.get("key_frame")))

    home.on_message, home.on_subscribe = hear, lambda *_: setattr(home, "is_subscribed", True)
    home.connect(HOST, port)
    home.subscribe([("seesay/#", 1), ("homeassistant/device/#", 1)])
    home.loop_start()
    eventually(lambda: home.is_subscribed)
    try:
        yield home
    finally:
        home.disconnect()


def open_event(site, number, text, jpeg):
    """The hub does not know of it, and so never ends it."""

    async def receive():
        stream = LiveStream(Session("door"), site.service.hub._readers, None)
        stream.receive(Progress(1, 0, False))
        stream.receive(Started(number, number, WHOLE_PICTURE, None, jpeg))
        stream.receive(analysed(number, number, text, jpeg))
        stream.receive(Captioned(number, number, text, 0.9, "cat"))
        await site.service.feed.flush()

    site.run(receive())


def wait_for_connection(site):
    eventually(lambda: site.get("service")["mqtt_problem"] is None)


def queue_depths(site):
    families = text_string_to_metric_families(site.service.metrics.text(()).decode())
    depths = next(family for family in families if family.name == "seesay_queue_depth")
    return {sample.labels["queue"]: sample.value for sample in depths.samples}


def test_an_alert_outlives_a_kill_and_reaches_a_site_without_home_assistant(tmp_path, port, shorten):
    shorten(RECONNECT_HOLD_S=0.3)
    command = [sys.executable, "-c", KILLED_AFTER_AN_ALERT, tmp_path, f"mqtt://{HOST}:{port}"]
    assert subprocess.run(command, cwd=Path(__file__).parents[2], timeout=120).returncode == -signal.SIGKILL
    with mosquitto(tmp_path, port), home_assistant(port) as home, site_with_a_rule(tmp_path, port) as site:
        assert eventually(lambda: home.alerts) == [("A cat is sitting.", JPEG)]
        eventually(lambda: queue_depths(site)["mqtt"] == 0)


def test_alerts_that_the_broker_never_took_wait_for_home_assistant_to_subscribe_again(tmp_path, port, shorten):
    with site_with_a_rule(tmp_path, port) as site:
        with mosquitto(tmp_path, port), home_assistant(port) as home:
            open_event(site, 1, "A cat is sitting.", b"sitting")
            eventually(lambda: "config" in home.latest)
            home.publish(BIRTH, "online")
            eventually(lambda: home.alerts and not site.service.store.outbox.waiting())
            next(one for one in psutil.Process().children() if one.name() == "mosquitto").suspend()
            open_event(site, 2, "A cat is eating.", b"eating")
            time.sleep(0.5)
        eventually(lambda: site.get("service")["mqtt_problem"])
        open_event(site, 3, "A cat is leaving.", b"leaving")
        with mosquitto(tmp_path, port):
            wait_for_connection(site)
            time.sleep(0.5)
            depths = queue_depths(site)
            with home_assistant(port) as home:
                eventually(lambda: "config" in home.latest)
                home.publish(BIRTH, "online")
                eventually(lambda: len(home.alerts) == 2)
    assert home.alerts == [("A cat is eating.", b"eating"), ("A cat is leaving.", b"leaving")]
    assert (depths["mqtt"], depths["webhooks"]) == (2, 0)


def test_an_alert_waits_while_home_assistant_restarts(tmp_path, port, shorten):
    shorten(RECONNECT_HOLD_S=0)
    with mosquitto(tmp_path, port), site_with_a_rule(tmp_path, port) as site:
        with home_assistant(port) as home:
            open_event(site, 1, "A cat is sitting.", b"sitting")
            eventually(lambda: home.alerts)
            home.publish(BIRTH, "offline", 1).wait_for_publish(10)
        time.sleep(0.3)
        open_event(site, 2, "A cat is eating.", b"eating")
        time.sleep(0.5)
        with home_assistant(port) as home:
            home.publish(BIRTH, "online")
            assert eventually(lambda: home.alerts) == [("A cat is eating.", b"eating")]


def test_a_live_alert_goes_at_once_with_its_own_picture_which_stays_for_a_while(tmp_path, port, shorten):
    shorten(RECONNECT_HOLD_S=0, DISCOVERY_HOLD_S=0, POLL_S=600, PICTURE_KEPT_S=2)
    with mosquitto(tmp_path, port), home_assistant(port) as home, site_with_a_rule(tmp_path, port) as site:
        site.event("door", "A dog is sitting.")
        eventually(lambda: home.latest.get("key_frame") == JPEG)
        open_event(site, 5, "A cat is sitting.", b"cat")
        assert eventually(lambda: home.alerts) == [("A cat is sitting.", b"cat")]
        site.event("door", "A dog is leaving.", start_s=6)
        eventually(lambda: home.latest["caption"] == b"A dog is leaving.")
        assert home.latest["key_frame"] == b"cat"
        eventually(lambda: home.latest["key_frame"] == JPEG)


def test_an_earlier_events_picture_never_replaces_an_alerts(tmp_path, port, shorten):
    shorten(RECONNECT_HOLD_S=0, PICTURE_KEPT_S=0)
    with mosquitto(tmp_path, port), home_assistant(port) as home, site_with_a_rule(tmp_path, port) as site:
        earlier = site.event("door", "A dog is sitting.")
        open_event(site, 5, "A cat is sitting.", b"cat")
        eventually(lambda: home.alerts)
        site.api.patch(f"events/{earlier['event_id']}", json={"text": "A fox is sitting."}).raise_for_status()
        eventually(lambda: home.latest["caption"] == b"A fox is sitting.")
        assert home.latest["key_frame"] == b"cat"


def test_neither_a_cameras_return_nor_the_services_changes_the_alert_entity(tmp_path, port):
    with mosquitto(tmp_path, port), home_assistant(port) as home, site_with_a_rule(tmp_path, port) as site:
        site.event("door", "A dog is sitting.")
        device = json.loads(eventually(lambda: home.latest.get("config")))
    parts = device["components"]
    # A component inherits what it does not set from its device.
    assert not [key for key in device | parts["alert"] if key.startswith("availability")]
    assert parts["key_frame"]["availability"] == [{"topic": "seesay/status"}]
    assert parts["alert_trigger"]["topic"] == parts["alert"]["state_topic"] == "seesay/door/alert"


def test_alerts_pile_up_neither_for_more_than_a_day_nor_without_mqtt(tmp_path, port):
    with site_with_a_rule(tmp_path, port) as site:
        for stream in ("door", "yard"):
            site.event(stream, "A cat is sitting.")
        old, new = site.service.store.all(Delivery)
        old.created_time = datetime.now(UTC) - timedelta(hours=25)
        site.service.store.put(old)
        eventually(lambda: [one.id for one in site.service.store.all(Delivery)] == [new.id])
    with gateway(tmp_path) as site:
        site.event("hall", "A cat is sitting.")
        assert len(site.get("alerts")["alerts"]) == 3 and not site.service.store.all(Delivery)

"""Publishes each stream's availability, last final caption, key frame and alerts to an MQTT broker."""

import asyncio
import json
import logging
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion
from sqlalchemy.exc import OperationalError

from seesay.gateway.feed import Feed
from seesay.outputs.home_assistant import RETAINED_PARTS, Topics, as_state
from seesay.settings import MQTT_PORTS, Settings
from seesay.store.scope import Scope
from seesay.store.store import Store
from seesay.store.tables import Picture, Stream
from seesay_client.address import parse_address
from seesay_client.messages import Alert, EventEnd, EventUpdate, Status, StreamRemoved
from seesay_client.network import trusted_certificates

log = logging.getLogger(__name__)

KEEP_ALIVE_S, LONGEST_RECONNECT_S, FAREWELL_S = 20, 10, 2
MOST_HELD = 10_000
CONNECTED = "connected"


class Mqtt:
    """Alerts are held while the broker is away. All else is state, which is sent afresh on each connection."""

    def __init__(self, settings: Settings, store: Store, feed: Feed) -> None:
        assert settings.mqtt_url
        self.address = parse_address(settings.mqtt_url.get_secret_value(), tuple(MQTT_PORTS))
        self.problem: str | None = "It has not answered yet."
        self._store, self._feed = store, feed
        self._topics = Topics(settings.mqtt_prefix, settings.mqtt_discovery_prefix, store.service_id)
        self._is_up: dict[str, bool] = {row.name: False for row in store.all(Stream, Stream.is_listed.is_(True))}
        self._news: asyncio.Queue[object] = asyncio.Queue()
        self._client = client = Client(CallbackAPIVersion.VERSION2, f"seesay-{store.service_id}")
        if self.address.username:
            client.username_pw_set(self.address.username, self.address.password)
        if self.address.scheme == "mqtts":
            client.tls_set(trusted_certificates())
        client.will_set(self._topics.status, "offline", 1, retain=True)
        client.max_queued_messages_set(MOST_HELD)
        client.reconnect_delay_set(1, LONGEST_RECONNECT_S)

    async def run(self) -> None:
        loop, client = asyncio.get_running_loop(), self._client

        def on_connect(_: Client, data: Any, flags: Any, reason: Any, properties: Any) -> None:
            self._note(f"It refused the connection: {reason}." if reason.is_failure else None)
            if not reason.is_failure:
                loop.call_soon_threadsafe(self._news.put_nowait, CONNECTED)

        def on_message(_: Client, data: Any, message: MQTTMessage) -> None:
            loop.call_soon_threadsafe(self._news.put_nowait, message)

        client.on_connect, client.on_message = on_connect, on_message
        client.on_connect_fail = lambda *_: self._note("It cannot be reached, or its certificate is not trusted.")
        client.on_disconnect = lambda *_: self._note(self.problem or "The connection was lost.")
        broker = urlsplit(self.address.public)
        client.connect_async(broker.hostname or "", broker.port or MQTT_PORTS[broker.scheme], KEEP_ALIVE_S)
        client.loop_start()
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._handle_news())
                async for message in self._feed.follow_always():
                    self._news.put_nowait(message)
        finally:
            client.on_disconnect = client.on_message = client.on_connect = None
            with suppress(RuntimeError, ValueError):  # the broker is away, and has the last will
                client.publish(self._topics.status, "offline", 1, retain=True).wait_for_publish(FAREWELL_S)
            client.disconnect()

    async def _handle_news(self) -> None:
        while True:
            with suppress(OperationalError):  # it must not stop live streams
                await self._handle(await self._news.get())

    async def _handle(self, news: object) -> None:
        topics = self._topics
        match news:
            case str():
                self._client.subscribe([(topics.birth, 1), (topics.devices, 1)])
                self._retain(topics.status, "online")
                await self._announce(*self._is_up)
            case MQTTMessage(payload=b"online", retain=False) if news.topic == topics.birth:
                await self._announce(*self._is_up)
            case MQTTMessage(retain=True) if news.topic != topics.birth:
                self._clear_if_deleted(news)
            case Status(stream=name, state=state):
                was_up, self._is_up[name] = self._is_up.get(name), state in ("live", "behind")
                if was_up is None:
                    await self._announce(name)
                elif was_up != self._is_up[name]:
                    self._tell_availability(name)
            case EventEnd() | EventUpdate():
                await self._tell_last_event(news.stream)
            case Alert():
                payload = json.dumps(news.model_dump(mode="json") | {"event_type": "alert"})
                self._client.publish(topics.of(news.stream, "alert"), payload, 1)
            case StreamRemoved(stream=name):
                self._is_up.pop(name, None)
                self._clear(name)

    async def _announce(self, *streams: str) -> None:
        for name in streams:
            self._retain(self._topics.device(name), self._topics.discovery(name))
            self._tell_availability(name)
            await self._tell_last_event(name)

    def _tell_availability(self, stream: str) -> None:
        self._retain(self._topics.of(stream, "availability"), "online" if self._is_up[stream] else "offline")

    async def _tell_last_event(self, stream: str) -> None:
        if stream not in self._is_up:
            return
        for event in await asyncio.to_thread(self._store.history.finals, Scope([stream]), None, 1):
            if picture := await asyncio.to_thread(self._store.get, Picture, event.event_id):
                self._retain(self._topics.of(stream, "key_frame"), picture.jpeg)
            self._retain(self._topics.of(stream, "event"), event.model_dump_json(exclude={"score"}))
            self._retain(self._topics.of(stream, "caption"), as_state(event.text))

    def _clear_if_deleted(self, discovery: MQTTMessage) -> None:
        """It may have been deleted while the broker or the service was away."""
        with suppress(ValueError, KeyError, TypeError, AttributeError):
            name = json.loads(discovery.payload)["device"]["name"]
            if name not in self._is_up and discovery.topic == self._topics.device(name):
                self._clear(name)

    def _clear(self, stream: str) -> None:
        for topic in (self._topics.device(stream), *(self._topics.of(stream, part) for part in RETAINED_PARTS)):
            self._retain(topic, "")

    def _retain(self, topic: str, payload: str | bytes) -> None:
        if self._client.is_connected():
            self._client.publish(topic, payload, 1, retain=True)

    def _note(self, problem: str | None) -> None:
        if problem != self.problem:
            log.info("The MQTT broker's state changed.", extra={"address": self.address.public, "problem": problem})
        self.problem = problem

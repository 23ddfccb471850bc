"""Publishes each stream's availability, last final caption, key frame and alerts to an MQTT broker."""

import asyncio
import json
from contextlib import suppress
from dataclasses import dataclass

from paho.mqtt.client import MQTTMessage
from sqlalchemy.exc import OperationalError

from seesay.outputs.broker import Broker
from seesay.outputs.home_assistant import RETAINED_PARTS, Topics, as_state
from seesay.outputs.mqtt_alerts import MqttAlerts
from seesay.settings import MQTT_PORTS, Settings
from seesay.store.scope import Scope
from seesay.store.store import Store
from seesay.store.tables import Picture, Stream
from seesay.streams.feed import Feed
from seesay_client.address import parse_address
from seesay_client.history import PastEvent
from seesay_client.messages import Alert, EventEnd, EventUpdate, Status, StreamRemoved


@dataclass(frozen=True)
class PictureIsFree:
    stream: str


class Mqtt:
    """Alerts wait in the outbox while the broker is away. All else is state, sent afresh on each connection."""

    def __init__(self, settings: Settings, store: Store, feed: Feed) -> None:
        assert settings.mqtt_url
        self.address = parse_address(settings.mqtt_url.get_secret_value(), tuple(MQTT_PORTS))
        self._store, self._feed = store, feed
        self._topics = Topics(settings.mqtt_prefix, settings.mqtt_discovery_prefix, store.service_id)
        self._is_up: dict[str, bool] = {row.name: False for row in store.all(Stream, Stream.is_listed.is_(True))}
        self._news: asyncio.Queue[object] = asyncio.Queue()
        tell = self._news.put_nowait
        self._broker = Broker(self.address, f"seesay-{store.service_id}", self._topics.status, tell)
        self._alerts = MqttAlerts(store, self._broker, self._topics, lambda stream: tell(PictureIsFree(stream)))

    @property
    def problem(self) -> str | None:
        return self._broker.problem

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for work in (self._broker.run(), self._alerts.run(), self._handle_news()):
                tasks.create_task(work)
            async for message in self._feed.follow_always():
                self._news.put_nowait(message)

    async def _handle_news(self) -> None:
        while True:
            with suppress(OperationalError):  # it must not stop live streams
                await self._handle(await self._news.get())

    async def _handle(self, news: object) -> None:
        topics = self._topics
        match news:
            case str():
                self._broker.subscribe(topics.birth, topics.devices)
                await self._announce(*self._is_up)
            case MQTTMessage(payload=b"online" | b"offline", retain=False) if news.topic == topics.birth:
                self._alerts.note_home_assistant(is_online := news.payload == b"online")
                if is_online:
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
            case PictureIsFree(stream=name) if name in self._is_up:
                await self._tell_key_frame(name, await self._last_event(name))
            case Alert():
                self._alerts.has_news.set()
            case StreamRemoved(stream=name):
                self._is_up.pop(name, None)
                self._alerts.forget(name)
                self._clear(name)

    async def _announce(self, *streams: str) -> None:
        for name in streams:
            self._broker.publish(self._topics.device(name), self._topics.discovery(name))
            self._alerts.note_discovery(name)
            self._tell_availability(name)
            await self._tell_last_event(name)

    def _tell_availability(self, stream: str) -> None:
        self._broker.publish(self._topics.of(stream, "availability"), "online" if self._is_up[stream] else "offline")

    async def _tell_last_event(self, stream: str) -> None:
        if stream not in self._is_up:
            return
        event = await self._last_event(stream)
        await self._tell_key_frame(stream, event)
        if event:
            self._broker.publish(self._topics.of(stream, "event"), event.model_dump_json(exclude={"score"}))
            self._broker.publish(self._topics.of(stream, "caption"), as_state(event.text))

    async def _tell_key_frame(self, stream: str, event: PastEvent | None) -> None:
        picture = await asyncio.to_thread(self._store.get, Picture, event.event_id) if event else None
        if jpeg := self._alerts.kept_picture(stream, event.seq if event else 0) or (picture and picture.jpeg):
            self._broker.publish(self._topics.of(stream, "key_frame"), jpeg)

    async def _last_event(self, stream: str) -> PastEvent | None:
        return next(iter(await asyncio.to_thread(self._store.history.finals, Scope([stream]), None, 1)), None)

    def _clear_if_deleted(self, discovery: MQTTMessage) -> None:
        """It may have been deleted while the broker or the service was away."""
        with suppress(ValueError, KeyError, TypeError, AttributeError):
            name = json.loads(discovery.payload)["device"]["name"]
            if name not in self._is_up and discovery.topic == self._topics.device(name):
                self._clear(name)

    def _clear(self, stream: str) -> None:
        for topic in (self._topics.device(stream), *(self._topics.of(stream, part) for part in RETAINED_PARTS)):
            self._broker.publish(topic, "")

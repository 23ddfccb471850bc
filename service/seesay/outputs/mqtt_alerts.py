"""Sends the outbox's alerts to the broker, each after its picture, once Home Assistant can hear them."""

import asyncio
import json
import logging
import math
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from sqlalchemy.exc import OperationalError

from seesay.ipc.waiting import is_set_within
from seesay.outputs.broker import Broker
from seesay.outputs.home_assistant import Topics
from seesay.store.outbox import MQTT
from seesay.store.store import Store
from seesay.store.tables import Delivery, Picture
from seesay_client.messages import Alert

log = logging.getLogger(__name__)

# Home Assistant tries a broker again every 10 s, and sends no birth message if it never lost it.
RECONNECT_HOLD_S = 15
# It subscribes to a device's topics at most 0.5 s after it has set the device up.
DISCOVERY_HOLD_S = 2
RESTART_HOLD_S = 120
# An automation fetches the picture after the alert has come. A long backlog is not paced, or live alerts would wait.
PICTURE_KEPT_S, PICTURE_GAP_S, MOST_PACED = 10, 1, 10
POLL_S = 1


@dataclass(frozen=True)
class Shown:
    """An alert's picture, on its stream's `key_frame` topic."""

    seq: int
    jpeg: bytes
    at: float


class MqttAlerts:
    def __init__(self, store: Store, broker: Broker, topics: Topics, picture_is_free: Callable[[str], None]) -> None:
        """`picture_is_free` is given a stream whose alert's picture has been shown for long enough."""
        self._store, self._broker, self._topics, self._picture_is_free = store, broker, topics, picture_is_free
        self.has_news = asyncio.Event()
        self._held_at = self._held_until = -math.inf
        self._discovered_at: dict[str, float] = {}
        self._shown: dict[str, Shown] = {}
        self._acknowledged_id: str | None = None

    def note_discovery(self, stream: str) -> None:
        self._discovered_at[stream] = time.monotonic()

    def note_home_assistant(self, is_online: bool) -> None:
        self._held_at = time.monotonic()
        self._held_until = self._held_at + (DISCOVERY_HOLD_S if is_online else RESTART_HOLD_S)
        self.has_news.set()

    def forget(self, stream: str) -> None:
        self._discovered_at.pop(stream, None)
        self._shown.pop(stream, None)

    def kept_picture(self, stream: str, event_seq: int) -> bytes | None:
        """The last alert's, if it is still wanted, or is newer than the event that ended at `event_seq`."""
        shown = self._shown.get(stream)
        return shown.jpeg if shown and (shown.seq > event_seq or time.monotonic() - shown.at < PICTURE_KEPT_S) else None

    async def run(self) -> None:
        while True:
            self.has_news.clear()
            wait_s: float = POLL_S
            with suppress(OperationalError):  # it is tried again, and must not stop live streams
                wait_s = await self._send_next()
            await is_set_within(self.has_news, min(wait_s, POLL_S))

    async def _send_next(self) -> float:
        """How long to wait before the next."""
        outbox = self._store.outbox
        delivery = await asyncio.to_thread(outbox.oldest, MQTT)
        if not delivery:
            return math.inf
        if not self._broker.connected_at and (count := await asyncio.to_thread(outbox.give_up_old, MQTT)):
            log.error("Alerts that have waited a day for the MQTT broker are given up.", extra={"count": count})
        if delivery.id != self._acknowledged_id and (wait_s := await self._send(delivery)):
            return wait_s
        self._acknowledged_id = delivery.id  # so that a full disk does not repeat it
        await asyncio.to_thread(outbox.settle, delivery.id)
        return 0

    async def _send(self, delivery: Delivery) -> float:
        """How long to wait before trying again, or 0 if the broker has it."""
        fields = json.loads(delivery.body)["data"]
        alert = Alert.model_validate(fields)
        picture = await asyncio.to_thread(self._store.get, Picture, alert.alert_id)
        jpeg = picture.jpeg if picture else b""
        paced_until = await self._paced_until(alert.stream, jpeg)
        if (wait_s := max(paced_until, self._heard_from(alert.stream)) - time.monotonic()) > 0:
            return wait_s
        if jpeg:
            self._show(alert, jpeg)
        payload = json.dumps(fields | {"event_type": "alert"})
        return 0 if await self._broker.deliver(self._topics.of(alert.stream, "alert"), payload) else POLL_S

    async def _paced_until(self, stream: str, jpeg: bytes) -> float:
        shown = self._shown.get(stream)
        if not shown or shown.jpeg == jpeg:
            return -math.inf
        waiting = await asyncio.to_thread(self._store.outbox.waiting)
        return shown.at + PICTURE_GAP_S if waiting[MQTT] <= MOST_PACED else -math.inf

    def _heard_from(self, stream: str) -> float:
        """When Home Assistant has subscribed to the stream's alerts, or has been waited for long enough."""
        connected_at = self._broker.connected_at
        if not connected_at:
            return math.inf
        held_until = self._held_until if self._held_at > connected_at else connected_at + RECONNECT_HOLD_S
        return max(held_until, self._discovered_at.get(stream, -math.inf) + DISCOVERY_HOLD_S)

    def _show(self, alert: Alert, jpeg: bytes) -> None:
        has_device = alert.stream in self._discovered_at  # nothing is retained of a stream that has been deleted
        self._broker.publish(self._topics.of(alert.stream, "key_frame"), jpeg, retain=has_device)
        if has_device:
            self._shown[alert.stream] = Shown(alert.seq, jpeg, time.monotonic())
            # An event loop's timers can be a little early.
            asyncio.get_running_loop().call_later(PICTURE_KEPT_S + 0.1, self._picture_is_free, alert.stream)

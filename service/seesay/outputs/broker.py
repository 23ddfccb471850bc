"""Keeps a connection to an MQTT broker."""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode

from seesay.settings import MQTT_PORTS
from seesay_client.address import Address
from seesay_client.network import trusted_certificates

log = logging.getLogger(__name__)

KEEP_ALIVE_S, ACKNOWLEDGE_S, FAREWELL_S = 20, 60, 2
FIRST_RECONNECT_S, LONGEST_RECONNECT_S = 1, 10
MOST_UNACKNOWLEDGED = 10_000
CONNECTED = "connected"


class _Client(Client):
    on_end: Callable[..., None] | None = None

    def loop_forever(self, timeout: float = 1.0, retry_first_connection: bool = False) -> MQTTErrorCode:
        """Its thread can end without a call of `on_disconnect`."""
        try:
            return super().loop_forever(timeout, retry_first_connection)
        finally:
            if on_end := self.on_end:
                on_end(self, None)


class Broker:
    """Each connection has a new client: an old one would at once send again what was in flight, before anyone hears."""

    def __init__(self, address: Address, client_id: str, status_topic: str, tell: Callable[[object], None]) -> None:
        """`tell` is given CONNECTED, and each message that arrives."""
        self.problem: str | None = "It has not answered yet."
        self.connected_at: float | None = None
        self._address, self._client_id, self._status_topic, self._tell = address, client_id, status_topic, tell
        self._client: _Client | None = None
        self._is_lost = asyncio.Event()
        self._acknowledged: dict[int, asyncio.Future[bool]] = {}

    async def run(self) -> None:
        wait_s = FIRST_RECONNECT_S
        while True:
            self._client = client = self._connect()
            try:
                await self._is_lost.wait()
            finally:
                had_connected = self.connected_at is not None
                self._close(client)
            wait_s = FIRST_RECONNECT_S if had_connected else wait_s
            await asyncio.sleep(wait_s)
            wait_s = min(2 * wait_s, LONGEST_RECONNECT_S)

    def subscribe(self, *topics: str) -> None:
        if self._client and self.connected_at:
            self._client.subscribe([(topic, 1) for topic in topics])

    def publish(self, topic: str, payload: str | bytes, retain: bool = True) -> None:
        """It is dropped while the broker is away."""
        if self._client and self.connected_at:
            self._client.publish(topic, payload, 1, retain)

    async def deliver(self, topic: str, payload: str) -> bool:
        """Whether the broker has acknowledged it."""
        if not (self._client and self.connected_at):
            return False
        message_id = self._client.publish(topic, payload, 1).mid
        self._acknowledged[message_id] = acknowledged = asyncio.get_running_loop().create_future()
        try:
            async with asyncio.timeout(ACKNOWLEDGE_S):
                return await acknowledged
        except TimeoutError:
            self._lose("It does not acknowledge messages.")
            return False

    def _connect(self) -> _Client:
        loop, address = asyncio.get_running_loop(), self._address
        client = _Client(CallbackAPIVersion.VERSION2, self._client_id, reconnect_on_failure=False)

        def in_loop(handle: Callable[..., None]) -> Callable[..., None]:
            def handle_if_current(*arguments: Any) -> None:
                if client is self._client:
                    handle(*arguments)

            def callback(_: Client, data: Any, *arguments: Any) -> None:
                loop.call_soon_threadsafe(handle_if_current, *arguments)

            return callback

        client.on_connect = in_loop(lambda flags, reason, properties: self._note_answer(reason))
        client.on_connect_fail = in_loop(lambda: self._lose("It cannot be reached, or its certificate is not trusted."))
        client.on_end = in_loop(lambda: self._lose(self.problem or "The connection was lost."))
        client.on_publish = in_loop(lambda message_id, *_: self._settle(message_id, True))
        client.on_message = in_loop(self._tell)
        if address.username:
            client.username_pw_set(address.username, address.password)
        if address.scheme == "mqtts":
            client.tls_set(trusted_certificates())
        client.will_set(self._status_topic, "offline", 1, retain=True)
        client.max_queued_messages_set(MOST_UNACKNOWLEDGED)
        broker = urlsplit(address.public)
        client.connect_async(broker.hostname or "", broker.port or MQTT_PORTS[broker.scheme], KEEP_ALIVE_S)
        client.loop_start()
        return client

    def _close(self, client: _Client) -> None:
        client.on_connect_fail = client.on_end = client.on_publish = client.on_message = None
        client.on_connect = lambda late, *_: late.disconnect()
        if self.connected_at and not self._is_lost.is_set():
            with suppress(RuntimeError, ValueError):  # the broker has just gone, and has the last will
                client.publish(self._status_topic, "offline", 1, retain=True).wait_for_publish(FAREWELL_S)
        client.disconnect()
        self._client = self.connected_at = None
        self._is_lost.clear()
        for message_id in list(self._acknowledged):
            self._settle(message_id, False)

    def _note_answer(self, reason: Any) -> None:
        if reason.is_failure:
            self._lose(f"It refused the connection: {reason}.")
            return
        self._note(None)
        self.connected_at = time.monotonic()
        self.publish(self._status_topic, "online")
        self._tell(CONNECTED)

    def _settle(self, message_id: int, is_acknowledged: bool) -> None:
        if (waiting := self._acknowledged.pop(message_id, None)) and not waiting.done():
            waiting.set_result(is_acknowledged)

    def _lose(self, problem: str) -> None:
        self._note(problem)
        self._is_lost.set()

    def _note(self, problem: str | None) -> None:
        if problem != self.problem:
            log.info("The MQTT broker's state changed.", extra={"address": self._address.public, "problem": problem})
        self.problem = problem

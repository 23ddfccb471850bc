"""Delivers what is in the outbox, and tries again. Each receiver has its own task, so none delays another."""

import asyncio
import logging
import time
from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Generic, TypeVar

from sqlalchemy.exc import OperationalError

from seesay.errors import Refused
from seesay.ipc.waiting import is_set_within
from seesay.store.outbox import GIVE_UP, LONGEST_WAIT_S
from seesay.store.store import Store
from seesay.store.tables import Delivery, Notifier, Webhook
from seesay.store.wall_clock import trusted_now
from seesay.streams.feed import Feed
from seesay_client.messages import Alert

log = logging.getLogger(__name__)

MOST_RECEIVERS = 20
POLL_S = FIRST_WAIT_S = 1
GONE = "It answered 410 Gone, and is sent nothing more. To resume, delete it and add it again."

Receiver = TypeVar("Receiver", Webhook, Notifier)


@dataclass(frozen=True)
class Outcome:
    problem: str | None = None
    """In words that cannot hold the address."""
    hold_s: float = 0
    """For how long the receiver wants nothing at all."""


class Courier(ABC, Generic[Receiver]):
    noun: str

    def __init__(self, store: Store, feed: Feed, table: type[Receiver]) -> None:
        self._store, self._feed = store, feed
        self._table: type[Receiver] = table
        self.all: dict[str, Receiver] = {row.id: row for row in store.all(table)}
        self.problems: dict[str, str | None] = {}
        self._held_until: dict[str, float] = {}
        """By the monotonic clock, which does not step."""
        self._has_news: dict[str, asyncio.Event] = {}
        self._tasks = asyncio.TaskGroup()

    async def run(self) -> None:
        async with self._tasks:
            for receiver in self.all.values():
                self._tasks.create_task(self._serve(receiver))
            async for message in self._feed.follow_always():
                if isinstance(message, Alert):
                    for has_news in self._has_news.values():
                        has_news.set()

    def count_waiting(self) -> int:
        return sum(count for receiver_id, count in self._store.outbox.waiting().items() if receiver_id in self.all)

    async def delete(self, receiver_id: str) -> None:
        await asyncio.to_thread(self._store.delete, self._table, self._table.id == receiver_id)
        await asyncio.to_thread(self._store.delete, Delivery, Delivery.webhook_id == receiver_id)
        self.all.pop(receiver_id, None)

    async def _add(self, receiver: Receiver) -> Receiver:
        if len(self.all) >= MOST_RECEIVERS:
            raise Refused(409, f"The limit of {MOST_RECEIVERS} {self.noun}s is reached.")
        await asyncio.to_thread(self._store.put, receiver)
        self.all[receiver.id] = receiver
        self._tasks.create_task(self._serve(receiver))
        return receiver

    async def _serve(self, receiver: Receiver) -> None:
        self._has_news[receiver.id] = has_news = asyncio.Event()
        while receiver.id in self.all:
            has_news.clear()
            with suppress(OperationalError):  # it is tried again, and must not stop live streams
                while delivery := await self._next_due(receiver):
                    await self._deliver(receiver, delivery)
            await is_set_within(has_news, POLL_S)
        del self._has_news[receiver.id]

    async def _next_due(self, receiver: Receiver) -> Delivery | None:
        if time.monotonic() < self._held_until.get(receiver.id, 0):
            return None
        return await asyncio.to_thread(self._store.outbox.next_due, receiver.id)

    async def _deliver(self, receiver: Receiver, delivery: Delivery) -> None:
        outcome = await self._send(receiver, delivery)
        if outcome.problem == GONE:
            await asyncio.to_thread(self._store.outbox.mark_gone, receiver.id)
            self.problems[receiver.id] = GONE
            log.error(f"A {self.noun} is gone, and is sent nothing more.", extra={f"{self.noun}_id": receiver.id})
            return
        if outcome.hold_s:
            await self._hold(receiver, outcome.hold_s)
        await self._settle(receiver, delivery, outcome.problem)

    async def _hold(self, receiver: Receiver, hold_s: float) -> None:
        """Its other messages are not tried meanwhile, so those that are too old are given up here."""
        self._held_until[receiver.id] = time.monotonic() + hold_s
        if count := await asyncio.to_thread(self._store.outbox.give_up_old, receiver.id):
            about = {f"{self.noun}_id": receiver.id, "count": count}
            log.error(f"Messages that have waited a day for a {self.noun} are given up.", extra=about)

    async def _settle(self, receiver: Receiver, delivery: Delivery, problem: str | None) -> None:
        again_time, now = None, datetime.now(UTC)
        about = {f"{self.noun}_id": receiver.id, "reason": problem}
        if problem and trusted_now() - delivery.created_time < GIVE_UP:
            again_time = now + timedelta(seconds=min(FIRST_WAIT_S * 2**delivery.tries, LONGEST_WAIT_S))
            if problem != self.problems.get(receiver.id):
                log.warning(f"A {self.noun} failed, and will be tried again.", extra=about)
        elif problem:
            log.error(f"A {self.noun} has failed for a day, and one message is given up.", extra=about)
        self.problems[receiver.id] = problem
        await asyncio.to_thread(self._store.outbox.settle, delivery.id, again_time)

    @abstractmethod
    async def _send(self, receiver: Receiver, delivery: Delivery) -> Outcome: ...

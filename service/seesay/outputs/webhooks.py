"""Sends what is in the outbox, signed as Standard Webhooks. Each receiver has its own task, so none delays another."""

import asyncio
import logging
import secrets
import time
import uuid
from base64 import b64encode
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from email.utils import mktime_tz, parsedate_tz

import httpx
import standardwebhooks
from sqlalchemy.exc import OperationalError

from seesay.errors import Refused
from seesay.ipc.waiting import is_set_within
from seesay.store.outbox import GIVE_UP, LONGEST_WAIT_S, NewsType
from seesay.store.store import Store
from seesay.store.tables import Delivery, Webhook
from seesay.store.wall_clock import trusted_now
from seesay.streams.feed import Feed
from seesay_client.address import parse_address
from seesay_client.messages import Alert
from seesay_client.proxy_routing import ProxyTransport, UnusableProxy

log = logging.getLogger(__name__)

MAX_WEBHOOKS = 20
ANSWER_S, POLL_S = 10, 1
FIRST_WAIT_S = 1
LONGEST_HOLD_S = 3600
GONE = "It answered 410 Gone, and is sent nothing more. To resume, delete it and add it again."


@dataclass(frozen=True)
class Outcome:
    problem: str | None = None
    """In words that cannot hold the address."""
    hold_s: float = 0
    """For how long the receiver wants nothing at all."""


class Webhooks:
    def __init__(self, store: Store, feed: Feed) -> None:
        self._store, self._feed = store, feed
        self.all = {row.id: row for row in store.all(Webhook)}
        self.problems: dict[str, str | None] = {row.id: GONE for row in self.all.values() if row.is_gone}
        self._held_until: dict[str, float] = {}
        """By the monotonic clock, which does not step."""
        self._has_news: dict[str, asyncio.Event] = {}
        self._tasks = asyncio.TaskGroup()
        self._http = httpx.AsyncClient(timeout=ANSWER_S, transport=ProxyTransport())

    async def run(self) -> None:
        async with self._tasks, self._http:
            for webhook in self.all.values():
                self._tasks.create_task(self._serve(webhook))
            async for message in self._feed.follow_always():
                if isinstance(message, Alert):
                    for has_news in self._has_news.values():
                        has_news.set()

    async def add(self, url: str, types: list[NewsType]) -> Webhook:
        if len(self.all) >= MAX_WEBHOOKS:
            raise Refused(409, f"The limit of {MAX_WEBHOOKS} webhooks is reached.")
        secret = f"whsec_{b64encode(secrets.token_bytes(32)).decode()}"
        webhook = Webhook(id=uuid.uuid4().hex, url=url, secret=secret, types=types)
        await asyncio.to_thread(self._store.put, webhook)
        self.all[webhook.id] = webhook
        self._tasks.create_task(self._serve(webhook))
        return webhook

    async def delete(self, webhook_id: str) -> None:
        await asyncio.to_thread(self._store.delete, Webhook, Webhook.id == webhook_id)
        await asyncio.to_thread(self._store.delete, Delivery, Delivery.webhook_id == webhook_id)
        self.all.pop(webhook_id, None)

    async def _serve(self, webhook: Webhook) -> None:
        self._has_news[webhook.id] = has_news = asyncio.Event()
        while webhook.id in self.all:
            has_news.clear()
            with suppress(OperationalError):  # it is tried again, and must not stop live streams
                while delivery := await self._next_due(webhook):
                    await self._deliver(webhook, delivery)
            await is_set_within(has_news, POLL_S)
        del self._has_news[webhook.id]

    async def _next_due(self, webhook: Webhook) -> Delivery | None:
        if time.monotonic() < self._held_until.get(webhook.id, 0):
            return None
        return await asyncio.to_thread(self._store.outbox.next_due, webhook.id)

    async def _deliver(self, webhook: Webhook, delivery: Delivery) -> None:
        outcome = await self._post(webhook, delivery)
        if outcome.problem == GONE:
            await asyncio.to_thread(self._store.outbox.mark_gone, webhook.id)
            self.problems[webhook.id] = GONE
            log.error("A webhook is gone, and is sent nothing more.", extra={"webhook_id": webhook.id})
            return
        if outcome.hold_s:
            await self._hold(webhook, outcome.hold_s)
        await self._settle(webhook, delivery, outcome.problem)

    async def _hold(self, webhook: Webhook, hold_s: float) -> None:
        """Its other messages are not tried meanwhile, so those that are too old are given up here."""
        self._held_until[webhook.id] = time.monotonic() + hold_s
        if count := await asyncio.to_thread(self._store.outbox.give_up_old, webhook.id):
            about = {"webhook_id": webhook.id, "count": count}
            log.error("Messages that have waited a day for a webhook are given up.", extra=about)

    async def _settle(self, webhook: Webhook, delivery: Delivery, problem: str | None) -> None:
        again_time, now = None, datetime.now(UTC)
        about = {"webhook_id": webhook.id, "reason": problem}
        if problem and trusted_now() - delivery.created_time < GIVE_UP:
            again_time = now + timedelta(seconds=min(FIRST_WAIT_S * 2**delivery.tries, LONGEST_WAIT_S))
            if problem != self.problems.get(webhook.id):
                log.warning("A webhook failed, and will be tried again.", extra=about)
        elif problem:
            log.error("A webhook has failed for a day, and one message is given up.", extra=about)
        self.problems[webhook.id] = problem
        await asyncio.to_thread(self._store.outbox.settle, delivery.id, again_time)

    async def _post(self, webhook: Webhook, delivery: Delivery) -> Outcome:
        now, address = datetime.now(UTC), parse_address(webhook.url)
        headers = {
            "content-type": "application/json",
            "webhook-id": delivery.id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": standardwebhooks.Webhook(webhook.secret).sign(delivery.id, now, delivery.body),
        }
        try:
            post = self._http.stream("POST", address.whole, content=delivery.body, headers=headers)
            async with asyncio.timeout(ANSWER_S), post as answer:
                return _outcome(answer)
        except UnusableProxy as error:
            return Outcome(str(error))
        except Exception as error:  # httpx lets some of ssl's through
            return Outcome(f"It cannot be reached ({type(error).__name__}).")


def _outcome(answer: httpx.Response) -> Outcome:
    if answer.is_success:
        return Outcome()
    if answer.status_code == httpx.codes.GONE:
        return Outcome(GONE)
    if (hold_s := min(_retry_after_s(answer.headers), LONGEST_HOLD_S)) > 0:
        return Outcome(f"It answered {answer.status_code}, and asked for a pause.", hold_s)
    return Outcome(f"It answered {answer.status_code}.")


def _retry_after_s(headers: httpx.Headers) -> float:
    """A date is counted from the receiver's own, as its clock may differ from ours."""
    asked = headers.get("retry-after", "")
    if asked.isdecimal():
        return float(asked)
    until = _timestamp(asked)
    return until - (_timestamp(headers.get("date", "")) or time.time()) if until else 0


def _timestamp(http_date: str) -> float | None:
    with suppress(ValueError, OverflowError):
        return mktime_tz(parts) if (parts := parsedate_tz(http_date)) else None
    return None

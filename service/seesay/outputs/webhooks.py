"""Sends what is in the outbox, signed as Standard Webhooks. Each receiver has its own task, so none delays another."""

import asyncio
import logging
import secrets
import uuid
from base64 import b64encode
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import httpx
import standardwebhooks
from sqlalchemy.exc import OperationalError

from seesay.errors import Refused
from seesay.gateway.feed import Feed
from seesay.store.outbox import LONGEST_WAIT_S, NewsType
from seesay.store.store import Store
from seesay.store.tables import Delivery, Webhook
from seesay.waiting import is_set_within
from seesay.wall_clock import trusted_now
from seesay_client.address import parse_address
from seesay_client.messages import Alert

log = logging.getLogger(__name__)

MAX_WEBHOOKS = 20
ANSWER_S, POLL_S = 10, 1
FIRST_WAIT_S = 1
GIVE_UP = timedelta(days=1)


class Webhooks:
    def __init__(self, store: Store, feed: Feed) -> None:
        self._store, self._feed = store, feed
        self.all = {row.id: row for row in store.all(Webhook)}
        self.problems: dict[str, str | None] = {}
        self._has_news: dict[str, asyncio.Event] = {}
        self._tasks = asyncio.TaskGroup()
        self._http = httpx.AsyncClient(timeout=ANSWER_S)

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
                while delivery := await asyncio.to_thread(self._store.outbox.next_due, webhook.id):
                    await self._deliver(webhook, delivery)
            await is_set_within(has_news, POLL_S)
        del self._has_news[webhook.id]

    async def _deliver(self, webhook: Webhook, delivery: Delivery) -> None:
        problem, again_time, now = await self._post(webhook, delivery), None, datetime.now(UTC)
        about = {"webhook_id": webhook.id, "reason": problem}
        if problem and trusted_now() - delivery.created_time < GIVE_UP:
            again_time = now + timedelta(seconds=min(FIRST_WAIT_S * 2**delivery.tries, LONGEST_WAIT_S))
            if problem != self.problems.get(webhook.id):
                log.warning("A webhook failed, and will be tried again.", extra=about)
        elif problem:
            log.error("A webhook has failed for a day, and one message is given up.", extra=about)
        self.problems[webhook.id] = problem
        await asyncio.to_thread(self._store.outbox.settle, delivery.id, again_time)

    async def _post(self, webhook: Webhook, delivery: Delivery) -> str | None:
        """What went wrong, in words that cannot hold the address."""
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
                return None if answer.is_success else f"It answered {answer.status_code}."
        except Exception as error:  # httpx lets some of ssl's through
            return f"It cannot be reached ({type(error).__name__})."

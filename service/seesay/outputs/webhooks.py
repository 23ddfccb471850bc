"""Sends what is in the outbox to webhooks, signed as Standard Webhooks."""

import asyncio
import secrets
import uuid
from base64 import b64encode
from datetime import UTC, datetime

import httpx
import standardwebhooks

from seesay.outputs.courier import GONE, Courier, Outcome
from seesay.retry_after import retry_after_s
from seesay.store.outbox import NewsType
from seesay.store.store import Store
from seesay.store.tables import Delivery, Webhook
from seesay.streams.feed import Feed
from seesay_client.address import parse_address
from seesay_client.proxy_routing import ProxyTransport, UnusableProxy

ANSWER_S, LONGEST_HOLD_S = 10, 3600


class Webhooks(Courier[Webhook]):
    noun = "webhook"

    def __init__(self, store: Store, feed: Feed) -> None:
        super().__init__(store, feed, Webhook)
        self.problems |= {row.id: GONE for row in self.all.values() if row.is_gone}
        self._http = httpx.AsyncClient(timeout=ANSWER_S, transport=ProxyTransport())

    async def run(self) -> None:
        async with self._http:
            await super().run()

    async def add(self, url: str, types: list[NewsType], name: str | None, headers: dict[str, str]) -> Webhook:
        secret = f"whsec_{b64encode(secrets.token_bytes(32)).decode()}"
        return await self._add(
            Webhook(id=uuid.uuid4().hex, url=url, secret=secret, types=types, name=name, headers=headers)
        )

    async def _send(self, receiver: Webhook, delivery: Delivery) -> Outcome:
        now, address = datetime.now(UTC), parse_address(receiver.url)
        headers = {
            **receiver.headers,
            "content-type": "application/json",
            "webhook-id": delivery.id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": standardwebhooks.Webhook(receiver.secret).sign(delivery.id, now, delivery.body),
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
    if (hold_s := min(retry_after_s(answer.headers), LONGEST_HOLD_S)) > 0:
        return Outcome(f"It answered {answer.status_code}, and asked for a pause.", hold_s)
    return Outcome(f"It answered {answer.status_code}.")

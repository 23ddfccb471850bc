"""Sends alerts to phones and mailboxes, through Apprise."""

import asyncio
import json
import logging
import re
import uuid
from datetime import datetime
from typing import TYPE_CHECKING
from urllib.parse import unquote, urlsplit

from seesay.errors import Refused
from seesay.outputs.courier import Courier, Outcome
from seesay.store.store import Store
from seesay.store.tables import Delivery, Notifier, Picture
from seesay.streams.feed import Feed
from seesay_client.messages import Alert

if TYPE_CHECKING:
    from apprise import Apprise

ANSWER_S = 30
MAX_PROBLEM_CHARACTERS = 200


class Notifiers(Courier[Notifier]):
    noun = "notifier"

    def __init__(self, store: Store, feed: Feed, page_address: str) -> None:
        super().__init__(store, feed, Notifier)
        self.page_address = page_address

    async def add(self, name: str, url: str) -> Notifier:
        if any(one.name == name for one in self.all.values()):
            raise Refused(409, f"There is a notifier named {name} already.")
        if not (services := await asyncio.to_thread(_services_at, url)):
            raise Refused(422, "That is not one address that Apprise knows. They look like ntfys://ntfy.sh/my-topic.")
        return await self._add(Notifier(id=uuid.uuid4().hex, name=name, url=url, service=str(services[0].service_name)))

    async def test(self, notifier: Notifier) -> str | None:
        """What went wrong, if anything did."""
        body = f"Alerts will come like this, with a picture and a link.\n{self.page_address}/"
        self.problems[notifier.id] = await asyncio.to_thread(_notify, notifier.url, "Seesay: a test", body, b"")
        return self.problems[notifier.id]

    async def _send(self, receiver: Notifier, delivery: Delivery) -> Outcome:
        alert = Alert.model_validate(json.loads(delivery.body)["data"])
        picture = await asyncio.to_thread(self._store.get, Picture, alert.alert_id)
        link = f"{self.page_address}/{f'#event/{alert.event_id}' * bool(alert.event_id)}"
        title, body = f"{alert.stream}: {alert.phrase}", f"{alert.text}\n{_clock(alert.time)}\n{link}"
        return Outcome(await asyncio.to_thread(_notify, receiver.url, title, body, picture.jpeg if picture else b""))


def _clock(time: datetime) -> str:
    return f"{time.astimezone():%d %b %H:%M:%S %Z}"


def _services_at(url: str) -> "Apprise | None":
    from apprise import Apprise  # slow to import

    # Its records can quote an address.
    logging.getLogger("apprise").propagate = False
    services = Apprise()
    return services if services.add(url) and len(services) == 1 else None


def _notify(url: str, title: str, body: str, jpeg: bytes) -> str | None:
    from apprise import NotifyFormat
    from apprise.attachment.memory import AttachMemory

    if not (services := _services_at(url)):
        return "Apprise no longer knows this address."
    said: list[str] = []
    is_sent = services.notify(
        body,
        title,
        body_format=NotifyFormat.TEXT,
        attach=AttachMemory(jpeg, "alert.jpg", "image/jpeg") if jpeg and services[0].attachment_support else None,
        timeout=ANSWER_S,
        log_callback=lambda entry, _: said.append(entry.message),
        log_level=logging.WARNING,
    )
    return None if is_sent else _without_secrets(f"It was not delivered. {' '.join(said[-1:])}".strip(), url)


def _without_secrets(text: str, url: str) -> str:
    """Any part of an address but its scheme can be a key."""
    parts = re.findall(r"[^/:@?&=#,]{4,}", url.removeprefix(urlsplit(url).scheme))
    for part in sorted({*parts, *map(unquote, parts)}, key=len, reverse=True):
        text = text.replace(part, "***")
    return text[:MAX_PROBLEM_CHARACTERS]

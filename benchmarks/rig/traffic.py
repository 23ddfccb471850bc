"""Cameras, uploads and subscribers that carry on whatever happens to the service."""

import asyncio
import itertools
import time
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import suppress

from seesay_client import AsyncClient, Message, ServiceError
from seesay_client.messages import EventMessage

FPS = 15
RETRY_S = 0.3


async def paced(jpegs: Iterable[bytes]) -> AsyncIterator[tuple[float, bytes]]:
    started = time.monotonic()
    for number, jpeg in enumerate(jpegs):
        await asyncio.sleep(started + number / FPS - time.monotonic())
        yield number / FPS, jpeg


async def push(client: AsyncClient, name: str, jpegs: Sequence[bytes], count: int | None = None) -> list[Message]:
    """Until it has sent them all, or is refused or cut off."""
    heard = []
    with suppress(ServiceError):
        async for message in client.push(name, paced(itertools.islice(itertools.cycle(jpegs), count))):
            heard.append(message)
    return heard


async def follow(client: AsyncClient, heard: list[EventMessage]) -> None:
    """Resumes from the highest `seq` that it saw, until it is cancelled."""
    while True:
        with suppress(ServiceError):
            async for message in client.subscribe(after=max((one.seq for one in heard), default=0)):
                if isinstance(message, EventMessage):
                    heard.append(message)
        await asyncio.sleep(RETRY_S)

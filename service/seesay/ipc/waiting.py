import asyncio
from contextlib import suppress


async def is_set_within(event: asyncio.Event, timeout_s: float) -> bool:
    """Python 3.11's `wait_for` swallows a cancellation that comes as the event is set."""
    with suppress(TimeoutError):
        async with asyncio.timeout(timeout_s):
            await event.wait()
    return event.is_set()

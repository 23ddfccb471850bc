"""A live stream's cues, as its clock runs."""

import asyncio
from collections.abc import AsyncIterator, Callable

from seesay.streams.feed import Feed
from seesay.streams.stream import LiveStream
from seesay.subtitles.cues import Cue, Cuer, Track
from seesay.subtitles.lines import Layout

TICK_S = 0.1


async def live_cues(
    feed: Feed, name: str, connected: Callable[[], LiveStream | None], layout: Layout, delay_s: float
) -> AsyncIterator[tuple[float | None, dict[Track, list[Cue]]]]:
    """At each tick: the time up to which all cues have been given, if the stream is there, and the new ones."""
    stream, cuer = connected(), Cuer(layout)
    with feed.subscription([name]) as subscription:
        while not subscription.has_ended:
            await asyncio.sleep(TICK_S)
            if connected() is not stream:  # the new one's clock may be behind the old one's
                stream, cuer = connected(), Cuer(layout)
            for message in subscription.take_unread():
                cuer.hear(message)
            # While no frame comes, the clock runs on only until what was delayed has been shown.
            now_s = stream.now_s(most_ahead_s=delay_s + 1) if stream else None
            cues = [] if now_s is None else cuer.advance(now_s - delay_s, now_s)
            yield None if now_s is None else now_s - delay_s, {"speech": [], "descriptions": cues, "both": cues}

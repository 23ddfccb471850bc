"""A live stream's cues, as its clock runs."""

import asyncio
from collections.abc import AsyncIterator, Callable
from typing import get_args

from seesay.fields import Track
from seesay.streams.feed import Feed
from seesay.streams.stream import LiveStream
from seesay.subtitles.cues import Cue, Cuer
from seesay.subtitles.lines import Layout
from seesay.subtitles.speech import SpeechCuer
from seesay_client.messages import Message, Speech

TICK_S = 0.1
# Silence is reported within the first of these. After the second, no sound is reaching the worker.
QUIET_S, DEAF_S = 1.5, 15.0


class Tracks:
    def __init__(self, layout: Layout) -> None:
        self._descriptions, self._speech, self._both = Cuer(layout), SpeechCuer(layout), SpeechCuer(layout)
        self._has_speech = False

    def hear(self, message: Message) -> None:
        self._descriptions.hear(message)
        self._both.hear(message)
        if isinstance(message, Speech):
            self._has_speech = True
            self._speech.hear(message)

    def advance(self, shown_s: float, now_s: float, listened_s: float | None) -> dict[Track, list[Cue]]:
        """Every word from before `listened_s` has been heard. Until a stream is listened to, "both" is descriptions."""
        descriptions = self._descriptions.advance(shown_s, now_s)
        if listened_s is None and not self._has_speech:
            self._both.give_way_to(descriptions, shown_s)
            return {"speech": [], "descriptions": descriptions, "both": descriptions}
        settled_s = now_s if listened_s is None or now_s - listened_s > DEAF_S else listened_s
        both = self._both.advance(shown_s, settled_s, is_quiet=now_s - settled_s <= QUIET_S)
        return {"speech": self._speech.advance(shown_s), "descriptions": descriptions, "both": both}


async def live_cues(
    feed: Feed, name: str, connected: Callable[[], LiveStream | None], layout: Layout, delay_s: float
) -> AsyncIterator[tuple[float | None, dict[Track, list[Cue]]]]:
    """At each tick: the time up to which all cues have been given, if the stream is there, and the new ones."""
    stream, tracks = connected(), Tracks(layout)
    with feed.subscription([name]) as subscription:
        while not subscription.has_ended:
            await asyncio.sleep(TICK_S)
            if connected() is not stream:  # the new one's clock may be behind the old one's
                stream, tracks = connected(), Tracks(layout)
            for message in subscription.take_unread():
                tracks.hear(message)
            # While no frame comes, the clock runs on only until what was delayed has been shown.
            now_s = stream.now_s(most_ahead_s=delay_s + 1) if stream else None
            if stream is None or now_s is None:
                yield None, {track: [] for track in get_args(Track)}
            else:
                yield now_s - delay_s, tracks.advance(now_s - delay_s, now_s, stream.listened_s)

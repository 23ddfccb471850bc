"""Has the larger model word live events once they have ended, and gives rules its second opinion."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from contextlib import aclosing
from dataclasses import replace
from functools import lru_cache

from seesay.facts import fields_of
from seesay.rewriter.repeats import Candidate, Repeats
from seesay.rewriter.rewriter import Rewriter
from seesay.rewriter.turns import Urgency
from seesay.settings import Settings
from seesay.streams.readers import OpenEvent
from seesay_client.messages import RewriterState, Tag
from seesay_models.captions.briefing import Briefing
from seesay_models.captions.description import Description
from seesay_models.events import Ended
from seesay_models.records import Facts, FrameRecord

log = logging.getLogger(__name__)

# A second opinion is shown this much to either side.
OPINION_S = 5.0

Reword = Callable[[str, str, list[Tag], str | None], Awaitable[bool]]
"""Takes an event's id, its new text and tags, and the topic of an incident that is new. Says whether it was taken."""
Hear = Callable[[OpenEvent, Ended, Description, bytes], None]


class LiveRewriter(Rewriter):
    def __init__(self, settings: Settings, context_of: Callable[[str], str], reword: Reword, hear: Hear) -> None:
        super().__init__(settings)
        self._context_of, self._reword, self._hear = context_of, reword, hear
        self._repeats_of = lru_cache(2 * settings.max_streams)(lambda _: Repeats(settings.rewriter_repeat_s))
        self._finals: asyncio.Queue[tuple[OpenEvent, Ended]] = asyncio.Queue()

    @property
    def state(self) -> RewriterState:
        return self.server.state

    def note_final(self, event: OpenEvent, final: Ended) -> None:
        self._finals.put_nowait((event, final))

    async def run(self) -> None:
        async with aclosing(self.server), asyncio.TaskGroup() as tasks:
            tasks.create_task(self.server.check())
            while True:
                tasks.create_task(self._apart(self._word(*await self._finals.get())))

    async def denies_of(self, stream: str, pictures: Sequence[FrameRecord], t_s: float, phrase: str) -> bool:
        shown = [one for one in pictures if abs(one.t_s - t_s) <= OPINION_S] or pictures
        return bool(shown) and await self.denies(Briefing.of(shown, "", Facts(), t_s), phrase, self._context_of(stream))

    async def _word(self, event: OpenEvent, final: Ended) -> None:
        start, records = event.start, list(event.pictures.values())
        repeats = self._repeats_of(start.stream)
        candidate = Candidate.of(start.start_time.timestamp(), records, final.topic, final.facts)
        briefing = Briefing.of_final(records, final)
        event = replace(event, pictures={})  # which would be held for as long as it waits
        del records
        if (urgency := repeats.urgency(candidate)) is None:
            rewording = await self.translate(final.text, Urgency.USUAL)
        else:
            rewording = await self.describe(briefing, urgency, self._context_of(start.stream))
        if rewording is None:
            return repeats.note_unanswered(candidate)
        text, description = rewording
        facts = replace(final.facts, tags=description.tags_beside(final.facts.tags)) if description else final.facts
        topic = description.topic_beyond(briefing.incidents) if description else None
        is_taken = text and await self._reword(start.event_id, text, fields_of(facts)["tags"], topic)
        if is_taken and description:
            self._hear(event, replace(final, text=text, facts=facts), description, briefing.stills[0].jpeg)

    async def _apart(self, work: Awaitable[None]) -> None:
        try:
            await work
        except Exception:  # a full disk, say, must not stop live streams
            log.exception("An event could not be reworded.")

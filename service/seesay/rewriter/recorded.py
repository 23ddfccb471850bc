"""Has the larger model word a recorded clip: its events, its chapters and its summary."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial

from seesay.facts import CaptionedVideo, SeenInClip, fields_of
from seesay.rewriter.repeats import Candidate, Repeats
from seesay.rewriter.rewriter import Rewording, Rewriter
from seesay.rewriter.turns import Urgency
from seesay_client.clips import SENTENCES, Chapter, Length, VideoResult
from seesay_client.messages import Tag
from seesay_models.captions.briefing import Briefing
from seesay_models.records import Facts

# After this many requests in a row have failed, the rest of a clip is not sent.
MOST_FAILURES = 3
# Other uploads wait behind it.
TURN_S = 60


async def reword_clip(rewriter: Rewriter, video: CaptionedVideo, length: Length) -> None:
    """In place. What the server does not answer keeps Seesay's words, and the result's warning says so."""
    clip, result = _Clip(rewriter, video), video.result
    listed = {id(event) for event in result.events}
    missed = await clip.ask(
        [partial(clip.word_event, one) for one in video.seen if one.briefing and id(one.caption) in listed]
    )
    summaries = [partial(clip.sum_up, result, 0, result.duration_s, SENTENCES[length])]
    summaries += [partial(clip.sum_up, one, one.start_s, one.end_s, 1) for one in result.chapters]
    missed += await clip.ask(summaries)
    if missed:
        problem = f"{missed} of its texts are in Seesay's own words, since the larger model failed. {clip.problem}"
        result.warning = f"{result.warning or ''} {problem}".strip()


class _Clip:
    def __init__(self, rewriter: Rewriter, video: CaptionedVideo) -> None:
        self._rewriter, self._seen, self._failures = rewriter, video.seen, 0
        self._repeats = Repeats(rewriter.settings.rewriter_repeat_s)
        self.problem = ""

    async def ask(self, questions: Sequence[Callable[[], Awaitable[Rewording | None]]]) -> int:
        """Returns how many got no answer. Half of the turns are left to live events."""
        unasked, answered = iter(questions), 0

        async def go_through() -> None:
            nonlocal answered
            while self._failures < MOST_FAILURES and (question := next(unasked, None)):
                if await self._in_time(question) is None:
                    self._failures, self.problem = self._failures + 1, self._rewriter.server.problem or self.problem
                else:
                    self._failures, answered = 0, answered + 1

        await asyncio.gather(*(go_through() for _ in range(max(1, self._rewriter.settings.rewriter_concurrency // 2))))
        return len(questions) - answered

    async def _in_time(self, question: Callable[[], Awaitable[Rewording | None]]) -> Rewording | None:
        with suppress(TimeoutError):
            async with asyncio.timeout(TURN_S + self._rewriter.settings.rewriter_timeout_s):
                return await question()
        return None

    async def word_event(self, seen: SeenInClip) -> Rewording | None:
        caption, briefing = seen.caption, seen.briefing
        assert briefing
        candidate = Candidate.of(caption.start_s, seen.records, seen.topic, briefing.facts)
        if self._repeats.urgency(candidate) is None:
            rewording = await self._rewriter.translate(caption.text, Urgency.AWAITED)
        else:
            rewording = await self._rewriter.describe(briefing, Urgency.AWAITED)
        if rewording is None:
            self._repeats.note_unanswered(candidate)
        elif rewording.text:
            caption.text, caption.worded_by = rewording.text, "model"
            if description := rewording.description:
                facts = Facts(description.tags_beside(briefing.facts.tags))
                caption.tags = [Tag(**tag) for tag in fields_of(facts)["tags"]]
                seen.briefing = briefing.with_incidents(description.tags)
        return rewording

    async def sum_up(
        self, part: VideoResult | Chapter, start_s: float, end_s: float, sentences: int
    ) -> Rewording | None:
        """The server is shown frames and Seesay's own captions, so none of its answers can steer another."""
        briefings = [one.briefing for one in self._seen if one.briefing and start_s <= one.caption.start_s < end_s]
        if not briefings:
            return Rewording("")
        rewording = await self._rewriter.describe(Briefing.of_events(briefings), Urgency.AWAITED, sentences=sentences)
        if rewording and rewording.text:
            part.summary, part.worded_by = rewording.text, "model"
        return rewording

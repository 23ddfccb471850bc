"""Spoken words as cues, with descriptions in the gaps between them."""

import math
from bisect import insort
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate, islice
from typing import NamedTuple

from seesay.subtitles.cues import LONGEST_MS, NEVER, OPENING_MS, SHORTEST_MS, SLACK_MS, Cue, in_ms, reading_ms
from seesay.subtitles.lines import Layout, Lines, break_worth, shortened
from seesay_client.messages import NOT_EXAMINED, Caption, EventEnd, Message, Speech, Spoken
from seesay_models.text.phrases import says_nothing
from seesay_models.text.words import key_words

# A cue holds no longer pause than the first, and stays for the second after its last word if there is room.
PAUSE_MS, LINGER_MS = 1000, 400
# Speech that is faster than anyone reads falls behind. Past the first of these, a file's cues get less time.
HURRIED_MS, LATEST_MS, HURRIED_SHARE = 1000, 10_000, 0.5
# What a break costs, in characters of the cue, for each second by which it holds up the next cue.
HOLD_UP_CHARACTERS = 100
SURE = 0.6
# A description has to add a word to those shown in this long.
REMEMBERED_MS = 60_000
MOST_DESCRIPTIONS = 20_000


class _Word(NamedTuple):
    start_ms: int
    end_ms: int
    text: str
    """With the space before it, if it has one."""
    ends_utterance: bool


@dataclass
class _Description:
    event: object
    from_ms: int
    until_ms: int
    text: str


class SpeechCuer:
    """Speech comes first: a description is shown only where no word is due until it has been read."""

    def __init__(self, layout: Layout, *, is_live: bool = True) -> None:
        self._layout, self._is_live, self._free_ms = layout, is_live, 0
        self._words: deque[_Word] = deque()
        self._descriptions: list[_Description] = []
        self._shown_words: dict[str, int] = {}

    def hear(self, message: Message) -> None:
        match message:
            case Speech():
                self.hear_words(message.words, message.ends_utterance)
            case Caption():
                self.describe(message.event_id, message.start_s, message.t_s, None, message.text, message.confidence)
            case EventEnd(start_s=start_s, end_s=end_s):
                self.describe(message.event_id, start_s, end_s, end_s, message.text, message.confidence)

    def hear_words(self, words: Iterable[Spoken], ends_utterance: bool) -> None:
        self._words += (_Word(in_ms(word.start_s), in_ms(word.end_s), word.text, False) for word in words)
        if ends_utterance and self._words:
            self._words.append(self._words.pop()._replace(ends_utterance=True))

    def describe(
        self, event: object, start_s: float, t_s: float, end_s: float | None, text: str, confidence: float
    ) -> None:
        """An event's wording at `t_s`. One that comes soon after the last takes its place."""
        from_ms, until_ms = in_ms(t_s), NEVER if end_s is None else in_ms(end_s)
        is_sure = confidence >= SURE and text != NOT_EXAMINED and not says_nothing(text)
        new = _Description(event, in_ms(start_s), until_ms, self._layout.airable(text) if is_sure else "")
        if last := next((one for one in self._descriptions[:-50:-1] if one.event == event), None):
            is_replaced = from_ms - last.from_ms <= OPENING_MS or new.text == last.text
            new.from_ms = last.until_ms = last.from_ms if is_replaced else from_ms
        insort(self._descriptions, new, key=lambda one: one.from_ms)
        del self._descriptions[:-MOST_DESCRIPTIONS]

    def advance(self, shown_s: float, settled_s: float = math.inf, *, is_quiet: bool = True) -> list[Cue]:
        """The cues that start by `shown_s`. No word is still to come from before `settled_s`.

        While all `is_quiet`, a description may last past that, or none could be shown without a delay.
        """
        shown_ms, cues = in_ms(shown_s), []
        while new := self._description(shown_ms, in_ms(settled_s), is_quiet) or self._speech(shown_ms):
            cues += new
            self._free_ms = new[-1].end_ms
        self._free_ms = max(self._free_ms, shown_ms)
        return cues

    def give_way_to(self, cues: list[Cue], shown_s: float) -> None:
        """Another's, which are shown in its place."""
        self._free_ms = max(self._free_ms, in_ms(shown_s), *(cue.end_ms for cue in cues))
        self._descriptions = [one for one in self._descriptions if one.until_ms > self._free_ms]

    def _speech(self, shown_ms: int) -> list[Cue]:
        words = self._words
        while words and words[0].start_ms < self._free_ms - LATEST_MS and (count := self._count(self._free_ms)):
            self._take(count)
        start_ms = max(self._free_ms, words[0].start_ms if words else NEVER)
        if not words or start_ms > shown_ms or not (count := self._count(start_ms)):
            return []
        is_scrap = count == len(words) and not words[-1].ends_utterance and words[-1].end_ms < start_ms + SHORTEST_MS
        if is_scrap and shown_ms < words[0].start_ms + SLACK_MS:  # it would hold up the words that are about to come
            return []
        taken = self._take(count)
        # A cue that is late, as it is with no delay, lasts as long as its words did unless more are waiting.
        end_ms = taken[-1].end_ms + LINGER_MS * taken[-1].ends_utterance + (start_ms - taken[0].start_ms) * (not words)
        end_ms = min(end_ms + LINGER_MS, words[0].start_ms) if words else end_ms
        screens = self._layout.screens(self._layout.airable("".join(word.text for word in taken)))
        is_behind = not self._is_live and start_ms - taken[0].start_ms > HURRIED_MS
        return _laid_out(screens, start_ms, end_ms, HURRIED_SHARE if is_behind else 1) or self._speech(shown_ms)

    def _take(self, count: int) -> list[_Word]:
        return [self._words.popleft() for _ in range(count)]

    def _count(self, start_ms: int) -> int:
        """How many words the next cue has. None, while they may be the beginning of a blocked phrase."""
        words, worths = list(islice(self._words, 2 * self._layout.width + 1)), dict[int, float]()
        texts = [word.text.strip() for word in words]
        for count, text in enumerate(accumulate(word.text for word in words), 1):
            last, following = words[count - 1], words[count : count + 1]
            if worths and (not self._layout.lines(text.split()) or last.end_ms - words[0].start_ms > LONGEST_MS):
                break
            if last.ends_utterance or not self._layout.ends_in_blocked_phrase(text):
                next_ms = following[0].start_ms if following else NEVER
                held_up_ms = max(0, start_ms + reading_ms((text.strip(),)) - next_ms)
                worths[count] = len(text) + break_worth(texts, count) - HOLD_UP_CHARACTERS * held_up_ms / 1000
                if next_ms - last.end_ms > PAUSE_MS and following:
                    return count
        return max(worths, key=worths.__getitem__, default=0)

    def _description(self, shown_ms: int, settled_ms: int, is_quiet: bool) -> list[Cue]:
        speech_ms = self._words[0].start_ms if self._words else NEVER
        room_ms, at = min(speech_ms, NEVER if is_quiet else settled_ms + SLACK_MS), 0
        while at < len(self._descriptions):
            one = self._descriptions[at]
            start_ms = max(self._free_ms, one.from_ms)
            if start_ms > min(shown_ms, room_ms - SHORTEST_MS):
                break
            if start_ms >= one.until_ms:
                del self._descriptions[at]
                continue
            at += 1
            if self._is_news(one.text, start_ms) and (lines := self._marked(one.text, room_ms - start_ms)):
                self._shown_words = {word: ms for word, ms in self._shown_words.items() if ms > start_ms}
                self._shown_words |= dict.fromkeys(key_words(one.text), start_ms + REMEMBERED_MS)
                one.from_ms, one.text = start_ms, ""
                return _laid_out([lines], start_ms, min(room_ms, settled_ms, start_ms + 3 * reading_ms(lines) // 2))
        return []

    def _is_news(self, text: str, at_ms: int) -> bool:
        return any(self._shown_words.get(word, 0) <= at_ms for word in key_words(text)) if text else False

    def _marked(self, text: str, room_ms: int) -> Lines:
        """On one screen, in brackets, if it can be read in the time."""
        for most in (len(text), *range(len(text) - 10, 20, -10)):
            screens = self._layout.screens(f"[{shortened(text, most)}]")
            if len(screens) == 1 and reading_ms(screens[0]) <= room_ms:
                return screens[0]
        return ()


def _laid_out(screens: list[Lines], start_ms: int, end_ms: int, least_stretch: float = 1) -> list[Cue]:
    cues, stretch = [], max(least_stretch, (end_ms - start_ms) / max(1, sum(map(reading_ms, screens))))
    for lines in screens:
        cues.append(
            Cue(start_ms, start_ms + min(LONGEST_MS, max(SHORTEST_MS, round(stretch * reading_ms(lines)))), lines)
        )
        start_ms = cues[-1].end_ms
    return cues

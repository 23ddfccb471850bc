"""Turns one stream's messages into cues that can be read: few, in order, and never changed once they are given out."""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from seesay.subtitles.lines import Layout, Lines, shortened
from seesay_client.messages import NOT_EXAMINED, Caption, EventEnd, EventStart, Message
from seesay_models.text.phrases import says_nothing

# All times here are whole milliseconds, so that no rounding can break a rule.
SHORTEST_MS, LONGEST_MS = 1000, 7000
FASTEST_CHARACTER_MS, EASY_CHARACTER_MS = 50, 75
LATEST_LIVE_MS, LATEST_RECORDED_MS = 2000, 7000
# A cue may hold up the next event's by this much, and events this close count as at once.
SLACK_MS = 300
# An event opens with the caption that stands longest in its first seconds. A later one that is fleeting is passed over.
OPENING_MS, FLEETING_MS = 4000, 1000
# A cue that only brings news of the same event needs this much room.
WORTH_A_CHANGE_MS = 1500
# An event's end can be backdated by this much.
BACKDATING_MS = 2000
NEVER = 2**62


class Cue(NamedTuple):
    start_ms: int
    end_ms: int
    lines: Lines


def reading_ms(lines: Lines) -> int:
    return max(SHORTEST_MS, FASTEST_CHARACTER_MS * len(" ".join(lines)))


@dataclass(eq=False)
class _Event:
    start_ms: int
    opens_shot: bool = False
    end_ms: int = NEVER
    unsaid: list[tuple[int, str]] = field(default_factory=list)
    """Interim captions, each with the time at which it held."""
    final: str = ""
    has_ended: bool = False
    said: str = ""
    open_at_ms: int = 0

    @property
    def sure_end_ms(self) -> int:
        return self.open_at_ms - BACKDATING_MS if self.end_ms == NEVER else self.end_ms


class _Offer(NamedTuple):
    event: _Event
    text: str
    due_ms: int
    held_ms: int
    """When the text was true."""
    covers_ms: int


class Cuer:
    def __init__(self, layout: Layout, *, is_live: bool = True) -> None:
        """Live text is shortened or dropped to stay in step. A recording's may run later, and is kept whole."""
        self._layout, self._is_live = layout, is_live
        self._events: dict[object, _Event] = {}
        self._decided: deque[Cue] = deque()
        self._free_ms = 0

    def hear(self, message: Message) -> None:
        match message:
            case EventStart():
                start_ms, opens_shot = in_ms(message.start_s), message.region.w == message.region.h == 1
                # At a cut, the last shot's final caption is still to come, but that shot is over.
                for key, other in self._events.items():
                    if opens_shot or key == message.continues:
                        other.end_ms = min(other.end_ms, max(other.start_ms, start_ms))
                self._events[message.event_id] = _Event(start_ms, opens_shot)
            case Caption():
                event = self._events.setdefault(message.event_id, _Event(in_ms(message.start_s)))
                event.open_at_ms = held_ms = max(event.start_ms, event.open_at_ms, in_ms(message.t_s))
                if text := self._airable(message.text):
                    event.unsaid.append((held_ms, text))
            case EventEnd():
                self.hear_final(message.event_id, message.start_s, message.end_s, message.text)

    def hear_final(self, key: object, start_s: float, end_s: float, text: str) -> None:
        event = self._events.setdefault(key, _Event(in_ms(start_s)))
        event.end_ms, event.has_ended = max(event.start_ms, in_ms(end_s)), True
        if not event.said:
            event.final = self._airable(text)

    def advance(self, shown_s: float, known_s: float) -> list[Cue]:
        """The cues that start by `shown_s`. Events have been heard of up to `known_s`, which is later by the delay."""
        shown_ms, cues = in_ms(shown_s), []
        while (self._decided or self._decide(shown_ms, in_ms(known_s))) and self._decided[0].start_ms <= shown_ms:
            cues.append(self._decided.popleft())
        self._free_ms = max(self._free_ms, shown_ms)
        self._events = {
            key: event
            for key, event in self._events.items()
            if not event.has_ended or event.end_ms > self._free_ms or _offer_of(event)
        }
        return cues

    def _airable(self, text: str) -> str:
        is_kept_off = text == NOT_EXAMINED or (self._is_live and says_nothing(text))
        return "" if is_kept_off else self._layout.airable(text)

    def _decide(self, shown_ms: int, known_ms: int) -> bool:
        while offers := self._offers():
            first = offers[0]
            start_ms = max(self._free_ms, first.due_ms)
            if start_ms > shown_ms:
                return False
            _spend(first)
            if first.text == first.event.said or self._is_too_late(first, start_ms):
                continue
            text, events = self._merged(first, offers[1:], start_ms)
            coming = [one for one in self._events.values() if one.start_ms > start_ms and one not in events]
            next_ms = min((one.start_ms for one in coming), default=NEVER)
            if self._is_live:
                unknown_ms = max(known_ms, start_ms + 2 * self._layout.width * FASTEST_CHARACTER_MS)
                text = shortened(text, (min(next_ms + SLACK_MS, unknown_ms) - start_ms) / FASTEST_CHARACTER_MS)
            screens = self._layout.screens(text)
            if _has_room(first.event, start_ms, sum(map(reading_ms, screens)), coming):
                first.event.said = first.text
                # Nobody knows what comes after `known_ms`, so a cue outlasts it only where there is no delay to use.
                easy_ms = max(known_ms, start_ms + max(2 * SHORTEST_MS, EASY_CHARACTER_MS * len(text)))
                easy_ms = known_ms if self._is_live and known_ms >= start_ms + 2 * SHORTEST_MS else easy_ms
                news_ms = (offer.due_ms for offer in self._offers() if offer.text != offer.event.said)
                self._lay_out(screens, start_ms, min(max(one.end_ms for one in events), easy_ms, next_ms, *news_ms))
                return True
        return False

    def _offers(self) -> list[_Offer]:
        return sorted(filter(None, map(_offer_of, self._events.values())), key=lambda offer: offer.due_ms)

    def _is_too_late(self, offer: _Offer, start_ms: int) -> bool:
        if not self._is_live:
            return start_ms > offer.due_ms + LATEST_RECORDED_MS
        is_over = start_ms > max(offer.event.start_ms + SLACK_MS, offer.event.end_ms - SLACK_MS)
        return is_over or start_ms > offer.held_ms + LATEST_LIVE_MS

    def _merged(self, first: _Offer, others: list[_Offer], start_ms: int) -> tuple[str, list[_Event]]:
        """With what goes on at the same time, if one screen holds both."""
        lasts_ms = start_ms + SHORTEST_MS
        for offer in others:
            is_beside = offer.due_ms <= start_ms + SLACK_MS and min(offer.event.end_ms, first.event.end_ms) >= lasts_ms
            if is_beside and not self._is_too_late(offer, start_ms) and (text := self._both(first.text, offer.text)):
                _spend(offer)
                offer.event.said = offer.text
                return text, [first.event, offer.event]
        for event in self._events.values():
            is_beside = event is not first.event and bool(event.said) and event.sure_end_ms >= lasts_ms
            if is_beside and (text := self._both(event.said, first.text)):
                return text, [first.event, event]
        return first.text, [first.event]

    def _both(self, first: str, second: str) -> str | None:
        text = first if first == second else self._layout.airable(f"{first} {second}")
        return text if len(self._layout.screens(text)) == 1 else None

    def _lay_out(self, screens: list[Lines], start_ms: int, wanted_end_ms: int) -> None:
        stretch = max(1, (wanted_end_ms - start_ms) / sum(map(reading_ms, screens)))
        for lines in screens:
            self._free_ms = start_ms + min(LONGEST_MS, round(stretch * reading_ms(lines)))
            self._decided.append(Cue(start_ms, self._free_ms, lines))
            start_ms = self._free_ms


def cues_of_recording(finals: Iterable[tuple[float, float, str]], layout: Layout) -> Iterator[Cue]:
    """From each event's start, end and final caption."""
    cuer, last_s = Cuer(layout, is_live=False), 0.0
    for number, (start_s, end_s, text) in enumerate(sorted(finals)):
        cuer.hear_final(number, start_s, end_s, text)
        # Whatever starts this much earlier has been heard of whole, with all that could cut it short.
        yield from cuer.advance(start_s - 2 * LONGEST_MS / 1000, start_s)
        last_s = max(last_s, end_s)
    yield from cuer.advance(math.inf, last_s)


def _offer_of(event: _Event) -> _Offer | None:
    """A short event is told by its final caption, if that is in. A long one is followed."""
    if not event.said and event.final and (not event.unsaid or event.end_ms - event.start_ms <= LONGEST_MS):
        return _Offer(event, event.final, event.start_ms, event.start_ms, NEVER)
    if not event.unsaid:
        return None
    first_ms = event.unsaid[0][0]
    if event.said:
        held_ms, text = next(one for one in reversed(event.unsaid) if one[0] <= first_ms + FLEETING_MS)
        return _Offer(event, text, first_ms, held_ms, held_ms)
    opening_ms = min(event.start_ms + OPENING_MS, event.end_ms)
    replaced_ms = [*(min(held_ms, opening_ms) for held_ms, _ in event.unsaid[1:]), opening_ms]
    (held_ms, text), _ = max(zip(event.unsaid, replaced_ms, strict=True), key=lambda one: one[1] - one[0][0])
    return _Offer(event, text, event.start_ms, held_ms, held_ms)


def _has_room(event: _Event, start_ms: int, length_ms: int, coming: list[_Event]) -> bool:
    """A shot's first cue may hold up any other. An event's first yields to a shot's, and a later one to both."""
    if event.said:
        return all(start_ms + max(length_ms, WORTH_A_CHANGE_MS) <= one.start_ms + SLACK_MS for one in coming)
    return event.opens_shot or all(start_ms + length_ms <= one.start_ms + SLACK_MS for one in coming if one.opens_shot)


def _spend(offer: _Offer) -> None:
    offer.event.final = ""
    offer.event.unsaid = [one for one in offer.event.unsaid if one[0] > offer.covers_ms]


def in_ms(seconds: float) -> int:
    return round(min(1000 * seconds, NEVER))

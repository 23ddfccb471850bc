"""How long after a change its first caption comes."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from datetime import UTC, datetime

from seesay_models.events import Ended, Started

SAME_TIME_S = 0.001


@dataclass
class _Timed:
    start_s: float
    start_time: datetime
    may_follow: set[int]
    """The events that were open at its start, and still are."""
    late_s: float | None = None


class Lateness:
    """Of one stream. An event that takes over from an open one has a backdated start, and is left out.

    That shows only when the earlier one ends, so a measurement is held back until then.
    """

    def __init__(self, note: Callable[[float], None]) -> None:
        self._note = note
        self._timed: dict[int, _Timed] = {}

    def start(self, started: Started, start_time: datetime, open_numbers: Collection[int]) -> None:
        if started.continues is None:
            self._timed[started.number] = _Timed(started.start_s, start_time, set(open_numbers))

    def caption(self, number: int) -> None:
        if (event := self._timed.get(number)) and event.late_s is None:
            event.late_s = (datetime.now(UTC) - event.start_time).total_seconds()
            self._note_settled()

    def end(self, ended: Ended) -> None:
        self.caption(ended.number)
        for number, event in list(self._timed.items()):
            if ended.number in event.may_follow and abs(event.start_s - ended.end_s) <= SAME_TIME_S:
                del self._timed[number]
            event.may_follow.discard(ended.number)
        self._note_settled()

    def _note_settled(self) -> None:
        for number, event in list(self._timed.items()):
            if event.late_s is not None and not event.may_follow:
                del self._timed[number]
                self._note(event.late_s)

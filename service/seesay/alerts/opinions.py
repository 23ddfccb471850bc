"""Holds a rule's alert until the larger model has had its say."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from seesay.alerts.rules import Rule
from seesay.streams.readers import OpenEvent
from seesay_models.records import Facts, FrameRecord

log = logging.getLogger(__name__)

# After a no, so that one long event does not take all of the server's turns.
ASKED_AGAIN_S = 2.0

Denies = Callable[[str, Sequence[FrameRecord], float, str], Awaitable[bool]]
"""Given a stream, its pictures, a time and a phrase."""
Fire = Callable[[], object]


@dataclass(frozen=True)
class Sighting:
    """A moment that a rule may match."""

    stream: str
    event_id: str
    t_s: float
    time: datetime
    facts: Facts = field(default_factory=Facts)
    jpeg: bytes = b""
    pictures: Collection[FrameRecord] = ()
    fired: set[str] = field(default_factory=set)
    """The rules that have, on its event."""
    key_s: float | None = None
    """Of the picture that shows it, if that is an earlier one."""

    @classmethod
    def in_event(
        cls, event: OpenEvent, t_s: float, facts: Facts, jpeg: bytes, key_s: float | None = None
    ) -> "Sighting":
        start = event.start
        time = start.start_time + timedelta(seconds=t_s - start.start_s)
        return cls(start.stream, start.event_id, t_s, time, facts, jpeg, event.pictures.values(), event.fired, key_s)


class SecondOpinions:
    """A no holds for its own moment alone: the event's newest match since then is asked about in its turn."""

    def __init__(self, denies: Denies) -> None:
        self._denies, self._is_stopping = denies, False
        self._unsettled: dict[tuple[str, str], list[tuple[Sighting, Fire]]] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    def ask(self, rule: Rule, sighting: Sighting, fire: Fire) -> None:
        key = rule.id, sighting.event_id
        if self._is_stopping:
            fire()
        elif key in self._unsettled:
            self._unsettled[key][1:] = [(sighting, fire)]
        else:
            self._unsettled[key] = [(sighting, fire)]
            self._tasks.add(task := asyncio.create_task(self._settle(key, rule)))
            task.add_done_callback(self._tasks.discard)

    def stop_waiting(self) -> None:
        self._is_stopping = True
        for matches in self._unsettled.values():
            for _, fire in matches[:1]:
                fire()
        for task in self._tasks:
            task.cancel()

    async def _settle(self, key: tuple[str, str], rule: Rule) -> None:
        matches = self._unsettled[key]
        try:
            while matches:
                seen = matches[0][0]
                shown_s = seen.t_s if seen.key_s is None else seen.key_s
                if not await self._denies(seen.stream, [*seen.pictures], shown_s, rule.looks_for):
                    break
                ids = {"stream": seen.stream, "rule_id": rule.id, "event_id": key[1]}
                log.info("The larger model held an alert back.", extra=ids)
                del matches[0]
                await asyncio.sleep(ASKED_AGAIN_S)
        finally:
            del self._unsettled[key]
            for _, fire in matches[:1]:
                fire()

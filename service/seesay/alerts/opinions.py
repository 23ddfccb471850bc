"""Holds a rule's alert until the larger model has had its say."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from datetime import datetime, timedelta
from typing import NamedTuple

from seesay.alerts.rules import Rule
from seesay.streams.readers import OpenEvent
from seesay_models.records import Facts

log = logging.getLogger(__name__)

# After a no, so that one long event does not take all of the server's turns.
ASKED_AGAIN_S = 2.0

Denies = Callable[[OpenEvent, float, str, Facts], Awaitable[bool]]
Fire = Callable[[], None]


class Sighting(NamedTuple):
    """A moment of an event that a rule may match."""

    event: OpenEvent
    t_s: float
    facts: Facts
    jpeg: bytes

    @property
    def time(self) -> datetime:
        return self.event.start.start_time + timedelta(seconds=self.t_s - self.event.start.start_s)


class SecondOpinions:
    """A no holds for its own moment alone: the event's newest match since then is asked about in its turn."""

    def __init__(self, denies: Denies) -> None:
        self._denies, self._is_stopping = denies, False
        self._unsettled: dict[tuple[str, str], list[tuple[Sighting, Fire]]] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    def ask(self, rule: Rule, sighting: Sighting, fire: Fire) -> None:
        key = rule.id, sighting.event.start.event_id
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
            while matches and await self._denies((seen := matches[0][0]).event, seen.t_s, rule.phrase, seen.facts):
                ids = {"stream": seen.event.start.stream, "rule_id": rule.id, "event_id": key[1]}
                log.info("The larger model held an alert back.", extra=ids)
                del matches[0]
                await asyncio.sleep(ASKED_AGAIN_S)
        finally:
            del self._unsettled[key]
            for _, fire in matches[:1]:
                fire()

"""Checks every look and every caption of an open event against the rules."""

import asyncio
import logging
import uuid
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta

from seesay.alerts.rules import Rule, RuleSettings
from seesay.errors import Refused
from seesay.gateway.feed import Feed
from seesay.store.log import Entry
from seesay.store.store import Store
from seesay.store.tables import StoredRule
from seesay_client.messages import Alert, EventStart
from seesay_models.phrases import sentence_of
from seesay_models.sights import Sight, Vector
from seesay_models.watchwords import THRESHOLD, Watchword

log = logging.getLogger(__name__)

MAX_RULES = 200
Embed = Callable[[str], Awaitable[Vector]]


@dataclass
class Suspect:
    """An open event."""

    start: EventStart
    jpeg: bytes
    """Its latest picture."""
    fired: set[str]
    """The rules that have. It is shared with the events that continue this one."""


class Alerter:
    def __init__(self, store: Store, feed: Feed, embed: Embed) -> None:
        self._store, self._feed, self._embed = store, feed, embed
        self._rules: dict[str, tuple[Rule, Watchword]] = {}
        for row in store.all(StoredRule):
            rule = Rule(id=row.id, **row.settings)
            self._rules[row.id] = rule, Watchword(rule.phrase, row.vector if row.embedder == store.embedder else None)
        self._last_alerts: dict[tuple[str, str], datetime] = store.history.last_alerts()

    @property
    def rules(self) -> list[Rule]:
        return [rule for rule, _ in self._rules.values()]

    async def watchword(self, phrase: str) -> Watchword:
        return Watchword(phrase, await self._embed(phrase))

    async def put(self, rule_id: str, settings: RuleSettings) -> Rule:
        if rule_id not in self._rules and len(self._rules) >= MAX_RULES:
            raise Refused(409, f"The limit of {MAX_RULES} rules is reached.")
        watchword, fields = await self.watchword(settings.phrase), settings.model_dump(mode="json", exclude={"id"})
        row = StoredRule(id=rule_id, settings=fields, embedder=self._store.embedder, vector=watchword.vector)
        await asyncio.to_thread(self._store.put, row)
        self._rules[rule_id] = Rule(id=rule_id, **fields), watchword
        return self._rules[rule_id][0]

    async def delete(self, rule_id: str) -> None:
        await asyncio.to_thread(self._store.delete, StoredRule, StoredRule.id == rule_id)
        self._rules.pop(rule_id, None)

    async def embed_anew(self) -> None:
        """The rules that were saved under another embedder."""
        while stale := next((rule for rule, watchword in self._rules.values() if watchword.vector is None), None):
            with suppress(Refused):  # the worker is restarting
                watchword = await self.watchword(stale.phrase)
                if stale in self.rules:
                    self._rules[stale.id] = stale, watchword

    def see(self, suspect: Suspect, sight: Sight) -> None:
        suspect.jpeg = sight.jpeg
        text = sentence_of(sight.phrase) if sight.phrase else ""
        self._check(suspect, sight.t_s, text, lambda watchword: watchword.in_sight(sight))

    def hear(self, suspect: Suspect, t_s: float, text: str, confidence: float) -> None:
        self._check(suspect, t_s, text, lambda watchword: watchword.in_caption(text, confidence))

    def _check(self, suspect: Suspect, t_s: float, text: str, score_of: Callable[[Watchword], float]) -> None:
        start = suspect.start
        time = start.start_time + timedelta(seconds=t_s - start.start_s)
        for rule, watchword in self._rules.values():
            key = rule.id, start.stream
            if rule.id in suspect.fired or not rule.is_armed(start.stream, time, self._last_alerts.get(key)):
                continue
            if (score := score_of(watchword)) >= THRESHOLD:
                suspect.fired.add(rule.id)
                self._last_alerts[key] = time
                alert = Alert(
                    stream=start.stream,
                    event_id=start.event_id,
                    seq=self._feed.next_seq(),
                    alert_id=uuid.uuid4().hex,
                    rule_id=rule.id,
                    phrase=rule.phrase,
                    text=text,
                    score=round(score, 2),
                    t_s=t_s,
                    time=time,
                )
                self._feed.publish(Entry(alert, suspect.jpeg))
                log.info(
                    "A rule fired.", extra={"stream": start.stream, "rule_id": rule.id, "event_id": start.event_id}
                )

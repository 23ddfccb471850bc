"""Checks the records and wordings of an open event, and the words of an open utterance, against the rules."""

import asyncio
import logging
import uuid
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import partial

from seesay.alerts.opinions import SecondOpinions, Sighting
from seesay.alerts.rules import Rule, UnderstoodRule
from seesay.alerts.spoken import times_said
from seesay.alerts.understanding import understood
from seesay.errors import Refused
from seesay.facts import fields_of
from seesay.store.log import Entry
from seesay.store.store import Store
from seesay.store.tables import StoredRule
from seesay.streams.feed import Feed
from seesay.streams.occupancy import LOST_S
from seesay.streams.readers import OpenEvent, OpenUtterance
from seesay_client.messages import Alert
from seesay_models.captions.description import BELIEVED, Description
from seesay_models.captions.queries import Match, RuleQuery
from seesay_models.events import Ended
from seesay_models.records import LIKELY, FrameRecord, Vector
from seesay_models.text.phrases import without_action
from seesay_models.text.words import as_phrase, kind_of, subject_in

log = logging.getLogger(__name__)

MAX_RULES = 200
Embed = Callable[[str], Awaitable[Vector]]


def in_final(query: RuleQuery, own_text: str, confidence: float, taught: str | None) -> Match:
    """A rule can be in Seesay's words or in a person's."""
    return max(query.in_words(own_text, confidence), query.in_words(taught or "", 1.0))


def in_description(query: RuleQuery, description: Description, text: str) -> Match:
    return query.in_claims([description.text] if " while " in query.phrase else description.claims, BELIEVED, text)


def _is_in_zone(rule: Rule, sighting: Sighting) -> bool:
    """Whether one of the event's figures is there, or just was: the detector often loses someone as they fall."""
    if not rule.zone:
        return True
    lately = (one for one in sighting.pictures if sighting.key_s is not None or sighting.t_s - one.t_s <= LOST_S)
    figures = (figure for facts in (sighting.facts, *(one.facts for one in lately)) for figure in facts.objects)
    return any(rule.zone in one.zones and kind_of(one.name) == subject_in(rule.looks_for) for one in figures)


def _stored(row: StoredRule) -> Rule:
    """One that is older than the fields about tracks gets those that its phrase implies."""
    rule = Rule(id=row.id, **{"looks_for": row.settings["phrase"]} | row.settings)
    with suppress(Refused):
        return rule if rule.understood else Rule(id=row.id, **understood(rule, ()).model_dump())
    return rule


class Alerter:
    def __init__(self, store: Store, feed: Feed, embed: Embed) -> None:
        self._store, self._feed, self._embed = store, feed, embed
        self.opinions: SecondOpinions | None = None
        self._rules: dict[str, tuple[Rule, RuleQuery]] = {}
        for row in store.all(StoredRule):
            rule, plain = _stored(row), row.plain_vector if row.embedder == store.embedder else None
            self._rules[row.id] = rule, RuleQuery(rule.looks_for, None if plain is None else (row.vector, plain))
        self._last_alerts: dict[tuple[str, str], datetime] = store.history.last_alerts()

    @property
    def rules(self) -> list[Rule]:
        return [rule for rule, _ in self._rules.values()]

    @property
    def watched_rules(self) -> list[tuple[Rule, RuleQuery]]:
        return [(rule, query) for rule, query in self._rules.values() if rule.is_watched]

    async def query(self, phrase: str) -> RuleQuery:
        return RuleQuery(phrase, await self._vectors(phrase))

    async def put(self, rule_id: str, settings: UnderstoodRule) -> Rule:
        if rule_id not in self._rules and len(self._rules) >= MAX_RULES:
            raise Refused(409, f"The limit of {MAX_RULES} rules is reached.")
        if settings.second_opinion and not self.opinions:
            raise Refused(422, "A second opinion needs a larger model: set rewriter_url.")
        vectors, fields = await self._vectors(settings.looks_for), settings.model_dump(mode="json")
        row = StoredRule(
            id=rule_id, settings=fields, embedder=self._store.embedder, vector=vectors[0], plain_vector=vectors[1]
        )
        await asyncio.to_thread(self._store.put, row)
        self._rules[rule_id] = Rule(id=rule_id, **fields), RuleQuery(settings.looks_for, vectors)
        return self._rules[rule_id][0]

    async def forget_notifier(self, notifier_id: str) -> None:
        for rule in (rule for rule in self.rules if notifier_id in rule.notify):
            rule.notify = [one for one in rule.notify if one != notifier_id]
            if row := await asyncio.to_thread(self._store.get, StoredRule, rule.id):
                row.settings = row.settings | {"notify": rule.notify}
                await asyncio.to_thread(self._store.put, row)

    async def delete(self, rule_id: str) -> None:
        await asyncio.to_thread(self._store.delete, StoredRule, StoredRule.id == rule_id)
        self._rules.pop(rule_id, None)

    async def embed_anew(self) -> None:
        """The rules that were saved under another embedder, or with one vector."""
        while stale := next((rule for rule, query in self._rules.values() if query.vectors is None), None):
            with suppress(Refused):  # the worker is restarting
                query = await self.query(stale.looks_for)
                if stale in self.rules:
                    self._rules[stale.id] = stale, query

    def see(self, event: OpenEvent, record: FrameRecord) -> None:
        self._check(
            Sighting.in_event(event, record.t_s, record.facts, record.jpeg), lambda query: query.in_frame(record)
        )

    def hear(self, event: OpenEvent, final: Ended, taught: str | None, jpeg: bytes) -> None:
        sighting = Sighting.in_event(event, final.end_s, final.facts, jpeg, final.key_s)
        self._check(sighting, lambda query: in_final(query, final.text, final.confidence, taught))

    def hear_larger_model(self, event: OpenEvent, final: Ended, description: Description, jpeg: bytes) -> None:
        """What it says itself needs no second opinion."""
        sighting = Sighting.in_event(event, final.end_s, final.facts, jpeg)
        self._check(sighting, lambda query: in_description(query, description, final.text), is_sure=True)

    def hear_speech(self, utterance: OpenUtterance, picture: Callable[[], bytes]) -> None:
        said = utterance.said
        assert said.stream
        for rule in (rule for rule in self.rules if rule.spoken):
            for t_s, time in times_said(rule, said):
                sighting = Sighting(said.stream, said.event_id, t_s, time, fired=utterance.fired)
                if self._is_armed(rule, sighting):
                    self._fire(rule, replace(sighting, jpeg=picture()), Match(1.0, said.text))

    async def _vectors(self, phrase: str) -> tuple[Vector, Vector]:
        return await self._embed(phrase), await self._embed(without_action(as_phrase(phrase)))

    def raise_alert(self, rule: Rule, sighting: Sighting, match: Match, *, is_sure: bool = False) -> bool:
        """Whether the rule is armed."""
        if not self._is_armed(rule, sighting):
            return False
        if rule.second_opinion and self.opinions and not is_sure:
            self.opinions.ask(rule, sighting, partial(self.raise_alert, rule, sighting, match, is_sure=True))
        else:
            self._fire(rule, sighting, match)
        return True

    def _check(self, sighting: Sighting, match_of: Callable[[RuleQuery], Match], *, is_sure: bool = False) -> None:
        for rule, query in self._rules.values():
            if (
                not (rule.is_watched or rule.spoken)
                and _is_in_zone(rule, sighting)
                and self._is_armed(rule, sighting)
                and (match := match_of(query)).score >= LIKELY
            ):
                self.raise_alert(rule, sighting, match, is_sure=is_sure)

    def _is_armed(self, rule: Rule, sighting: Sighting) -> bool:
        """It may have been fired or deleted while a second opinion was awaited."""
        is_new = rule.id in self._rules and rule.id not in sighting.fired
        return is_new and rule.is_armed(
            sighting.stream, sighting.time, self._last_alerts.get((rule.id, sighting.stream))
        )

    def _fire(self, rule: Rule, sighting: Sighting, match: Match) -> None:
        sighting.fired.add(rule.id)
        self._last_alerts[rule.id, sighting.stream] = sighting.time
        alert = Alert(
            stream=sighting.stream,
            event_id=sighting.event_id,
            seq=self._feed.next_seq(),
            alert_id=uuid.uuid4().hex,
            rule_id=rule.id,
            phrase=rule.phrase,
            text=match.text,
            score=round(match.score, 2),
            t_s=sighting.t_s,
            time=sighting.time,
            **fields_of(sighting.facts),
        )
        self._feed.publish(Entry(alert, sighting.jpeg, notifiers=rule.notify))
        log.info("A rule fired.", extra={"stream": sighting.stream, "rule_id": rule.id, "event_id": sighting.event_id})

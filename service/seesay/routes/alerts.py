"""Rules and alerts."""

import asyncio
import uuid
from typing import Annotated

from fastapi import APIRouter, Depends, Response
from pydantic import BaseModel

from seesay.alerts.rules import Rule, RuleChange, UnderstoodRule
from seesay.alerts.trial import Trial, try_rule, try_spoken_rule
from seesay.alerts.understanding import READY_RULES, understood
from seesay.errors import Refused
from seesay.routes.parameters import ADMIN_ONLY, Asked, Limit, Seq, TheService, stored_picture
from seesay_client.messages import Alert

router = APIRouter(tags=["Alerts"])
rules = APIRouter(prefix="/rules", dependencies=ADMIN_ONLY)


class RuleList(BaseModel):
    rules: list[Rule]


class ReadyRule(BaseModel):
    name: str
    phrase: str


class ReadyRules(BaseModel):
    rules: list[ReadyRule]


class AlertPage(BaseModel):
    alerts: list[Alert]
    next_before: int | None


async def _saved(service: TheService, id: str) -> Rule:
    if rule := next((rule for rule in service.alerter.rules if rule.id == id), None):
        return rule
    raise Refused(404, "There is no such rule.")


Saved = Annotated[Rule, Depends(_saved)]


async def _understood(service: TheService, settings: RuleChange) -> UnderstoodRule:
    if unknown := set(settings.notify) - service.notifiers.all.keys():
        raise Refused(422, f"notify: There is no notifier with the id {min(unknown)[:40]!r}.")
    drawn = (zones for name, zones in service.cameras.zones.items() if not settings.streams or name in settings.streams)
    return understood(settings, {zone.name for zones in drawn for zone in zones if zone.name})


Understood = Annotated[UnderstoodRule, Depends(_understood)]


@rules.get("/ready")
async def list_ready_rules() -> ReadyRules:
    return ReadyRules(rules=[ReadyRule(name=name, phrase=phrase) for name, phrase in READY_RULES.items()])


@rules.post("/understand")
async def understand_rule(settings: Understood) -> UnderstoodRule:
    """The rule with the fields that its phrase implies. Nothing is saved."""
    return settings


@rules.get("")
async def list_rules(service: TheService) -> RuleList:
    return RuleList(rules=service.alerter.rules)


@rules.post("", status_code=201)
async def add_rule(service: TheService, settings: Understood) -> Rule:
    return await service.alerter.put(uuid.uuid4().hex, settings)


@rules.post("/try")
async def try_against_history(service: TheService, settings: Understood, period: Asked) -> Trial:
    """The past events or utterances on which a rule would have fired. Nothing is saved or sent."""
    if settings.spoken:
        return await asyncio.to_thread(try_spoken_rule, settings, service.store.transcripts, period)
    if settings.is_about_tracks:
        raise Refused(
            422, "A rule about a zone, a time, a count or an absence cannot be tried: history keeps only events."
        )
    query = await service.alerter.query(settings.looks_for)
    return await asyncio.to_thread(try_rule, settings, query, service.store.history, period)


@rules.put("/{id}")
async def replace_rule(service: TheService, rule: Saved, settings: Understood) -> Rule:
    return await service.alerter.put(rule.id, settings)


@rules.delete("/{id}", status_code=204)
async def delete_rule(service: TheService, rule: Saved) -> None:
    await service.alerter.delete(rule.id)


@router.get("/alerts")
def list_alerts(service: TheService, scope: Asked, before: Seq = None, limit: Limit = 100) -> AlertPage:
    alerts = service.store.history.alerts(scope, before, limit + 1)
    return AlertPage(alerts=alerts[:limit], next_before=alerts[limit - 1].seq if alerts[limit:] else None)


router.get("/alerts/{id}/picture", response_class=Response, name="alert_picture")(stored_picture)
router.include_router(rules)

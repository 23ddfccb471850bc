"""Rules and alerts."""

import asyncio
import uuid
from typing import Annotated

from fastapi import APIRouter, Depends, Response
from pydantic import BaseModel

from seesay.alerts.rules import Rule, RuleChange, RuleSettings
from seesay.alerts.trial import Trial, try_rule
from seesay.errors import Refused
from seesay.routes.parameters import ADMIN_ONLY, Asked, Limit, Seq, TheService, stored_picture
from seesay_client.messages import Alert

router = APIRouter(tags=["Alerts"])
rules = APIRouter(prefix="/rules", dependencies=ADMIN_ONLY)


class RuleList(BaseModel):
    rules: list[Rule]


class AlertPage(BaseModel):
    alerts: list[Alert]
    next_before: int | None


async def _saved(service: TheService, id: str) -> Rule:
    if rule := next((rule for rule in service.alerter.rules if rule.id == id), None):
        return rule
    raise Refused(404, "There is no such rule.")


Saved = Annotated[Rule, Depends(_saved)]


@rules.get("")
async def list_rules(service: TheService) -> RuleList:
    return RuleList(rules=service.alerter.rules)


@rules.post("", status_code=201)
async def add_rule(service: TheService, settings: RuleSettings) -> Rule:
    return await service.alerter.put(uuid.uuid4().hex, settings)


@rules.post("/try")
async def try_against_history(service: TheService, settings: RuleSettings, period: Asked) -> Trial:
    """The past events on which a rule would have fired. Nothing is saved or sent."""
    query = await service.alerter.query(settings.phrase)
    return await asyncio.to_thread(try_rule, settings, query, service.store.history, period)


@rules.put("/{id}")
async def replace_rule(service: TheService, rule: Saved, settings: RuleChange) -> Rule:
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

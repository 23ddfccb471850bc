"""What webhooks, notifiers and MQTT are to be told. It is committed with the thing itself, so a crash loses neither."""

import json
import uuid
from collections.abc import Collection
from datetime import UTC, datetime, timedelta
from typing import Literal

from pydantic import BaseModel
from sqlalchemy import delete, func, literal_column, select, update
from sqlalchemy.orm import Session

from seesay.store.database import Database
from seesay.store.tables import Delivery, Fact, Notifier, Webhook
from seesay.store.wall_clock import trusted_now

NewsType = Literal["alert", "clip.finished"]

LONGEST_WAIT_S = 300
GIVE_UP = timedelta(days=1)
MQTT = "mqtt"
"""The broker's id among the webhooks', and the name of the fact that there is one."""


def enqueue(session: Session, kind: NewsType, content: BaseModel, notifiers: Collection[str] = ()) -> None:
    receivers = [one.id for one in session.scalars(select(Webhook).where(~Webhook.is_gone)) if kind in one.types]
    receivers += session.scalars(select(Notifier.id).where(Notifier.id.in_(notifiers)))
    if kind == "alert" and session.get(Fact, MQTT) is not None:
        receivers.append(MQTT)
    now = datetime.now(UTC)
    for receiver in receivers:
        body = json.dumps({"type": kind, "timestamp": now.isoformat(), "data": content.model_dump(mode="json")})
        times = {"created_time": now, "due_time": now}
        session.add(Delivery(id=f"msg_{uuid.uuid4().hex}", webhook_id=receiver, body=body, tries=0, **times))


class Outbox:
    def __init__(self, database: Database) -> None:
        self._database = database

    def set_mqtt(self, is_on: bool) -> None:
        with self._database.writing() as session:
            if is_on:
                session.merge(Fact(name=MQTT, value="on"))
            else:
                session.execute(delete(Fact).where(Fact.name == MQTT))
                session.execute(delete(Delivery).where(Delivery.webhook_id == MQTT))

    def mark_gone(self, webhook_id: str) -> None:
        with self._database.writing() as session:
            session.execute(update(Webhook).where(Webhook.id == webhook_id).values(is_gone=True))
            session.execute(delete(Delivery).where(Delivery.webhook_id == webhook_id))

    def oldest(self, receiver: str) -> Delivery | None:
        """By the order of commits, whatever the wall clock has done."""
        query = select(Delivery).where(Delivery.webhook_id == receiver).order_by(literal_column("rowid"))
        with self._database.reading() as session:
            return session.scalar(query.limit(1))

    def next_due(self, webhook_id: str) -> Delivery | None:
        """One that would wait longer than any is made to was timed before the wall clock stepped back."""
        now = datetime.now(UTC)
        is_due = (Delivery.due_time <= now) | (Delivery.due_time > now + timedelta(seconds=LONGEST_WAIT_S))
        query = select(Delivery).where(Delivery.webhook_id == webhook_id, is_due)
        with self._database.reading() as session:
            return session.scalar(query.order_by(Delivery.due_time).limit(1))

    def waiting(self) -> dict[str, int]:
        with self._database.reading() as session:
            counts = session.execute(select(Delivery.webhook_id, func.count()).group_by(Delivery.webhook_id))
            return {webhook_id: count for webhook_id, count in counts}

    def give_up_old(self, receiver: str) -> int:
        is_old = (Delivery.webhook_id == receiver) & (Delivery.created_time <= trusted_now() - GIVE_UP)
        with self._database.writing() as session:
            return len(session.scalars(delete(Delivery).where(is_old).returning(Delivery.id)).all())

    def settle(self, delivery_id: str, again_time: datetime | None = None) -> None:
        again = update(Delivery).values(due_time=again_time, tries=Delivery.tries + 1)
        with self._database.writing() as session:
            session.execute((again if again_time else delete(Delivery)).where(Delivery.id == delivery_id))

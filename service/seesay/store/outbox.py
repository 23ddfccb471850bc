"""What webhooks are to be told. It is committed with the thing itself, so that a crash loses neither."""

import json
import uuid
from datetime import UTC, datetime, timedelta
from typing import Literal

from pydantic import BaseModel
from sqlalchemy import delete, func, select, update
from sqlalchemy.orm import Session

from seesay.store.database import Database
from seesay.store.tables import Delivery, Webhook

NewsType = Literal["alert", "clip.finished"]

LONGEST_WAIT_S = 300


def enqueue(session: Session, kind: NewsType, content: BaseModel) -> None:
    now = datetime.now(UTC)
    for webhook in session.scalars(select(Webhook)).all():
        if kind in webhook.types:
            body = json.dumps({"type": kind, "timestamp": now.isoformat(), "data": content.model_dump(mode="json")})
            times = {"created_time": now, "due_time": now}
            session.add(Delivery(id=f"msg_{uuid.uuid4().hex}", webhook_id=webhook.id, body=body, tries=0, **times))


class Outbox:
    def __init__(self, database: Database) -> None:
        self._database = database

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

    def settle(self, delivery_id: str, again_time: datetime | None = None) -> None:
        again = update(Delivery).values(due_time=again_time, tries=Delivery.tries + 1)
        with self._database.writing() as session:
            session.execute((again if again_time else delete(Delivery)).where(Delivery.id == delivery_id))

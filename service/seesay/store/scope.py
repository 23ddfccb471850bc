"""Which part of history a question is about."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, exists, func
from sqlalchemy.orm import aliased

from seesay.store.tables import Moment
from seesay_client.messages import WithFacts
from seesay_models.records import FrameRecord
from seesay_models.text.words import kind_of


@dataclass(frozen=True)
class Scope:
    streams: Collection[str] = ()
    """All, if none is named."""
    since: datetime | None = None
    until: datetime | None = None
    tag: str | None = None
    object: str | None = None
    zone: str | None = None

    def conditions(
        self, stream: Any, start_time: Any, end_time: Any, event_id: Any = None
    ) -> list[ColumnElement[bool]]:
        """For the rows, with these columns, that overlap the period, and whose event has the labels."""
        conditions = [stream.in_(self.streams)] if self.streams else []
        conditions += [end_time >= self.since] if self.since else []
        conditions += [start_time <= self.until] if self.until else []
        if event_id is not None and (labels := self.labels):
            own = aliased(Moment)
            conditions.append(
                exists().where(own.event_id == event_id, *(func.instr(own.labels, one) > 0 for one in labels))
            )
        return conditions

    @property
    def labels(self) -> list[str]:
        return [label(kind, name) for kind in ("tag", "object", "zone") if (name := getattr(self, kind))]


def label(kind: str, name: str) -> str:
    return f"\n{kind} {name.casefold()}\n"


def labels_of(facts: WithFacts, records: Iterable[FrameRecord]) -> str:
    """Objects and zones are those of any frame, and a car is also a vehicle."""
    objects: list[Any] = [*facts.objects, *(one for record in records for one in record.facts.objects)]
    labels = {label("tag", tag.name) for tag in facts.tags}
    labels |= {label("object", name) for name in (*facts.counts, *(one.name for one in objects))}
    labels |= {label("zone", zone) for one in objects if kind_of(one.name) for zone in one.zones}
    return "".join(sorted(labels))

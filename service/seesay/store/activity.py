"""Arrivals, and how much happened when."""

from collections import Counter
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import BigInteger, delete, func, select, type_coerce

from seesay.store.database import Database
from seesay.store.scope import Scope
from seesay.store.tables import EPOCH, MICROSECOND, Event, StoredArrival
from seesay_models.text.words import kind_of

# Every time zone's hours start on one.
QUARTER = timedelta(minutes=15)


class ActivityStore:
    """It counts by stream and quarter of an hour."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def events(self, scope: Scope) -> Counter[tuple[str, datetime]]:
        within = scope.conditions(Event.stream, Event.start_time, Event.end_time, Event.event_id)
        return self._counted(Event.start_time, [Event.stream], [Event.end_seq > 0, *within])

    def arrivals(self, scope: Scope) -> Counter[tuple[str, str, datetime]]:
        """Also by kind. They are those into the scope's zone, or else into view."""
        within = scope.conditions(StoredArrival.stream, StoredArrival.time, StoredArrival.time)
        within += [StoredArrival.zone == (scope.zone or "").casefold()]
        within += [StoredArrival.kind == kind_of(scope.object)] if scope.object else []
        return self._counted(StoredArrival.time, [StoredArrival.stream, StoredArrival.kind], within)

    def remove_before(self, time: datetime) -> None:
        with self._database.writing() as session:
            session.execute(delete(StoredArrival).where(StoredArrival.time < time))

    def _counted(self, time: Any, keys: list[Any], conditions: list[Any]) -> Counter[Any]:
        quarter = type_coerce(time, BigInteger) // (QUARTER // MICROSECOND)
        with self._database.reading() as session:
            rows = session.execute(select(*keys, quarter, func.count()).where(*conditions).group_by(*keys, quarter))
            return Counter({(*key, EPOCH + number * QUARTER): count for *key, number, count in rows})

"""Events and arrivals by hour and camera."""

import asyncio
import logging
from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime, timedelta, tzinfo

from sqlalchemy.exc import OperationalError

from seesay.store.scope import Scope
from seesay.store.store import Store
from seesay.store.tables import StoredArrival
from seesay_client.history import ActiveHour, Activity

log = logging.getLogger(__name__)

USUAL_PERIOD = timedelta(hours=24)
WRITE_S = 1.0


class Arrivals:
    def __init__(self, store: Store) -> None:
        self._store, self._unwritten = store, list[StoredArrival]()

    def note_arrival(self, stream: str, time: datetime, kind: str, zone: str) -> None:
        self._unwritten.append(StoredArrival(stream=stream, time=time, kind=kind, zone=zone.casefold()))

    async def run(self) -> None:
        while True:
            await asyncio.sleep(WRITE_S)
            await self.write()

    async def write(self) -> None:
        rows, self._unwritten = self._unwritten, []
        try:
            if rows:
                await asyncio.to_thread(self._store.put, *rows)
        except OperationalError as error:
            log.error("Arrivals cannot be stored.", extra={"count": len(rows), "reason": str(error.orig)})


def activity(store: Store, scope: Scope, zone: tzinfo | None) -> Activity:
    scope = scope if scope.since else replace(scope, since=(scope.until or datetime.now(UTC)) - USUAL_PERIOD)
    hours: dict[tuple[float, str], ActiveHour] = {}

    def hour_of(stream: str, time: datetime) -> ActiveHour:
        start = time.astimezone(zone).replace(minute=0)
        return hours.setdefault((start.timestamp(), stream), ActiveHour(stream=stream, start_time=start))

    for (stream, time), count in store.activity.events(scope).items():
        hour_of(stream, time).events += count
    arrivals = Counter[str]()
    for (stream, kind, time), count in store.activity.arrivals(scope).items():
        own = hour_of(stream, time).arrivals
        own[kind], arrivals[kind] = own.get(kind, 0) + count, arrivals[kind] + count
    return Activity(
        since=scope.since, until=scope.until, arrivals=arrivals, hours=[hours[key] for key in sorted(hours)]
    )

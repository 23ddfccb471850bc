"""Periods by name."""

from datetime import datetime, time, timedelta, tzinfo
from typing import Literal

PeriodName = Literal["last hour", "last 24 hours", "last 7 days", "today", "yesterday", "last night"]

EVENING, MORNING, MIDNIGHT = time(18), time(6), time(0)
LENGTHS = {"last hour": timedelta(hours=1), "last 24 hours": timedelta(days=1), "last 7 days": timedelta(days=7)}


def period_of(name: PeriodName, now: datetime, zone: tzinfo | None) -> tuple[datetime, datetime]:
    """Without a zone, in the machine's own. In the small hours, last night is the one that is going on."""
    today = now.astimezone(zone).date()

    def at(clock: time, days_ago: int) -> datetime:
        return datetime.combine(today - timedelta(days=days_ago), clock, zone).astimezone(zone)

    if name == "today":
        return at(MIDNIGHT, 0), now
    if name == "yesterday":
        return at(MIDNIGHT, 1), at(MIDNIGHT, 0)
    if name == "last night":
        return at(EVENING, 1), min(now, at(MORNING, 0))
    return now - LENGTHS[name], now

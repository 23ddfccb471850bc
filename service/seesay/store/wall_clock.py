"""The time of day, for deciding that something is old enough to be given up."""

import time
from datetime import UTC, datetime

TRUSTED_AFTER_S = 24 * 3600

_last_seen_at: dict[int, float] = {}
"""By the whole minutes that the wall clock was then ahead of the monotonic one."""


def trusted_now() -> datetime:
    """A step forward counts only once it has held for a day, so that a wrong one erases nothing."""
    now = time.monotonic()
    ahead_s = time.time() - now
    _last_seen_at[round(ahead_s / 60)] = now
    least_s = 60 * min(minutes for minutes, at in list(_last_seen_at.items()) if now - at < TRUSTED_AFTER_S)
    return datetime.fromtimestamp(now + min(ahead_s, least_s + 120), UTC)

"""HTTP's Retry-After."""

import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz


def retry_after_s(headers: Mapping[str, str]) -> float:
    """A date is counted from the receiver's own, as its clock may differ from ours."""
    asked = headers.get("retry-after", "")
    if asked.isdecimal():
        return float(asked)
    until = _timestamp(asked)
    return until - (_timestamp(headers.get("date", "")) or time.time()) if until else 0


def _timestamp(http_date: str) -> float | None:
    with suppress(ValueError, OverflowError):
        return mktime_tz(parts) if (parts := parsedate_tz(http_date)) else None
    return None

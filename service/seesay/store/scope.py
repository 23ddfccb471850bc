"""Which part of history a question is about."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement


@dataclass(frozen=True)
class Scope:
    streams: Collection[str] = ()
    """All, if none is named."""
    since: datetime | None = None
    until: datetime | None = None

    def conditions(self, stream: Any, start_time: Any, end_time: Any) -> list[ColumnElement[bool]]:
        """For the rows, with these columns, that overlap the period."""
        conditions = [stream.in_(self.streams)] if self.streams else []
        conditions += [end_time >= self.since] if self.since else []
        return conditions + ([start_time <= self.until] if self.until else [])

"""The store's parts, and its small tables, which are read whole."""

import uuid
from pathlib import Path
from typing import TypeVar

from sqlalchemy import ColumnElement, delete, select
from sqlalchemy.orm import undefer

from seesay.store.activity import ActivityStore
from seesay.store.database import Database
from seesay.store.history import HistoryStore
from seesay.store.jobs import JobStore
from seesay.store.log import EventLog
from seesay.store.moments import MomentStore
from seesay.store.outbox import Outbox
from seesay.store.tables import Fact, Table
from seesay.store.transcripts import TranscriptStore
from seesay_models.options import EMBEDDER

Row = TypeVar("Row", bound=Table)


class Store:
    def __init__(self, path: Path, embedder: str = EMBEDDER) -> None:
        """Vectors are kept with their `embedder`'s name, and those of another are never compared with its own."""
        self.embedder = embedder
        self.database = Database(path)
        self.moments = MomentStore(self.database, embedder)
        self.log = EventLog(self.database, self.moments)
        self.history = HistoryStore(self.database, self.moments)
        self.transcripts = TranscriptStore(self.database)
        self.jobs = JobStore(self.database, self.moments)
        self.activity = ActivityStore(self.database)
        self.outbox = Outbox(self.database)
        known = self.get(Fact, "service_id")
        self.service_id = known.value if known else uuid.uuid4().hex[:8]
        self.put(Fact(name="service_id", value=self.service_id))

    def close(self) -> None:
        self.database.close()

    def all(self, table: type[Row], *conditions: ColumnElement[bool]) -> list[Row]:
        with self.database.reading() as session:
            return list(session.scalars(select(table).where(*conditions)))

    def get(self, table: type[Row], key: str) -> Row | None:
        with self.database.reading() as session:
            return session.get(table, key, options=[undefer("*")])

    def put(self, *rows: Table) -> None:
        with self.database.writing() as session:
            for row in rows:
                session.merge(row)

    def delete(self, table: type[Table], condition: ColumnElement[bool]) -> None:
        with self.database.writing() as session:
            session.execute(delete(table).where(condition))
        self.database.erase_deleted()

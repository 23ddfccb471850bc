"""The SQLite file: its migrations and its transactions. Everything here blocks, so the gateway uses threads."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from alembic import command
from alembic.config import Config
from sqlalchemy import URL, create_engine, event
from sqlalchemy.orm import Session

# Live events wait for an erasure.
ERASE_WAIT_MS, BUSY_WAIT_MS = 200, 5000


class Database:
    def __init__(self, path: Path) -> None:
        self._engine = create_engine(URL.create("sqlite", database=str(path)), hide_parameters=True, max_overflow=-1)
        # SQLite fails a transaction that has read and then meets another writer, instead of waiting.
        self._writer = threading.Lock()
        event.listen(self._engine, "connect", _configure)
        # The driver begins no transaction for a schema change or a read, so SQLAlchemy must.
        event.listen(self._engine, "begin", lambda connection: connection.exec_driver_sql("BEGIN"))
        config = Config()
        config.set_main_option("script_location", "seesay.store:migrations")
        with self._engine.begin() as connection:
            config.attributes["connection"] = connection
            command.upgrade(config, "head")

    def close(self) -> None:
        self._engine.dispose()

    def reading(self) -> Session:
        return Session(self._engine)

    @contextmanager
    def writing(self) -> Iterator[Session]:
        with self._writer, Session(self._engine, expire_on_commit=False) as session, session.begin():
            yield session

    def erase_deleted(self) -> None:
        """Empties the write-ahead log, which still holds what was deleted. Beside a long read, it is left to reuse."""
        with self._writer, closing(self._engine.raw_connection()) as connection:
            for pragma in (f"busy_timeout={ERASE_WAIT_MS}", "wal_checkpoint(TRUNCATE)", f"busy_timeout={BUSY_WAIT_MS}"):
                connection.cursor().execute(f"PRAGMA {pragma}")


def _configure(connection: sqlite3.Connection, _: object) -> None:
    connection.isolation_level = None
    connection.execute("PRAGMA journal_mode=WAL")
    connection.execute("PRAGMA synchronous=FULL")
    connection.execute("PRAGMA secure_delete=ON")

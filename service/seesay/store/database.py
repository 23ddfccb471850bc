"""The SQLite file: its migrations and its transactions. Everything here blocks, so the gateway uses threads."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from alembic import command
from alembic.config import Config
from sqlalchemy import URL, create_engine, event
from sqlalchemy.engine import ExceptionContext
from sqlalchemy.exc import OperationalError
from sqlalchemy.orm import Session

from seesay.store.damage import IN_USE, WAS_CLOSED, check_unless_closed, is_damage

DATABASE_FILE = "seesay.db"
# Live events wait for an erasure.
ERASE_WAIT_MS, BUSY_WAIT_MS = 200, 5000


class Database:
    def __init__(self, path: Path) -> None:
        """Raises SetupError if the file is damaged."""
        check_unless_closed(path)
        self._is_damaged = False
        self._engine = create_engine(URL.create("sqlite", database=str(path)), hide_parameters=True, max_overflow=-1)
        # SQLite fails a transaction that has read and then meets another writer, instead of waiting.
        self._writer = threading.Lock()
        event.listen(self._engine, "connect", _configure)
        event.listen(self._engine, "handle_error", self._note_damage)
        # The driver begins no transaction for a schema change or a read, so SQLAlchemy must.
        event.listen(self._engine, "begin", lambda connection: connection.exec_driver_sql("BEGIN"))
        config = Config()
        config.set_main_option("script_location", "seesay.store:migrations")
        with self._engine.begin() as connection:
            config.attributes["connection"] = connection
            command.upgrade(config, "head")
        # It is checkpointed, so that even a copy without the write-ahead log has the mark.
        self._set(IN_USE, "wal_checkpoint")

    def close(self) -> None:
        if not self._is_damaged:
            with suppress(sqlite3.Error, OperationalError):  # with a full disk, the next start checks it
                self._set(WAS_CLOSED)
        self._engine.dispose()

    def reading(self) -> Session:
        return Session(self._engine)

    @contextmanager
    def writing(self) -> Iterator[Session]:
        with self._writer, Session(self._engine, expire_on_commit=False) as session, session.begin():
            yield session

    def erase_deleted(self) -> None:
        """Empties the write-ahead log, which still holds what was deleted. Beside a long read, it is left to reuse."""
        self._set(f"busy_timeout={ERASE_WAIT_MS}", "wal_checkpoint(TRUNCATE)", f"busy_timeout={BUSY_WAIT_MS}")

    def _set(self, *pragmas: str) -> None:
        with self._writer, closing(self._engine.raw_connection()) as connection:
            for pragma in pragmas:
                connection.cursor().execute(f"PRAGMA {pragma}")

    def _note_damage(self, context: ExceptionContext) -> None:
        self._is_damaged |= is_damage(context.original_exception)


def _configure(connection: sqlite3.Connection, _: object) -> None:
    connection.isolation_level = None
    connection.execute("PRAGMA journal_mode=WAL")
    connection.execute("PRAGMA synchronous=FULL")
    connection.execute("PRAGMA secure_delete=ON")

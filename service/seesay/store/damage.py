"""Finds damage in the SQLite file. That takes reading all of it, so a file that was closed properly is trusted."""

import logging
import sqlite3
from contextlib import closing
from pathlib import Path

from seesay.errors import SetupError

log = logging.getLogger(__name__)

IN_USE, WAS_CLOSED = "user_version=0", "user_version=1"


def opened_to_read(path: Path) -> closing[sqlite3.Connection]:
    return closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True))


def is_damage(error: BaseException) -> bool:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def damage_in(path: Path, *, trusts_closed: bool = False) -> str | None:
    try:
        with opened_to_read(path) as store:
            if trusts_closed:
                if store.execute("PRAGMA user_version").fetchone() == (1,):
                    return None
                log.info("The store is being checked for damage, as it is not known to have been closed.")
            (verdict,) = store.execute("PRAGMA integrity_check(1)").fetchone()
            # Before SQLite 3.44, that check leaves out the search indexes.
            for index in ("moment_words", "utterance_words"):
                if store.execute(f"PRAGMA table_info({index})").fetchall():
                    store.execute(f"CREATE VIRTUAL TABLE temp.{index}_read USING fts5vocab(main, {index}, row)")
                    store.execute(f"SELECT sum(doc) FROM temp.{index}_read")
    except sqlite3.DatabaseError as error:
        if not is_damage(error):
            raise
        verdict = str(error)
    return None if verdict == "ok" else verdict.splitlines()[-1]


def check_unless_closed(path: Path) -> None:
    if path.exists() and (damage := damage_in(path, trusts_closed=True)):
        raise SetupError(
            f"{path} is damaged ({damage}). Copying a running service's folder does that, and so can a failing disk."
            " Move the folder aside, and restore a backup made by `seesay backup` or start with an empty one."
        )

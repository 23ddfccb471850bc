"""The data folder as one tar archive, true to one moment even while the service writes."""

import os
import sqlite3
import tarfile
from contextlib import closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from seesay.errors import SetupError
from seesay.store.damage import damage_in, opened_to_read
from seesay.store.data_folder import TOKEN_FILE, UPLOADS_FOLDER
from seesay.store.database import DATABASE_FILE

OWNER_ONLY_FILE = 0o600


def write_backup(folder: Path, file: Path) -> None:
    """An earlier backup of that name is replaced only by a whole and sound one."""
    if not (folder / DATABASE_FILE).is_file():
        raise SetupError(f"{folder} holds no Seesay data. Name the service's folder with --data-dir or --config.")
    if file.resolve().is_relative_to(folder.resolve()) or (file.exists() and not file.is_file()):
        raise SetupError("A backup is an ordinary file outside the data folder.")
    try:
        with TemporaryDirectory(prefix=".seesay-backup-", dir=file.parent) as scratch:
            snapshot, unfinished = Path(scratch, DATABASE_FILE), Path(scratch, "backup.tar")
            with opened_to_read(folder / DATABASE_FILE) as store, closing(sqlite3.connect(snapshot)) as copy:
                store.backup(copy)
            if damage := damage_in(snapshot):
                raise SetupError(f"{folder / DATABASE_FILE} is damaged ({damage}), so no backup was written.")
            unfinished.touch(OWNER_ONLY_FILE)
            with unfinished.open("wb") as output:
                with tarfile.open(fileobj=output, mode="w", dereference=True) as archive:
                    archive.add(snapshot, DATABASE_FILE, filter=_private)
                    for name in (TOKEN_FILE, *_uploads_in(snapshot)):
                        with suppress(FileNotFoundError):  # the token may be a setting, and uploads expire
                            archive.add(folder / name, name, filter=_private)
                output.flush()
                os.fsync(output)
            unfinished.replace(file)
    except (OSError, sqlite3.Error) as error:
        raise SetupError(f"{folder} cannot be saved in {file}: {getattr(error, 'strerror', error)}.") from None


def _private(member: tarfile.TarInfo) -> tarfile.TarInfo:
    """The folder that it is unpacked into is open to others until a service claims it."""
    member.mode = OWNER_ONLY_FILE
    return member


def _uploads_in(snapshot: Path) -> list[str]:
    with opened_to_read(snapshot) as store:
        kept = store.execute("SELECT id FROM clips WHERE original_bytes IS NOT NULL")
        return [f"{UPLOADS_FOLDER}/{clip_id}" for (clip_id,) in kept]

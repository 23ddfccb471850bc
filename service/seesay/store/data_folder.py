"""The data folder: owner-only, and used by one service at a time."""

import secrets
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from seesay.errors import SetupError

OWNER_ONLY = 0o700
TOKEN_FILE, UPLOADS_FOLDER, VIDEOS_FOLDER = "admin-token", "uploads", "videos"


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    lock = FileLock(folder / "seesay.lock", blocking=False)
    try:
        folder.mkdir(OWNER_ONLY, parents=True, exist_ok=True)
        if folder.stat().st_mode & stat.S_ISVTX:
            raise SetupError(f"The data folder {folder} is shared with other users. Name a folder inside it.")
        folder.chmod(OWNER_ONLY)
        lock.acquire()
    except Timeout:
        raise SetupError(f"Another Seesay service is using the data folder {folder}.") from None
    except OSError as error:
        raise SetupError(f"The data folder {folder} cannot be used: {error.strerror}.") from None
    try:
        yield
    finally:
        lock.release()


def generated_token(folder: Path) -> str:
    file = folder / TOKEN_FILE
    try:
        file.touch(0o600)
        if not file.read_text().strip():
            file.write_text(secrets.token_urlsafe(32) + "\n")
        return file.read_text().strip()
    except OSError as error:
        raise SetupError(f"{file} cannot be used: {error.strerror}.") from None

"""Events' video files. They give way to everything else on the disk. Every method but `path` blocks."""

import errno
import os
import shutil
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

from sqlalchemy import ColumnElement, delete, exists, select

from seesay.store.database import Database
from seesay.store.tables import Event, Video
from seesay.store.wall_clock import trusted_now

LEFT_FREE_BYTES = 2**30
PAGE = 500


class Videos:
    def __init__(self, folder: Path, database: Database, keep: timedelta, most_bytes: int) -> None:
        """Clears away what a kill has left, and forgets the files that a backup does not hold."""
        self._folder, self._database, self._keep, self._most_bytes = folder, database, keep, most_bytes
        self._lock = threading.Lock()
        folder.mkdir(exist_ok=True)
        with database.reading() as session:
            sizes = {event_id: size for event_id, size in session.execute(select(Video.event_id, Video.size_bytes))}
        files = set(folder.iterdir())
        for stray in files - set(map(self.path, sizes)):
            if stray.is_file():
                stray.unlink()
        self.total_bytes = sum(sizes.values())
        self._remove([(event_id, size) for event_id, size in sizes.items() if self.path(event_id) not in files])

    def path(self, event_id: str) -> Path:
        return self._folder / f"{event_id}.mp4"

    @contextmanager
    def scratch(self, event_id: str) -> Iterator[tuple[Path, Path]]:
        paths = self._folder / f"{event_id}.frames", self._folder / f"{event_id}.unfinished"
        try:
            yield paths
        finally:
            for path in paths:
                path.unlink(missing_ok=True)

    def add(self, event_id: str, start_s: float, finished: Path) -> None:
        size_bytes = finished.stat().st_size
        self._make_room(size_bytes, 0)
        with self._lock:
            with self._database.writing() as session:
                session.add(
                    Video(event_id=event_id, start_s=start_s, size_bytes=size_bytes, created_time=datetime.now(UTC))
                )
                session.flush()
                finished.rename(self.path(event_id))
            self.total_bytes += size_bytes

    def make_room(self, size_bytes: int) -> None:
        """On the disk, for files that are still to be written."""
        self._make_room(0, size_bytes)

    def give_way(self) -> None:
        """To whatever else has been filling the disk."""
        self._shrink(0, 0)

    def remove_expired(self) -> None:
        """Also those whose events have gone."""
        is_expired = (Video.created_time < trusted_now() - self._keep) | ~exists().where(
            Event.event_id == Video.event_id
        )
        with self._lock:
            while page := self._oldest(is_expired):
                self._remove(page)

    def _make_room(self, kept_bytes: int, written_bytes: int) -> None:
        if kept_bytes > self._most_bytes or not self._shrink(kept_bytes, written_bytes):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    def _shrink(self, kept_bytes: int, written_bytes: int) -> bool:
        """Whether there is room in the end."""
        with self._lock:
            short_bytes = LEFT_FREE_BYTES + written_bytes - shutil.disk_usage(self._folder).free
            excess_bytes = max(short_bytes, self.total_bytes + kept_bytes - self._most_bytes)
            while excess_bytes > 0 and (page := self._oldest()):
                going = []
                for event_id, size_bytes in page:
                    going += [(event_id, size_bytes)] * (excess_bytes > 0)
                    excess_bytes -= size_bytes
                self._remove(going)
            return excess_bytes <= 0

    def _oldest(self, *conditions: ColumnElement[bool]) -> list[tuple[str, int]]:
        query = select(Video.event_id, Video.size_bytes).where(*conditions).order_by(Video.created_time).limit(PAGE)
        with self._database.reading() as session:
            return [(event_id, size_bytes) for event_id, size_bytes in session.execute(query)]

    def _remove(self, videos: Sequence[tuple[str, int]]) -> None:
        """The files go first, since the database may have no room to write in until they have."""
        for first in range(0, len(videos), PAGE):
            page = dict(videos[first : first + PAGE])
            for event_id in page:
                self.path(event_id).unlink(missing_ok=True)
            with self._database.writing() as session:
                session.execute(delete(Video).where(Video.event_id.in_(page)))
            self.total_bytes -= sum(page.values())

"""The uploaded files, under a quota. Every method blocks."""

import errno
import os
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path

from seesay.store.jobs import JobStore
from seesay.store.videos import Videos
from seesay.store.wall_clock import trusted_now

# Of the disk, for the database.
LEFT_FREE_BYTES = 256 * 2**20


class QuotaFull(Exception):
    pass


class Originals:
    """A finished job's original is spare: it is kept for playback until it is old, or an upload needs its room."""

    def __init__(self, folder: Path, jobs: JobStore, quota_bytes: int, keep: timedelta, videos: Videos) -> None:
        self._videos = videos
        self._folder, self._jobs, self._quota_bytes, self._keep = folder, jobs, quota_bytes, keep
        self._arriving: dict[str, int] = {}
        self._lock = threading.Lock()
        folder.mkdir(exist_ok=True)
        for orphan in {path.name for path in folder.iterdir()} - jobs.with_originals():
            self.path(orphan).unlink()

    def path(self, clip_id: str) -> Path:
        return self._folder / clip_id

    @contextmanager
    def arriving(self, clip_id: str) -> Iterator[Path]:
        """Its room is counted until the block ends. By then its job is stored, or the block has raised."""
        try:
            yield self.path(clip_id)
        except Exception:  # not a cancellation, after which the job may yet be stored
            self.path(clip_id).unlink(missing_ok=True)
            raise
        finally:
            self._arriving.pop(clip_id, None)

    def reserve(self, clip_id: str, total_bytes: int) -> None:
        with self._lock:
            needed_bytes, spare_bytes = self._jobs.original_bytes()
            capacity_bytes = self._capacity_bytes(needed_bytes + spare_bytes + self._arrived_bytes())
            if total_bytes > capacity_bytes:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            if needed_bytes + sum((self._arriving | {clip_id: total_bytes}).values()) > capacity_bytes:
                raise QuotaFull
            self._arriving[clip_id] = total_bytes

    def make_room(self) -> None:
        """For what has really arrived, so that an upload which is refused at once costs no other its original."""
        self._videos.give_way()
        with self._lock:
            held_bytes = sum(self._jobs.original_bytes()) + self._arrived_bytes()
            excess_bytes = held_bytes - self._capacity_bytes(held_bytes)
            while excess_bytes > 0 and (job := self._jobs.oldest_spare_original()):
                excess_bytes -= job.original_bytes or 0
                self.remove(job.id)

    def remove_expired(self) -> None:
        while job := self._jobs.oldest_spare_original(trusted_now() - self._keep):
            self.remove(job.id)

    def remove(self, clip_id: str) -> None:
        self._jobs.forget_original(clip_id)
        self.path(clip_id).unlink(missing_ok=True)

    def _capacity_bytes(self, held_bytes: int) -> int:
        free_bytes = shutil.disk_usage(self._folder).free + self._videos.total_bytes
        return min(self._quota_bytes, held_bytes + free_bytes - LEFT_FREE_BYTES)

    def _arrived_bytes(self) -> int:
        total_bytes = 0
        for clip_id in list(self._arriving):
            with suppress(FileNotFoundError):
                total_bytes += self.path(clip_id).stat().st_size
        return total_bytes

"""The uploaded files, under a quota. Every method blocks."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

from seesay.store.jobs import JobStore


class QuotaFull(Exception):
    pass


class Originals:
    """A finished job's original is spare: it is kept for playback until it is old, or an upload needs its room."""

    def __init__(self, folder: Path, jobs: JobStore, quota_bytes: int, keep: timedelta) -> None:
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
        except BaseException:
            self.path(clip_id).unlink(missing_ok=True)
            raise
        finally:
            self._arriving.pop(clip_id, None)

    def reserve(self, clip_id: str, total_bytes: int) -> None:
        with self._lock:
            arriving = self._arriving | {clip_id: total_bytes}
            needed_bytes, spare_bytes = self._jobs.original_bytes()
            free_bytes = self._quota_bytes - needed_bytes - sum(arriving.values())
            if free_bytes < 0:
                raise QuotaFull
            self._arriving[clip_id] = total_bytes
            while spare_bytes > free_bytes and (job := self._jobs.oldest_spare_original(datetime.now(UTC))):
                spare_bytes -= job.original_bytes or 0
                self.remove(job.id)

    def remove_expired(self) -> None:
        while job := self._jobs.oldest_spare_original(datetime.now(UTC) - self._keep):
            self.remove(job.id)

    def remove(self, clip_id: str) -> None:
        self._jobs.forget_original(clip_id)
        self.path(clip_id).unlink(missing_ok=True)

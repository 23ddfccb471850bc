"""Turns an upload into a stored job, or refuses it as early as it can."""

import asyncio
import errno
import os
import uuid
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

from fastapi import Request

from seesay.clips.form import MAX_FORM_BYTES, UploadForm
from seesay.clips.originals import Originals, QuotaFull
from seesay.errors import Refused
from seesay.settings import Settings
from seesay.store.jobs import JobStore
from seesay.store.tables import Job

RETRY_AFTER_S = 15
# An upload holds its room in the quota, so one that has stalled must not do so for ever.
STALLED_S = 60
SETTLING_STEP_BYTES = 4 * 2**20


class Intake:
    def __init__(self, settings: Settings, jobs: JobStore, originals: Originals) -> None:
        self._jobs, self._originals, self._max_queued = jobs, originals, settings.max_queued_clips
        self._max_bytes = min(settings.max_upload_bytes, settings.upload_quota_bytes)
        self._arriving = 0

    async def receive(self, request: Request, idempotency_key: str | None, owners: Sequence[str]) -> Job:
        """The job is the first owner's. A key is looked for among the clips of them all."""
        declared_bytes = max(0, int(request.headers.get("content-length", 0)) - MAX_FORM_BYTES)
        self._check_size(declared_bytes)
        if idempotency_key and (earlier := await asyncio.to_thread(self._jobs.with_key, idempotency_key, owners)):
            # A repeat takes no room, so it is answered even when there is none.
            return _repeated(earlier, await self._read(request, Path(os.devnull), None, 0))
        clip_id = uuid.uuid4().hex
        self._arriving += 1
        try:
            if self._arriving + await asyncio.to_thread(self._jobs.count_unfinished) > self._max_queued:
                raise Refused(429, f"The queue is full: it holds {self._max_queued} clips.", RETRY_AFTER_S)
            with self._originals.arriving(clip_id) as path:
                job = await self._read(request, path, clip_id, declared_bytes)
                job.idempotency_key, job.owner = idempotency_key or None, owners[0]
                stored = await asyncio.to_thread(self._jobs.add, job)
                if stored is not job:
                    path.unlink()
                return _repeated(stored, job)
        except QuotaFull:
            raise Refused(429, "The clips that are waiting fill the upload quota.", RETRY_AFTER_S) from None
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise Refused(507, "The data folder's disk has no room for this file.") from None
            raise
        finally:
            self._arriving -= 1

    async def _read(self, request: Request, path: Path, clip_id: str | None, declared_bytes: int) -> Job:
        """Without an id, the file is only measured."""
        with await asyncio.to_thread(path.open, "wb") as output:
            form, chunks, settled_bytes = UploadForm(request.headers, output), request.stream(), 0

            def settle(expected_bytes: int) -> None:
                nonlocal settled_bytes
                settled_bytes = form.file.size_bytes
                self._check_size(settled_bytes)
                if clip_id:
                    output.flush()
                    self._originals.reserve(clip_id, max(expected_bytes, settled_bytes))
                    self._originals.make_room()

            def take(chunk: bytes) -> None:
                form.read(chunk)
                if form.file.size_bytes > settled_bytes + SETTLING_STEP_BYTES:
                    settle(declared_bytes)

            await asyncio.to_thread(settle, declared_bytes)
            try:
                while chunk := await asyncio.wait_for(anext(chunks), STALLED_S):
                    await asyncio.to_thread(take, chunk)
            except TimeoutError:
                raise Refused(408, f"Nothing arrived for {STALLED_S} s.") from None
            asked = form.request(request.query_params)
            await asyncio.to_thread(settle, 0)
            if clip_id:
                await asyncio.to_thread(os.fsync, output)
        return Job(
            id=clip_id,
            source=form.file.name,
            sha256=form.file.sha256.hexdigest(),
            original_bytes=form.file.size_bytes,
            created_time=datetime.now(UTC),
            **asked.model_dump(),
        )

    def _check_size(self, size_bytes: int) -> None:
        if size_bytes > self._max_bytes:
            raise Refused(413, f"A file may have at most {self._max_bytes:,} bytes.")


def _repeated(earlier: Job, upload: Job) -> Job:
    if (earlier.sha256, earlier.request) != (upload.sha256, upload.request):
        raise Refused(422, "This Idempotency-Key was used for another file, or with other options.")
    return earlier

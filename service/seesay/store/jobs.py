"""Writes and reads clips' jobs. A job leaves `queued` and `running` once, so a late change finds nothing to do."""

from collections.abc import Collection, Iterator, Sequence
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import ColumnElement, Select, delete, func, select, update
from sqlalchemy.orm import undefer

from seesay.facts import SeenInClip
from seesay.store.database import Database
from seesay.store.moments import MomentStore
from seesay.store.outbox import enqueue
from seesay.store.tables import Job, Moment, StoredUtterance
from seesay.store.transcripts import add_transcript
from seesay_client.clips import UNFINISHED, CaptionedClip, ClipStatus

HAS_ORIGINAL = Job.original_bytes.is_not(None)
RESULTS_PAGE = 50


class JobStore:
    def __init__(self, database: Database, moments: MomentStore) -> None:
        self._database, self._moments = database, moments

    def add(self, job: Job) -> Job:
        """Returns the earlier job instead, if its owner has one with the same idempotency key."""
        with self._database.writing() as session:
            key = job.idempotency_key
            if key is not None and (earlier := session.scalar(_with_key(key, [job.owner]))):
                return earlier
            session.add(job)
            session.flush()
            session.refresh(job)
            return job

    def get(self, clip_id: str) -> Job | None:
        with self._database.reading() as session:
            return session.scalar(select(Job).where(Job.id == clip_id).options(undefer(Job.result)))

    def with_key(self, idempotency_key: str, owners: Collection[str]) -> Job | None:
        with self._database.reading() as session:
            return session.scalar(_with_key(idempotency_key, owners))

    def page(
        self,
        owners: Collection[str] | None,
        statuses: list[ClipStatus],
        reference: str | None,
        before: int | None,
        limit: int,
    ) -> list[Job]:
        """Of these owners, or with None of all."""
        query = _of(owners, statuses, reference).order_by(Job.number.desc()).limit(limit)
        if before is not None:
            query = query.where(Job.number < before)
        with self._database.reading() as session:
            return list(session.scalars(query))

    def done(self, owners: Collection[str] | None, reference: str | None) -> Iterator[list[Job]]:
        """With their results, oldest first. No transaction is held between pages."""
        query = _of(owners, ["done"], reference).options(undefer(Job.result)).order_by(Job.number).limit(RESULTS_PAGE)
        after = 0
        while True:
            with self._database.reading() as session:
                page = list(session.scalars(query.where(Job.number > after)))
            if not page:
                return
            yield page
            after = page[-1].number

    def count_unfinished(self) -> int:
        with self._database.reading() as session:
            return session.scalar(select(func.count()).where(Job.status.in_(UNFINISHED))) or 0

    def start_next(self) -> Job | None:
        with self._database.writing() as session:
            job = session.scalar(select(Job).where(Job.status == "queued").order_by(Job.number).limit(1))
            if job:
                job.status = "running"
            return job

    def requeue_running(self, but: Collection[str] = ()) -> None:
        self._update((Job.status == "running") & Job.id.not_in(but), status="queued")

    def requeue_crashed(self, clip_id: str) -> None:
        self._update((Job.status == "running") & (Job.id == clip_id), status="queued", crashes=Job.crashes + 1)

    def finish(
        self,
        clip_id: str,
        status: ClipStatus,
        result: str | None = None,
        error: str | None = None,
        seen: Sequence[SeenInClip] = (),
    ) -> None:
        with self._database.writing() as session:
            job = session.scalar(select(Job).where(Job.id == clip_id, Job.status.in_(UNFINISHED)))
            if job is None:
                return
            job.status, job.result, job.error, job.finished_time = status, result, error, datetime.now(UTC)
            moments = [self._moments.add_of_clip(session, job, event) for event in seen]
            if isinstance(clip := job.with_result(job.clip(status == "done")), CaptionedClip):
                add_transcript(session, job, clip.transcript, clip.language or "")
            if status != "cancelled":
                enqueue(session, "clip.finished", clip)
        self._moments.index(moments)

    def delete(self, clip_id: str) -> None:
        with self._database.writing() as session:
            session.execute(delete(Job).where(Job.id == clip_id))
            session.execute(delete(StoredUtterance).where(StoredUtterance.clip_id == clip_id))
            numbers = self._moments.delete(session, Moment.clip_id == clip_id)
        self._moments.vectors.remove(numbers)
        self._database.erase_deleted()

    def with_originals(self) -> set[str]:
        with self._database.reading() as session:
            return set(session.scalars(select(Job.id).where(HAS_ORIGINAL)))

    def original_bytes(self) -> tuple[int, int]:
        """Of the originals that jobs still need, and of the others."""
        is_spare = Job.finished_time.is_not(None)
        query = select(is_spare, func.sum(Job.original_bytes)).where(HAS_ORIGINAL).group_by(is_spare)
        with self._database.reading() as session:
            totals = {spare: total or 0 for spare, total in session.execute(query)}
        return totals.get(False, 0), totals.get(True, 0)

    def oldest_spare_original(self, finished_before: datetime | None = None) -> Job | None:
        is_spare = Job.finished_time <= finished_before if finished_before else Job.finished_time.is_not(None)
        query = select(Job).where(HAS_ORIGINAL, is_spare).order_by(Job.finished_time)
        with self._database.reading() as session:
            return session.scalar(query.limit(1))

    def forget_original(self, clip_id: str) -> None:
        self._update(Job.id == clip_id, original_bytes=None)

    def _update(self, condition: ColumnElement[bool], **values: Any) -> None:
        with self._database.writing() as session:
            session.execute(update(Job).where(condition).values(**values))


def _of(owners: Collection[str] | None, statuses: list[ClipStatus], reference: str | None) -> Select[Job]:
    query = select(Job)
    if owners is not None:
        query = query.where(Job.owner.in_(owners))
    if statuses:
        query = query.where(Job.status.in_(statuses))
    return query if reference is None else query.where(Job.reference == reference)


def _with_key(idempotency_key: str, owners: Collection[str]) -> Select[Job]:
    return select(Job).where(Job.idempotency_key == idempotency_key, Job.owner.in_(owners))

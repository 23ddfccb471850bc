"""The HTTP routes for recorded clips."""

import asyncio
from collections.abc import Sequence
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Header, HTTPException, Query, Request, Response
from fastapi.responses import FileResponse, StreamingResponse
from starlette.requests import ClientDisconnect

from seesay.clips.queue import ClipQueue
from seesay.clips.results import Format, render
from seesay.fields import Track
from seesay.routes.access.grants import Grant
from seesay.routes.access.tokens import PRIVATE
from seesay.routes.parameters import Limit, Seq, allowed
from seesay.store.tables import Job
from seesay.subtitles.formats import MEDIA_TYPES
from seesay_client.clips import CaptionedClip, Clip, ClipPage, ClipRequest, ClipStatus, VideoResult

Uploader = Annotated[Grant, Depends(allowed("clips"))]


def clip_routes(queue: ClipQueue, blocked_words: Sequence[str] = ()) -> APIRouter:
    router = APIRouter(prefix="/clips", tags=["Clips"])

    def stored(grant: Uploader, clip_id: str) -> Job:
        if (job := queue.jobs.get(clip_id)) and (grant.role == "admin" or job.owner in grant.clip_owners):
            return job
        raise HTTPException(404, "There is no such clip.")

    @router.post("", status_code=202, openapi_extra=_upload_schema())
    async def upload(
        grant: Uploader,
        request: Request,
        response: Response,
        idempotency_key: Annotated[str | None, Header(max_length=255)] = None,
    ) -> Clip:
        try:
            job = await queue.intake.receive(request, idempotency_key, grant.clip_owners)
        except ClientDisconnect:
            raise HTTPException(400, "The upload broke off.") from None
        queue.note_added(job)
        response.headers["Location"] = f"clips/{job.id}"
        return queue.clip(job)

    @router.get("")
    def list_clips(
        grant: Uploader,
        status: Annotated[list[ClipStatus] | None, Query()] = None,
        reference: str | None = None,
        before: Seq = None,
        limit: Limit = 100,
    ) -> ClipPage:
        owners = None if grant.role == "admin" else grant.clip_owners
        jobs = queue.jobs.page(owners, status or [], reference, before, limit + 1)
        next_before = jobs[limit - 1].number if jobs[limit:] else None
        return ClipPage(clips=[queue.clip(job) for job in jobs[:limit]], next_before=next_before)

    @router.get(".jsonl", response_class=StreamingResponse)
    def export_clips(grant: Uploader, reference: str | None = None) -> StreamingResponse:
        """A line for each job that is done, with its result, oldest first."""
        pages = queue.jobs.done(None if grant.role == "admin" else grant.clip_owners, reference)
        lines = ("".join(f"{job.with_result(queue.clip(job)).model_dump_json()}\n" for job in page) for page in pages)
        headers = PRIVATE | {"Content-Disposition": 'attachment; filename="seesay-clips.jsonl"'}
        return StreamingResponse(lines, media_type="application/jsonl", headers=headers)

    @router.get("/{clip_id}")
    def get_clip(job: Annotated[Job, Depends(stored)]) -> CaptionedClip | Clip:
        return job.with_result(queue.clip(job))

    @router.get("/{clip_id}/captions.{kind}")
    def captions(
        job: Annotated[Job, Depends(stored)], kind: Literal["vtt", "srt", "json"], track: Track = "both"
    ) -> Response:
        if job.result is None:
            raise HTTPException(409, f"The clip has no captions: its status is {job.status}.")
        text = render(VideoResult.model_validate_json(job.result), Format(kind), blocked_words, track)
        return Response(text, media_type=MEDIA_TYPES.get(kind, "application/json"), headers=PRIVATE)

    @router.get("/{clip_id}/original")
    def original(job: Annotated[Job, Depends(stored)]) -> FileResponse:
        if job.original_bytes is None:
            raise HTTPException(410, "The uploaded file is no longer kept.")
        return FileResponse(queue.originals.path(job.id), media_type="application/octet-stream", headers=PRIVATE)

    @router.post("/{clip_id}/cancel")
    async def cancel(grant: Uploader, job: Annotated[Job, Depends(stored)]) -> Clip:
        await queue.cancel(job.id)
        job = await asyncio.to_thread(stored, grant, job.id)
        if job.status != "cancelled":
            raise HTTPException(409, f"It is too late to cancel the clip: its status is {job.status}.")
        return queue.clip(job)

    @router.delete("/{clip_id}", status_code=204)
    async def delete(job: Annotated[Job, Depends(stored)]) -> None:
        await queue.delete(job.id)

    return router


def _upload_schema() -> dict:
    """FastAPI would read a declared form whole, before it checked the token."""
    fields = {name: {"type": "string"} for name in ClipRequest.model_fields} | {"file": {"format": "binary"}}
    form = {"schema": {"type": "object", "required": ["file"], "properties": fields}}
    return {"requestBody": {"required": True, "content": {"multipart/form-data": form}}}

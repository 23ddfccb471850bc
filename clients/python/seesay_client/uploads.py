"""The client's side of recorded clips."""

import asyncio
import hashlib
import os
import re
import uuid
from collections.abc import AsyncGenerator, Callable
from pathlib import Path
from typing import Any
from urllib.parse import quote

import httpx

from seesay_client.clips import UNFINISHED, CaptionedClip, Clip, ClipPage, ClipStatus
from seesay_client.errors import ServiceError
from seesay_client.frames import InputError
from seesay_client.requests import Requests

POLL_S, MAX_KEY_LENGTH = 0.5, 255
HEADER_VALUE = re.compile(r"[!-~]+([ \t]+[!-~]+)*")


class Uploads(Requests):
    async def upload(
        self,
        path: str | os.PathLike[str],
        *,
        length: str = "short",
        top: int | None = None,
        reference: str | None = None,
        idempotency_key: str | None = None,
    ) -> Clip:
        """Returns once the clip is queued. While the queue or the quota is full, it waits for room."""
        given = {"length": length, "top": top, "reference": reference}
        fields = {name: str(value) for name, value in given.items() if value is not None}
        headers = {"Idempotency-Key": _as_header(idempotency_key or uuid.uuid4().hex)}
        try:
            file = await asyncio.to_thread(Path(path).open, "rb")
        except OSError as error:
            raise InputError(f"{path} cannot be read: {error.strerror}.") from None
        with file:
            files = {"file": (os.fsencode(Path(path).name).decode(errors="replace"), file)}
            return _parsed(await self._request("POST", "/clips", data=fields, files=files, headers=headers))

    async def caption_clip(
        self, path: str | os.PathLike[str], *, on_progress: Callable[[Clip], None] | None = None, **options: Any
    ) -> CaptionedClip:
        """Uploads a file, with `upload`'s options, and waits for its result."""
        return await self.wait((await self.upload(path, **options)).id, on_progress)

    async def wait(self, clip_id: str, on_progress: Callable[[Clip], None] | None = None) -> CaptionedClip:
        while (clip := await self.clip(clip_id)).status in UNFINISHED:
            if on_progress:
                on_progress(clip)
            await asyncio.sleep(POLL_S)
        if not isinstance(clip, CaptionedClip):
            raise ServiceError(clip.error or f"The clip {clip.source} was cancelled.")
        return clip

    async def clip(self, clip_id: str) -> Clip:
        """A CaptionedClip if it is done."""
        return _parsed(await self._request("GET", f"/clips/{quote(clip_id, safe='')}"))

    async def clips(self, status: ClipStatus | None = None, reference: str | None = None) -> AsyncGenerator[Clip]:
        """Newest first, without their results."""
        query: dict[str, Any] = {"status": status, "reference": reference, "limit": 1000}
        while True:
            given = {name: value for name, value in query.items() if value is not None}
            page = ClipPage.model_validate((await self._request("GET", "/clips", params=given)).json())
            for clip in page.clips:
                yield clip
            if page.next_before is None:
                return
            query["before"] = page.next_before

    async def cancel(self, clip_id: str) -> Clip:
        return _parsed(await self._request("POST", f"/clips/{quote(clip_id, safe='')}/cancel"))

    async def delete(self, clip_id: str) -> None:
        await self._request("DELETE", f"/clips/{quote(clip_id, safe='')}")


def _as_header(key: str) -> str:
    """A key may be a file's path, which a header cannot always hold."""
    fits = len(key) <= MAX_KEY_LENGTH and HEADER_VALUE.fullmatch(key)
    return key if fits else hashlib.sha256(key.encode(errors="surrogatepass")).hexdigest()


def _parsed(response: httpx.Response) -> Clip:
    fields = response.json()
    return (CaptionedClip if "events" in fields else Clip).model_validate(fields)

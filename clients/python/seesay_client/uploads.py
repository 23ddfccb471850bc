"""The client's side of recorded clips."""

import asyncio
import os
import uuid
from collections.abc import AsyncGenerator, Callable
from pathlib import Path
from typing import Any
from urllib.parse import quote

import httpx
from tenacity import (
    AsyncRetrying,
    RetryCallState,
    retry_if_exception,
    retry_if_result,
    stop_after_attempt,
    wait_exponential,
)

from seesay_client.clips import UNFINISHED, CaptionedClip, Clip, ClipPage, ClipStatus
from seesay_client.errors import ServiceError
from seesay_client.frames import InputError

POLL_S = 0.5
ANSWER_TIMEOUT_S = 120
# A service that has answered before gets about two minutes to come back from a restart.
RESTART_TRIES = 16
LONGEST_WAIT_S = 300


class Uploads:
    def __init__(self, url: str, headers: dict[str, str]) -> None:
        self._url, self._headers, self._has_answered = url, headers, False
        self._tls = httpx.create_ssl_context()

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
        headers = {"Idempotency-Key": idempotency_key or uuid.uuid4().hex}
        try:
            file = await asyncio.to_thread(Path(path).open, "rb")
        except OSError as error:
            raise InputError(f"{path} cannot be read: {error.strerror}.") from None
        with file:
            files = {"file": (os.fsencode(Path(path).name).decode(errors="replace"), file)}
            return _parsed(await self._request("POST", "", data=fields, files=files, headers=headers))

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
        return _parsed(await self._request("GET", f"/{quote(clip_id, safe='')}"))

    async def clips(self, status: ClipStatus | None = None, reference: str | None = None) -> AsyncGenerator[Clip]:
        """Newest first, without their results."""
        query: dict[str, Any] = {"status": status, "reference": reference, "limit": 1000}
        while True:
            given = {name: value for name, value in query.items() if value is not None}
            page = ClipPage.model_validate((await self._request("GET", "", params=given)).json())
            for clip in page.clips:
                yield clip
            if page.next_before is None:
                return
            query["before"] = page.next_before

    async def cancel(self, clip_id: str) -> Clip:
        return _parsed(await self._request("POST", f"/{quote(clip_id, safe='')}/cancel"))

    async def delete(self, clip_id: str) -> None:
        await self._request("DELETE", f"/{quote(clip_id, safe='')}")

    async def _request(self, method: str, path: str, **arguments: Any) -> httpx.Response:
        through_restarts = AsyncRetrying(
            retry=retry_if_exception(lambda error: self._has_answered and isinstance(error, httpx.TransportError)),
            stop=stop_after_attempt(RESTART_TRIES),
            wait=wait_exponential(max=10),
            reraise=True,
        )
        until_there_is_room = AsyncRetrying(
            retry=retry_if_result(lambda response: response.status_code == httpx.codes.TOO_MANY_REQUESTS),
            wait=_wait_for_room,
        )

        async def send() -> httpx.Response:
            async with httpx.AsyncClient(headers=self._headers, timeout=ANSWER_TIMEOUT_S, verify=self._tls) as http:
                response = await http.request(method, f"{self._url}/v1/clips{path}", **arguments)
            self._has_answered = True
            return response

        try:
            response: httpx.Response = await until_there_is_room(through_restarts.wraps(send))
        except httpx.TransportError as error:
            raise ServiceError(f"No service answers at {self._url}: {error}") from error
        if not response.is_success:
            raise ServiceError(f"The service answered {response.status_code}: {response.text}")
        return response


def _wait_for_room(state: RetryCallState) -> float:
    """Each try sends the whole file, so they come ever less often."""
    assert state.outcome is not None
    asked_s = float(state.outcome.result().headers.get("retry-after", 1))
    return max(asked_s, min(asked_s * state.attempt_number, LONGEST_WAIT_S))


def _parsed(response: httpx.Response) -> Clip:
    fields = response.json()
    return (CaptionedClip if "events" in fields else Clip).model_validate(fields)

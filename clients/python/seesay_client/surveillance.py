"""The client's side of cameras and history."""

from collections.abc import AsyncGenerator, Sequence
from datetime import datetime
from typing import Any, TypeVar
from urllib.parse import quote

from seesay_client.history import ClipEvent, EventPage, PastEvent, Utterance, UtterancePage
from seesay_client.requests import Requests

Page = TypeVar("Page", EventPage, UtterancePage)


class Surveillance(Requests):
    async def add_camera(self, name: str, url: str, **settings: Any) -> None:
        """The settings are `username`, `password`, `transport`, `verify_tls`, `zones`, `speech` and the like."""
        await self._request("PUT", f"/streams/{quote(name, safe='')}", json={"url": url, **settings})

    async def remove_stream(self, name: str) -> None:
        await self._request("DELETE", f"/streams/{quote(name, safe='')}")

    async def events(
        self, q: str = "", streams: Sequence[str] = (), since: datetime | None = None, until: datetime | None = None
    ) -> AsyncGenerator[PastEvent | ClipEvent]:
        """The last to end first or, with `q`, the best first. A time without a zone is this machine's."""
        async for page in self._pages("/events", EventPage, q, streams, since, until):
            if q and not page.events:  # only speech is left
                return
            for event in page.events:
                yield event

    async def utterances(
        self, q: str = "", streams: Sequence[str] = (), since: datetime | None = None, until: datetime | None = None
    ) -> AsyncGenerator[Utterance]:
        """What was said on cameras, the last to end first. With `q`, where its words were said, in clips too."""
        async for page in self._pages("/utterances", UtterancePage, q, streams, since, until):
            for utterance in page.utterances:
                yield utterance

    async def correct(self, event_id: str, text: str) -> PastEvent:
        answer = await self._request("PATCH", f"/events/{quote(event_id, safe='')}", json={"text": text})
        return PastEvent.model_validate(answer.json())

    async def _pages(
        self,
        path: str,
        kind: type[Page],
        q: str,
        streams: Sequence[str],
        since: datetime | None,
        until: datetime | None,
    ) -> AsyncGenerator[Page]:
        times = {name: time.astimezone().isoformat() for name, time in (("since", since), ("until", until)) if time}
        query: dict[str, Any] = {"q": q, "stream": streams, **times}
        while True:
            page = kind.model_validate((await self._request("GET", path, params=query)).json())
            yield page
            if page.next_before is None and page.next_offset is None:
                return
            query |= {"offset": page.next_offset} if page.next_offset else {"before": page.next_before}

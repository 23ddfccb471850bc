"""Asks a larger model, behind an OpenAI-compatible server, to reword final captions and digests."""

import asyncio
import logging
import re
from base64 import b64encode
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, Literal

import httpx
from sqlalchemy.exc import OperationalError

from seesay.fields import one_line
from seesay.settings import Settings
from seesay.store.store import Store
from seesay.store.tables import Event, Picture
from seesay.streams.feed import Feed
from seesay_client.address import parse_address
from seesay_client.history import Digest, not_examined
from seesay_client.messages import EventEnd, RewriterState
from seesay_client.proxy_routing import ProxyTransport, UnusableProxy
from seesay_models.captions.queries import tells_of

log = logging.getLogger(__name__)

AT_ONCE, MOST_WAITING = 2, 32
MAX_CAPTION_CHARACTERS, MAX_DIGEST_CHARACTERS = 500, 12_000
# Room for a model that thinks aloud first.
MAX_TOKENS = 1500
CAPTION_PROMPT = (
    "This is the key frame of an event on a camera. A small model that watched the whole event wrote: {text}\n"
    "Say what happened in one short sentence in {language}. Correct the draft where the picture shows it to be wrong,"
    " and add only what is plainly visible. Answer with the sentence alone."
)
DIGEST_PROMPT = (
    "Below is a log of what some cameras saw. Sum it up for their operator in a few sentences in {language}, with"
    " any alerts, falls, fights and fires first. Keep the cameras' names and the times, and add nothing.\n\n{text}"
)

Reword = Callable[[str, str, Literal["model"]], Awaitable[None]]
"""Takes an event's id, its new text, and who worded that."""


class Rewriter:
    """Whatever goes wrong, the built-in wording stands, and `state` says why."""

    def __init__(self, settings: Settings, store: Store, feed: Feed, reword: Reword) -> None:
        assert settings.rewriter_url
        self.state: RewriterState = "ok"
        self.waiting: asyncio.Queue[str] = asyncio.Queue()
        self._settings, self._store, self._feed, self._reword = settings, store, feed, reword
        key = settings.rewriter_api_key
        self._http = httpx.AsyncClient(
            base_url=parse_address(settings.rewriter_url.get_secret_value()).whole,
            headers={"Authorization": f"Bearer {key.get_secret_value()}"} if key else {},
            timeout=None,
            transport=ProxyTransport(),
        )

    async def run(self) -> None:
        async with self._http, asyncio.TaskGroup() as tasks:
            tasks.create_task(self._call("GET", "models"))
            for _ in range(AT_ONCE):
                tasks.create_task(self._reword_events())
            async for message in self._feed.follow_always():
                if isinstance(message, EventEnd) and message.examined:
                    if self.waiting.qsize() >= MOST_WAITING:
                        self.waiting.get_nowait()
                        self._note("slow", "It is so far behind that the oldest events are passed over.")
                    self.waiting.put_nowait(message.event_id)

    async def reword_digest(self, digest: Digest, language: str | None) -> Digest:
        if not digest.streams or len(digest.text) > MAX_DIGEST_CHARACTERS:
            return digest
        language = language or self._settings.rewriter_language
        text = await self._ask(DIGEST_PROMPT.format(text=digest.text, language=language))
        if not text:
            return digest
        # A summary would leave these out, or pass them off as quiet.
        gaps = [f"{one.stream}: {not_examined(one.unexamined.count)}" for one in digest.streams if one.unexamined]
        return digest.model_copy(update={"text": "\n".join([text, *gaps]), "worded_by": "model"})

    async def _reword_events(self) -> None:
        while True:
            event_id = await self.waiting.get()
            with suppress(OperationalError):
                await self._reword_event(event_id)

    async def _reword_event(self, event_id: str) -> None:
        event = await asyncio.to_thread(self._store.get, Event, event_id)
        picture = await asyncio.to_thread(self._store.get, Picture, event_id)
        if not event or not picture or event.worded_by != "seesay":
            return
        prompt = CAPTION_PROMPT.format(text=event.text, language=self._settings.rewriter_language)
        image = {"url": f"data:image/jpeg;base64,{b64encode(picture.jpeg).decode()}"}
        text = await self._ask([{"type": "image_url", "image_url": image}, {"type": "text", "text": prompt}])
        if len(text) > MAX_CAPTION_CHARACTERS:
            self._note("down", "It answers with more than a sentence.")
        elif text := self._with_incidents(str(one_line(text)), event):
            await self._reword(event_id, text, "model")

    def _with_incidents(self, text: str, event: Event) -> str:
        """Empty if it drops one. Only English can be checked, so another language follows Seesay's own sentence."""
        if not text or tells_of(text, event.incidents):
            return text
        return "" if "english" in self._settings.rewriter_language.lower() else f"{event.text} {text}"

    async def _ask(self, content: object) -> str:
        """Empty if there is no answer."""
        messages = [{"role": "user", "content": content}]
        request = {"model": self._settings.rewriter_model, "messages": messages, "max_tokens": MAX_TOKENS}
        match await self._call("POST", "chat/completions", json=request):
            case None:
                return ""
            case {"choices": [{"message": {"content": str(answer)}} as choice, *_]}:
                text = re.sub(r"^.*</think>", "", answer, flags=re.DOTALL).strip().encode(errors="replace").decode()
                if text and choice.get("finish_reason") != "length":
                    return text
        self._note("down", "Its answer holds no finished text.")
        return ""

    async def _call(self, method: str, path: str, **arguments: Any) -> Any:
        try:
            async with asyncio.timeout(self._settings.rewriter_timeout_s):
                answer = (await self._http.request(method, path, **arguments)).raise_for_status().json()
        except TimeoutError:
            self._note("slow", f"It did not answer within {self._settings.rewriter_timeout_s:g} s.")
        except httpx.HTTPStatusError as error:
            self._note("down", f"It answered {error.response.status_code}.")
        except UnusableProxy as error:
            self._note("down", str(error))
        except Exception as error:  # httpx lets some of ssl's through
            self._note("down", f"It cannot be reached, or sends no JSON ({type(error).__name__}).")
        else:
            if self.waiting.qsize() < MOST_WAITING // 2:
                self._note("ok", None)
            return answer
        return None

    def _note(self, state: RewriterState, reason: str | None) -> None:
        if state != self.state:
            log.warning("The larger model's state changed.", extra={"state": state, "reason": reason})
        self.state = state

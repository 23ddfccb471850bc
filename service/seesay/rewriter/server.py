"""Requests to the server, and how it stands."""

import asyncio
import logging
from base64 import b64encode
from collections.abc import Callable, Sequence
from typing import Any

import httpx
import openai

from seesay.fields import one_line
from seesay.retry_after import retry_after_s
from seesay.rewriter.turns import Turns, Urgency
from seesay.settings import Settings
from seesay_client.address import parse_address
from seesay_client.messages import RewriterState
from seesay_client.proxy_routing import ProxyTransport, UnusableProxy
from seesay_models.captions.description import without_thinking

log = logging.getLogger(__name__)

# Room for a model that thinks aloud first.
MAX_TOKENS = 1500
# Ollama gives up loading a model when the last client hangs up, and takes up to this long.
LOADING_S = 300.0
RATE_LIMITED_TRIES, USUAL_PAUSE_S, LONGEST_PAUSE_S = 3, 2.0, 300.0
MAX_ERROR_CHARACTERS = 300
# The library would add those that the environment holds for OpenAI.
SENT_HEADERS = ("accept", "authorization", "content-type", "user-agent")
NO_THINKING = {"reasoning_effort": "none"}

Question = Callable[[int], tuple[Sequence[bytes], str]]
"""Given the most pictures that it may have, gives its JPEGs and its text."""


class _NoText(Exception):
    def __init__(self, *, has_thought: bool) -> None:
        super().__init__("Its answer holds no finished text" + ", since it spent its tokens on thinking" * has_thought)
        self.has_thought = has_thought


class ModelServer:
    """Whatever goes wrong, the answer is empty, and `state` and `problem` say why."""

    def __init__(self, settings: Settings) -> None:
        assert settings.rewriter_url and settings.rewriter_model
        self.state: RewriterState = "ok"
        self.problem: str | None = None
        self.turns, self.pictures_sent = Turns(settings.rewriter_concurrency), 0
        self._model, self._timeout_s = settings.rewriter_model, settings.rewriter_timeout_s
        self._fields, self._most_pictures = settings.rewriter_request_fields, settings.rewriter_max_images
        if "max_tokens" not in self._fields:
            self._fields = {"max_completion_tokens": MAX_TOKENS} | self._fields
        address = parse_address(settings.rewriter_url.get_secret_value())
        key = settings.rewriter_api_key.get_secret_value() if settings.rewriter_api_key else None
        self._secrets = [secret for secret in (key, address.password) if secret]
        self._client = openai.AsyncOpenAI(
            base_url=address.whole,
            api_key=key or "none",  # or the library would send this server the environment's key for OpenAI
            timeout=LOADING_S + self._timeout_s,
            max_retries=0,
            http_client=httpx.AsyncClient(transport=ProxyTransport()),  # type: ignore[arg-type]
        )
        self._headers = {name: openai.omit for name in self._client.default_headers if name.lower() not in SENT_HEADERS}
        self._overdue: asyncio.Task[str] | None = None

    async def aclose(self) -> None:
        if self._overdue:
            self._overdue.cancel()
        await self._client.close()

    async def check(self) -> None:
        try:
            await self._client.models.with_raw_response.list(timeout=self._timeout_s, extra_headers=self._headers)
        except Exception as error:
            self.note("down", self._explained(error))

    async def ask(self, question: Question, urgency: Urgency) -> str:
        for _ in range(RATE_LIMITED_TRIES):
            if not await self.turns.take(urgency):
                self.note("slow", "It is so far behind that the least urgent events are passed over.")
                break
            try:
                answer = await self._in_time(question)
            except TimeoutError:
                self.note("slow", f"It did not answer within {self._timeout_s:g} s.")
            except openai.RateLimitError as error:
                self.note("slow", self._explained(error))
                continue
            except Exception as error:  # httpx lets some of ssl's through
                self.note("down", self._explained(error))
            else:
                self.note("ok", None)
                return answer
            break
        return ""

    def note(self, state: RewriterState, problem: str | None) -> None:
        if state != self.state:
            log.warning("The larger model's state changed.", extra={"state": state, "reason": problem})
        self.state, self.problem = state, problem

    async def _in_time(self, question: Question) -> str:
        """One request that nobody waits for any more stays open, without a turn."""
        request = asyncio.create_task(self._adapting(question))
        request.add_done_callback(lambda _: request.cancelled() or request.exception())
        try:
            return await asyncio.wait_for(asyncio.shield(request), self._timeout_s)
        except openai.RateLimitError as error:
            headers = error.response.headers
            self.turns.pause(
                min(LONGEST_PAUSE_S, retry_after_s(headers)) if "retry-after" in headers else USUAL_PAUSE_S
            )
            raise
        finally:
            self.turns.give_back()
            if self._overdue and not self._overdue.done():
                request.cancel()
            elif not request.done():
                self._overdue = request
                asyncio.get_running_loop().call_later(LOADING_S, request.cancel)

    async def _adapting(self, question: Question) -> str:
        """With fewer pictures, or without thinking, if that is what it takes. What works is kept."""
        most_pictures, fields = self._most_pictures, self._fields
        while True:
            jpegs, text = question(most_pictures)
            try:
                answer = await self._request(jpegs, text, fields)
            except openai.BadRequestError as error:
                if len(jpegs) <= 1 or "image" not in error.response.text.lower():
                    raise
                most_pictures = len(jpegs) - 1
            except _NoText as error:
                if not error.has_thought or NO_THINKING.keys() & fields:
                    raise
                fields = fields | NO_THINKING
            else:
                self._most_pictures, self._fields = min(most_pictures, self._most_pictures), self._fields | fields
                return answer

    async def _request(self, jpegs: Sequence[bytes], text: str, fields: dict[str, Any]) -> str:
        urls = (f"data:image/jpeg;base64,{b64encode(jpeg).decode()}" for jpeg in jpegs)
        parts: Any = [
            *({"type": "image_url", "image_url": {"url": url}} for url in urls),
            {"type": "text", "text": text},
        ]
        self.pictures_sent += len(jpegs)
        response = await self._client.chat.completions.with_raw_response.create(
            model=self._model,
            messages=[{"role": "user", "content": parts if jpegs else text}],
            extra_body=fields,
            extra_headers=self._headers,
        )
        match response.http_response.json():
            case {"choices": [{"message": dict(message)} as choice, *_]}:
                content = message["content"] if isinstance(message.get("content"), str) else ""
                if (answer := without_thinking(content)) and choice.get("finish_reason") != "length":
                    return answer
                thoughts = message.get("reasoning") or message.get("reasoning_content") or "<think>" in content
                raise _NoText(has_thought=bool(thoughts))
        raise _NoText(has_thought=False)

    def _explained(self, error: Exception) -> str:
        cause = error.__cause__ if isinstance(error, openai.APIConnectionError) and error.__cause__ else error
        if isinstance(cause, UnusableProxy | _NoText):
            return f"{str(cause).rstrip('.')}."
        if not isinstance(error, openai.APIStatusError):
            return f"It cannot be reached, or sends no JSON ({type(cause).__name__})."
        said = str(error.body.get("message", error.body) if isinstance(error.body, dict) else error.body or "")
        for secret in self._secrets:
            said = said.replace(secret, "***")
        said = str(one_line(said.encode(errors="replace").decode()))[:MAX_ERROR_CHARACTERS]
        return f"It answered {error.status_code}{f': {said}' if said else '.'}"

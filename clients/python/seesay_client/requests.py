"""HTTP requests that wait for room, and for a service that restarts."""

from typing import Any

import httpx
from tenacity import (
    AsyncRetrying,
    RetryCallState,
    retry_if_exception,
    retry_if_result,
    stop_after_attempt,
    wait_exponential,
)

from seesay_client.errors import ServiceError
from seesay_client.proxy_routing import ProxyTransport

ANSWER_TIMEOUT_S = 120
# A service that has answered before gets about two minutes to come back from a restart.
RESTART_TRIES = 16
LONGEST_WAIT_S = 300


class Requests:
    def __init__(self, url: str, headers: dict[str, str]) -> None:
        self._url, self._headers, self._has_answered = url, headers, False
        self._tls = httpx.create_ssl_context()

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
            transport = ProxyTransport(self._tls)
            async with httpx.AsyncClient(headers=self._headers, timeout=ANSWER_TIMEOUT_S, transport=transport) as http:
                response = await http.request(method, f"{self._url}/v1{path}", **arguments)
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

"""Fetches from a camera over HTTP. Nothing that it answers can lead to a local file or an unverified server."""

import ssl
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import NamedTuple

import httpx

from seesay_client.address import Address
from seesay_client.frames import InputError
from seesay_client.login import Challenge, Login, parse_challenges

MOST_REQUESTS_FOR_ONE_REPLY = 20
# What a camera means when it answers 401 and names no kind of login.
UNSTATED_CHALLENGE = Challenge("basic", {})


class Reply(NamedTuple):
    url: httpx.URL
    """After any redirects."""
    media_type: str
    chunks: Iterator[bytes]


class WebCamera:
    def __init__(self, address: Address, tls: ssl.SSLContext, timeout_s: float) -> None:
        self.address, self.timeout_s, self._login = address, timeout_s, Login(address)
        # A proxy in the environment is the way to the internet, and would not reach a camera.
        self._http = httpx.Client(verify=tls, timeout=timeout_s, trust_env=False)

    def close(self) -> None:
        self._http.close()

    @contextmanager
    def get(self, url: str, headers: dict[str, str] | None = None) -> Iterator[Reply]:
        with self._failures_named():
            response = self._send(httpx.URL(url), headers or {})

        def chunks() -> Iterator[bytes]:
            with self._failures_named():
                yield from response.iter_bytes()

        with closing(response):
            if not response.is_success:
                raise self._failure(response)
            media_type = response.headers.get("content-type", "").partition(";")[0].strip().lower()
            yield Reply(response.url, media_type, chunks())

    def _send(self, url: httpx.URL, headers: dict[str, str]) -> httpx.Response:
        """The password goes only to the camera's own host, and in the way that it asks for."""
        was_challenged = False
        for _ in range(MOST_REQUESTS_FOR_ONE_REPLY):
            request = self._http.build_request("GET", url, headers=headers)
            if self._is_own(url) and (login := self._login.authorization("GET", url.raw_path.decode())):
                request.headers.encoding = "utf-8"
                request.headers["Authorization"] = login
            response = self._http.send(request, stream=True)
            if response.next_request:
                url, was_challenged = response.next_request.url, False
            elif response.status_code == httpx.codes.UNAUTHORIZED and self._is_own(url) and not was_challenged:
                challenges = parse_challenges(response.headers.get_list("www-authenticate"))
                was_challenged = self._login.accept(challenges or [UNSTATED_CHALLENGE])
                if not was_challenged:
                    return response
            else:
                return response
            response.close()
        raise InputError(f"{self.address.public} redirects without end.")

    def _is_own(self, url: httpx.URL) -> bool:
        """A camera that was named with HTTPS is not itself over HTTP."""
        own = httpx.URL(self.address.public)
        return url.netloc == own.netloc and url.scheme in (own.scheme, "https")

    def _failure(self, response: httpx.Response) -> InputError:
        if not self._is_own(response.url):
            return InputError(f"{self.address.public} leads to another server, which answered {response.status_code}.")
        if response.status_code in (httpx.codes.UNAUTHORIZED, httpx.codes.FORBIDDEN):
            return self._login.refusal()
        return InputError(f"{self.address.public} answered {response.status_code}.")

    @contextmanager
    def _failures_named(self) -> Iterator[None]:
        try:
            yield
        except (httpx.UnsupportedProtocol, httpx.InvalidURL):
            raise InputError(f"{self.address.public} names something other than plain HTTP or HTTPS.") from None
        except httpx.HTTPError as error:
            # Only these errors' own words are sure not to repeat the address.
            reason = error if isinstance(error, httpx.NetworkError | httpx.TimeoutException) else "it broke off"
            raise InputError(f"{self.address.public} cannot be reached: {reason}.") from None

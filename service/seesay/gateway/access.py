"""Who may use the API: the bearer of the admin token, or a browser that was signed in with it."""

import hmac
import secrets
from collections.abc import Collection
from urllib.parse import urlsplit

from fastapi import HTTPException, Response
from fastapi.requests import HTTPConnection

COOKIE_LIFETIME_S = 30 * 24 * 3600
# For a client's own bytes: a browser must never take them for a page, nor keep a copy.
PRIVATE = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}


class Access:
    def __init__(self, token: str, allowed_origins: Collection[str]) -> None:
        self._token, self._allowed_origins = token, allowed_origins
        self._cookie = hmac.new(token.encode(), b"browser session", "sha256").hexdigest()
        self.sign_in_code: str | None = secrets.token_urlsafe(24)

    def require(self, connection: HTTPConnection) -> None:
        scheme, _, offered = connection.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer" and _same(offered.strip(), self._token):
            return
        if not _same(connection.cookies.get(_cookie_name(connection), ""), self._cookie):
            advice = "Send the admin token in the header `Authorization: Bearer TOKEN`."
            raise HTTPException(401, advice, {"WWW-Authenticate": "Bearer"})
        if not self._is_own_page(connection):
            raise HTTPException(403, "Another site's page cannot use this browser's sign-in.")

    def sign_in(self, secret: str, connection: HTTPConnection, response: Response) -> None:
        """The secret is the admin token or, once, the code of the start-up link."""
        if self.sign_in_code and _same(secret, self.sign_in_code):
            self.sign_in_code = None
        elif not _same(secret, self._token):
            raise HTTPException(401, "That is not the admin token, or the link has been used.")
        secure = connection.url.scheme == "https"
        response.set_cookie(
            _cookie_name(connection),
            self._cookie,
            COOKIE_LIFETIME_S,
            secure=secure,
            httponly=True,
            samesite="strict",
        )

    def _is_own_page(self, connection: HTTPConnection) -> bool:
        if origin := connection.headers.get("origin"):
            return urlsplit(origin).netloc == connection.headers.get("host") or origin in self._allowed_origins
        return connection.headers.get("sec-fetch-site", "none") in ("same-origin", "none")


def _cookie_name(connection: HTTPConnection) -> str:
    """Browsers share a host's cookies between its ports, where other Seesay services may run."""
    return f"seesay-{connection.url.port or 'web'}"


def _same(offered: str, secret: str) -> bool:
    return hmac.compare_digest(offered.encode(errors="replace"), secret.encode())

"""Who is asking, and what they may see."""

import asyncio
import hashlib
import hmac
import secrets
from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

from fastapi import HTTPException, Response
from fastapi.requests import HTTPConnection

from seesay.errors import Refused
from seesay.store.store import Store
from seesay.store.tables import Token

Role = Literal["admin", "clips", "push", "view"]

COOKIE_LIFETIME_S = 30 * 24 * 3600
LIMITED_ROLES = ("push", "view")
# For a client's own bytes: a browser must never take them for a page, nor keep a copy.
PRIVATE = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}


@dataclass
class Grant:
    name: str | None
    """None for the service's own admin token."""
    role: str
    streams: Collection[str] = ()
    is_revoked: bool = False

    def covers(self, stream: str | None) -> bool:
        """What belongs to no stream is a clip's."""
        return self.role == "admin" or stream in self.streams

    def within(self, streams: Collection[str]) -> Collection[str]:
        """The streams that are asked for or, if none is, all that it may see. For an admin, none means all."""
        if not all(map(self.covers, streams)):
            raise Refused(403, "This token does not cover that stream.")
        return streams or self.streams


class Access:
    def __init__(self, admin_token: str, allowed_origins: Collection[str], store: Store) -> None:
        self._key, self._allowed_origins, self._store = admin_token.encode(), allowed_origins, store
        self.sign_in_code: str | None = secrets.token_urlsafe(24)
        self._admin_digest = _digest(admin_token)
        self._grants = {self._admin_digest: Grant(None, "admin")}
        self._grants |= {row.sha256: Grant(row.name, row.role, row.streams) for row in store.all(Token)}
        self._cookies = {_digest(self._cookie(digest)): digest for digest in self._grants}
        self._changing = asyncio.Lock()

    def grant_of(self, connection: HTTPConnection) -> Grant:
        scheme, _, offered = connection.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            return self._known(_digest(offered.strip()))
        if (in_address := connection.query_params.get("token")) is not None:
            grant = self._known(_digest(in_address))
            if grant.role not in LIMITED_ROLES:
                raise _unknown("Only a view or push token may stand in an address.")
            origin = connection.headers.get("origin")
            if origin and not _is_own_page(connection) and not {origin, "*"} & {*self._allowed_origins}:
                raise Refused(403, "This page's origin is not in allowed_origins.")
            return grant
        grant = self._known(self._cookies.get(_digest(connection.cookies.get(_cookie_name(connection), ""))))
        _check_own_page(connection)
        return grant

    def sign_in(self, secret: str, connection: HTTPConnection, response: Response) -> None:
        """The secret is a token or, once, the code of the start-up link."""
        _check_own_page(connection)
        digest = _digest(secret)
        if self.sign_in_code and digest == _digest(self.sign_in_code):
            self.sign_in_code, digest = None, self._admin_digest
        if digest not in self._grants:
            raise Refused(401, "That is no token of this service, or the link has been used.")
        if self._grants[digest].role == "push":
            raise Refused(403, "A push token cannot open the dashboard.")
        name, secure = _cookie_name(connection), connection.url.scheme == "https"
        response.set_cookie(
            name, self._cookie(digest), COOKIE_LIFETIME_S, secure=secure, httponly=True, samesite="strict"
        )

    def sign_out(self, connection: HTTPConnection, response: Response) -> None:
        _check_own_page(connection)
        response.delete_cookie(_cookie_name(connection))

    async def issue(self, name: str, role: Role, streams: list[str]) -> tuple[Token, str]:
        """Returns the token itself too, which is not kept."""
        async with self._changing:
            if any(grant.name == name for grant in self._grants.values()):
                raise Refused(409, f"There is a token named {name} already.")
            secret = f"seesay_{secrets.token_urlsafe(32)}"
            row = Token(name=name, sha256=_digest(secret), role=role, streams=streams, created_time=datetime.now(UTC))
            await asyncio.to_thread(self._store.put, row)
            self._grants[row.sha256] = Grant(name, role, streams)
            self._cookies[_digest(self._cookie(row.sha256))] = row.sha256
            return row, secret

    async def revoke(self, name: str) -> None:
        async with self._changing:
            digest = next((digest for digest, grant in self._grants.items() if grant.name == name), None)
            if digest is None:
                raise Refused(404, f"There is no token named {name}.")
            await asyncio.to_thread(self._store.delete, Token, Token.name == name)
            self._grants.pop(digest).is_revoked = True
            del self._cookies[_digest(self._cookie(digest))]

    def _known(self, digest: str | None) -> Grant:
        if digest is None or digest not in self._grants:
            raise _unknown("The token is missing or unknown. Send it as `Authorization: Bearer TOKEN`.")
        return self._grants[digest]

    def _cookie(self, digest: str) -> str:
        return hmac.new(self._key, digest.encode(), "sha256").hexdigest()


def _unknown(advice: str) -> HTTPException:
    return HTTPException(401, advice, {"WWW-Authenticate": "Bearer"})


def _check_own_page(connection: HTTPConnection) -> None:
    if not _is_own_page(connection):
        raise Refused(403, "Another site's page cannot use this browser's sign-in.")


def _is_own_page(connection: HTTPConnection) -> bool:
    if origin := connection.headers.get("origin"):
        return origin.partition("://")[2] == connection.headers.get("host")
    return connection.headers.get("sec-fetch-site", "none") in ("same-origin", "none")


def _cookie_name(connection: HTTPConnection) -> str:
    """Browsers share a host's cookies between its ports, where other Seesay services may run."""
    return f"seesay-{connection.url.port or 'web'}"


def _digest(secret: str) -> str:
    """Secrets are looked up by it, so the time that a comparison takes tells nothing about them."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()

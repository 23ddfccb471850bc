"""The tokens, and who is asking."""

import asyncio
import secrets
from collections.abc import Collection
from datetime import UTC, datetime

from fastapi import HTTPException, Response
from fastapi.requests import HTTPConnection
from sqlalchemy import delete, update

from seesay.errors import Refused
from seesay.routes.access.grants import LIMITED_ROLES, Grant, Role
from seesay.routes.access.origins import is_own_page
from seesay.routes.access.sign_ins import FOREIGN_PAGE, SignIns, digest_of
from seesay.store.store import Store
from seesay.store.tables import SignIn, Token

# For a client's own bytes: a browser must never take them for a page, nor keep a copy.
PRIVATE = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}


class Access:
    def __init__(self, admin_token: str, allowed_origins: Collection[str], store: Store) -> None:
        self._allowed_origins, self._store = allowed_origins, store
        self.sign_in_code: str | None = secrets.token_urlsafe(24)
        self._admin_digest = digest_of(admin_token)
        self._grants = {self._admin_digest: Grant(None, "admin")}
        self._grants |= {row.sha256: Grant.of(row) for row in store.all(Token)}
        self._sign_ins = SignIns(store, admin_token, self._grants.values())
        self._changing = asyncio.Lock()

    def grant_of(self, connection: HTTPConnection) -> Grant:
        scheme, _, offered = connection.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            return _known(self._grants.get(digest_of(offered.strip())))
        if (in_address := connection.query_params.get("token")) is None:
            return _known(self._sign_ins.grant_of(connection))
        grant = _known(self._grants.get(digest_of(in_address)))
        if grant.role not in LIMITED_ROLES:
            raise _unknown("Only a play, view or push token may stand in an address.")
        origin = connection.headers.get("origin")
        is_allowed = not origin or {origin, "*"} & {*self._allowed_origins}
        # The overlay has no sign-in to tell its port by, and what it shows is public.
        if not is_allowed and not is_own_page(connection, needs_port=grant.role != "play"):
            raise Refused(403, "This page's origin is not in allowed_origins.")
        return grant

    async def sign_in(self, secret: str, connection: HTTPConnection, response: Response) -> None:
        """The secret is a token or, once, the code of the start-up link."""
        if not is_own_page(connection, needs_port=False):  # a sign-in serves only the origin that made it
            raise Refused(403, FOREIGN_PAGE)
        digest = digest_of(secret)
        if self.sign_in_code and digest == digest_of(self.sign_in_code):
            self.sign_in_code, digest = None, self._admin_digest
        async with self._changing:
            if not (grant := self._grants.get(digest)):
                raise Refused(401, "That is no token of this service, or the link has been used.")
            if grant.role in ("play", "push"):
                raise Refused(403, f"A {grant.role} token cannot open the dashboard.")
            await self._sign_ins.start(grant, connection, response)

    async def sign_out(self, connection: HTTPConnection, response: Response) -> None:
        async with self._changing:
            await self._sign_ins.end(connection, response)

    async def issue(self, name: str, role: Role, streams: list[str]) -> tuple[Token, str]:
        """Returns the token itself too, which is not kept."""
        async with self._changing:
            if any(grant.name == name for grant in self._grants.values()):
                raise Refused(409, f"There is a token named {name} already.")
            secret = f"seesay_{secrets.token_urlsafe(32)}"
            row = Token(name=name, sha256=digest_of(secret), role=role, streams=streams, created_time=datetime.now(UTC))
            await asyncio.to_thread(self._store.put, row)
            self._grants[row.sha256] = Grant.of(row)
            return row, secret

    async def revoke(self, name: str) -> None:
        async with self._changing:
            digest = next((digest for digest, grant in self._grants.items() if grant.name == name), None)
            if digest is None:
                raise Refused(404, f"There is no token named {name}.")
            await asyncio.to_thread(self._write, {name: []})
            self._end(digest)

    async def withdraw(self, stream: str) -> None:
        """Takes a stream out of every token, and revokes those that had no other."""
        async with self._changing:
            holders = {digest: grant for digest, grant in self._grants.items() if stream in grant.streams}
            left = {grant.name: [name for name in grant.streams if name != stream] for grant in holders.values()}
            await asyncio.to_thread(self._write, left)
            for digest, grant in holders.items():
                self._limit(grant, left[grant.name])
                if not grant.streams:
                    self._end(digest)

    def follow_config(self, in_config: Collection[str], left_config: Collection[str]) -> None:
        """At the start. A camera that has left may be back with the next, so its tokens are kept for that."""
        for row in self._store.all(Token):
            gone = [name for name in row.streams if name in left_config]
            back = [name for name in row.set_aside if name in in_config]
            if gone or back:
                row.streams = [name for name in row.streams if name not in gone] + back
                row.set_aside = [name for name in row.set_aside if name not in back] + gone
                self._store.put(row)
                self._limit(self._grants[row.sha256], row.streams)

    def _limit(self, grant: Grant, streams: list[str]) -> None:
        for one in (grant, *self._sign_ins.grants(grant.name).values()):
            one.limit_to(streams)

    def _end(self, digest: str) -> None:
        grant = self._grants.pop(digest)
        grant.revoke()
        self._sign_ins.forget(self._sign_ins.grants(grant.name))

    def _write(self, streams_left: dict[str | None, list[str]]) -> None:
        """By the tokens' names. One with no stream left goes, with its sign-ins."""
        with self._store.database.writing() as session:
            for name, streams in streams_left.items():
                if streams:
                    session.execute(update(Token).where(Token.name == name).values(streams=streams))
                else:
                    session.execute(delete(Token).where(Token.name == name))
                    session.execute(delete(SignIn).where(SignIn.token_name == name))


def _known(grant: Grant | None) -> Grant:
    if grant is None:
        raise _unknown("The token is missing or unknown. Send it as `Authorization: Bearer TOKEN`.")
    return grant


def _unknown(advice: str) -> HTTPException:
    return HTTPException(401, advice, {"WWW-Authenticate": "Bearer"})

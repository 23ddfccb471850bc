"""The browsers that are signed in, and their cookies."""

import asyncio
import hashlib
import logging
import secrets
from collections.abc import Collection, Iterable
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from fastapi import Response
from fastapi.requests import HTTPConnection
from sqlalchemy import delete
from sqlalchemy.exc import DatabaseError

from seesay.errors import Refused
from seesay.routes.access.grants import Grant
from seesay.routes.access.origins import is_said_to_be_foreign, page_origin
from seesay.store.store import Store
from seesay.store.tables import SignIn

log = logging.getLogger(__name__)

LIFETIME = timedelta(days=30)
# Counted by token, so that the holder of one cannot sign another's browsers out.
MOST_A_TOKEN = 200
FOREIGN_PAGE = "Another site's page cannot use this browser's sign-in."


class Browser(NamedTuple):
    origin: str
    grant: Grant


class SignIns:
    def __init__(self, store: Store, admin_token: str, grants: Iterable[Grant]) -> None:
        self._store = store
        # A slow hash, since a person may have chosen that token.
        self._admin_hash = hashlib.scrypt(admin_token.encode(), salt=store.service_id.encode(), n=2**14, r=8, p=1).hex()
        by_name = {grant.name: grant for grant in grants}
        self._browsers: dict[str, Browser] = {}
        """By their cookies' digests, the oldest first."""
        void = []
        for row in sorted(store.all(SignIn), key=lambda row: row.expiry_time):
            if row.admin_hash == self._admin_hash and row.token_name in by_name:
                self._admit(row, by_name[row.token_name])
            else:
                void.append(row.sha256)
        if void:
            self._write(void)

    def grant_of(self, connection: HTTPConnection) -> Grant | None:
        digest = self._offered(connection)
        return self._browsers[digest].grant if digest else None

    def grants(self, token_name: str | None) -> dict[str, Grant]:
        return {digest: grant for digest, (_, grant) in self._browsers.items() if grant.name == token_name}

    async def start(self, grant: Grant, connection: HTTPConnection, response: Response) -> None:
        origin = connection.headers.get("origin") or f"{connection.url.scheme}://{connection.url.netloc}"
        name, cookie = self._cookie_name(origin), secrets.token_urlsafe(32)
        ended = {digest for digest, browser in self._browsers.items() if browser.grant.has_ended}
        ended |= {digest_of(connection.cookies.get(name, ""))} & self._browsers.keys()
        ended.update([digest for digest in self.grants(grant.name) if digest not in ended][: 1 - MOST_A_TOKEN])
        row = SignIn(
            sha256=digest_of(cookie),
            token_name=grant.name,
            admin_hash=self._admin_hash,
            origin=origin,
            expiry_time=datetime.now(UTC) + LIFETIME,
        )
        self.forget(ended)
        self._admit(row, grant)
        try:
            await asyncio.to_thread(self._write, ended, row)
        except DatabaseError as error:  # live video is still to be seen while the disk is full
            log.warning(
                "A sign-in cannot be stored, and lasts only until a restart.", extra={"reason": str(error.orig)}
            )
        _set_cookie(response, name, cookie, origin, LIFETIME)

    async def end(self, connection: HTTPConnection, response: Response) -> None:
        if digest := self._offered(connection):
            origin = self._browsers[digest].origin
            self.forget([digest])
            await asyncio.to_thread(self._write, [digest])
            _set_cookie(response, self._cookie_name(origin), "", origin, timedelta(0))

    def forget(self, digests: Iterable[str]) -> None:
        for digest in digests:
            self._browsers.pop(digest).grant.revoke()

    def _admit(self, row: SignIn, grant: Grant) -> None:
        self._browsers[row.sha256] = Browser(row.origin, replace(grant, expiry_time=row.expiry_time))

    def _offered(self, connection: HTTPConnection) -> str | None:
        """A browser sends a host's cookies to all its ports, and from all its ports' pages."""
        known = {digest: self._browsers.get(digest) for digest in map(digest_of, connection.cookies.values())}
        origins = {digest: one.origin for digest, one in known.items() if one and not one.grant.has_ended}
        page = page_origin(connection)
        own = next((digest for digest, origin in origins.items() if page in (None, origin)), None)
        if origins and (own is None or is_said_to_be_foreign(connection)):
            raise Refused(403, FOREIGN_PAGE)
        return own

    def _cookie_name(self, origin: str) -> str:
        """Other services may share the host, and this one may have several addresses on it."""
        return f"seesay-{digest_of(self._store.service_id + origin)[:12]}"

    def _write(self, ended: Collection[str], *started: SignIn) -> None:
        with self._store.database.writing() as session:
            session.execute(delete(SignIn).where(SignIn.sha256.in_(ended)))
            session.add_all(started)


def _set_cookie(response: Response, name: str, value: str, origin: str, lifetime: timedelta) -> None:
    """Without a path, it is for the folder that `sign-in` was asked in, which a proxy may have put anywhere."""
    max_age, is_https = round(lifetime.total_seconds()), origin.startswith("https:")
    response.set_cookie(name, value, max_age, path=None, secure=is_https, httponly=True, samesite="strict")


def digest_of(secret: str) -> str:
    """Secrets are looked up by it, so the time that a comparison takes tells nothing about them."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()

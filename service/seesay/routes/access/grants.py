"""What a token, or a browser that is signed in with it, may do."""

import asyncio
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Literal, Self

from seesay.errors import Refused
from seesay.store.tables import ADMINS, NOBODY, Token

Role = Literal["admin", "clips", "play", "push", "view"]

LIMITED_ROLES = ("play", "push", "view")


@dataclass
class Grant:
    name: str | None
    """None for the service's own admin token."""
    role: str
    streams: Collection[str] = ()
    clip_owners: Sequence[str] = (ADMINS, NOBODY)
    """Whose clips count as its own. What it uploads is the first's."""
    expiry_time: datetime | None = None
    _is_revoked: bool = field(default=False, init=False)
    _waits: dict[asyncio.Timeout, Collection[str]] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, token: Token) -> Self:
        if token.role == "admin":
            return cls(token.name, token.role)
        owners = (token.sha256, NOBODY) if token.has_unowned_clips else (token.sha256,)
        return cls(token.name, token.role, token.streams, owners)

    @property
    def has_ended(self) -> bool:
        return self._is_revoked or (self.expiry_time is not None and self.expiry_time <= datetime.now(UTC))

    def covers(self, stream: str | None) -> bool:
        """What belongs to no stream is a clip's."""
        return self.role == "admin" or stream in self.streams

    def within(self, streams: Collection[str]) -> Collection[str]:
        """The streams that are asked for or, if none is, all that it may see. For an admin, none means all."""
        chosen = streams or self.streams
        if not all(map(self.covers, streams)) or not (chosen or self.role == "admin"):
            raise Refused(403, "This token does not cover that stream.")
        return chosen

    def may_follow(self, streams: Collection[str]) -> bool:
        """Whether a connection that was opened for these streams may go on."""
        return not self.has_ended and (self.role == "admin" or any(map(self.covers, streams)))

    @asynccontextmanager
    async def following(self, streams: Collection[str]) -> AsyncIterator[None]:
        """Breaks a wait off with TimeoutError, as soon as they may no longer be followed."""
        async with asyncio.timeout(None) as wait:
            self._waits[wait] = streams
            try:
                yield
            finally:
                self._waits.pop(wait, None)

    def limit_to(self, streams: Collection[str]) -> None:
        self.streams = streams
        self._break_off_waits()

    def revoke(self) -> None:
        self._is_revoked = True
        self._break_off_waits()

    def _break_off_waits(self) -> None:
        for wait in [wait for wait, streams in self._waits.items() if not self.may_follow(streams)]:
            del self._waits[wait]
            wait.reschedule(0)

"""What many routes take: who is asking, about which streams and period, and which page."""

import asyncio
import re
from collections.abc import AsyncIterator, Awaitable, Callable
from datetime import UTC, datetime, tzinfo
from typing import Annotated
from zoneinfo import ZoneInfo

from fastapi import Depends, Query, Response
from fastapi.requests import HTTPConnection
from fastapi.security import HTTPBearer
from pydantic import AwareDatetime, BeforeValidator, StringConstraints

from seesay.errors import Refused
from seesay.fields import TimeZone
from seesay.history.periods import PeriodName, period_of
from seesay.routes.access.grants import Grant, Role
from seesay.routes.access.tokens import PRIVATE
from seesay.routes.parts import Parts
from seesay.store.scope import Scope
from seesay.store.tables import Picture

MAX_SEQ = 2**63 - 1

Seq = Annotated[int | None, Query(ge=0, le=MAX_SEQ)]
Label = Annotated[str | None, StringConstraints(max_length=200)]
Limit = Annotated[int, Query(ge=1, le=1000)]
# A plus that is typed into an address arrives as a space.
Instant = Annotated[AwareDatetime, BeforeValidator(lambda text: re.sub(r"(:\S+) (\d\d:?\d\d)$", r"\1+\2", text))]


async def _service(connection: HTTPConnection) -> Parts:
    service: Parts = connection.app.state.service
    return service


TheService = Annotated[Parts, Depends(_service)]


class _AnyToken(HTTPBearer):
    """As a subclass, it puts the scheme into the OpenAPI document."""

    async def __call__(self, connection: HTTPConnection, service: TheService) -> Grant:  # type: ignore[override]
        return service.access.grant_of(connection)


Anyone = Annotated[Grant, Depends(_AnyToken(scheme_name="Token"))]


def allowed(*roles: Role) -> Callable[[Grant], Awaitable[Grant]]:
    """An admin always is."""

    async def check(grant: Anyone) -> Grant:
        if grant.role not in ("admin", *roles):
            raise Refused(403, f"A {grant.role} token cannot do this.")
        return grant

    return check


Viewer = Annotated[Grant, Depends(allowed("view"))]
Player = Annotated[Grant, Depends(allowed("play", "view"))]
ADMIN_ONLY = [Depends(allowed())]


async def _seat(service: TheService, grant: Player) -> AsyncIterator[None]:
    """An audience is counted apart, or it could lock out the dashboard and those who read alerts."""
    kind = "audience members" if grant.role == "play" else "subscribers"
    if service.seats_taken[kind] >= service.settings.max_subscribers:
        raise Refused(429, f"The limit of {service.settings.max_subscribers:,} {kind} is reached.", 10)
    service.seats_taken[kind] += 1
    try:
        yield
    finally:
        service.seats_taken[kind] -= 1


AS_SUBSCRIBER = [Depends(_seat)]


async def _streams(
    grant: Viewer, asked: Annotated[list[str] | None, Query(alias="stream", max_length=1000)] = None
) -> list[str]:
    return list(grant.within(asked or ()))


async def _zone(
    time_zone: Annotated[
        TimeZone | None, Query(description="The machine's, by default.", examples=["Europe/London"])
    ] = None,
) -> tzinfo | None:
    return ZoneInfo(time_zone) if time_zone else None


Streams = Annotated[list[str], Depends(_streams)]
Zone = Annotated[tzinfo | None, Depends(_zone)]


def scope_of(
    streams: Streams,
    time_zone: Zone,
    since: Annotated[Instant | None, Query(examples=["2027-01-01T18:00:00Z"])] = None,
    until: Instant | None = None,
    period: Annotated[PeriodName | None, Query(description="Instead of `since` and `until`.")] = None,
    tag: Label = None,
    object: Label = None,
    zone: Label = None,
) -> Scope:
    if period and (since or until):
        raise Refused(422, "Give `period`, or `since` and `until`, but not both.")
    return Scope(
        streams, *(period_of(period, datetime.now(UTC), time_zone) if period else (since, until)), tag, object, zone
    )


Asked = Annotated[Scope, Depends(scope_of)]


async def stored_picture(service: TheService, grant: Viewer, id: str) -> Response:
    """A JPEG of at most 640 pixels a side."""
    picture = await asyncio.to_thread(service.store.get, Picture, id)
    if picture is None or not picture.jpeg or not grant.covers(picture.stream):
        raise Refused(404, "There is no such picture.")
    return Response(picture.jpeg, media_type="image/jpeg", headers=PRIVATE)

"""Which page a request comes from. A proxy may hide the scheme and the port, so the browser's word comes first."""

import re

from fastapi.requests import HTTPConnection


def page_origin(connection: HTTPConnection) -> str | None:
    """A page's own GET requests have no `Origin`."""
    if origin := connection.headers.get("origin"):
        return origin
    referrer = re.match(r"https?://[^/]+", connection.headers.get("referer", ""))
    return referrer[0] if referrer else None


def is_said_to_be_foreign(connection: HTTPConnection) -> bool:
    return connection.headers.get("sec-fetch-site") in ("same-site", "cross-site")


def is_own_page(connection: HTTPConnection, *, needs_port: bool) -> bool:
    """Browsers send no `Sec-Fetch-Site` over plain HTTP, and Chromium none for a WebSocket.

    Then only `Host` tells, which nginx's `$host` gives without its port.
    """
    if "sec-fetch-site" in connection.headers or "origin" not in connection.headers:
        return not is_said_to_be_foreign(connection)
    authority, host = connection.headers["origin"].partition("://")[2], connection.headers.get("host")
    return host == authority or (not needs_port and host == re.sub(r":\d+$", "", authority))

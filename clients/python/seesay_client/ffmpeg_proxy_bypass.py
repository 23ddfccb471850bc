"""Keeps FFmpeg's TLS from going through `http_proxy`.

Its option of that name is no help: RTSP does not hand it down, and RTMP loses it when it reconnects to log in.
"""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

VARIABLE = "http_proxy"

_counting = threading.Lock()
_hiding = 0


@contextmanager
def proxy_hidden() -> Iterator[None]:
    """From C alone, until the last thread leaves the block. `os.environ` stays as it is for the rest of the program."""
    global _hiding
    with _counting:
        _hiding += 1
        if VARIABLE in os.environ:
            os.unsetenv(VARIABLE)
    try:
        yield
    finally:
        with _counting:
            _hiding -= 1
            if not _hiding and VARIABLE in os.environ:
                os.putenv(VARIABLE, os.environ[VARIABLE])

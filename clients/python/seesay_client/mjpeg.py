"""Makes one regular MJPEG stream of a camera's JPEGs, whether it streams them or gives one a request."""

import re
import time
from collections.abc import Iterator

from seesay_client.frames import InputError
from seesay_client.login import LoginRefused
from seesay_client.web import WebCamera

MEDIA_TYPES = ("multipart/x-mixed-replace", "image/jpeg", "image/jpg", "video/x-motion-jpeg")
# For a camera that names no type, or a wrong one.
OPENING = re.compile(rb"\xff\xd8\xff|\s*(--[ -~]+\s+)?content-(type|length):", re.IGNORECASE)
POLL_INTERVAL_S = 0.5
MAX_JPEG_BYTES = 64 * 2**20
START_OF_IMAGE = b"\xff\xd8"
# ITU-T T.81, B.1.1: the start or the end of an image, or a segment with its length. Coded data holds none of them.
MARKER = re.compile(rb"\xff(?:[\xd8\xd9]|[\xc0-\xcf\xda-\xfe](..))", re.DOTALL)
LONGEST_MARKER_BYTES = 4


def is_mjpeg(media_type: str, first_chunk: bytes) -> bool:
    return media_type in MEDIA_TYPES or bool(OPENING.match(first_chunk))


def multipart(camera: WebCamera, chunks: Iterator[bytes]) -> Iterator[bytes]:
    """With each picture's length, FFmpeg passes it on without waiting for the next."""
    for jpeg in _pictures(camera, chunks):
        yield b"--jpeg\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%b\r\n" % (len(jpeg), jpeg)


def _pictures(camera: WebCamera, chunks: Iterator[bytes]) -> Iterator[bytes]:
    count = 0
    for jpeg in _jpegs(camera, chunks):
        count += 1
        yield jpeg
    if not count:
        raise _no_pictures(camera)
    if count == 1:
        yield from _polled(camera)


def _polled(camera: WebCamera) -> Iterator[bytes]:
    """A busy camera fails a request now and then, which is no reason to end its events."""
    asked_at = seen_at = time.monotonic()
    while True:
        time.sleep(max(0, asked_at + POLL_INTERVAL_S - time.monotonic()))
        asked_at, failure = time.monotonic(), _no_pictures(camera)
        try:
            with camera.get(camera.address.without_login) as reply:
                for jpeg in _jpegs(camera, reply.chunks):
                    yield jpeg
                    seen_at = time.monotonic()
        except LoginRefused:
            raise
        except InputError as error:
            failure = error
        if time.monotonic() - seen_at > camera.timeout_s:
            raise failure


def _jpegs(camera: WebCamera, chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Cameras lay out boundaries and headers in many ways, so pictures are found by their own markers."""
    unread, searched, is_inside, seen_at = bytearray(), 0, False, time.monotonic()
    for chunk in chunks:
        unread += chunk
        while found := MARKER.search(unread, searched):
            if found[1]:  # A segment is skipped whole, as it may hold a thumbnail.
                searched = found.start(1) + int.from_bytes(found[1]) * is_inside
                continue
            begins = found[0] == START_OF_IMAGE
            end = found.start() if begins else found.end()
            if is_inside:
                yield bytes(unread[:end])
                seen_at = time.monotonic()
            del unread[:end]
            is_inside, searched = begins, len(START_OF_IMAGE) * begins
        searched = max(searched, len(unread) - LONGEST_MARKER_BYTES)
        if len(unread) > MAX_JPEG_BYTES or (not is_inside and time.monotonic() - seen_at > camera.timeout_s):
            raise _no_pictures(camera)
    if is_inside:
        yield bytes(unread)


def _no_pictures(camera: WebCamera) -> InputError:
    return InputError(f"{camera.address.public} sends no JPEG pictures.")

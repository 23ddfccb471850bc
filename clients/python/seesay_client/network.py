"""Opens a camera's address, directly whatever proxy the environment names."""

import errno
import re
import ssl
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Literal

import av
import certifi
import httpx
from av.container import InputContainer

from seesay_client import mjpeg
from seesay_client.address import Address
from seesay_client.ffmpeg_proxy_bypass import proxy_hidden
from seesay_client.frames import DECODER_LIMITS, InputError
from seesay_client.hls import PLAYLIST_MARK, fetch_part
from seesay_client.login import LoginRefused
from seesay_client.rtsp_relay import RtspRelay
from seesay_client.web import WebCamera

Transport = Literal["tcp", "udp"]

TIMEOUT_S = 6.0
# A live playlist has nothing new for as long as a segment lasts.
PLAYLIST_TIMEOUT_S = 30.0
KEY_FRAME_WAIT_S = 10
# FFmpeg cuts off the rest: of an RTSP login as it is escaped, and of an RTMP user name or password.
MAX_RTSP_LOGIN_BYTES, MAX_RTMP_WORD_BYTES = 127, 49
OTHER_STILL_TYPES = ("image/png", "image/bmp", "image/webp", "image/tiff", "image/avif", "image/heic")
HLS_OPTIONS = {"live_start_index": "-1", "http_persistent": "0", "http_multiple": "0", "extension_picky": "0"}
REFUSALS = (av.HTTPUnauthorizedError, av.HTTPForbiddenError)


@dataclass(frozen=True)
class Remote:
    address: Address
    transport: Transport = "tcp"
    verify_tls: bool = True
    is_copied: bool = False
    """Its tracks then have to be known in full when it opens, which can take until a key frame."""


def trusted_certificates() -> str:
    """PyAV's wheels look for them only where Red Hat keeps them."""
    return ssl.get_default_verify_paths().cafile or certifi.where()


def ffmpeg_options(remote: Remote) -> dict[str, str]:
    return {
        "protocol_whitelist": "tcp,udp,rtp,srtp,tls,rtmp,rtmps",
        "tls_verify": str(int(remote.verify_tls)),
        "ca_file": trusted_certificates(),
        "rtsp_transport": remote.transport,
    }


def rtmp_url(address: Address) -> str:
    """FFmpeg does not unescape an RTMP login. One that would reach the server mangled is left out."""
    login = f"{address.username}:{address.password}@" * (address.has_login and _fits_rtmp(address))
    return f"{address.scheme}://{login}{address.host}{address.path}"


def rtmp_login_advice(address: Address, error: Exception) -> str:
    """A sentence to append, or nothing. FFmpeg has the one error for every way in which a server says no."""
    if not isinstance(error, av.error.UnknownError):
        return ""
    if not address.has_login:
        return " Does it need a user name and password?"
    if _fits_rtmp(address):
        return " Are the user name and password right?"
    return (
        f" The login was not sent: for RTMP, choose a user name and password of up to {MAX_RTMP_WORD_BYTES} bytes each,"
        " without /, ? or #."
    )


def _fits_rtmp(address: Address) -> bool:
    words = address.username, address.password
    return all(len(word.encode()) <= MAX_RTMP_WORD_BYTES and not re.search("[/?#]", word) for word in words)


def open_remote(remote: Remote, resources: ExitStack) -> InputContainer:
    """What must outlive the call is left in `resources`."""
    address, started = remote.address, time.monotonic()
    if address.scheme.startswith("http"):
        return _open_web(remote, resources)
    is_rtmp = address.scheme.startswith("rtmp")
    try:
        return _open_in_ffmpeg(remote, rtmp_url(address)) if is_rtmp else _open_rtsp(remote, resources)
    except (av.FFmpegError, OSError) as error:
        if time.monotonic() - started >= TIMEOUT_S:  # whatever FFmpeg calls it
            raise InputError(f"{address.public} sent no video for {TIMEOUT_S:.0f} s.") from None
        # To FFmpeg, both of these are plain I/O errors.
        advice = " Is anything being published there?" * is_rtmp
        advice += " Is its certificate trusted?" * (remote.verify_tls and address.scheme.endswith("s"))
        advice *= error.errno == errno.EIO
        advice += rtmp_login_advice(address, error) * is_rtmp
        raise InputError(f"{address.public} cannot be opened: {error.strerror}.{advice}") from None


def _open_rtsp(remote: Remote, resources: ExitStack) -> InputContainer:
    """FFmpeg does not tell whether it could answer a camera that refuses it. The relay finds that out, or logs in."""
    address, relay = remote.address, None
    if fits_ffmpeg := len(address.whole) - len(f"{address.without_login}@") <= MAX_RTSP_LOGIN_BYTES:
        with suppress(*REFUSALS):
            return _open_in_ffmpeg(remote, address.whole)
    try:
        relay = RtspRelay(address, _tls(remote), TIMEOUT_S, ffmpeg_was_refused=fits_ffmpeg)
        resources.callback(relay.close)
        return _open_in_ffmpeg(remote, relay.url)
    except (av.FFmpegError, OSError) as error:
        if relay and isinstance(error, REFUSALS):
            raise relay.login.refusal() from None
        if fits_ffmpeg and not (relay and relay.login.was_sent):
            raise LoginRefused(f"{address.public} denied access, then stopped answering. Check the login.") from None
        raise


def _open_in_ffmpeg(remote: Remote, url: str) -> InputContainer:
    options = _probing(remote) | ffmpeg_options(remote)
    timeouts_s = TIMEOUT_S + KEY_FRAME_WAIT_S * remote.is_copied, TIMEOUT_S
    with proxy_hidden():
        return av.open(url, options=options, timeout=timeouts_s, metadata_errors="replace")


def _open_web(remote: Remote, resources: ExitStack) -> InputContainer:
    url, options = remote.address.without_login, _probing(remote) | {"protocol_whitelist": "none"}
    camera = resources.enter_context(closing(WebCamera(remote.address, _tls(remote), TIMEOUT_S)))
    reply = resources.enter_context(camera.get(url))
    first = next(reply.chunks, b"")
    chunks = chain([first], reply.chunks)
    if first.startswith(PLAYLIST_MARK):
        fetch = partial(fetch_part, camera, remote.is_copied)
        return av.open(
            url, "r", "hls", options | HLS_OPTIONS, io_open=fetch, timeout=PLAYLIST_TIMEOUT_S, metadata_errors="replace"
        )
    if mjpeg.is_mjpeg(reply.media_type, first):
        return av.open(_Body(mjpeg.multipart(camera, chunks)), "r", "mpjpeg", options)
    if reply.media_type in OTHER_STILL_TYPES:
        raise InputError(f"{remote.address.public} gives a still picture as {reply.media_type}. Only JPEG is polled.")
    return av.open(_Body(chunks), "r", options=options, metadata_errors="replace")


def _probing(remote: Remote) -> dict[str, str]:
    longest_s = KEY_FRAME_WAIT_S if remote.is_copied else 1
    lengths = {"analyzeduration": f"{longest_s}000000", "probesize": f"{longest_s * 5}000000", "fpsprobesize": "0"}
    return lengths | DECODER_LIMITS


def _tls(remote: Remote) -> ssl.SSLContext:
    if remote.verify_tls:
        return ssl.create_default_context(cafile=trusted_certificates())
    return httpx.create_ssl_context(verify=False)


class _Body:
    """An answer that never ends, such as MJPEG, as a file. A read waits only for the next chunk."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks, self._unread = chunks, b""

    def read(self, size: int) -> bytes:
        unread = self._unread or next(self._chunks, b"")
        self._unread = unread[size:]
        return unread[:size]

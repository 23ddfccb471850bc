"""Opens a camera's address. Nothing that it answers can lead to a local file or an unverified server."""

import errno
import io
import re
import ssl
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import chain
from typing import Literal

import av
import certifi
import httpx
from av.container import InputContainer

from seesay_client.address import Address
from seesay_client.frames import DECODER_LIMITS, InputError

Transport = Literal["tcp", "udp"]

TIMEOUT_S = 6.0
# A live playlist has nothing new for as long as a segment lasts.
PLAYLIST_TIMEOUT_S = 30.0
MAX_PART_BYTES = 256 * 2**20
PLAYLIST_MARK = b"#EXTM3U"
KEY_FRAME_WAIT_S = 10
LISTED_ADDRESS = re.compile(r'^[^#\s]\S*|(?<=URI=")[^"]+', re.MULTILINE)


class LoginRefused(InputError):
    """Cameras lock an account that keeps trying."""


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


def _probing(remote: Remote) -> dict[str, str]:
    longest_s = KEY_FRAME_WAIT_S if remote.is_copied else 1
    lengths = {"analyzeduration": f"{longest_s}000000", "probesize": f"{longest_s * 5}000000", "fpsprobesize": "0"}
    return lengths | DECODER_LIMITS


def open_remote(remote: Remote, resources: ExitStack) -> InputContainer:
    """What must outlive the call is left in `resources`."""
    address = remote.address
    if address.scheme in ("http", "https"):
        return _Web(remote, resources).open()
    started = time.monotonic()
    try:
        options = _probing(remote) | ffmpeg_options(remote)
        timeouts_s = TIMEOUT_S + KEY_FRAME_WAIT_S * remote.is_copied, TIMEOUT_S
        return av.open(address.whole, options=options, timeout=timeouts_s, metadata_errors="replace")
    except (av.HTTPUnauthorizedError, av.HTTPForbiddenError):
        raise _refusal(address) from None
    except (av.FFmpegError, OSError) as error:
        if time.monotonic() - started >= TIMEOUT_S:  # whatever FFmpeg calls it
            raise InputError(f"{address.public} sent no video for {TIMEOUT_S:.0f} s.") from None
        # To FFmpeg, both of these are plain I/O errors.
        advice = " Is anything being published there?" * address.scheme.startswith("rtmp")
        advice += " Is its certificate trusted?" * (remote.verify_tls and address.scheme.endswith("s"))
        advice *= error.errno == errno.EIO
        raise InputError(f"{address.public} cannot be opened: {error.strerror}.{advice}") from None


def _refusal(address: Address) -> LoginRefused:
    return LoginRefused(f"{address.public} refused the user name and password.")


class _Web:
    """FFmpeg verifies only a playlist's own server, not those of its segments, so it is not left to fetch."""

    def __init__(self, remote: Remote, resources: ExitStack) -> None:
        self._address, self._resources, self._probing = remote.address, resources, _probing(remote)
        verify = remote.verify_tls and ssl.create_default_context(cafile=trusted_certificates())
        self._http = resources.enter_context(httpx.Client(verify=verify, timeout=TIMEOUT_S, follow_redirects=True))
        self._login: httpx.Auth | None = None

    def open(self) -> InputContainer:
        url, options = self._address.without_login, self._probing | {"protocol_whitelist": "none"}
        _, chunks = self._resources.enter_context(self._get(url, {}))
        first = next(chunks, b"")
        if not first.startswith(PLAYLIST_MARK):
            return av.open(_Body(chain([first], chunks)), "r", options=options, metadata_errors="replace")
        options |= {"live_start_index": "-1", "http_persistent": "0", "http_multiple": "0", "extension_picky": "0"}
        return av.open(
            url, "r", "hls", options, io_open=self._part, timeout=PLAYLIST_TIMEOUT_S, metadata_errors="replace"
        )

    def _part(self, url: str, flags: int, options: dict[str, str]) -> io.BytesIO:
        headers = {}
        if "end_offset" in options:
            headers["Range"] = f"bytes={options['offset']}-{int(options['end_offset']) - 1}"
        content = bytearray()
        with self._get(url, headers) as (response, chunks):
            for chunk in chunks:
                content += chunk
                if len(content) > MAX_PART_BYTES:
                    raise InputError(f"{self._address.public} lists a segment of over {MAX_PART_BYTES:,} bytes.")
        if not content.startswith(PLAYLIST_MARK):
            return io.BytesIO(content)
        # FFmpeg does not hear of a redirect, so it is given whole addresses.
        playlist = LISTED_ADDRESS.sub(lambda found: str(response.url.join(found[0])), content.decode(errors="replace"))
        return io.BytesIO(playlist.encode())

    @contextmanager
    def _get(self, url: str, headers: dict[str, str]) -> Iterator[tuple[httpx.Response, Iterator[bytes]]]:
        with self._failures_named():
            response = self._send(self._http.build_request("GET", url, headers=headers))

        def chunks() -> Iterator[bytes]:
            with self._failures_named():
                yield from response.iter_bytes()

        try:
            if response.status_code in (httpx.codes.UNAUTHORIZED, httpx.codes.FORBIDDEN):
                raise _refusal(self._address)
            if not response.is_success:
                raise InputError(f"{self._address.public} answered {response.status_code}.")
            yield response, chunks()
        finally:
            response.close()

    def _send(self, request: httpx.Request) -> httpx.Response:
        """The password goes only to the camera's own host, and in the way that it asks for."""
        address = self._address
        is_own = request.url.netloc == httpx.URL(address.public).netloc
        response = self._http.send(request, stream=True, auth=self._login if is_own else None)
        if response.status_code != httpx.codes.UNAUTHORIZED or self._login or not is_own:
            return response
        response.close()
        asks_digest = "digest " in response.headers.get("www-authenticate", "").lower()
        self._login = (httpx.DigestAuth if asks_digest else httpx.BasicAuth)(address.username, address.password)
        return self._send(request)

    @contextmanager
    def _failures_named(self) -> Iterator[None]:
        try:
            yield
        except (httpx.UnsupportedProtocol, httpx.InvalidURL):
            raise InputError(f"{self._address.public} names something other than plain HTTP or HTTPS.") from None
        except httpx.HTTPError as error:
            # Only these errors' own words are sure not to repeat the address.
            reason = error if isinstance(error, httpx.NetworkError | httpx.TimeoutException) else "it broke off"
            raise InputError(f"{self._address.public} cannot be reached: {reason}.") from None


class _Body:
    """An answer that never ends, such as MJPEG, as a file. A read waits only for the next chunk."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks, self._unread = chunks, b""

    def read(self, size: int) -> bytes:
        unread = self._unread or next(self._chunks, b"")
        self._unread = unread[size:]
        return unread[:size]

"""Logs in to an RTSP camera on FFmpeg's behalf: the only digest that FFmpeg knows is MD5, and it cuts a long login.

FFmpeg connects to a port on loopback. Its requests go on to the camera with the login added, and the rest is copied.
"""

import re
import secrets
import selectors
import socket
import ssl
import threading
from collections.abc import Callable
from contextlib import suppress

from seesay_client.address import Address
from seesay_client.login import Challenge, Login, parse_challenges

LOOPBACK = "127.0.0.1"
DEFAULT_PORTS = {"rtsp": 554, "rtsps": 322}
# RFC 2326, 10.12: media on the connection is a $, a channel, a length of two bytes and the data.
MEDIA_MARK, MEDIA_PREFIX_BYTES = b"$", 4
MAX_HEAD_BYTES = READ_BYTES = 2**16
TEARDOWN_WAIT_S = 1
END_OF_HEAD = re.compile(rb"^\r?\n|\n\r?\n")
CONTENT_LENGTH = re.compile(r"^content-length:\s*(\d{1,6})", re.IGNORECASE | re.MULTILINE)
CHALLENGE = re.compile(r"^www-authenticate:(.*)", re.IGNORECASE | re.MULTILINE)
UDP_TRANSPORT = re.compile(r"^transport:(?!.*source=).*server_port=[\d-]+", re.IGNORECASE | re.MULTILINE)


class RtspRelay:
    """For one connection, which FFmpeg makes to `url`."""

    def __init__(self, address: Address, tls: ssl.SSLContext, timeout_s: float, *, ffmpeg_was_refused: bool) -> None:
        self._address, self._ffmpeg_was_refused, self.login = address, ffmpeg_was_refused, Login(address)
        camera = socket.create_connection((address.host_name, address.port or DEFAULT_PORTS[address.scheme]), timeout_s)
        self._camera_ip = camera.getpeername()[0]
        if address.scheme == "rtsps":
            camera = tls.wrap_socket(camera, server_hostname=address.host_name)
        camera.setblocking(False)
        listener = socket.create_server((LOOPBACK, 0))
        listener.settimeout(timeout_s)
        # Another program on this machine could find the port, but not this.
        self._root = f"rtsp://{LOOPBACK}:{listener.getsockname()[1]}/{secrets.token_hex(16)}"
        self.url = self._root + address.path
        self._thread = threading.Thread(target=self._relay, args=(listener, camera), daemon=True)
        self._thread.start()

    def close(self) -> None:
        """It ends when FFmpeg hangs up. A camera that has not heard the TEARDOWN by then keeps the session."""
        self._thread.join(TEARDOWN_WAIT_S)

    def _relay(self, listener: socket.socket, camera: socket.socket) -> None:
        with suppress(OSError), camera, listener, listener.accept()[0] as ffmpeg, selectors.DefaultSelector() as ready:
            listener.close()
            if self._root.encode() not in ffmpeg.recv(READ_BYTES, socket.MSG_PEEK):
                return
            ready.register(ffmpeg, selectors.EVENT_READ, _Direction(ffmpeg, camera, self._request))
            ready.register(camera, selectors.EVENT_READ, _Direction(camera, ffmpeg, self._reply))
            while True:
                for key, _ in ready.select():
                    key.data.copy()

    def _request(self, head: str) -> str:
        first_line, newline, headers = head.replace(self._root, self._address.public).partition("\r\n")
        method, _, uri = first_line.rpartition(" RTSP/")[0].partition(" ")
        if uri and (authorization := self.login.authorization(method, uri)):
            headers = f"{headers.rstrip()}\r\nAuthorization: {authorization}\r\n\r\n"
        return first_line + newline + headers

    def _reply(self, head: str) -> str:
        """FFmpeg hears a challenge too, and so repeats its request."""
        if re.match(r"RTSP/\S+ 401", head):
            challenges = parse_challenges(CHALLENGE.findall(head))
            if self._ffmpeg_was_refused and self._address.has_login and _ffmpeg_answers(challenges):
                self.login.was_sent = True  # A second wrong try would only get the account locked sooner.
            else:
                self.login.accept(challenges)
        # Or FFmpeg would send its reports on UDP media to the relay's host.
        return UDP_TRANSPORT.sub(rf"\g<0>;source={self._camera_ip}", head)


def _ffmpeg_answers(challenges: list[Challenge]) -> bool:
    """It looks only at the last digest that is offered, if there is one."""
    if digests := [one for one in challenges if one.scheme == "digest"]:
        return digests[-1].algorithm in ("MD5", "MD5-sess")
    return any(one.scheme == "basic" for one in challenges)


class _Direction:
    def __init__(self, source: socket.socket, target: socket.socket, edited: Callable[[str], str]) -> None:
        self._source, self._target, self._edited = source, target, edited
        self._unsent, self._data_bytes = b"", 0
        """The second is what is left of a body or a media packet."""

    def copy(self) -> None:
        """What has arrived. Raises an OSError once the connection is over."""
        with suppress(ssl.SSLWantReadError):
            received = self._source.recv(READ_BYTES)
            if not received or len(self._unsent) > MAX_HEAD_BYTES:
                raise ConnectionError
            self._unsent += received
            # A target that has hung up may have last words, and is found out when they have been read.
            with suppress(ConnectionError):
                self._target.sendall(b"".join(iter(self._next_piece, b"")))

    def _next_piece(self) -> bytes:
        unsent = self._unsent
        if not self._data_bytes and unsent.startswith(MEDIA_MARK):
            if len(unsent) < MEDIA_PREFIX_BYTES:
                return b""
            self._data_bytes = MEDIA_PREFIX_BYTES + int.from_bytes(unsent[2:MEDIA_PREFIX_BYTES])
        if self._data_bytes:
            data, self._unsent = unsent[: self._data_bytes], unsent[self._data_bytes :]
            self._data_bytes -= len(data)
            return data
        if not (end := END_OF_HEAD.search(unsent)):
            return b""
        head, self._unsent = unsent[: end.end()].decode(errors="surrogateescape"), unsent[end.end() :]
        self._data_bytes = int(length[1]) if (length := CONTENT_LENGTH.search(head)) else 0
        return self._edited(head).encode(errors="surrogateescape")

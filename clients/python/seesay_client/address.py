"""A network address as people paste it: with a password that nobody has escaped."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import quote, unquote

from seesay_client.frames import InputError

CAMERA_SCHEMES = ("rtsp", "rtsps", "rtmp", "rtmps", "http", "https")
HOST = re.compile(r"(\[[0-9a-fA-F:.]+\]|\w[\w.-]*)(:(?P<port>\d{1,5}))?(?=[/?]|$)")
PORT = re.compile(r":(\d+)$")
SURELY_A_HOST = re.compile(r"(\[.*\]|\d+(\.\d+){3}|localhost)(:\d+)?|.*\..*:\d+")
ESCAPED = re.compile(r"([\w.~!$&'()*+,;=:-]|%[0-9a-fA-F]{2})*", re.ASCII)
# FFmpeg has room for 127 characters of name and password, so no more is escaped than it needs.
LEFT_AS_IS = "!$&'()*+,;=:<>^`{|}\""


@dataclass(frozen=True)
class Address:
    """Its path and query may be secrets too, so only `public` is ever shown."""

    scheme: str
    host: str
    """With its port."""
    path: str = field(repr=False)
    username: str = field(default="", repr=False)
    password: str = field(default="", repr=False)

    @property
    def public(self) -> str:
        return f"{self.scheme}://{self.host}"

    @property
    def host_name(self) -> str:
        return PORT.sub("", self.host).strip("[]").lower()

    @property
    def port(self) -> int | None:
        return int(found[1]) if (found := PORT.search(self.host)) else None

    @property
    def has_login(self) -> bool:
        return bool(self.username or self.password)

    @property
    def without_login(self) -> str:
        return self.public + self.path

    @property
    def whole(self) -> str:
        login = f"{quote(self.username, '')}:{quote(self.password, LEFT_AS_IS)}@"
        return f"{self.scheme}://{login * self.has_login}{self.host}{self.path}"


def parse_address(text: str, schemes: tuple[str, ...] = CAMERA_SCHEMES) -> Address:
    scheme, found, rest = text.strip().partition("://")
    scheme = scheme.lower()
    if scheme == "srt":
        raise InputError("SRT cannot be read directly. Let MediaMTX receive it, and give MediaMTX's RTSP address.")
    if not found or scheme not in schemes:
        raise InputError(f"An address begins with one of {', '.join(f'{one}://' for one in schemes)}.")
    # The host follows the scheme or an @, and a password or a path may hold more of those.
    starts = [0, *(at.end() for at in re.finditer("@", rest) if not re.match(r"[^:]*[/?#]", rest[: at.start()]))]
    hosts = [host for start in starts if (host := HOST.match(rest, start)) and 0 < int(host["port"] or 1) < 2**16]
    if hosts and (len(hosts) > 1 or hosts[0].start() != starts[-1]):
        # A wrong guess would show a part of the password, or send it to a stranger.
        hosts = [host for host in hosts if SURELY_A_HOST.fullmatch(host[0])]
        if len(hosts) != 1:
            raise InputError(
                "It is unclear which @ ends the password. Give it apart, or escape it: @ is %40, / is %2F."
            )
    if not hosts or re.search(r"[\x00-\x1f\x7f\ud800-\udfff]", rest):
        raise InputError("The address has no valid host and port, or holds a control character.")
    username, _, password = rest[: max(0, hosts[0].start() - 1)].partition(":")
    return Address(scheme, hosts[0][0], rest[hosts[0].end() :], _meant(username), _meant(password))


def _meant(text: str) -> str:
    """Whoever left one character unescaped escaped none, and a % of theirs is just that."""
    with suppress(UnicodeDecodeError):
        return unquote(text, errors="strict") if ESCAPED.fullmatch(text) else text
    return text

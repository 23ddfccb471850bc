"""Answers the login challenges of HTTP and RTSP: Basic (RFC 7617) and Digest (RFC 7616)."""

import hashlib
import re
import secrets
from base64 import b64encode
from collections.abc import Iterable
from dataclasses import dataclass

from seesay_client.address import Address
from seesay_client.frames import InputError

HASHES = {"MD5": "md5", "SHA-256": "sha256", "SHA-512-256": "sha512_256", "SHA": "sha1", "SHA-512": "sha512"}
# One header may list several challenges. A word with no value begins the next.
SCHEME_OR_PARAMETER = re.compile(r'([\w-]+)(?:\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^\s,]*)))?')


class LoginRefused(InputError):
    """Cameras lock an account that keeps trying."""


@dataclass(frozen=True)
class Challenge:
    scheme: str
    parameters: dict[str, str]

    @property
    def algorithm(self) -> str:
        return self.parameters.get("algorithm", "MD5")

    @property
    def hash_name(self) -> str | None:
        return HASHES.get(self.algorithm.upper().removesuffix("-SESS"))

    @property
    def can_be_answered(self) -> bool:
        protections = re.split(r"[\s,]+", self.parameters.get("qop") or "auth")
        return self.scheme == "basic" or (self.scheme == "digest" and bool(self.hash_name) and "auth" in protections)


def parse_challenges(headers: Iterable[str]) -> list[Challenge]:
    challenges: list[Challenge] = []
    for found in SCHEME_OR_PARAMETER.finditer(", ".join(headers)):
        name, quoted, bare = found.groups()
        if quoted is None and bare is None:
            challenges.append(Challenge(name.lower(), {}))
        elif challenges:
            challenges[-1].parameters[name.lower()] = bare or re.sub(r"\\(.)", r"\1", quoted or "")
    return challenges


class Login:
    """Sends nothing until it is asked, and so knows whether a refusal was of the password."""

    def __init__(self, address: Address) -> None:
        self._address = address
        self._challenge: Challenge | None = None
        self._was_asked, self._count = False, 0
        self.was_sent = False

    def accept(self, challenges: list[Challenge]) -> bool:
        """Whether it can answer one. A digest comes first, as Basic gives the password away."""
        known = [one for one in challenges if one.can_be_answered and self._address.has_login]
        self._challenge = min(known, key=lambda one: one.scheme == "basic", default=None)
        self._was_asked, self._count = True, 0
        return self._challenge is not None

    def authorization(self, method: str, uri: str) -> str | None:
        if (challenge := self._challenge) is None:
            return None
        self.was_sent = True
        if challenge.scheme == "basic":
            return "Basic " + b64encode(f"{self._address.username}:{self._address.password}".encode()).decode()
        return "Digest " + self._digest(challenge, method, uri)

    def refusal(self) -> InputError:
        camera = self._address.public
        if self.was_sent:
            return LoginRefused(f"{camera} refused the user name and password.")
        if not self._was_asked:
            return LoginRefused(f"{camera} forbids access, and asks for no login. Check the path, and who may connect.")
        if not self._address.has_login:
            return LoginRefused(f"{camera} asks for a user name and password, and none is set.")
        return LoginRefused(
            f"{camera} asks for a kind of login that Seesay lacks, so the password was not sent."
            " Set the camera's authentication to Digest, with MD5 or SHA-256, or to Basic."
        )

    def _digest(self, challenge: Challenge, method: str, uri: str) -> str:
        def hashed(*parts: str) -> str:
            return hashlib.new(challenge.hash_name or "", ":".join(parts).encode()).hexdigest()

        self._count += 1
        asked, count, client_nonce = challenge.parameters, f"{self._count:08x}", secrets.token_hex(8)
        realm, nonce = asked.get("realm", ""), asked.get("nonce", "")
        quoted = {"username": self._address.username, "realm": realm, "nonce": nonce, "uri": uri}
        bare = {"algorithm": challenge.algorithm}
        secret = hashed(self._address.username, realm, self._address.password)
        if challenge.algorithm.upper().endswith("-SESS"):
            secret, quoted["cnonce"] = hashed(secret, nonce, client_nonce), client_nonce
        if asked.get("qop"):
            quoted["response"] = hashed(secret, nonce, count, client_nonce, "auth", hashed(method, uri))
            quoted["cnonce"], bare["qop"], bare["nc"] = client_nonce, "auth", count
        else:
            quoted["response"] = hashed(secret, nonce, hashed(method, uri))
        if "opaque" in asked:
            quoted["opaque"] = asked["opaque"]
        fields = {name: '"' + re.sub(r'["\\]', r"\\\g<0>", value) + '"' for name, value in quoted.items()} | bare
        return ", ".join(f"{name}={value}" for name, value in fields.items())

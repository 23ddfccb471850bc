"""What `seesay caption` is given: files, folders and addresses."""

import asyncio
import hashlib
import mimetypes
import os
import re
import tempfile
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx

from seesay_client.address import parse_address
from seesay_client.frames import InputError
from seesay_client.proxy_routing import ProxyTransport
from seesay_client.video import is_address, is_camera

WEB_SCHEMES = ("http://", "https://")
TIMEOUT_S = 30
FEED_TYPES = ("video/mp2t", "video/mpeg", "video/x-flv")
# Python's own table, which is the same on every machine.
TYPES = mimetypes.MimeTypes().types_map[True]
VIDEO_SUFFIXES = {
    *(suffix for suffix, kind in TYPES.items() if kind.startswith("video/")),
    *".mkv .m4v .wmv .flv .mxf .mts .m2ts .3gp .3g2 .ogv .vob .asf .dv .divx".split(),  # noqa: SIM905
}
# A playlist's parts are in the folder too, and a camera's thumbnails and previews repeat its clips.
OTHER_SUFFIXES = {".m3u", ".m3u8", ".mpd", ".thm", ".lrv", ".lrf", ".webp", ".srt", ".vtt", ".jsonl"}
TOO_LIVE = "`seesay caption` takes files. For a camera or a live stream, use `seesay watch`."


@dataclass(frozen=True)
class Source:
    given: str
    is_guess: bool = False
    """It was found in a folder, and its name does not say that it is a video."""

    @property
    def is_web(self) -> bool:
        return self.given.lower().startswith(WEB_SCHEMES)

    @property
    def name(self) -> str:
        """Without an address's login and query, which may be secret."""
        if is_address(self.given):
            with suppress(InputError):
                return re.split("[?#]", parse_address(self.given).without_login)[0]
            return "An address"
        return printable(self.given)

    @property
    def key(self) -> str:
        """The same however a file is reached."""
        if not is_address(self.given):
            return printable(os.path.realpath(self.given))
        query = self.given.partition("?")[2]
        return self.name + f"#{hashlib.sha256(query.encode()).hexdigest()[:16]}" * bool(query)

    @property
    def stat(self) -> os.stat_result | None:
        with suppress(OSError, ValueError):
            return Path(self.given).stat() if Path(self.given).is_file() else None
        return None


def printable(path: str) -> str:
    return os.fsencode(path).decode(errors="backslashreplace")


def sources_in(given: Iterable[str], complain: Callable[[Exception], None]) -> Iterator[Source]:
    for one in given:
        yield from _walked(one, complain) if os.path.isdir(one) else [Source(one)]  # noqa: PTH112  (it never raises)


def _walked(folder: str, complain: Callable[[Exception], None]) -> Iterator[Source]:
    """By name, a folder's files before its folders. Hidden ones and links to folders are left out."""

    def unreadable(error: OSError) -> None:
        complain(InputError(f"{printable(error.filename)} cannot be read: {error.strerror}."))

    for parent, folders, files in os.walk(folder, onerror=unreadable):
        folders[:] = sorted(name for name in folders if not name.startswith((".", "@eaDir")))
        for path in (Path(parent, name) for name in sorted(files) if not name.startswith(".")):
            suffix = path.suffix.lower()
            kind = "video/" if suffix in VIDEO_SUFFIXES else TYPES.get(suffix, "")
            is_other = suffix in OTHER_SUFFIXES or (kind.startswith(("image/", "audio/")) and suffix != ".gif")
            source = Source(str(path), is_guess=not kind.startswith("video/"))
            if not is_other and (source.stat or not (source.is_guess or os.path.exists(path))):  # noqa: PTH110
                yield source


@asynccontextmanager
async def fetched(
    source: Source, most_bytes: int, is_known: Callable[[str], bool]
) -> AsyncIterator[tuple[Path, str] | None]:
    """A file to read and its version, which changes when it does. None for a version that `is_known`."""
    if not source.is_web:
        if is_address(source.given) or await asyncio.to_thread(_is_device, source.given):
            raise InputError(TOO_LIVE)
        version = version_of(source)
        yield None if is_known(version) else (Path(source.given), version)
        return
    with tempfile.TemporaryDirectory(prefix="seesay-") as folder:
        yield await _download(source, Path(folder) / "clip", most_bytes, is_known)


def subtitles_path(source: Source, kind: str) -> Path:
    """A name that players look for, and that neither the user's own subtitles nor another video's have."""
    video = Path(source.given)
    namesakes = (video.with_suffix(one) for suffix in VIDEO_SUFFIXES for one in (suffix, suffix.upper()))
    is_alone = not source.is_guess and not any(one.exists() and not one.samefile(video) for one in namesakes)
    return video.with_name(f"{video.stem if is_alone else video.name}.seesay.{kind}")


def version_of(source: Source) -> str:
    return f"{stat.st_size} bytes at {int(stat.st_mtime)}" if (stat := source.stat) else ""


def _is_device(path: str) -> bool:
    with suppress(OSError):
        return is_camera(path)
    return False


async def _download(
    source: Source, path: Path, most_bytes: int, is_known: Callable[[str], bool]
) -> tuple[Path, str] | None:
    """Whole, since a file's index may be at its end."""
    address = parse_address(source.given)
    login = (address.username, address.password) if address.has_login else None
    too_large = InputError(f"{source.name} is larger than max_upload_bytes, which is {most_bytes:,}.")
    try:
        async with (
            httpx.AsyncClient(transport=ProxyTransport(httpx.create_ssl_context()), timeout=TIMEOUT_S) as http,
            http.stream("GET", address.without_login, auth=login, follow_redirects=True) as response,
        ):
            if not response.is_success:
                raise InputError(f"{source.name} answered {response.status_code}.")
            headers = response.headers
            kind = headers.get("content-type", "").lower()
            if kind.startswith("multipart/") or (kind.startswith(FEED_TYPES) and "content-length" not in headers):
                raise InputError(TOO_LIVE)
            version = " ".join(headers[name] for name in ("etag", "last-modified", "content-length") if name in headers)
            if is_known(version):
                return None
            if int(headers.get("content-length", 0)) > most_bytes:
                raise too_large
            with path.open("wb") as file:
                async for part in response.aiter_bytes():
                    file.write(part)
                    if file.tell() > most_bytes:
                        raise too_large
    except (httpx.HTTPError, httpx.InvalidURL, OSError) as error:
        # Only these errors' own words are sure not to repeat the address.
        is_safe = isinstance(error, httpx.NetworkError | OSError)
        raise InputError(f"{source.name} cannot be downloaded: {error if is_safe else type(error).__name__}.") from None
    return path, version

"""Fetches the parts of an HLS source for FFmpeg, which would verify only the first playlist's server."""

import io
import re
from dataclasses import dataclass

from seesay_client.frames import LONG_SIDE_PX, SHORT_SIDE_PX, InputError
from seesay_client.web import WebCamera

PLAYLIST_MARK = b"#EXTM3U"
MAX_PART_BYTES = 256 * 2**20
LISTED_ADDRESS = re.compile(r'^[^#\s]\S*|(?<=URI=")[^"]+', re.MULTILINE)
# RFC 8216, 4.3.4: a variant is a tag, with its address on the next line that is not blank, a tag or a comment.
VARIANT = re.compile(r"^(#EXT-X-STREAM-INF:.*)\n(?:#.*\n|\s)*([^#\s].*)", re.MULTILINE)
RENDITION = re.compile(r"^#EXT-X-MEDIA:.*", re.MULTILINE)
ATTRIBUTE = re.compile(r'([A-Z0-9-]+)=(?:"([^"]*)"|([^,\s]*))')
AUDIO_CODECS = ("mp4a", "ac-3", "ec-3", "ac-4", "opus", "flac", "alac")


def fetch_part(camera: WebCamera, is_copied: bool, url: str, flags: int, options: dict[str, str]) -> io.BytesIO:
    """After its first two arguments, this is PyAV's `io_open`."""
    headers = {}
    if "end_offset" in options:
        headers["Range"] = f"bytes={options['offset']}-{int(options['end_offset']) - 1}"
    content = bytearray()
    with camera.get(url, headers) as reply:
        for chunk in reply.chunks:
            content += chunk
            if len(content) > MAX_PART_BYTES:
                raise InputError(f"{camera.address.public} lists a segment of over {MAX_PART_BYTES:,} bytes.")
    if not content.startswith(PLAYLIST_MARK):
        return io.BytesIO(content)
    playlist = _with_one_variant(content.decode(errors="replace"), is_copied)
    # FFmpeg does not hear of a redirect, so it is given whole addresses.
    return io.BytesIO(LISTED_ADDRESS.sub(lambda found: str(reply.url.join(found[0])), playlist).encode())


@dataclass(frozen=True)
class _Variant:
    tag: str
    address: str

    @property
    def sides_px(self) -> tuple[int, int]:
        """The short and the long one, or zeros."""
        found = re.fullmatch(r"(\d{1,6})x(\d{1,6})", _attributes(self.tag).get("RESOLUTION", "").lower())
        short_px, long_px = sorted(map(int, found.groups())) if found else (0, 0)
        return short_px, long_px

    @property
    def size(self) -> tuple[int, int]:
        """Its pixels, then its bits a second."""
        rate = re.match(r"\d{1,12}", _attributes(self.tag).get("BANDWIDTH", ""))
        return self.sides_px[0] * self.sides_px[1], int(rate[0]) if rate else 0

    @property
    def codecs(self) -> set[str]:
        return set(re.findall(r"(?:^|,)\s*([\w-]+)", _attributes(self.tag).get("CODECS", "").lower()))

    @property
    def is_only_sound(self) -> bool:
        return bool(self.codecs) and self.codecs.issubset(AUDIO_CODECS) and not any(self.sides_px)

    @property
    def is_large_enough(self) -> bool:
        return self.sides_px[0] >= SHORT_SIDE_PX or self.sides_px[1] >= LONG_SIDE_PX


def _with_one_variant(playlist: str, is_copied: bool) -> str:
    """FFmpeg would download every variant and rendition that it is told of."""
    if not (variants := [_Variant(*found) for found in VARIANT.findall(playlist)]):
        return playlist
    variants = [one for one in variants if not one.is_only_sound] or variants
    variant = _best_to_copy(variants) if is_copied else _least_to_analyse(variants)
    sound = _audio_rendition(playlist, variant) if is_copied else []
    return "\n".join([PLAYLIST_MARK.decode(), *sound, variant.tag, variant.address, ""])


def _least_to_analyse(variants: list[_Variant]) -> _Variant:
    large_enough = [one for one in variants if one.is_large_enough]
    return min(large_enough, key=lambda one: one.size) if large_enough else max(variants, key=lambda one: one.size)


def _best_to_copy(variants: list[_Variant]) -> _Variant:
    """A restream carries only H.264, and AAC or MP3."""
    return max(variants, key=lambda one: (bool(one.codecs & {"avc1", "avc3"}), "mp4a" in one.codecs, one.size))


def _audio_rendition(playlist: str, variant: _Variant) -> list[str]:
    """The default of the variant's group, or else its first. None, if the variant has no group."""
    group = {("TYPE", "AUDIO"), ("GROUP-ID", _attributes(variant.tag).get("AUDIO"))}
    tags = [tag for tag in RENDITION.findall(playlist) if group <= _attributes(tag).items()]
    return sorted(tags, key=lambda tag: _attributes(tag).get("DEFAULT") != "YES")[:1]


def _attributes(tag: str) -> dict[str, str]:
    return {name: quoted or bare for name, quoted, bare in ATTRIBUTE.findall(tag)}

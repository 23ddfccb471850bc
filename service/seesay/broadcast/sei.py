"""Closed captions inside H.264 pictures: ATSC A/53 data in an SEI message. Pictures are in Annex B form."""

import re
from collections.abc import Iterator, Sequence

START_CODE = b"\x00\x00\x01"
SEI, SLICES, REGISTERED_DATA = 6, range(1, 6), 4
# Country, provider and kind: the United States, ATSC, captions.
A53 = b"\xb5\x00\x31GA94\x03"
FIRST_FIELD, EMPTY_SECOND_FIELD, PADDING = b"\xfc", b"\xfd\x80\x80", b"\xfa\x00\x00"
# The caption channel has a fixed rate, whatever the video's.
TRIPLES_A_SECOND, MOST_TRIPLES = 600, 31
MOST_PAIRS = MOST_TRIPLES // 2


def has_captions(picture: bytes) -> bool:
    return any(_is_captions(message) for unit in _split(picture)[0] for message in _messages(unit))


def with_captions(picture: bytes, pairs: Sequence[bytes], duration_s: float) -> bytes:
    """In place of any that it has. All else stays as it is."""
    units, slices = _split(picture)
    kept = []
    for unit in units:
        messages = list(_messages(unit))
        others = [message for message in messages if not _is_captions(message)]
        kept += [unit] if others == messages else [_sei(others)] * bool(others)
    triples = b"".join(FIRST_FIELD + pair + EMPTY_SECOND_FIELD for pair in pairs)
    triples += PADDING * (min(MOST_TRIPLES, max(1, round(TRIPLES_A_SECOND * duration_s))) - 2 * len(pairs))
    ours = A53 + bytes([0xC0 | len(triples) // 3, 0xFF]) + triples + b"\xff"
    return b"".join(b"\x00" + START_CODE + unit for unit in [*kept, _sei([(REGISTERED_DATA, ours)])]) + slices


def with_messages_in_front(picture: bytes, length_bytes: int) -> bytes:
    """Of a picture whose units follow their lengths, as in FLV.

    OBS puts its captions after the slices, where a reader of MPEG-TS would take them for the next picture's start.
    """
    units, at = [], 0
    while at + length_bytes < len(picture):
        end = at + length_bytes + int.from_bytes(picture[at : at + length_bytes])
        units.append((picture[at + length_bytes] & 0x1F, picture[at:end]))
        at = end
    first = next((place for place, (kind, _) in enumerate(units) if kind in SLICES), len(units))
    units[first:] = sorted(units[first:], key=lambda unit: unit[0] != SEI)
    return b"".join(data for _, data in units) + picture[at:]


def _split(picture: bytes) -> tuple[list[bytes], bytes]:
    """The units before the first slice, and all the rest."""
    units, at = [], picture.find(START_CODE)
    while 0 <= at < len(picture) - 3 and picture[at + 3] & 0x1F not in SLICES:
        following = picture.find(START_CODE, at + 3)
        units.append(picture[at + 3 : following if following >= 0 else None].rstrip(b"\x00"))
        at = following
    return [unit for unit in units if unit], picture[at:] if at >= 0 else b""


def _messages(unit: bytes) -> Iterator[tuple[int, bytes]]:
    data = unit[1:].replace(b"\x00\x00\x03", b"\x00\x00") if unit[0] & 0x1F == SEI else b""
    while len(data) > 1 and (head := re.match(rb"(\xff*[^\xff])(\xff*[^\xff])", data)):
        end = head.end() + sum(head[2])
        yield sum(head[1]), data[head.end() : end]
        data = data[end:]


def _is_captions(message: tuple[int, bytes]) -> bool:
    return message[0] == REGISTERED_DATA and message[1].startswith(A53)


def _sei(messages: Sequence[tuple[int, bytes]]) -> bytes:
    def number(value: int) -> bytes:
        return b"\xff" * (value // 255) + bytes([value % 255])

    data = b"".join(number(kind) + number(len(payload)) + payload for kind, payload in messages) + b"\x80"
    return bytes([SEI]) + re.sub(rb"\x00\x00(?=[\x00-\x03])", b"\x00\x00\x03", data)

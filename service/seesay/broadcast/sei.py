"""Closed captions inside H.264 pictures: ATSC A/53 data in an SEI message. Units follow their lengths, as in MP4."""

import re
from collections.abc import Iterator, Sequence

SEI, SLICES, REGISTERED_DATA = 6, range(1, 6), 4
# Country, provider and kind: the United States, ATSC, captions.
A53 = b"\xb5\x00\x31GA94\x03"
FIRST_FIELD, EMPTY_SECOND_FIELD, PADDING = b"\xfc", b"\xfd\x80\x80", b"\xfa\x00\x00"
# The caption channel has a fixed rate, whatever the video's.
TRIPLES_A_SECOND, MOST_TRIPLES = 600, 31
MOST_PAIRS = MOST_TRIPLES // 2


def has_captions(picture: bytes, length_bytes: int) -> bool:
    """OBS puts its own after the slices."""
    return any(_is_captions(message) for unit in _units(picture, length_bytes) for message in _messages(unit))


def with_captions(picture: bytes, length_bytes: int, pairs: Sequence[bytes], duration_s: float) -> bytes:
    """In place of any that it has. All else stays as it is."""
    kept = []
    for unit in _units(picture, length_bytes):
        messages = list(_messages(unit))
        others = [message for message in messages if not _is_captions(message)]
        kept += [unit] if others == messages else [_sei(others)] * bool(others)
    triples = b"".join(FIRST_FIELD + pair + EMPTY_SECOND_FIELD for pair in pairs)
    triples += PADDING * (min(MOST_TRIPLES, max(1, round(TRIPLES_A_SECOND * duration_s))) - 2 * len(pairs))
    ours = A53 + bytes([0xC0 | len(triples) // 3, 0xFF]) + triples + b"\xff"
    first_slice = next((place for place, unit in enumerate(kept) if unit[0] & 0x1F in SLICES), len(kept))
    kept.insert(first_slice, _sei([(REGISTERED_DATA, ours)]))
    return b"".join(len(unit).to_bytes(length_bytes) + unit for unit in kept)


def _units(picture: bytes, length_bytes: int) -> Iterator[bytes]:
    end = 0
    while (start := end + length_bytes) < len(picture):
        end = start + int.from_bytes(picture[end:start])
        if end > start:
            yield picture[start:end]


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

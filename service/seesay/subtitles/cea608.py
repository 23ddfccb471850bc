"""Cues as CEA-608 pop-on captions on CC1: one pair of bytes for each frame of NTSC video."""

from collections import deque
from collections.abc import Sequence

from anyascii import anyascii

from seesay.subtitles.cues import LATEST_LIVE_MS, Cue, reading_ms
from seesay.subtitles.lines import MASK, Layout

COLUMNS = 32
SLOTS_A_SECOND = 30_000 / 1001
# Two full rows take 1.6 s to load, so a cue has to be known this long before it is shown.
LOADING_S = 1.8
MOST_WAITING = 64
RESUME_LOADING, ERASE_SHOWN, ERASE_LOADED, SHOW_LOADED = (bytes([0x14, code]) for code in (0x20, 0x2C, 0x2E, 0x2F))
NOTHING = b"\x00\x00"
# The second bytes that put the cursor at the left of rows 14 and 15.
LAST_ROWS = (0x50, 0x70)
# At these codes, CEA-608 has accented letters.
STAND_INS = str.maketrans("*\\^_`{|}~", "x/'-'(/)-")
BASIC = dict(zip("áéíóúç÷Ññ", b"*\\^_`{|}~", strict=True))
# The special set and the two extended ones, by their first codes. A space is a sign that ASCII does as well for.
TWO_BYTE_SETS = {
    (0x11, 0x30): "®° ¿ ¢£♪à èâêîôû",
    (0x12, 0x20): "ÁÉÓÚÜü ¡   ©    ÀÂÇÈÊËëÎÏïÔÙùÛ«»",
    (0x13, 0x20): "ÃãÍÌìÒòÕõ       ÄäÖöß¥¤ ÅåØø",
}
TWO_BYTE = {
    letter: bytes([first, second])
    for (first, start), letters in TWO_BYTE_SETS.items()
    for second, letter in enumerate(letters, start)
    if letter != " "
}
SPECIAL = 0x11


def layout_for(blocked_words: Sequence[str]) -> Layout:
    unaccented = Layout(blocked_words, COLUMNS, _in_ascii)

    def spelling(text: str) -> str:
        """An accent does not hide a blocked word, since some decoders leave it off."""
        if text.isascii() or unaccented.airable(text).count(MASK) > text.count(MASK):
            return _in_ascii(text)
        return "".join(letter if letter in BASIC or letter in TWO_BYTE else _in_ascii(letter) for letter in text)

    return Layout(blocked_words, COLUMNS, spelling)


def _in_ascii(text: str) -> str:
    return anyascii(text).translate(STAND_INS)


class Encoder:
    """A cue is loaded out of sight while the last one shows, and the two are then swapped."""

    def __init__(self) -> None:
        self.waiting: deque[Cue] = deque(maxlen=MOST_WAITING)
        self._loaded: Cue | None = None
        self._loading: deque[bytes] = deque()
        self._repeat: bytes | None = None
        self._read_ms = 0.0
        # A new connection's viewers may still see the last one's cue.
        self._erase_ms: float | None = 0

    def pair_at(self, t_s: float) -> bytes:
        """For each slot in turn. A control code is sent twice, in case one is lost."""
        if self._repeat:
            pair, self._repeat = self._repeat, None
        else:
            pair = self._next(1000 * t_s)
            self._repeat = pair if 0x10 <= pair[0] < 0x20 else None
        return bytes(code | (0x80 * (code.bit_count() % 2 == 0)) for code in pair)

    def _next(self, now_ms: float) -> bytes:
        if self._loaded and now_ms > self._loaded.start_ms + LATEST_LIVE_MS:
            self._loaded = None
        if (cue := self._loaded) and not self._loading and now_ms >= max(cue.start_ms, self._read_ms):
            self._loaded, self._read_ms = None, now_ms + reading_ms(cue.lines)
            self._erase_ms = max(cue.end_ms, self._read_ms)
            return SHOW_LOADED
        if self._erase_ms is not None and now_ms >= self._erase_ms:
            self._erase_ms = None
            return ERASE_SHOWN
        while self._loaded is None and self.waiting:
            if now_ms <= (cue := self.waiting.popleft()).start_ms + LATEST_LIVE_MS:
                self._loaded, self._loading = cue, deque(_loading_pairs(cue))
        return self._loading.popleft() if self._loaded and self._loading else NOTHING


def _loading_pairs(cue: Cue) -> list[bytes]:
    pairs = [RESUME_LOADING, ERASE_LOADED]
    for row, line in zip(LAST_ROWS[-len(cue.lines) :], cue.lines, strict=True):
        fours, ones = divmod((COLUMNS - len(line)) // 2, 4)
        pairs += [bytes([0x14, row + 2 * fours]), *[bytes([0x17, 0x20 + ones])] * bool(ones)]
        pairs += _text_pairs(line)
    return pairs


def _text_pairs(line: str) -> list[bytes]:
    pairs, single = list[bytes](), b""
    for letter in line:
        code = TWO_BYTE.get(letter)
        if code is None:
            single += bytes([BASIC.get(letter, ord(letter))])
            continue
        if code[0] != SPECIAL:
            # An extended character replaces the one before it, which is what a decoder without the set shows.
            single += _in_ascii(letter)[:1].encode()
        elif not single and pairs[-1:] == [code]:
            pairs.append(RESUME_LOADING)  # or the second would be taken for the first's repeat
        pairs, single = [*pairs, *_paired(single), code], b""
    return pairs + _paired(single)


def _paired(codes: bytes) -> list[bytes]:
    return [codes[at : at + 2].ljust(2, b"\x00") for at in range(0, len(codes), 2)]

"""Finds whole words in a transcript of any language, whatever their case, accents and punctuation."""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate

from seesay_client.messages import Spoken

ACCENTS = re.compile("[\u0300-\u036f]")
# Other apostrophes part words, as in “l'aide” and “Ann's”, but “can't” must not hold “can”.
NOT = re.compile("(?<=n)['\u2019](?=t\\b)")
# Thai, Lao, Tibetan, Burmese, Khmer, kana and Han have no spaces, so each character counts as a word.
UNSPACED = "[\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003ffff]"


def words_in(text: str) -> list[str]:
    plain = unicodedata.normalize("NFC", ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold()))
    letters = "".join(one if unicodedata.category(one)[0] in "LMN" else " " for one in NOT.sub("", plain))
    return re.sub(UNSPACED, r" \g<0> ", letters).split()


def moments_of(phrase: str, said: Sequence[Spoken]) -> Iterator[float]:
    """Each time that the phrase is begun. One word may come in several parts."""
    so_far = list(accumulate((part.text for part in said), initial=""))
    wanted, words = words_in(phrase), words_in(so_far[-1])
    for at in range(len(words)):
        if words[at : at + len(wanted)] == wanted:
            yield said[bisect_right(so_far, at, key=lambda text: len(words_in(text))) - 1].start_s

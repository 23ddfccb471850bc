"""Finds whole words in a transcript of any language, whatever their case, accents and punctuation."""

import re
import unicodedata
from collections.abc import Sequence

from seesay_client.messages import Spoken

ACCENTS = re.compile("[\u0300-\u036f]")
# Other apostrophes part words, as in “l'aide” and “Ann's”, but “can't” must not hold “can”.
NOT = re.compile("(?<=n)['\u2019](?=t\\b)")
# Thai, Lao, Tibetan, Burmese, Khmer, kana and Han have no spaces, so each character counts as a word.
UNSPACED = re.compile("([\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003ffff])")


def words_in(text: str) -> list[str]:
    plain = unicodedata.normalize("NFC", ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold()))
    letters = "".join(one if unicodedata.category(one)[0] in "LMN" else " " for one in NOT.sub("", plain))
    return UNSPACED.sub(r" \1 ", letters).split()


def moment_of(phrase: str, said: Sequence[Spoken]) -> float | None:
    """When the phrase is first begun, if it is said."""
    wanted = words_in(phrase)
    words = [(word, part.start_s) for part in said for word in words_in(part.text)]
    plain = [word for word, _ in words]
    return next((t_s for at, (_, t_s) in enumerate(words) if plain[at : at + len(wanted)] == wanted), None)

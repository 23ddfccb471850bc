"""How a caption is cleaned, shortened and broken into lines."""

import re
import textwrap
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

from seesay.fields import one_line
from seesay.store.spoken_words import UNSPACED, words_in
from seesay_models.text.phrases import DANGLING, PREPOSITIONS

MASK = "[...]"
JOINING = frozenset({"and", "but", "while", "then", "as"})
HELPING = frozenset({"is", "are", "was", "were", "has", "have"})
# What a break before a word is worth, in characters of difference between the two parts' lengths.
AFTER_SENTENCE, AT_CLAUSE, AT_PHRASE, INSIDE_PHRASE = 60, 30, 15, -40
LEAST_KEPT_WORDS = 4
ACCENTED = [chr(code) for code in range(0xC0, 0x180)]
# A word's edges. In a script without spaces, there may be one anywhere.
START, END = rf"(?:(?<![^\W_])|(?<={UNSPACED})|(?={UNSPACED}))", rf"(?:(?![^\W_])|(?<={UNSPACED})|(?={UNSPACED}))"

Lines = tuple[str, ...]


@dataclass(frozen=True)
class Layout:
    blocked_words: Sequence[str] = ()
    width: int = 42
    spelling: Callable[[str], str] = str
    """Into the characters that the format has."""

    def airable(self, text: str) -> str:
        """Respelling can make a blocked word, so they are masked before and after."""
        visible = "".join(letter for letter in text if unicodedata.category(letter) not in ("Cf", "Cs"))
        return self._masked(self.spelling(self._masked(unicodedata.normalize("NFKC", visible), str)), self.spelling)

    def screens(self, text: str) -> list[Lines]:
        """All of the text, on as few screens of two lines as sensible breaks allow."""
        words = [part for word in text.split() for part in textwrap.wrap(word, self.width // _columns(word))]
        screens = []
        while words:
            fitting = [count for count in range(1, min(len(words), self.width) + 1) if self.lines(words[:count])]
            count = len(words) if fitting[-1] == len(words) else _best_break(words[: 2 * fitting[-1]], fitting)
            screens.append(self.lines(words[:count]))
            words = words[count:]
        return screens

    def ends_in_blocked_phrase(self, text: str) -> bool:
        """Whether one may go on after it."""
        said, phrases = words_in(text), map(words_in, self.blocked_words)
        return any(said[-count:] == words[:count] for words in phrases for count in range(1, len(words)))

    def lines(self, words: list[str]) -> Lines:
        """None, if they do not fit one screen."""
        if _length(words) <= self.width:
            return (" ".join(words),)
        places = [at for at in range(1, len(words)) if max(_length(words[:at]), _length(words[at:])) <= self.width]
        at = _best_break(words, places) if places else 0
        return (" ".join(words[:at]), " ".join(words[at:])) if at else ()

    def _masked(self, text: str, spelling: Callable[[str], str]) -> str:
        text = str(one_line(text))
        words = sorted((spelling(unicodedata.normalize("NFKC", word)) for word in self.blocked_words), key=len)
        forms = (form for word in reversed(words) if word for form in _forms(word))
        either = "|".join(rf"{START}{_pattern_of(form)}(?:e?s)?{END}" for form in forms)
        return re.sub(either, MASK, text, flags=re.IGNORECASE) if either else text


@cache
def _pattern_of(phrase: str) -> str:
    """With or without accents, and with any punctuation between its words."""

    def letter(one: str) -> str:
        alike = [other for other in ACCENTED if _bare(other) == _bare(one)]
        return f"[{re.escape(_bare(one))}{''.join(alike)}]" if alike else re.escape(one)

    return r"[\W_]+".join("".join(map(letter, word)) for word in phrase.split())


def _bare(letter: str) -> str:
    return unicodedata.normalize("NFD", letter)[0]


def _forms(word: str) -> list[str]:
    """With the plurals that are not made by an ending alone."""
    return [word, re.sub("(?i)y$", "ies", word), re.sub("(?i)fe?$", "ves", word), re.sub("(?i)man$", "men", word)]


def shortened(text: str, most_characters: float) -> str:
    """Without its last clauses or phrases, if that makes it fit. Otherwise as it is."""
    words = text.split()
    if len(text) > most_characters:
        for at in range(len(words) - 1, LEAST_KEPT_WORDS - 1, -1):
            is_whole = words[at - 1] not in HELPING | JOINING and words[at] not in HELPING | {"of"}
            if is_whole and break_worth(words, at) >= AT_PHRASE and _length(words[:at]) < most_characters:
                return f"{' '.join(words[:at]).rstrip(',;:.')}."
    return text


def _best_break(words: list[str], places: list[int]) -> int:
    return max(places, key=lambda at: break_worth(words, at) - abs(_length(words[:at]) - _length(words[at:])))


def break_worth(words: list[str], at: int) -> int:
    before, after = words[at - 1].lower(), "".join(words[at : at + 1]).lower()
    if before.endswith((".", "!", "?", "\u3002")):
        return AFTER_SENTENCE
    if before.endswith((",", ";", ":", "\uff0c", "\u3001")) or after in JOINING:
        return AT_CLAUSE
    if before in DANGLING:
        return INSIDE_PHRASE
    return AT_PHRASE * (after in PREPOSITIONS | HELPING)


def _length(words: list[str]) -> int:
    return sum(len(word) * _columns(word) for word in words) + len(words) - 1


def _columns(word: str) -> int:
    """For each of its characters: two in Chinese, Japanese and Korean."""
    return 1 if word.isascii() else 1 + any(unicodedata.east_asian_width(one) == "W" for one in word)

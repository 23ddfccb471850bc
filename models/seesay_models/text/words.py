"""The words that carry a sentence's meaning, in a form in which users' words and captions' can be compared."""

import re
import unicodedata
from functools import lru_cache

import snowballstemmer

from seesay_models.text.phrases import CACHED_PHRASES, PREPOSITIONS, Subject, phrase_of, subject_of

FILLERS = (PREPOSITIONS - {"outside", "inside", "under"}) | frozenset(
    "a an the is are was were be been being has have had there and or now then while their its his her some any"
    " s view picture".split()
)
NEGATION = re.compile(r"\b(no|not|without|nobody|none|never)\b|n['\u2019]t\b", re.IGNORECASE)
# Live captions say "person", and prefer the first of each other pair.
SYNONYMS = {
    word: usual
    for usual, others in {
        "person": "people someone somebody anyone anybody man men woman women human guy lady",
        "lie": "lying lies",
        "fall": "fell fallen collapse collapses collapsed collapsing",
        "floor": "ground",
        "drive": "drove driven",
        "run": "ran",
        "sit": "sat seated",
        "stand": "stood",
        "come": "came arrive arrives arrived arriving enter enters entered entering",
        "box": "parcel package",
        "bicycle": "bike",
        "sofa": "couch",
    }.items()
    for word in others.split()
}


@lru_cache(CACHED_PHRASES)
def key_words(text: str) -> frozenset[str]:
    unaccented = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text.casefold()))
    unaccented = re.sub(r"\blay(s|ing)?(?= (on|in|down)\b|\W*$)", "lying", unaccented)
    words = [SYNONYMS.get(word, word) for word in re.findall(r"[^\W_]+", unaccented) if word not in FILLERS]
    # A stemmer has state, so threads cannot share one.
    return frozenset(snowballstemmer.stemmer("english").stemWords(words))


RESTING_PLACES = key_words("bed sofa bench table nap")


@lru_cache(CACHED_PHRASES)
def implied_words(caption: str) -> frozenset[str]:
    """With those that a user may look for instead: a car is a vehicle, and whoever lies on the floor has fallen.

    "Lying down" alone is how a rest is told. What a caption denies, as in "a coat, not a person", is left out.
    """
    caption = re.sub(f"({NEGATION.pattern})[^,.;]*", "", caption, flags=re.IGNORECASE)
    words = key_words(caption)
    if subject := subject_in(caption):
        words |= {subject, *key_words(subject)}
    is_resting = "floor" not in words and ("lying down" in caption or bool(words & RESTING_PLACES))
    is_down = {"person", "lie"} <= words and not is_resting
    return words | key_words("fall floor") if is_down else words


def as_phrase(text: str) -> str:
    """As the memory's own phrases are written, which is how the embedder understands it best."""
    return phrase_of(re.sub(r"\b(some|any)(one|body)\b", "a person", text.lower())) if text else ""


@lru_cache(CACHED_PHRASES)
def subject_in(text: str) -> Subject | None:
    """Also of a sentence in the past tense, whose verb would be taken for a noun."""
    words = as_phrase(text).split()
    return subject_of(" ".join(words)) or subject_of(" ".join(words[:2]))


def kind_of(name: str) -> Subject | None:
    """Of an object, by the name that facts give it."""
    return subject_in(f"a {name}")

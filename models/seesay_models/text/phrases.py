"""The little English that captions need.

The decoder and the memory deal in phrases ("a person walking in a room"), and users read sentences.
"""

import itertools
import re
from functools import lru_cache
from typing import Literal

Subject = Literal["person", "hand", "vehicle", "animal"]

CACHED_PHRASES = 8192
NUMBERS = {"two": 2, "three": 3, "four": 4, "five": 5, "six": 6}
SUBJECT_NOUNS: dict[Subject, str] = {
    "person": "person|people|m[ae]n|wom[ae]n|child|children|boy|girl|baby|kid|lady|individual|crowd|couple|band"
    "|audience|presenter|player|runner|cyclist|worker|officer|chef|singer|pedestrian|customer"
    "|passenger|driver|courier|guard|soldier|dancer|musician|athlete|wrestler|surfer|skier|student|teacher|reporter"
    "|shopper|cashier|clerk|motorcyclist|rider|firefighter|visitor|resident|patient|teenager|attacker|intruder|thief",
    "hand": "hand",
    "vehicle": "car|van|truck|bus|buses|suv|vehicle|train|plane|airplane|boat|tractor|digger|forklift",
    "animal": "dog|cat|bird|horse|cow|sheep|deer|fox|bear|fish|rabbit|animal",
}
PREPOSITIONS = frozenset(
    "in on at with of by near under over behind beside inside outside from to into against through across along"
    " down up around next that which who where for between".split()
)
NOUNS_IN_ING = frozenset(
    "building ceiling clothing evening morning king ring wing thing something string spring swing sibling"
    " painting railing lighting flooring setting landing opening awning wedding meeting lightning during".split()
)
# In these an -ing word describes the noun after it, and is no verb.
COMPOUNDS = re.compile(
    r"\b(parking|living|dining|shopping|swimming|boxing|wrestling|racing|waiting|washing|vending|frying|cutting"
    r"|mixing|sliding|loading|bustling|sewing|recording|bowling|skating|sleeping|drinking|cooking) (lot|garage|space"
    r"|area|room|table|cart|mall|center|bag|pool|ring|match|game|car|track|machine|pan|board|bowl|door|dock|indoor"
    r"|city|street|market|studio|alley|rink|glass|show|pot)s?\b"
)
PARTICIPLES = frozenset(
    "parked placed seated arranged gathered lined stacked displayed positioned mounted dressed engaged filled"
    " covered surrounded shown closed crashed".split()
)
ADJECTIVES_OF_STATE = "empty|dark|blank|blurred"
PLURAL_OPENING = re.compile(r"(two|three|four|five|six|several|many|some|multiple|people|a (group|couple) of)\b")
MEDIUM = re.compile(
    r"^an? ((black and white|close-up|blurry|blurred|grainy|nighttime|surveillance|security|aerial) )*"
    r"(photo|photograph|image|picture|view|shot|footage|video|still|close-up) of "
)
# The decoder cannot know names, dates or motives from a picture, and it reads text badly.
GUESSWORK = re.compile(
    r"[^a-z ,'-]|, \w+ing\b"
    r"|\b(possibly|likely|probably|named|called|titled|image|sentence|including)\b"
    r"|\b(surveillance|security camera|television show|movie)\b"
)
DANGLING = PREPOSITIONS - {"down", "up", "around", "outside", "inside"} | frozenset(
    "a an the and or their front".split()
)
PLACING = re.compile(
    r" (in front of|on top of|next to|close to|in|on|at|with|by|near|under|behind|beside|inside|against|around)(?= )"
)
SETTING = re.compile(
    r" (in|through|on|down|along|across) ((an?|the) (\w+ )?"
    r"(room|store|shop|kitchen|office|garage|hallway|street|corner|sidewalk|road|alley(way)?|field|park|yard|lot))$"
)
UNFINISHED = re.compile(rf"( ({'|'.join(sorted(PREPOSITIONS))}))+ (an?|the) (?!.* (an?|the) )\S+$")


def uncapitalized(sentence: str) -> str:
    return sentence[:1].lower() + sentence[1:]


@lru_cache(CACHED_PHRASES)
def phrase_of(sentence: str) -> str:
    phrase = uncapitalized(sentence).rstrip(".")
    if state := re.fullmatch(rf"the (.+) is ({ADJECTIVES_OF_STATE})", phrase):
        return f"{'an' if state[2] == 'empty' else 'a'} {state[2]} {state[1]}"
    return re.sub(r"^there (is|are) | (is|are)\b", "", phrase, count=1)


@lru_cache(CACHED_PHRASES)
def cleaned(phrase: str) -> str | None:
    """The decoder's phrase without what it cannot know. None if it is not fit to be said."""
    phrase = re.sub(r"\blaying\b(?= (on|in|down)\b)", "lying", MEDIUM.sub("", phrase.strip().rstrip(".")))
    phrase = phrase.replace("SUV", "car").replace("TV", "television").replace("T-shirt", "t-shirt")
    if guess := GUESSWORK.search(phrase):
        kept = phrase[: guess.start() + 2 * guess[0].startswith(",")].rpartition(" ")[0]
        # Cut in the middle of "in a traditional ...", the whole of that part goes.
        phrase = kept if kept.endswith(",") else UNFINISHED.sub("", kept)
    # In "a street with a person walking", the news is the person.
    setting, _, inner = phrase.partition(" with ")
    if not subject_of(setting) and subject_of(inner) and verb_of(inner).endswith("ing"):
        phrase = re.sub(r" \w+( top of| front of)? (it|them)$", "", inner)
    words = phrase.rstrip(" ,").split()
    while words and words[-1] in DANGLING:
        words.pop()
    pairs = list(itertools.pairwise(words))
    for at, pair in enumerate(pairs):
        if pair in pairs[:at] and not DANGLING.issuperset(pair):
            # Once it repeats itself it is inventing, but an action that it has told by then stands.
            shorter = cut_before(" ".join(words), len(" ".join(words[:at])) + 1)
            return shorter if shorter and verb_of(shorter) else None
    return None if len(words) < 2 or words == ["a", "scene"] else " ".join(words).rstrip(",")


def cut_before(phrase: str, place: int) -> str | None:
    """The phrase without the part that places it by the noun at this position. None if the noun has another role."""
    starts = [found.start() for found in PLACING.finditer(phrase, 0, place)]
    shorter = cleaned(phrase[: starts[-1]]) if starts else None
    return shorter if shorter and verb_of(shorter) not in PARTICIPLES - {"parked"} else None


def with_article(noun: str) -> str:
    return f"{'an' if noun[0] in 'aeiou' else 'a'} {noun}"


@lru_cache(CACHED_PHRASES)
def split(phrase: str) -> tuple[str, str]:
    """Who, and what they are doing. The second is empty where the phrase has no verb of its own."""
    words = phrase.split()
    masked = COMPOUNDS.sub(lambda compound: "- -", phrase).split()
    for place, word in enumerate(masked[1:], 1):
        if word in ("with", "that", "which", "who", "where"):
            break
        is_verb = word in PARTICIPLES or (word.endswith("ing") and word not in NOUNS_IN_ING)
        if word in ("is", "are"):
            return " ".join(words[:place]), " ".join(words[place + 1 :])
        if is_verb and masked[place - 1] not in DANGLING:
            return " ".join(words[:place]).rstrip(","), " ".join(words[place:])
    return phrase, ""


def _head(phrase: str) -> list[str]:
    """The words of a phrase's subject, before anything that qualifies it."""
    words = re.sub(r"^a (group|couple|pair|row|line) of ", "", split(phrase)[0]).split()
    return words[: next((place for place, word in enumerate(words) if word in PREPOSITIONS), None)]


@lru_cache(CACHED_PHRASES)
def subject_of(phrase: str) -> Subject | None:
    """The kind of thing that can come and go which a phrase is about, if any."""
    noun = "".join(_head(phrase)[-1:])
    return next((subject for subject, nouns in SUBJECT_NOUNS.items() if re.fullmatch(f"({nouns})s?,?", noun)), None)


@lru_cache(CACHED_PHRASES)
def verb_of(phrase: str) -> str:
    return split(phrase)[1].partition(" ")[0].replace("seated", "sitting")


def is_plural(phrase: str) -> bool:
    head = _head(phrase)
    if PLURAL_OPENING.match(phrase) or re.search(r" and an? ", " ".join(head)):
        return True
    return (
        bool(head) and head[0] not in ("a", "an") and bool(re.search("([^su]s|people|men|ren|fish|sheep)$", head[-1]))
    )


def without_action(phrase: str) -> str:
    """The same subject in the same setting, doing nothing in particular."""
    who, doing = split(phrase_of(phrase))
    setting = found[0] if (found := SETTING.search(phrase)) else ""
    return f"{who}{setting}" if doing else f"a photo{setting}"


def says_nothing(caption: str) -> bool:
    """Whether it is one of those that stand in until a model has had a look."""
    return caption.startswith(("Something moves ", "The picture is unclear."))


def as_sentence(text: str) -> str:
    """A name such as "iPhone" keeps its case, and a question its mark."""
    opening = text[0].upper() if text.split()[0].islower() else text[0]
    return f"{opening}{text[1:]}{'' if text.endswith(('.', '!', '?')) else '.'}"


def sentence_of(phrase: str) -> str:
    who, doing = split(phrase)
    verb = "are" if is_plural(phrase) else "is"
    return as_sentence(f"{who} {verb} {doing}" if doing else f"there {verb} {phrase}")

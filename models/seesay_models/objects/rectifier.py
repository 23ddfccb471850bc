"""Takes unsupported objects out of a phrase and puts a prominent one in (ProCap, sections III-A and III-C).

The detector misses much and invents some, so it only proposes. An edit stands if the memory's model agrees.
"""

from collections.abc import Callable, Collection

from seesay_models.objects.detector import Detection
from seesay_models.objects.names import PEOPLE, mention, word_for
from seesay_models.objects.tracks import Sightings
from seesay_models.phrases import NUMBERS, cut_before, split, subject_of, with_article
from seesay_models.picture import Region
from seesay_models.stances import Stance, bare, stance_of

ROUNDS = 3
MIN_PROMINENCE, MIN_SIGHTINGS, MIN_PRESENCE = 0.01, 2, 0.5
# A longer phrase nearly always fits a little better, whatever it adds.
SUPPORT_LOGITS = 1.5
# A track that persists needs less.
CONFIRMING_LOGITS = 0.3
NEAR = 0.05
COUNTED_SCORE = 0.9

Fit = Callable[[str], float]


def rectified(phrase: str, fit: Fit, sightings: Sightings, names: Collection[str], actor: Region | None) -> str:
    """`names` are all that the detector knows, and `fit` scores a phrase against the picture, in logits."""
    for _ in range(ROUNDS):
        better = _without_unsupported(phrase, fit, names, sightings.names | PEOPLE)
        if better == phrase:
            break
        phrase = better
    return _with_prominent(phrase, fit, sightings, actor) if actor else phrase


def _without_unsupported(phrase: str, fit: Fit, names: Collection[str], seen: set[str]) -> str:
    places = {found.start() for name in names if (found := mention(name, phrase))}
    # "A car" is supported by a truck, and "a bike" by a bicycle or a motorcycle.
    places -= {found.start() for name in seen if (found := mention(name, phrase))}
    for place in sorted(places, reverse=True):
        shorter = cut_before(phrase, place)
        if shorter and fit(phrase) < fit(shorter) + SUPPORT_LOGITS:
            return shorter
    return phrase


def _with_prominent(phrase: str, fit: Fit, sightings: Sightings, actor: Region) -> str:
    # Someone who sits or lies by a thing is often on it, which two boxes cannot settle.
    if phrase != bare(phrase) or stance_of(phrase) in (Stance.SITTING, Stance.LYING):
        return phrase
    for track in sightings.tracks():
        persists = track.sightings >= MIN_SIGHTINGS and track.presence >= MIN_PRESENCE
        is_beside = track.box.overlap(actor.widened(NEAR)) and track.box.overlap(actor) < 0.8 * track.box.area
        if persists and is_beside and track.prominence >= MIN_PROMINENCE and track.name not in PEOPLE:
            longer = f"{phrase.removesuffix(' in view')} near {with_article(word_for(track.name))}"
            is_new = not mention(track.name, phrase)
            return longer if is_new and fit(longer) > fit(phrase) + CONFIRMING_LOGITS else phrase
    return phrase


def recounted(phrase: str, detections: list[Detection]) -> str:
    """Without its opening number, unless the detector counts the same."""
    number, _, rest = phrase.partition(" ")
    if number not in NUMBERS:
        return phrase
    who = split(phrase)[0]
    names = [one.name for one in detections if one.score >= COUNTED_SCORE]
    counted = sum(name in PEOPLE if subject_of(phrase) == "person" else bool(mention(name, who)) for name in names)
    is_countable = counted or subject_of(phrase)
    return rest if is_countable and counted != NUMBERS[number] else phrase

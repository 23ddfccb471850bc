"""The verbs that can be checked against how a figure is shaped and how it moves."""

import re
from enum import Enum, auto

from seesay_models.phrases import Subject, is_plural, split, subject_of, verb_of, with_article


class Stance(Enum):
    TRAVELLING = auto()
    STANDING = auto()
    SITTING = auto()
    BENT = auto()
    LYING = auto()


STANCES = {
    **dict.fromkeys(("walking", "running", "driving"), Stance.TRAVELLING),
    **dict.fromkeys(("standing", "parked"), Stance.STANDING),
    "sitting": Stance.SITTING,
    **dict.fromkeys(("bending", "crouching", "kneeling", "crawling", "falling"), Stance.BENT),
    "lying": Stance.LYING,
}
# A still picture shows the same for both verbs of a pair.
AT_REST_AND_TRAVELLING = {"person": ("standing", "walking"), "vehicle": ("parked", "driving")}
RIDING = re.compile(r"riding (on )?(?=an? (motorcycle|motorbike|scooter|bicycle|bike|horse))")
PLACES_FOR_EITHER = ("on a ", "on the ", "outside", "outdoors", "at night", "near ")
SETTING = re.compile(
    r" (in|through|on|down|along) ((an?|the) (\w+ )?"
    r"(room|store|shop|kitchen|office|garage|hallway|street|corner|sidewalk|road|alley(way)?|field|park|yard|lot))$"
)
NEARBY = ("at ", "next to ", "beside ", "by ", "in front of ", "past ")


def stance_of(phrase: str) -> Stance | None:
    verb = verb_of(phrase)
    # Someone who is driving, or on a treadmill, need not move in the picture.
    return None if (verb, subject_of(phrase)) == ("driving", "person") or "treadmill" in phrase else STANCES.get(verb)


def may_move(phrase: str) -> bool:
    return subject_of(phrase) is not None and verb_of(phrase) != "parked"


def at_pace(phrase: str, *, travelling: bool) -> str:
    """The phrase with the verb that the motion bears out, and as much of its place as still makes sense."""
    if not travelling:
        phrase = RIDING.sub("sitting on ", phrase)
    verbs, stance = AT_REST_AND_TRAVELLING.get(subject_of(phrase) or ""), stance_of(phrase)
    if verbs is None or stance != (Stance.STANDING if travelling else Stance.TRAVELLING):
        return phrase
    who, doing = split(phrase)
    place = doing.partition(" ")[2]
    for old, new in (("through ", "in "), ("down ", "on "), ("along ", "on ")):
        place = place.replace(old, new, 1) if place.startswith(old) else place
    if not (place.startswith(PLACES_FOR_EITHER) or SETTING.match(f" {place}")):
        place = next((f"near {place.removeprefix(word)}" for word in NEARBY if place.startswith(word)), "")
    return f"{who} {verbs[travelling]} {place}".rstrip()


def named(subject: Subject | None, *, plural: bool = False) -> str:
    if plural:
        return "people" if subject == "person" else f"{subject or 'thing'}s"
    return with_article(subject or "thing")


def bare(phrase: str) -> str:
    """Who, and their stance if they have one, without any detail that could be wrong."""
    subject = subject_of(phrase)
    who = named(subject, plural=is_plural(phrase)) if subject else split(phrase)[0]
    verb = verb_of(phrase) if stance_of(phrase) else "in view"
    return f"{who} {verb}{' down' * (verb in ('lying', 'bending', 'falling'))}"


def loosely_placed(phrase: str) -> str:
    """The decoder says "in front of" and "behind" for any two things that overlap in the picture."""
    return re.sub(r" (in front of|behind) ", " near ", phrase) if stance_of(phrase) else phrase


def setting_of(phrase: str) -> tuple[str, str]:
    """The phrase without the kind of place that it ends in, and that place as for someone standing there."""
    found = SETTING.search(phrase)
    if found is None or not stance_of(phrase):
        return phrase, ""
    return phrase[: found.start()], f"{'in' if found[1] in ('in', 'through') else 'on'} {found[2]}"

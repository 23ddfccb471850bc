"""Rules about what is said: how their phrases are read, and when they match."""

import re
from collections.abc import Iterator
from datetime import datetime, timedelta

from seesay.alerts.rules import RuleSettings, UnderstoodRule
from seesay.errors import Refused
from seesay.store.spoken_words import moments_of, words_in
from seesay_client.history import Utterance

# A sign says things too, and is a matter for the picture.
SPEAKER = (
    r"(?:(?:when|if) )?(?:(?:some|any)(?:one|body)|people|(?:an?|the) "
    r"(?:person|voice|man|woman|child|customer|visitor|caller|speaker|presenter|guest|patient|resident))"
)
SPEAKS = (
    r"(?:is |are )?(?:say|shout|yell|scream|whisper|mention|ask|call|cry|crie|speak|said)(?:s|ing|ed)?(?: out| for)?"
)
THE_WORDS = r"(?:the (?:words?|phrase) )"
QUOTED = "[\"“„«'\u2018](?P<words>.+)[\"”“»'\u2019]"
# Without quotes only “says” will do, since someone can be seen shouting at a dog.
FORMS = [
    re.compile(form, re.IGNORECASE)
    for form in (
        rf"(?:{SPEAKER} )?{SPEAKS}[:,]? {THE_WORDS}?{QUOTED}(?P<rest>.*)",
        rf"(?:when |if )?{THE_WORDS}?{QUOTED} (?:is|are) (?:said|spoken|heard|shouted|mentioned)(?P<rest>.*)",
        rf"{SPEAKER} says?[:,]? {THE_WORDS}?(?P<words>.+)(?P<rest>)",
    )
]
EITHER = re.compile(r"[\"”'\u2019»],? (or|and) [\"“„«'\u2018]")


def understood_as_spoken(typed: RuleSettings) -> UnderstoodRule | None:
    """None if it is about the picture."""
    found = next(filter(None, (form.fullmatch(typed.phrase) for form in FORMS)), None)
    if not (found or typed.spoken):
        return None
    words, rest = (found["words"], found["rest"]) if found else (typed.phrase, "")
    problems = {
        "Make one rule for each of the quoted phrases.": EITHER.search(words),
        "Nothing can follow the words. Cameras go in `streams`, and a time of day in `hours`.": words_in(rest),
        "Give the words to listen for, like: someone says “help”.": not words_in(words),
        "A rule about speech takes only `streams`, `hours`, `cooldown_s` and `notify`.": typed.is_about_tracks
        or typed.second_opinion,
    }
    if problem := next((problem for problem, is_there in problems.items() if is_there), None):
        raise Refused(422, problem)
    words = words.strip('"“”„«» ')
    fields = typed.model_dump(include={*RuleSettings.model_fields} - {"spoken"})
    understood = f"Fires when “{words}” is said, on a camera that has speech on."
    return UnderstoodRule(**fields, spoken=True, looks_for=words, understood=understood)


def times_said(rule: UnderstoodRule, utterance: Utterance) -> Iterator[tuple[float, datetime]]:
    """On the stream's clock and on the wall's."""
    for t_s in moments_of(rule.looks_for, utterance.words):
        yield t_s, utterance.start_time + timedelta(seconds=t_s - utterance.start_s)

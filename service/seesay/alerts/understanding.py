"""Fills in the fields that a rule's phrase implies, and refuses a rule that could never work."""

import re
from collections.abc import Collection
from typing import Any

from pydantic import ValidationError

from seesay.alerts.rules import NOUN, RuleSettings, UnderstoodRule, is_bare
from seesay.alerts.spoken import understood_as_spoken
from seesay.errors import Refused, explain
from seesay_models.scene.names import KINDS, mention, word_for
from seesay_models.text.phrases import with_article
from seesay_models.text.words import NEGATION, key_words, subject_in

LOITERING_S, OFFLINE_S = 60, 30
READY_RULES = {
    "A fall": "a person fell",
    "Fire or smoke": "smoke",
    "A fight": "people fighting",
    "Loitering": "someone loitering for over a minute",
    "A vehicle arriving": "a vehicle arriving",
    "A parcel": "a person carrying a parcel",
}
WORDED = "one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
NUMBERS = {word: at for at, word in enumerate(WORDED, 1)} | {"a": 1, "an": 1, "half a": 0.5, "half an": 0.5}
NUMBERS |= {
    "fifteen": 15,
    "twenty": 20,
    "thirty": 30,
    "forty": 40,
    "forty-five": 45,
    "fifty": 50,
    "sixty": 60,
    "ninety": 90,
}
NUMBER = rf"\d+(?:\.\d+)?|{'|'.join(sorted(NUMBERS, key=len, reverse=True))}"
UNITS_S = {"s": 1, "m": 60, "h": 3600, "d": 24 * 3600}

DURATION = re.compile(
    rf"\b(?:for (?:over |more than |longer than |at least )?|over |more than |longer than |at least )({NUMBER}) ?"
    r"(s|secs?|seconds?|m|mins?|minutes?|h|hours?|days?)\b( or (?:more|longer))?"
)
COUNT = re.compile(rf"^(more than |over |at least )?(?!an? )({NUMBER})( or more|\+)? (?=\w)")
ABSENCE = re.compile(rf"^(?:nobody|no[ -]one|no (?P<noun>{NOUN})s?)\b(?: is| are)?")
UNATTENDED = re.compile(r"^(?:the )?(?P<place>.+?) (?:is )?(?:left )?(?:empty|unattended|unmanned|unstaffed)$")
OFFLINE = re.compile(
    r"((the|a|any) )?(camera|stream|feed)s? ((is|are|goes|has been) )?(offline|down|disconnected|lost|frozen)|offline"
)
STAYING = re.compile(
    r"(?:\b(?:is|are) )?\b(?:loiter|linger|(?P<plain>wait|stay|remain))(?:s|ing)?\b|\bhang(?:s|ing)? (?:around|about)\b"
)
PLACE = r"\b(?:in front of|enter(?:s|ing)?|inside|into|near|in|at|on|by) (?:the |my |our )?"
CLOCK = (
    r"\d ?[ap]\.?m\b|\d:\d\d|\b(after|before|between) \d"
    r"|\b(at night|overnight|midnight|after (hours|dark)|week(end|day)s?|(mon|tues|wednes|thurs|fri|satur|sun)days?)\b"
)
VAGUE_TIME = r"\b(seconds|minutes?|hours?|a long time|a while|too long|and a half|for \d)"
AFTER_PLACE = r"(?=$| (\w+ing|and|with|who|is|are|at|after|before|between|for|on)\b)"
# The detector tells a person from other things, and no more.
GROUPS = r"^(an? |the )?(crowd|couple|audience|band|group|queue)\b"
LOOSE_COUNT = rf"\b(more than|at least|too many)\b|\b(?!(an?|one|two) )({NUMBER}) people\b|\b(exactly|than) \w+ people"
WRONG_PLACES = {
    r"\b(fewer|less) than\b|\bat most\b": "Only a least count can be set, as `min_count`, or none at all, as `absent`.",
    CLOCK: "A time of day goes in `hours`.",
    VAGUE_TIME: "Give the time as `min_duration_s`, or like “for 2 minutes”.",
    LOOSE_COUNT: "Give the number as `min_count`, or like “more than three people”.",
}


def understood(typed: RuleSettings, zones: Collection[str]) -> UnderstoodRule:
    """`zones` are the names on the rule's cameras. Where the phrase and a field differ, the phrase holds."""
    if spoken := understood_as_spoken(typed):
        return spoken
    text = " ".join(typed.phrase.lower().rstrip(".!").split())
    rest, implied = _implied(text, zones)
    if "zone" in implied and not _has_figures(rest):  # a fire is wherever the camera sees it
        rest, implied = _implied(text, ())
    fields = typed.model_dump(include={*RuleSettings.model_fields})
    if implied.pop("loitering", False):
        fields["min_duration_s"] = typed.min_duration_s or LOITERING_S
    try:
        rule = UnderstoodRule(**fields | implied, looks_for=rest)
    except ValidationError as error:
        raise Refused(422, explain(error)) from None
    rule.zone = rule.zone and next((name for name in zones if name.lower() == rule.zone.lower()), rule.zone)
    if rule.offline:
        rule.min_duration_s = rule.min_duration_s or OFFLINE_S
    elif not rule.is_about_tracks:
        rule.looks_for = typed.phrase
    if problem := _problem(rule, zones):
        raise Refused(422, problem)
    rule.understood = _in_words(rule)
    return rule


def _implied(text: str, zones: Collection[str]) -> tuple[str, dict[str, Any]]:
    """With what is left to look for."""
    fields: dict[str, Any] = {}

    def take(pattern: re.Pattern[str], instead: str = "") -> re.Match[str] | None:
        nonlocal text
        if found := pattern.search(text):
            text = " ".join(f"{text[: found.start()]}{instead}{text[found.end() :]}".split())
        return found

    text = re.sub(r"^(when )?there (is|are) ", "", text)
    if found := take(DURATION):
        fields["min_duration_s"] = _number(found[1]) * UNITS_S[found[2][0]]
    if OFFLINE.fullmatch(text):
        return "a camera", fields | {"offline": True}
    if (found := UNATTENDED.match(text)) and (fields or found["place"] in map(str.lower, zones)):
        text = f"nobody at the {found['place']}"
    text = re.sub(r"\b(hang(?:s|ing)? (?:around|about)) (?=the )", r"\1 at ", text)
    for name in sorted(zones, key=len, reverse=True):
        if take(re.compile(rf"{PLACE}{re.escape(name.lower().removeprefix('the '))}(?: zone| area)?{AFTER_PLACE}")):
            fields["zone"] = name
            break
    if found := ABSENCE.match(text):
        take(ABSENCE, f"a {found['noun'] or 'person'}")
        fields["absent"] = True
    if (found := STAYING.search(text)) and (fields or COUNT.match(text) or not found["plain"]):
        take(STAYING)
        text = re.sub(r" (outside|inside|around|about|here|nearby)$", "", text)
        fields |= {} if found["plain"] else {"loitering": True}
        text = text or "a person"
    if (found := COUNT.match(text)) and (
        found[1] or found[3] or fields or _number(found[2]) > 2 or is_bare(f"a {text[found.end() :]}")
    ):
        take(COUNT, "a ")
        text = re.sub(rf"^a ({NOUN})s\b", r"a \1", text)
        fields["min_count"] = int(_number(found[2])) + (found[1] in ("more than ", "over "))
    text = re.sub(r"^((some|any)(one|body)|(a )?(people|persons))\b", "a person", text)
    text = re.sub(r"( is| are)?( there| in view| in sight| present)?$", "", text, count=1)
    if is_bare(text) and not re.match(GROUPS, text):
        text = _as_tracked(text) or text
    return text, fields


def _as_tracked(phrase: str) -> str | None:
    """The name under which such a figure is tracked, if there is one."""
    kind, noun = subject_in(phrase), phrase.split()[-1]
    if kind == "person":
        return "a person"
    names = [*dict.fromkeys(KINDS.values()), *KINDS]
    return next((with_article(word_for(name)) for name in names if mention(name, noun.replace("suv", "car"))), None)


def _number(text: str) -> float:
    return NUMBERS.get(text) or float(text)


def _has_figures(phrase: str) -> bool:
    return subject_in(phrase) in ("person", "vehicle", "animal")


def _problem(rule: UnderstoodRule, zones: Collection[str]) -> str | None:
    rest, has_figures = rule.looks_for.lower(), _has_figures(rule.looks_for)
    place = re.search(rf"{PLACE}(?P<name>.+)$", rest)
    problems = {
        **{advice: re.search(pattern, rest) for pattern, advice in WRONG_PLACES.items()},
        "Say how many, like “more than five people”, or as `min_count`.": rule.is_about_tracks
        and re.match(GROUPS, rest),
        "Seesay does not track these by name. Say “a vehicle” or “an animal”.": (
            rule.is_about_tracks and is_bare(rest) and not _as_tracked(rest)
        ),
        "An offline rule takes only `streams`, `hours` and `min_duration_s`.": rule.offline
        and (rule.zone or rule.absent or rule.min_count > 1),
        "There is nothing to show a larger model of an absence or an offline camera.": rule.second_opinion
        and (rule.absent or rule.offline),
        f"No zone named “{rule.zone}” is drawn on the rule's cameras.": rule.zone and rule.zone not in zones,
        f"No zone named “{place and place['name']}” is drawn on the rule's cameras. Draw one, and name it in `zone`.": (
            place and rule.is_about_tracks and not rule.zone and is_bare(rest[: place.start()].strip())
        ),
        "A phrase says what is in the picture. The models would read “no helmet” as “helmet”.": NEGATION.search(rest),
        "Make one rule for each side of the “or”.": re.search(r"\bor\b", rest),
        "A phrase names something that can be seen, such as “a person lying on the floor”.": not key_words(rest),
        "`absent` takes only who is missing, such as “a person”, with a `zone` if you like.": rule.absent
        and (not is_bare(rest) or rule.min_count > 1),
        "Say how long the absence has to last, as `min_duration_s` or like “for 5 minutes”.": rule.absent
        and not rule.min_duration_s,
        "`zone` and `min_count` need a phrase about a person, a vehicle or an animal.": (
            rule.zone or rule.min_count > 1
        )
        and not has_figures,
    }
    return next((problem for problem, is_there in problems.items() if is_there), None)


def _in_words(rule: UnderstoodRule) -> str:
    if rule.offline:
        return f"Fires when a camera has been offline or frozen for {rule.min_duration_s:g} s."
    what = f"“{rule.looks_for}” is {'not ' * rule.absent}seen"
    count = f", {rule.min_count} or more at once" * (rule.min_count > 1)
    zone, duration = (
        f"{', with one' * (not is_bare(rule.looks_for))} in the zone “{rule.zone}”" * bool(rule.zone),
        f" for {rule.min_duration_s:g} s" * bool(rule.min_duration_s),
    )
    return f"Fires when {what}{zone}{duration}{count}."

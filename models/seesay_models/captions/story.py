"""An event's running memory, of fixed size, and the sentences that it adds up to."""

from collections import deque
from dataclasses import dataclass

from seesay_models.boundaries.tracker import Span
from seesay_models.captions.describer import Description
from seesay_models.phrases import Subject, as_sentence, gist, is_plural, split, subject_of, verb_of
from seesay_models.picture import Region

REMEMBERED = 6
# The memory must agree with the caption before anyone is said to have come or gone.
MAX_ABSENT_PROBABILITY, MIN_PRESENT_PROBABILITY = 0.35, 0.6
EDGE_SHARE = 0.05
MIN_CHANGE_CONFIDENCE = 0.5
MOVEMENT_CONFIDENCE = 0.3
# Actions that exclude each other, so that two of them in turn are a change and not a rewording.
POSTURES = frozenset(
    {"standing", "walking", "running", "sitting", "lying", "crouching", "squatting", "driving", "parked"}
)


@dataclass(frozen=True)
class Telling:
    text: str
    confidence: float


class Story:
    def __init__(self, before: Description | None) -> None:
        """`before` is how the same scene looked just before the event, if that is known."""
        self._before = before
        self._steps: deque[Description] = deque(maxlen=REMEMBERED)

    @property
    def latest(self) -> Description | None:
        return self._steps[-1] if self._steps else None

    def add(self, description: Description, *, replaces_latest: bool = False) -> None:
        if replaces_latest and self._steps:
            self._steps.pop()
        self._steps.append(description)

    def interim(self, span: Span) -> Telling:
        """What is so now."""
        now, actor = self.latest, self._actor()
        if now is None or (now is not actor and not actor and self._before and _same(now, self._before)):
            return _movement(span)
        if actor and self._has_left(actor, span) and subject_of(actor.phrase) == "person":
            return Telling(
                "The people have left." if is_plural(actor.phrase) else "The person has left.",
                actor.confidence,
            )
        who, doing = split(now.phrase)
        if doing and self._has_come(now, span) and now is self._first_with_subject():
            has, be = ("have", "are") if is_plural(now.phrase) else ("has", "is")
            return Telling(as_sentence(f"{who} {has} come into view and {be} {doing}"), now.confidence)
        return Telling(now.sentence, now.confidence)

    def final(self, span: Span) -> Telling:
        """What happened, and how it ended up."""
        actor = self._actor()
        if actor is None:
            return self.interim(span)
        who, doing = split(actor.phrase)
        was, be = ("were", "are") if is_plural(actor.phrase) else ("was", "is")
        came = self._has_come(actor, span)
        if self._has_left(actor, span):
            main = max(self._with_subject(subject_of(actor.phrase)), key=lambda step: step.confidence)
            who, doing = split(main.phrase)
            was = "were" if is_plural(main.phrase) else "was"
            middle = f"{was} {doing}" if doing and self._steps and actor is not self._before else ""
            deeds = ", ".join(filter(None, ["came into view" if came else "", middle]))
            return Telling(
                as_sentence(f"{who} {deeds} and left" if deeds else f"{who} left"), main.confidence
            )
        if actor is self._before:
            return self.interim(span)
        if doing and came:
            return Telling(as_sentence(f"{who} came into view and {be} {doing}"), actor.confidence)
        if doing and (earlier := self._earlier_action(actor)):
            text = as_sentence(f"{who} {was} {verb_of(earlier.phrase)} and {be} now {doing}")
            return Telling(text, min(actor.confidence, earlier.confidence))
        return Telling(actor.sentence, actor.confidence)

    def _with_subject(self, subject: Subject | None = None) -> list[Description]:
        steps = [step for step in self._steps if subject_of(step.phrase)]
        if not steps and self._before and subject_of(self._before.phrase):
            steps = [self._before]
        return [step for step in steps if subject in (None, subject_of(step.phrase))]

    def _actor(self) -> Description | None:
        """The last sight of someone or something that can move."""
        return next(reversed(self._with_subject()), None)

    def _first_with_subject(self) -> Description | None:
        return next(iter(self._with_subject()), None)

    def _earlier_action(self, actor: Description) -> Description | None:
        for step in reversed(self._steps):
            same_actor, verb = gist(step.phrase)[:2] == gist(actor.phrase)[:2], verb_of(step.phrase)
            if same_actor and verb in POSTURES and verb_of(actor.phrase) in POSTURES - {verb}:
                return step if min(step.confidence, actor.confidence) >= MIN_CHANGE_CONFIDENCE else None
        return None

    def _has_come(self, actor: Description, span: Span) -> bool:
        return _crossed_edge(span, absent=self._before, present=actor)

    def _has_left(self, actor: Description, span: Span) -> bool:
        return _crossed_edge(span, absent=self.latest, present=actor)


def _crossed_edge(span: Span, absent: Description | None, present: Description) -> bool:
    subject = subject_of(present.phrase)
    return (
        subject is not None
        and absent is not None
        and subject_of(absent.phrase) is None
        and absent.subjects[subject] < MAX_ABSENT_PROBABILITY
        and present.subjects[subject] > MIN_PRESENT_PROBABILITY
        and _touches_edge(span.region)
    )


def _touches_edge(region: Region) -> bool:
    return min(region.x, region.y, 1 - region.x - region.w, 1 - region.y - region.h) < EDGE_SHARE


def _same(first: Description, second: Description) -> bool:
    return gist(first.phrase) == gist(second.phrase)


def _movement(span: Span) -> Telling:
    """All that the change map alone can say."""
    if span.follows_cut and span.changed_s == span.start_s:
        return Telling("The picture is unclear.", 0.0)
    x, y = span.region.x + span.region.w / 2, span.region.y + span.region.h / 2
    place = f"{('top', '', 'bottom')[min(2, int(3 * y))]} {('left', '', 'right')[min(2, int(3 * x))]}".strip()
    where = f"at the {place} of the picture" if place else "in the picture"
    return Telling(f"Something moves {where}.", MOVEMENT_CONFIDENCE)

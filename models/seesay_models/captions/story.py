"""An event's running memory, of fixed size, and the sentences that it adds up to."""

from collections import Counter, deque
from dataclasses import dataclass

from seesay_models.boundaries.tracker import Span
from seesay_models.captions.describer import Description
from seesay_models.phrases import Subject, as_sentence, gist, is_plural, split, subject_of, verb_of
from seesay_models.picture import Region

REMEMBERED = 8
# The memory must agree with the caption before anyone is said to have come or gone.
MAX_ABSENT_PROBABILITY, MIN_PRESENT_PROBABILITY = 0.35, 0.6
EDGE_SHARE = 0.05
# Whoever has only just come in is half out of the picture, and what they are doing is a guess.
GLIMPSE_S = 1.0
MIN_CHANGE_CONFIDENCE = 0.45
MOVEMENT_CONFIDENCE = 0.3
# Actions that exclude each other, so that two of them in turn are a change and not a rewording.
POSTURES = frozenset({"standing", "walking", "running", "sitting", "lying", "crouching", "driving", "parked"})


@dataclass(frozen=True)
class Telling:
    text: str
    confidence: float


@dataclass(frozen=True)
class _Step:
    t_s: float
    description: Description


class Story:
    def __init__(self) -> None:
        self.before: Description | None = None
        """How the same scene looked just before the event, if that is known."""
        self._steps: deque[_Step] = deque(maxlen=REMEMBERED)
        # The last sight of someone is often of a heel at the picture's edge, so the surest one is kept.
        self._surest: Counter[Subject | None] = Counter()
        self._looked_s = 0.0
        self._view_is_fixed = True

    @property
    def latest(self) -> Description | None:
        return self._steps[-1].description if self._steps else None

    def add(self, t_s: float, description: Description, *, view_is_fixed: bool) -> None:
        """When the camera itself moves, someone who is lost from view has not left."""
        self._looked_s, self._view_is_fixed = t_s, view_is_fixed
        self._surest |= description.subjects
        if self.latest and gist(self.latest.phrase) == gist(description.phrase):
            t_s = self._steps.pop().t_s
        self._steps.append(_Step(t_s, description))

    def is_too_soon_to_be_parked(self, description: Description) -> bool:
        """One picture cannot tell a parked vehicle from a moving one, but one that was not there has moved."""
        was_absent = self.before is not None and subject_of(self.before.phrase) is None
        return verb_of(description.phrase) == "parked" and was_absent

    def interim(self, span: Span) -> Telling | None:
        """What is so now. None if there is nothing to say that was not so before the event."""
        now, actor = self.latest, self._last_actor()
        if now is None:
            return None
        if actor is None and len(self._steps) == 1 and self.before and gist(now.phrase) == gist(self.before.phrase):
            return None
        if actor and subject_of(actor.phrase) == "person" and self._has_left(actor, span):
            return Telling(
                "The people have left." if is_plural(actor.phrase) else "The person has left.",
                actor.confidence,
            )
        if self._has_come(now, span) and (self._looked_s - span.start_s < GLIMPSE_S or not verb_of(now.phrase)):
            verb = "come" if is_plural(now.phrase) else "comes"
            return Telling(as_sentence(f"{_who(now)} {verb} into view"), now.confidence)
        return Telling(now.sentence, now.confidence)

    def final(self, span: Span) -> Telling:
        """What happened, and how it ended up."""
        actor = self._last_actor()
        if actor is None:
            return self.interim(span) or movement(span)
        came = self._has_come(actor, span)
        if actor is not self.latest:
            left = self._has_left(actor, span)
            main = self._longest_held(span)
            if main is None:
                return Telling(as_sentence(f"{_who(actor)} left"), actor.confidence) if left else self._as_it_is(span)
            doing = split(main.phrase)[1]
            deeds = ["came into view"] * came + [f"{_be(main, past=True)} {doing}"] * bool(doing) + ["left"] * left
            if not deeds:
                return self._as_it_is(span)
            told = " and ".join(filter(None, [", ".join(deeds[:-1]), deeds[-1]]))
            return Telling(as_sentence(f"{_who(main)} {told}"), main.confidence)
        doing = split(actor.phrase)[1]
        if doing and came:
            return Telling(as_sentence(f"{_who(actor)} came into view and {_be(actor)} {doing}"), actor.confidence)
        if doing and (earlier := self._earlier_posture(actor)):
            text = f"{_who(actor)} {_be(actor, past=True)} {verb_of(earlier.phrase)} and {_be(actor)} now {doing}"
            return Telling(as_sentence(text), min(actor.confidence, earlier.confidence))
        return Telling(actor.sentence, actor.confidence)

    def _as_it_is(self, span: Span) -> Telling:
        return Telling(self.latest.sentence, self.latest.confidence) if self.latest else movement(span)

    def _last_actor(self) -> Description | None:
        """The last sight of someone or something that can come and go."""
        sights = [self.before, *(step.description for step in self._steps)]
        return next((sight for sight in reversed(sights) if sight and subject_of(sight.phrase)), None)

    def _longest_held(self, span: Span) -> Description | None:
        ends_s = [*(step.t_s for step in self._steps), span.changed_s][1:]
        held = [
            ((end_s - step.t_s) * step.description.confidence, step.description)
            for step, end_s in zip(self._steps, ends_s, strict=True)
            if subject_of(step.description.phrase)
        ]
        return max(held, key=lambda entry: entry[0])[1] if held else None

    def _earlier_posture(self, actor: Description) -> Description | None:
        for step in reversed(self._steps):
            earlier = step.description
            verbs = {verb_of(earlier.phrase), verb_of(actor.phrase)}
            if gist(earlier.phrase)[:2] == gist(actor.phrase)[:2] and len(verbs & POSTURES) == 2:
                return earlier if min(earlier.confidence, actor.confidence) >= MIN_CHANGE_CONFIDENCE else None
        return None

    def _has_come(self, actor: Description, span: Span) -> bool:
        return self._crossed_edge(actor, span, absent=self.before)

    def _has_left(self, actor: Description, span: Span) -> bool:
        return self._view_is_fixed and self._crossed_edge(actor, span, absent=self.latest)

    def _crossed_edge(self, actor: Description, span: Span, absent: Description | None) -> bool:
        subject = subject_of(actor.phrase)
        surest = self._surest | self.before.subjects if self.before else self._surest
        return (
            subject is not None
            and absent is not None
            and subject_of(absent.phrase) is None
            and absent.subjects[subject] < MAX_ABSENT_PROBABILITY
            and surest[subject] > MIN_PRESENT_PROBABILITY
            and _touches_edge(span.region)
        )


def movement(span: Span) -> Telling:
    """All that the change map alone can say."""
    if span.follows_cut and span.changed_s == span.start_s:
        return Telling("The picture is unclear.", 0.0)
    x, y = span.region.x + span.region.w / 2, span.region.y + span.region.h / 2
    place = f"{('top', '', 'bottom')[min(2, int(3 * y))]} {('left', '', 'right')[min(2, int(3 * x))]}".strip()
    where = f"at the {place} of the picture" if place else "in the picture"
    return Telling(f"Something moves {where}.", MOVEMENT_CONFIDENCE)


def _who(description: Description) -> str:
    return split(description.phrase)[0].removesuffix(" in view")


def _be(description: Description, *, past: bool = False) -> str:
    return (("is", "are"), ("was", "were"))[past][is_plural(description.phrase)]


def _touches_edge(region: Region) -> bool:
    return min(region.x, region.y, 1 - region.x - region.w, 1 - region.y - region.h) < EDGE_SHARE

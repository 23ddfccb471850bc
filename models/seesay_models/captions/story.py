"""An event's running memory, of fixed size, and the sentences that it adds up to."""

from collections import deque
from dataclasses import dataclass

from seesay_models.boundaries.tracker import Span
from seesay_models.captions.actions import Step, actions_in, worth_telling
from seesay_models.captions.describer import Description
from seesay_models.captions.particulars import with_particulars
from seesay_models.phrases import as_sentence, gist, is_plural, split, subject_of, verb_of
from seesay_models.picture import Region
from seesay_models.stances import bare, may_move, named

REMEMBERED = 64
# The evidence must agree with the caption before anyone is said to have come or gone.
MAX_ABSENT_PROBABILITY, MIN_PRESENT_PROBABILITY = 0.35, 0.7
EDGE_SHARE = 0.05
# Whoever has only just come in is half out of the picture, and what they are doing is a guess.
GLIMPSE_S = 1.0
MOVEMENT_CONFIDENCE = 0.3
PAST = {"walking": "walked", "running": "ran", "driving": "drove"}


@dataclass(frozen=True)
class Telling:
    text: str
    confidence: float
    gist: str = ""
    """Who did what last, in two words."""


class Story:
    """An event that takes over from another goes on with its story."""

    def __init__(self) -> None:
        self.before: Description | None = None
        """How the same scene looked just before the first event, if that is known."""
        self._steps: deque[Step] = deque(maxlen=REMEMBERED)

    @property
    def latest(self) -> Description | None:
        return self._steps[-1].description if self._steps else None

    def add(self, step: Step) -> None:
        self.take_back(step.t_s)
        self._steps.append(step)

    def take_back(self, t_s: float) -> None:
        """Forgets what was made of this frame before more was known."""
        if self._steps and self._steps[-1].t_s == t_s:
            self._steps.pop()

    def interim(self, span: Span) -> Telling | None:
        """What is so now. None if there is nothing to say that was not so before the event."""
        before, steps = self._within(span)
        if not steps:
            return None
        now = steps[-1].description
        if left := _who_left(before, steps, span):
            who = named(subject_of(left.phrase), plural=is_plural(left.phrase)).split()[-1]
            return Telling(
                f"The {who} {'have' if is_plural(left.phrase) else 'has'} left.", left.confidence, _gist(left, "left")
            )
        if not subject_of(now.phrase) and before and all(_same(before, step.description) for step in steps):
            return None
        if (
            now.source != "site"
            and _has_come(before, now, span)
            and (steps[-1].t_s - span.start_s < GLIMPSE_S or not verb_of(now.phrase))
        ):
            verb = "come" if is_plural(now.phrase) else "comes"
            confidence = now.subjects.get(subject_of(now.phrase), 0)
            return Telling(as_sentence(f"{_who(now)} {verb} into view"), confidence, _gist(now, "came"))
        return _plainly(now)

    def final(self, span: Span) -> Telling:
        """What went on for most of the event, and how it ended up."""
        assert span.end_s is not None
        before, steps = self._within(span)
        left, arrived_s = _who_left(before, steps, span), span.start_s + GLIMPSE_S
        in_view = [step for step in steps if step.t_s >= arrived_s or not _has_come(before, step.description, span)]
        if actions := actions_in(in_view, span.end_s) or actions_in(steps, span.end_s):
            told = worth_telling(actions, steps[-1])
            is_over = bool(left) or not subject_of(steps[-1].description.phrase)
            came = _has_come(before, told[0], span)
            text = _narrated(
                [with_particulars(one, steps) for one in told], came=came, left=bool(left), is_over=is_over
            )
            has_only_come = came and verb_of(told[-1].phrase) in ("", *PAST)
            deed = ("passed" if came else "left") if left else "came" if has_only_come else None
            return Telling(text, min(description.confidence for description in told), _gist(told[-1], deed))
        if left:
            return Telling(as_sentence(f"{_who(left)} left"), left.confidence, _gist(left, "left"))
        return _plainly(steps[-1].description) if steps else movement(span)

    def _within(self, span: Span) -> tuple[Description | None, list[Step]]:
        """A turn is found late, so the newest steps may already be the next event's."""
        end_s = span.end_s if span.end_s is not None and span.is_taken_over else float("inf")
        earlier = [step for step in self._steps if step.t_s < span.start_s]
        steps = [step for step in self._steps if span.start_s <= step.t_s <= end_s]
        return earlier[-1].description if earlier else self.before, steps or earlier[-1:]


def movement(span: Span) -> Telling:
    """All that the change map alone can say."""
    if span.follows_cut and span.changed_s == span.start_s:
        return Telling("The picture is unclear.", 0.0)
    x, y = span.region.centre
    place = f"{('top', '', 'bottom')[min(2, int(3 * y))]} {('left', '', 'right')[min(2, int(3 * x))]}".strip()
    where = f"at the {place} of the picture" if place else "in the picture"
    return Telling(f"Something moves {where}.", MOVEMENT_CONFIDENCE)


def _plainly(description: Description) -> Telling:
    return Telling(description.sentence, description.confidence, _gist(description))


def _gist(description: Description, deed: str | None = None) -> str:
    subject = subject_of(description.phrase)
    return f"{subject} {deed or verb_of(description.phrase)}" if subject else "scene"


def _narrated(told: list[Description], *, came: bool, left: bool, is_over: bool) -> str:
    first, last = told[0], told[-1]
    if first.source == "site" or (first is last and not (came or is_over)):
        return first.sentence
    verbs = [verb_of(description.phrase) for description in told]
    was, is_ = ("were", "are") if is_plural(first.phrase) else ("was", "is")
    if first is last and verbs[0] in PAST and came and left:
        return as_sentence(f"{_who(first)} {PAST[verbs[0]]} through the picture")
    opening = [f"{PAST.get(verbs[0], 'came')} into view"] * came
    closing = [f"{PAST[verbs[-1]]} out of view" if verbs[-1] in PAST else "left"] * left
    rest = told[bool(came and verbs[0] in PAST) : len(told) - bool(left and verbs[-1] in PAST)]
    middle = [
        f"{was} {doing}" if one is not last or is_over else f"{is_}{' now' * (one is not first)} {doing}"
        for one in rest
        if (doing := split(bare(one.phrase) if one is not last and _share_place(first, last) else one.phrase)[1])
    ]
    if not (deeds := opening + middle + closing):
        return first.sentence
    return as_sentence(f"{_who(first)} {' and '.join(filter(None, [', '.join(deeds[:-1]), deeds[-1]]))}")


def _share_place(first: Description, last: Description) -> bool:
    return split(first.phrase)[1].split()[-1:] == split(last.phrase)[1].split()[-1:]


def _has_come(before: Description | None, actor: Description, span: Span) -> bool:
    return before is not None and _is_absent(actor, before) and _touches_edge(span.region)


def _who_left(before: Description | None, steps: list[Step], span: Span) -> Description | None:
    """The last sight of someone is often of a heel at the picture's edge, so the surest one counts."""
    sights = [sight for sight in (before, *(step.description for step in steps)) if sight and may_move(sight.phrase)]
    if not sights or not steps or not steps[-1].view_is_fixed or not _touches_edge(span.focus):
        return None
    surest = max(sights, key=lambda sight: sight.subjects.get(subject_of(sight.phrase), 0))
    return surest if _is_absent(surest, steps[-1].description) else None


def _is_absent(actor: Description, other: Description) -> bool:
    subject = subject_of(actor.phrase)
    return (
        may_move(actor.phrase)
        and subject_of(other.phrase) is None
        and other.subjects.get(subject, 0) < MAX_ABSENT_PROBABILITY
        and actor.subjects.get(subject, 0) > MIN_PRESENT_PROBABILITY
    )


def _same(first: Description, second: Description) -> bool:
    return gist(first.phrase) == gist(second.phrase)


def _who(description: Description) -> str:
    return split(description.phrase)[0].removesuffix(" in view").partition(" near ")[0]


def _touches_edge(region: Region) -> bool:
    return min(region.x, region.y, 1 - region.x - region.w, 1 - region.y - region.h) < EDGE_SHARE

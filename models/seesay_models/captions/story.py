"""An event's running memory, of fixed size, and the sentences that it adds up to."""

import itertools
from collections import deque
from dataclasses import dataclass

from seesay_models.boundaries.tracker import Span
from seesay_models.captions.describer import Description
from seesay_models.phrases import as_sentence, gist, is_plural, split, subject_of, verb_of
from seesay_models.picture import Region
from seesay_models.stances import bare, stance_of

REMEMBERED = 64
# The evidence must agree with the caption before anyone is said to have come or gone.
MAX_ABSENT_PROBABILITY, MIN_PRESENT_PROBABILITY = 0.35, 0.7
EDGE_SHARE = 0.05
# Whoever has only just come in is half out of the picture, and what they are doing is a guess.
GLIMPSE_S = 1.0
# Seconds of an action, times its confidence, that earn it a place beside another in a final caption.
MIN_SECOND_ACTION_WEIGHT, MIN_CHANGE_CONFIDENCE = 0.7, 0.65
# A picture that has come to rest stays so, although the event's time is up.
REST_S = 2.0
MAX_STEP_S = 3.0
MIN_MAIN_SHARE = 0.2
MOVEMENT_CONFIDENCE = 0.3
PAST = {"walking": "walked", "running": "ran", "driving": "drove"}


@dataclass(frozen=True)
class Telling:
    text: str
    confidence: float


@dataclass(frozen=True)
class Step:
    t_s: float
    description: Description
    at_rest: bool = False
    view_is_fixed: bool = True
    """When the camera moves, or the look is at one of two events, someone who is lost from view has not left."""


@dataclass(frozen=True)
class _Action:
    description: Description
    weight: float
    last_s: float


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
            noun = "people have" if is_plural(left.phrase) else f"{subject_of(left.phrase)} has"
            return Telling(f"The {noun} left.", left.confidence)
        if not subject_of(now.phrase) and before and all(_same(before, step.description) for step in steps):
            return None
        if _has_come(before, now, span) and (steps[-1].t_s - span.start_s < GLIMPSE_S or not verb_of(now.phrase)):
            verb = "come" if is_plural(now.phrase) else "comes"
            return Telling(as_sentence(f"{_who(now)} {verb} into view"), now.subjects[subject_of(now.phrase)])
        return Telling(now.sentence, now.confidence)

    def final(self, span: Span) -> Telling:
        """What went on for most of the event, and how it ended up."""
        before, steps = self._within(span)
        left, arrived_s = _who_left(before, steps, span), span.start_s + GLIMPSE_S
        settled = [step for step in steps if step.t_s >= arrived_s or not _has_come(before, step.description, span)]
        actions = _actions(settled, span) or _actions(steps, span)
        if not actions:
            if left:
                return Telling(as_sentence(f"{_who(left)} left"), left.confidence)
            return (
                Telling(steps[-1].description.sentence, steps[-1].description.confidence) if steps else movement(span)
            )
        main = _main(actions, steps[-1])
        if main.description.source == "site":
            return Telling(main.description.sentence, main.description.confidence)
        others = [action for action in actions if action is not main and _is_change(main, action)]
        last = max(others, key=lambda action: action.last_s, default=main)
        second = last if last.last_s > main.last_s else max(others, key=lambda action: action.weight, default=main)
        told = [action.description for action in sorted({id(a): a for a in (main, second)}.values(), key=_last_s)]
        is_over = bool(left) or not subject_of(steps[-1].description.phrase)
        text = _narrated(told, came=_has_come(before, main.description, span), left=bool(left), is_over=is_over)
        return Telling(text, min(description.confidence for description in told))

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


def _actions(steps: list[Step], span: Span) -> list[_Action]:
    """Each thing that someone was seen doing, in the words that held for longest."""
    assert span.end_s is not None
    held: dict[tuple[str, ...], list[tuple[float, Step]]] = {}
    for step, following in itertools.zip_longest(steps, steps[1:]):
        until_s = following.t_s if following else max(span.end_s, step.t_s + (REST_S if step.at_rest else 0.5))
        if subject_of(step.description.phrase) or step.description.source == "site":
            weight = min(until_s - step.t_s, MAX_STEP_S) * step.description.confidence
            held.setdefault(gist(step.description.phrase)[1:], []).append((weight, step))
    actions = []
    for sights in held.values():
        wordings = {
            step.description.phrase: sum(
                w for w, other in sights if other.description.phrase == step.description.phrase
            )
            for _, step in sights
        }
        surest = max((step.description for _, step in sights), key=lambda one: (wordings[one.phrase], one.confidence))
        last = sights[-1][1].description
        if sights[-1][1] is steps[-1] and last.phrase != bare(last.phrase) and last.confidence >= MIN_CHANGE_CONFIDENCE:
            surest = last
        actions.append(_Action(surest, sum(weight for weight, _ in sights), sights[-1][1].t_s))
    return actions


def _main(actions: list[_Action], last: Step) -> _Action:
    """An action goes before a mere presence, unless it was one passing sight among many of nothing in particular."""
    least = MIN_MAIN_SHARE * sum(action.weight for action in actions if _may_move(action.description))

    def is_told(action: _Action) -> bool:
        is_deed = verb_of(action.description.phrase) not in ("", "parked") or action.description.source == "site"
        return is_deed and (action.weight >= least or action.last_s == last.t_s)

    return max(actions, key=lambda action: (is_told(action), _may_move(action.description), action.weight))


def _last_s(action: _Action) -> float:
    return action.last_s


def _is_change(main: _Action, other: _Action) -> bool:
    """Two stances exclude each other, so both in turn are a change and not a rewording."""
    first, second = main.description.phrase, other.description.phrase
    stances = {stance_of(first), stance_of(second)} - {None}
    confidence = min(main.description.confidence, other.description.confidence)
    is_sure = other.weight >= MIN_SECOND_ACTION_WEIGHT and confidence >= MIN_CHANGE_CONFIDENCE
    return len(stances) == 2 and subject_of(first) == subject_of(second) and is_sure


def _narrated(told: list[Description], *, came: bool, left: bool, is_over: bool) -> str:
    first, last = told[0], told[-1]
    if first is last and not (came or is_over):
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
    return first.phrase.split()[-1] == last.phrase.split()[-1]


def _has_come(before: Description | None, actor: Description, span: Span) -> bool:
    return before is not None and _is_absent(actor, before) and _touches_edge(span.region)


def _who_left(before: Description | None, steps: list[Step], span: Span) -> Description | None:
    """The last sight of someone is often of a heel at the picture's edge, so the surest one counts."""
    sights = [sight for sight in (before, *(step.description for step in steps)) if sight and _may_move(sight)]
    if not sights or not steps or not steps[-1].view_is_fixed or not _touches_edge(span.focus):
        return None
    surest = max(sights, key=lambda sight: sight.subjects[subject_of(sight.phrase)])
    return surest if _is_absent(surest, steps[-1].description) else None


def _is_absent(actor: Description, other: Description) -> bool:
    subject = subject_of(actor.phrase)
    return (
        _may_move(actor)
        and subject_of(other.phrase) is None
        and other.subjects.get(subject, 0) < MAX_ABSENT_PROBABILITY
        and actor.subjects.get(subject, 0) > MIN_PRESENT_PROBABILITY
    )


def _may_move(description: Description) -> bool:
    return subject_of(description.phrase) is not None and verb_of(description.phrase) != "parked"


def _same(first: Description, second: Description) -> bool:
    return gist(first.phrase) == gist(second.phrase)


def _who(description: Description) -> str:
    return split(description.phrase)[0].removesuffix(" in view").partition(" near ")[0]


def _touches_edge(region: Region) -> bool:
    return min(region.x, region.y, 1 - region.x - region.w, 1 - region.y - region.h) < EDGE_SHARE

"""Which of the things that were seen during an event belong in its final caption."""

import itertools
from collections import defaultdict
from dataclasses import dataclass, replace

from seesay_models.captions.describer import Description
from seesay_models.phrases import gist, sentence_of, subject_of, verb_of
from seesay_models.stances import Stance, bare, may_move, stance_of

# A sight counts until the next, up to the first of these. The last one counts for the second or, at rest, the third.
MAX_STEP_S, LAST_STEP_S, REST_S = 3.0, 0.5, 2.0
MIN_MAIN_SHARE = 0.2
MIN_WORDING_SHARE = 0.5
# Below this, a final caption says who was there and not what they did. Every model guesses "standing" first.
MIN_FINAL_CONFIDENCE, MIN_STANDING_CONFIDENCE = 0.45, 0.55
# What earns an action a place beside another. Everyone pauses between steps, so a stand needs more.
MIN_SECOND_CONFIDENCE, MIN_SECOND_WEIGHT, MIN_SECOND_STAND_WEIGHT = 0.65, 0.7, 1.5


@dataclass(frozen=True)
class Step:
    t_s: float
    description: Description
    at_rest: bool = False
    view_is_fixed: bool = True
    """When the camera moves, or the look is at one of two events, someone who is lost from view has not left."""


@dataclass(frozen=True)
class Action:
    description: Description
    weight: float
    """Seconds, times confidence."""
    last_s: float


def actions_in(steps: list[Step], end_s: float) -> list[Action]:
    held: dict[tuple[str, ...], list[tuple[float, Step]]] = defaultdict(list)
    for step, following in itertools.zip_longest(steps, steps[1:]):
        until_s = following.t_s if following else max(end_s, step.t_s + (REST_S if step.at_rest else LAST_STEP_S))
        if subject_of(step.description.phrase) or step.description.source == "site":
            weight = min(until_s - step.t_s, MAX_STEP_S) * step.description.confidence
            held[gist(step.description.phrase)[1:]].append((weight, step))
    return [
        Action(_wording(sights, steps[-1]), sum(weight for weight, _ in sights), sights[-1][1].t_s)
        for sights in held.values()
    ]


def _wording(sights: list[tuple[float, Step]], last: Step) -> Description:
    """The place where someone ended up, or else one that held for most of the time, or else none."""
    ending = last.description
    is_placed = ending.phrase != bare(ending.phrase) and stance_of(ending.phrase) != Stance.TRAVELLING
    if sights[-1][1] is last and is_placed and ending.confidence >= MIN_SECOND_CONFIDENCE:
        return ending
    weights: dict[str, float] = defaultdict(float)
    for weight, step in sights:
        weights[step.description.phrase] += weight
    best = max((step.description for _, step in sights), key=lambda one: (weights[one.phrase], one.confidence))
    if stance_of(best.phrase) and weights[best.phrase] < MIN_WORDING_SHARE * sum(weights.values()):
        return _reworded(best, bare(best.phrase))
    return best


def worth_telling(actions: list[Action], last: Step) -> list[Description]:
    """The main action and at most one change from it, in the order in which they ended."""
    main = _main(actions, last)
    said = main.description
    if said.source == "site":
        return [said]
    least = MIN_STANDING_CONFIDENCE if verb_of(said.phrase) == "standing" else MIN_FINAL_CONFIDENCE
    if said.confidence < least and stance_of(said.phrase):
        subject = subject_of(said.phrase)
        return [replace(_reworded(said, bare(f"a {subject}")), confidence=said.subjects.get(subject, 0))]
    changes = [action for action in actions if _is_change(main, action)]
    later = max(changes, key=lambda action: action.last_s, default=main)
    if later.last_s > main.last_s:
        return [said, later.description]
    return [max(changes, key=lambda action: action.weight).description, said] if changes else [said]


def _main(actions: list[Action], last: Step) -> Action:
    """A deed goes before a mere presence, unless it was one passing sight among many of nothing in particular."""
    least = MIN_MAIN_SHARE * sum(action.weight for action in actions if may_move(action.description.phrase))
    stays_parked = verb_of(last.description.phrase) == "parked"

    def rank(action: Action) -> tuple[bool, bool, float]:
        phrase = action.description.phrase
        is_deed = bool(may_move(phrase) and verb_of(phrase)) or action.description.source == "site"
        is_believed = action.weight >= least or action.last_s == last.t_s
        # A parked car does not drive off and come back between two looks.
        is_believed &= verb_of(phrase) != "driving" or action.weight >= MIN_SECOND_STAND_WEIGHT or not stays_parked
        return is_deed and is_believed, may_move(phrase) and not is_deed, action.weight

    return max(actions, key=rank)


def _is_change(main: Action, other: Action) -> bool:
    """Two stances exclude each other, so both in turn are a change and not a rewording."""
    first, second = main.description, other.description
    stances = {stance_of(first.phrase), stance_of(second.phrase)} - {None}
    is_pause = stances == {Stance.STANDING, Stance.TRAVELLING} and verb_of(second.phrase) not in ("walking", "running")
    return (
        len(stances) == 2
        and subject_of(first.phrase) == subject_of(second.phrase)
        and other.weight >= (MIN_SECOND_STAND_WEIGHT if is_pause else MIN_SECOND_WEIGHT)
        and min(first.confidence, second.confidence) >= MIN_SECOND_CONFIDENCE
    )


def _reworded(description: Description, phrase: str) -> Description:
    return replace(description, phrase=phrase, sentence=sentence_of(phrase))

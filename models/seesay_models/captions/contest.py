"""The decoder's phrase and the memory's statements compete, and as much is said as the winner has earned."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from seesay_models.captions.cues import Cues
from seesay_models.phrases import Subject, gist, subject_of, verb_of
from seesay_models.stances import Stance, bare, stance_of

Source = Literal["decoder", "seed", "site", "learned"]

# The probabilities that it takes to name an action, a stance among stances, and a subject.
MIN_ACTION, MIN_STANCE, MIN_SUBJECT = 0.45, 0.55, 0.7
# The memory alone ranks "making a bed" first for anyone near a bed.
MIN_UNBACKED, MIN_UNBACKED_STANCE = 0.8, 0.62
# With less of the probability on stances than this, the picture is of something else, such as a face.
MIN_ALL_STANCES = 0.2
MIN_WRITTEN_STANCE = 0.35
WORDING_LEAD, MIN_OWN_WORDING = 1.8, 0.15
# What has just been said is this much likelier to be so still.
PERSISTENCE = 1.6
# It is not taken back for a vaguer caption while it keeps this probability.
MIN_KEPT = 0.2
# The decoder is often right about an action while it is wrong about the place.
DECODERS_VOTE = 2.0
# A site's sentence is never reworded. Where the motion is against it, it weighs this much.
SITE_AGAINST_MOTION = 0.1


@dataclass(frozen=True)
class Candidate:
    phrase: str
    weight: float
    source: Source
    is_backed: bool = False
    """Whether the decoder wrote it, or finds it likely."""
    sentence: str | None = None
    """Where the wording is someone's own."""


@dataclass(frozen=True)
class Verdict:
    winner: Candidate | None
    """Its weight is the probability that it is so."""
    subjects: dict[Subject | None, float]


def weighed(candidates: Sequence[Candidate], cues: Cues, standing: str | None = None) -> list[Candidate]:
    """With probabilities for weights, likeliest first."""
    voted = {_meaning(cues.reconciled(one.phrase)) for one in candidates if one.source == "decoder"}
    rescored = []
    for candidate in candidates:
        phrase, weight = cues.reconciled(candidate.phrase), candidate.weight
        if candidate.source == "site" and phrase != candidate.phrase:
            phrase, weight = candidate.phrase, weight * SITE_AGAINST_MOTION
        # A site may call its people and things by names that are not known here.
        if candidate.source != "site" or subject_of(phrase):
            weight *= math.exp(cues.log_likelihood(phrase))
        weight *= PERSISTENCE if standing and _meaning(standing) == _meaning(phrase) else 1
        weight *= DECODERS_VOTE if candidate.source != "decoder" and _meaning(phrase) in voted else 1
        sentence = candidate.sentence if phrase == candidate.phrase else None
        rescored.append(replace(candidate, phrase=phrase, weight=weight, sentence=sentence))
    total = sum(candidate.weight for candidate in rescored)
    return sorted((replace(one, weight=one.weight / total) for one in rescored), key=lambda one: -one.weight)


def verdict(candidates: list[Candidate], cues: Cues, standing: str | None = None) -> Verdict:
    if not candidates:
        return Verdict(None, {})
    subjects: dict[Subject | None, float] = defaultdict(float)
    meanings: dict[tuple[str, ...], list[Candidate]] = defaultdict(list)
    for candidate in candidates:
        subjects[subject_of(candidate.phrase)] += candidate.weight
        meanings[_meaning(candidate.phrase)].append(candidate)
    groups = sorted(meanings.values(), key=_weight, reverse=True)
    subject = max(subjects, key=subjects.__getitem__)
    winner = _action(groups[0], cues)
    if winner is None and subject is None:
        winner = next((one for one in candidates if one.source == "decoder" and not subject_of(one.phrase)), None)
        if winner is not None:
            winner = replace(winner, weight=subjects[None] * max(winner.weight, MIN_ACTION))
        elif (
            subjects[None] >= MIN_SUBJECT and candidates[0].weight >= MIN_KEPT and not subject_of(candidates[0].phrase)
        ):
            winner = candidates[0]
    elif winner is None and subjects[subject] >= MIN_SUBJECT:
        own = [group for group in groups if subject_of(group[0].phrase) == subject]
        winner = _stance(own, subjects[subject]) if cues.show_a_figure else None
        written = next((group for group in own if any(one.source == "decoder" for one in group)), None)
        if winner is None and written and stance_of(written[0].phrase) and _weight(written) >= MIN_WRITTEN_STANCE:
            winner = _worded(written, _weight(written))
        if (
            winner is None
            and standing
            and (kept := _weight(meanings[_meaning(standing)])) >= max(MIN_KEPT, _weight(own[0]) / 2)
        ):
            winner = replace(
                next((one for one in candidates if one.phrase == standing), Candidate(standing, 0, "seed")), weight=kept
            )
        winner = winner or Candidate(bare(f"a {subject}"), subjects[subject], "seed")
    return Verdict(winner, dict(subjects))


def _action(group: list[Candidate], cues: Cues) -> Candidate | None:
    probability, best = _weight(group), group[0]
    if probability < MIN_ACTION:
        return None
    if stance_of(best.phrase):
        has_ground = cues.show_a_figure or any(one.source == "decoder" for one in group)
        return _worded(group, probability) if has_ground or probability >= MIN_UNBACKED_STANCE else None
    backed = _own_wording(group) or next(
        (one for one in group if one.is_backed and one.weight >= best.weight / 2), None
    )
    if backed is None and best.weight < (MIN_ACTION if best.source == "site" else MIN_UNBACKED):
        return None
    return replace(best if best.source == "site" else backed or best, weight=probability)


def _stance(groups: list[list[Candidate]], subject_probability: float) -> Candidate | None:
    """What someone is busy with may be unclear while it is plain that they are sitting."""
    stances = [group for group in groups if stance_of(group[0].phrase)]
    total = sum(map(_weight, stances))
    if total < MIN_ALL_STANCES:
        return None
    # Walking and running differ only in degree.
    travelling = [group for group in stances if stance_of(group[0].phrase) == Stance.TRAVELLING]
    group = stances[0]
    share = sum(map(_weight, travelling if group in travelling else [group])) / total
    return _worded(group, share * subject_probability * math.sqrt(total)) if share >= MIN_STANCE else None


def _worded(group: list[Candidate], probability: float) -> Candidate:
    """The group agrees on who does what. Where they do it is said only on good grounds."""
    best = group[0]
    if best.source == "site":
        return replace(best, weight=probability)
    own = _own_wording(group)
    rival = next((one.weight for one in group if one.phrase != best.phrase), 0)
    if own is None and best.weight < WORDING_LEAD * rival:
        plain = [one for one in group if one.phrase.endswith(verb_of(one.phrase))]
        return Candidate(plain[0].phrase if plain else bare(best.phrase), probability, "seed")
    return replace(own or best, weight=probability)


def _own_wording(group: list[Candidate]) -> Candidate | None:
    """The decoder's says more than a stored sentence can."""
    return next(
        (one for one in group if one.source == "decoder" and one.weight >= MIN_OWN_WORDING * group[0].weight), None
    )


def _meaning(phrase: str) -> tuple[str, ...]:
    """Whatever the number."""
    return tuple(word.removesuffix("s") for word in gist(phrase)[1:])


def _weight(group: list[Candidate]) -> float:
    return sum(candidate.weight for candidate in group)

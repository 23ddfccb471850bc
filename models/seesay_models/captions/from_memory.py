"""What the memory claims: concepts, a fall, a site's own sentences and, for want of anything else, the scene."""

import math
from collections.abc import Iterator
from dataclasses import replace
from statistics import fmean

import numpy as np

from seesay_models.captions.claims import Claim
from seesay_models.captions.evidence import Evidence
from seesay_models.captions.from_decoder import trust_in
from seesay_models.captions.groups import Group, place_of, top_mean
from seesay_models.captions.queries import concepts_in
from seesay_models.memory.concepts import CONCEPTS, Concept, Rank
from seesay_models.records import LIKELY
from seesay_models.scene.names import KINDS
from seesay_models.text.phrases import phrase_of, subject_of
from seesay_models.verifier import probability

INCIDENTS = [name for name, concept in CONCEPTS.items() if concept.rank == Rank.INCIDENT]
# An incident has to show in two of this many frames in a row. A lone frame has to show it by this much more.
WINDOW, DOUBT_LOGITS = 3, 2.0
# In a figure's own heights a second.
RUNNING_STEP = 1.1
# People who grapple look as if they were down.
GRAPPLING_SHARE = 0.65
# A suddenness at which two of its three signs are full.
HARD_FALL = 2.0
MIN_SCENE_PROBABILITY = 0.3
OF_THE_MASK = "The picture is blurred."


def incident_features(name: str, people: Group, end: int) -> dict[str, float]:
    """Of the window that ends with that frame."""
    concept, window = CONCEPTS[name], slice(max(0, end + 1 - WINDOW), end + 1)
    scores = [one.scores[name] - max(0, one.scores.get(concept.unless, -1) + 1) for one in people.frames[window]]
    rows = people.members[window]
    changes = [max((one.motion.change for one, _, _ in row), default=0.3) for row in rows]
    agitations = [max((one.motion.agitation for one, real, _ in row if real > 0.3), default=0) for row in rows]
    return {
        "score": _held(scores, concept),
        "change": math.sqrt(fmean(changes)),
        "agitation": math.log(fmean(agitations) + 0.05),
        "travel": fmean(people.travelling[window]),
    }


def _held(scores: list[float], concept: Concept) -> float:
    """What takes two people has weights of its own, which were fitted to the mean."""
    if concept.least > 1:
        return fmean(scores) - DOUBT_LOGITS / 2 * (len(scores) == 1)
    return sorted(scores)[-2] if len(scores) > 1 else scores[0] - DOUBT_LOGITS


def _incident_chances(people: Group, end: int) -> list[float]:
    """Each incident's, then a fall's, and then that of anyone being there."""
    frame, chances = people.frames[end], []
    for name in INCIDENTS:
        chances.append(probability(name, **incident_features(name, people, end)))
        if CONCEPTS[name].least > 1:
            # Sport and dance move as much as a fight does, so on edited footage the picture alone has to show it.
            chances[-1] = min(chances[-1], probability("concept", score=frame.scores[name] - 2) + 1 - trust_in(frame))
    # The detector often misses people who are tangled or down, so the memory's word will do.
    seen = max(people.present[end], probability("concept", score=frame.scores["person"] + 2))
    return [*chances, min(probability("fall", suddenness=frame.suddenness), is_lying(frame)), seen]


def claims_of_incidents(people: Group) -> list[Claim]:
    """Each at its likeliest moment, so that one which has been told stays told."""
    claims = list(_incidents(people))
    likely = {claim.tag for claim in claims if claim.probability >= LIKELY}
    if "fall" in likely and people.count == 1:
        # A fall is as agitated as a fight.
        claims = [claim for claim in claims if claim.tag != "fighting"]
    elif "fighting" in likely:
        shares = {"fall": GRAPPLING_SHARE, "down": GRAPPLING_SHARE}
        claims = [replace(claim, probability=claim.probability * shares.get(claim.tag, 1)) for claim in claims]
    return claims


def _incidents(people: Group) -> Iterator[Claim]:
    frames, times_s = people.frames, tuple(frame.t_s for frame in people.frames)
    rows = [
        frame.once(times_s[max(0, end + 1 - WINDOW) : end], _incident_chances, people, end)
        for end, frame in enumerate(frames)
    ]
    *columns, falls, seen = np.array(rows).T
    for name, own in zip(INCIDENTS, columns, strict=True):
        concept = CONCEPTS[name]
        chances = np.minimum(own, np.maximum.accumulate(seen)) if concept.subject else own
        peak = int(chances.argmax())
        at = max(range(max(0, peak - WINDOW + 1), peak + 1), key=lambda at: frames[at].scores[name])
        claim = _of_concept(name, concept, people, float(chances[peak]), at)
        yield replace(claim, is_over=bool(chances[-1] < 0.2 and frames[-1].scores[name] < -2))
    fall = people.claim("fall", float(falls.max()), Rank.INCIDENT, int(falls.argmax()), "fell")
    yield replace(fall, count=1, place="")


def is_lying(frame: Evidence) -> float:
    """The harder someone went down, the less plainly the picture has to show it."""
    allowance = 1 + max(0, frame.suddenness - HARD_FALL)
    return probability("concept", score=max(frame.scores["down"], frame.scores["lying"]) + allowance)


def claims_of_concepts(people: Group) -> Iterator[Claim]:
    """Activities and postures, over the frames that have someone in them."""
    shown = np.flatnonzero(people.present >= min(LIKELY, people.present.max()))
    has_stopped = people.rests_at_end and people.travel >= LIKELY
    resting = shown[people.travelling[shown] < 0.25][-2:] if has_stopped else shown
    steps = [max((one[0].step or 0 for one in row if one[2] >= LIKELY), default=0) for row in people.members]
    needs = {
        None: people.presence,
        "rest": people.presence if len(resting) < len(shown) else min(people.presence, 1.15 - people.travel),
        "travel": min(people.presence, people.travel),
        "speed": min(people.presence, people.travel, top_mean(steps, 0.5) / RUNNING_STEP - LIKELY),
    }
    for name, concept in CONCEPTS.items():
        if concept.says and concept.rank != Rank.INCIDENT:
            rows = resting if concept.rank == Rank.POSTURE else shown
            rows, need = (np.arange(len(people.frames))[-2:], 1.0) if name == "lying" else (rows, needs[concept.needs])
            scores = [people.frames[row].scores[name] for row in rows.tolist()]
            chance = min(need, probability("concept", score=top_mean(scores, 0.7)))
            yield _of_concept(name, concept, people, max(0, chance), int(rows[scores.index(max(scores))]))


def _of_concept(name: str, concept: Concept, people: Group, chance: float, at: int) -> Claim:
    frame = people.frames[at]
    if concept.subject is None:
        place = place_of(frame, people.frames[-1])
        return Claim(name, chance, concept.rank, frame.t_s, action=concept.says, place=place)
    claim = people.claim(name, chance, concept.rank, at, concept.says, travelling=concept.needs in ("travel", "speed"))
    if concept.least > 1:
        active = [sum(real for track, real, _ in row if track.motion.change > 0.2) for row in people.members]
        return replace(claim, count=max(concept.least, round(top_mean(active, 0.5))))
    # A picture of a group says that someone does it. Only a few who travel together are taken to all do so.
    return claim if concept.needs in ("travel", "speed") and claim.count <= 3 else replace(claim, count=1)


def claims_of_retrieval(people: Group) -> Iterator[Claim]:
    frames = people.frames
    last = next((frame for frame in reversed(frames) if frame.is_alone), frames[-1])
    site = [(chance, frame, one) for frame in frames for one, chance in frame.recall.statements.items() if one.is_sites]
    if site:
        chance, frame, entry = max(site, key=lambda found: found[0])
        held = top_mean([one.recall.statements.get(entry, 0) for one in frames], 0.5)
        tag = phrase_of(entry.statement)
        yield Claim(tag, min(1, held + 0.05), Rank.CHANGE, frame.t_s, action=tag, sentence=entry.statement, share=1)
    if not last.is_alone or people.presence >= LIKELY:
        return
    place = place_of(last, last)
    for entry, chance in last.recall.statements.items():
        if chance < MIN_SCENE_PROBABILITY:
            break
        is_of_mask = last.zones and entry.statement == OF_THE_MASK
        if not (subject_of(entry.phrase) or concepts_in(entry.phrase) or is_of_mask or entry.is_sites):
            yield Claim(
                "scene", max(LIKELY, chance), Rank.SCENE, last.t_s, action=entry.phrase, sentence=entry.statement
            )
            return
        if (
            subject_of(entry.phrase) == "vehicle"
            and last.at_rest
            and not any(one.kind == "vehicle" for one in last.tracks)
        ):
            # The detector does not know a car from above.
            yield Claim("parked", chance, Rank.SCENE, last.t_s, "vehicle", "car", action="parked", place=place)
            return
    if last.at_rest and last.scores["person"] < -2 and not any(one.name in KINDS for one in last.tracks):
        yield Claim("scene", LIKELY, Rank.SCENE, last.t_s, action="nobody is to be seen", place=place)

"""What the memory claims: concepts, a fall, a site's own sentences and, for want of anything else, the scene."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from seesay_models.captions.claims import Claim
from seesay_models.captions.evidence import Evidence
from seesay_models.captions.from_decoder import trust_in
from seesay_models.captions.groups import Group, place_of, top_mean
from seesay_models.captions.queries import concepts_in
from seesay_models.captions.verify import probability
from seesay_models.memory.concepts import CONCEPTS, Concept, Rank
from seesay_models.records import LIKELY
from seesay_models.scene.names import KINDS
from seesay_models.text.phrases import phrase_of, subject_of

# An incident has to show in two of this many frames in a row. A lone frame has to show it by this much more.
WINDOW, DOUBT_LOGITS = 3, 2.0
# In a figure's own heights a second.
RUNNING_STEP = 1.1
# People who grapple look as if they were down.
GRAPPLING_SHARE = 0.65
MIN_SCENE_PROBABILITY = 0.3
OF_THE_MASK = "The picture is blurred."


def incident_features(name: str, people: Group) -> list[dict[str, float]]:
    """For the window that ends at each frame."""
    rival = CONCEPTS[name].unless
    scores = np.array([frame.scores[name] - max(0, frame.scores.get(rival, -1) + 1) for frame in people.frames])
    changes = np.array([max((one[0].motion.change for one in row), default=0.3) for row in people.members])
    agitations = np.array(
        [max((one[0].motion.agitation for one in row if one[1] > 0.3), default=0) for row in people.members]
    )
    windows = [slice(max(0, end - WINDOW), end) for end in range(1, len(scores) + 1)]
    return [
        {
            "score": _held(scores[window], CONCEPTS[name]),
            "change": float(np.sqrt(changes[window].mean())),
            "agitation": float(np.log(agitations[window].mean() + 0.05)),
            "travel": float(people.travelling[window].mean()),
        }
        for window in windows
    ]


def _held(scores: np.ndarray, concept: Concept) -> float:
    """What takes two people has weights of its own, which were fitted to the mean."""
    if concept.least > 1:
        return float(scores.mean()) - DOUBT_LOGITS / 2 * (len(scores) == 1)
    return float(np.sort(scores)[-2] if len(scores) > 1 else scores[0] - DOUBT_LOGITS)


def claims_of_incidents(people: Group) -> list[Claim]:
    """Each at its likeliest moment, so that one which has been told stays told."""
    claims = list(_incidents(people))
    likely = {claim.tag for claim in claims if claim.probability >= LIKELY}
    if "fall" in likely and people.count() == 1:
        # A fall is as agitated as a fight.
        claims = [claim for claim in claims if claim.tag != "fighting"]
    elif "fighting" in likely:
        shares = {"fall": GRAPPLING_SHARE, "down": GRAPPLING_SHARE}
        claims = [replace(claim, probability=claim.probability * shares.get(claim.tag, 1)) for claim in claims]
    return claims


def _incidents(people: Group) -> Iterator[Claim]:
    frames = people.frames
    for name, concept in CONCEPTS.items():
        if concept.rank != Rank.INCIDENT:
            continue
        chances = np.array([probability(name, **features) for features in incident_features(name, people)])
        if concept.subject:
            # The detector often misses people who are tangled or down, so the memory's word will do.
            seen = np.maximum(
                people.present, [probability("concept", score=one.scores["person"] + 2) for one in frames]
            )
            chances = np.minimum(chances, np.maximum.accumulate(seen))
        if concept.least > 1:
            # Sport and dance move as much as a fight does, so on edited footage the picture alone has to show it.
            shown = [probability("concept", score=one.scores[name] - 2) + 1 - trust_in(one) for one in frames]
            chances = np.minimum(chances, shown)
        peak = int(chances.argmax())
        at = max(range(max(0, peak - WINDOW + 1), peak + 1), key=lambda at: frames[at].scores[name])
        claim = _of_concept(name, concept, people, float(chances[peak]), at)
        yield replace(claim, is_over=bool(chances[-1] < 0.2 and frames[-1].scores[name] < -2))
    falls = [min(probability("fall", suddenness=frame.suddenness), is_lying(frame)) for frame in frames]
    fall = people.claim("fall", max(falls), Rank.INCIDENT, int(np.argmax(falls)), "fell")
    yield replace(fall, count=1, place="")


def is_lying(frame: Evidence) -> float:
    return probability("concept", score=max(frame.scores["down"], frame.scores["lying"]) + 1)


def claims_of_concepts(people: Group) -> Iterator[Claim]:
    """Activities and postures, over the frames that have someone in them."""
    shown = np.flatnonzero(people.present >= min(LIKELY, people.present.max()))
    if people.rests_at_end() and people.travel() >= LIKELY:
        resting = shown[people.travelling[shown] < 0.25][-2:]
    else:
        resting = shown
    steps = [max((one[0].step or 0 for one in row if one[2] >= LIKELY), default=0) for row in people.members]
    needs = {
        None: people.presence,
        "rest": people.presence if len(resting) < len(shown) else min(people.presence, 1.15 - people.travel()),
        "travel": min(people.presence, people.travel()),
        "speed": min(people.presence, people.travel(), top_mean(steps, 0.5) / RUNNING_STEP - LIKELY),
    }
    for name, concept in CONCEPTS.items():
        if concept.says and concept.rank != Rank.INCIDENT:
            rows = resting if concept.rank == Rank.POSTURE else shown
            rows, need = (np.arange(len(people.frames))[-2:], 1.0) if name == "lying" else (rows, needs[concept.needs])
            scores = [people.frames[row].scores[name] for row in rows]
            chance = min(need, probability("concept", score=top_mean(scores, 0.7)))
            yield _of_concept(name, concept, people, max(0, chance), int(rows[np.argmax(scores)]))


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

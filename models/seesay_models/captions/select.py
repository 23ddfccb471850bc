"""Chooses the claims that matter most, in the order in which they are to be told."""

from collections.abc import Sequence
from dataclasses import replace

from seesay_models.captions.claims import Claim
from seesay_models.memory.concepts import Rank
from seesay_models.records import LIKELY

OPENINGS, ENDINGS = ("getting out", "arriving"), ("getting in", "parking", "leaving")
# Beside the main subject, another is told if it moves at least this much as that one.
MIN_SHARE = 0.3
# What is told beside the main thing has to be this likely.
MIN_SECOND_PROBABILITY = 0.75


def select(claims: Sequence[Claim]) -> list[Claim]:
    """Every incident; otherwise the main subject's doings, and what a second one does meanwhile."""
    likely = sorted((claim for claim in claims if claim.probability >= LIKELY), key=_importance, reverse=True)
    if incidents := [claim for claim in likely if claim.rank == Rank.INCIDENT]:
        return _of_incidents(incidents, likely)
    states = [claim for claim in likely if claim.rank != Rank.CHANGE or claim.tag not in OPENINGS + ENDINGS]
    changes = [claim for claim in likely if claim.tag in ENDINGS and all(one.kind != claim.kind for one in states)]
    if not states or (changes and states[0].rank == Rank.SCENE):
        return changes[:1]
    is_at_car = any(claim.tag in ("getting out", "getting in") for claim in likely)
    main = next((claim for claim in states if is_at_car and claim.kind == "person"), states[0])
    if main.sentence or not main.kind:
        return [main]
    second = next((one for one in states if one.kind not in ("", main.kind) and one.rank >= Rank.TRAVEL), None)
    told = _of_subject(main, [claim for claim in likely if claim.kind == main.kind and not claim.sentence])
    is_notable = second and second.probability >= MIN_SECOND_PROBABILITY and second.share >= MIN_SHARE * main.share
    if second and is_notable and len(told) == 1 and not second.sentence:
        return [replace(told[0], place=""), second]
    return told


def _importance(claim: Claim) -> tuple[Rank, bool, float, float]:
    """Standing is what is left when no other posture is seen, and being there when nothing is."""
    return claim.rank, claim.tag not in ("standing", claim.kind), claim.share, claim.probability


def _of_incidents(incidents: list[Claim], likely: list[Claim]) -> list[Claim]:
    by_tag = {claim.tag: claim for claim in reversed(likely) if not claim.sentence}
    told = [
        one for one in incidents if one.tag not in ("fall", "down") and not (one.tag == "smoke" and "fire" in by_tag)
    ]
    told += [by_tag[tag] for tag in ("fall", "down") if tag in by_tag]
    if "fall" in by_tag and "down" not in by_tag and "lying" in by_tag:
        told.append(by_tag["lying"])
    if not any(claim.kind for claim in told):
        told += [claim for claim in likely if claim.kind == "person" and Rank.SCENE < claim.rank < Rank.CHANGE][:1]
    return [
        replace(claim, place=claim.place * (claim is told[0] and len(told) != 2))
        for claim in told
        if not claim.sentence
    ]


def _of_subject(main: Claim, own: list[Claim]) -> list[Claim]:
    """How they came, what they did, how they ended up and how they went."""
    opening, ending = (
        [replace(one, count=main.count) for tag in tags for one in own if one.tag == tag and one.count >= main.count][
            :1
        ]
        for tags in (OPENINGS, ENDINGS)
    )
    middle = [main]
    if main.rank == Rank.TRAVEL and main.is_over and not ending:
        posture = next((one for one in own if one.rank == Rank.POSTURE), None)
        if posture:
            middle = [
                replace(main, place=main.place * (main.place.split()[-1:] != posture.place.split()[-1:])),
                posture,
            ]
            middle[1] = replace(posture, count=main.count)
    if ending and ending[0].action == "drove off":
        return [replace(ending[0], place=main.place)]
    is_traffic = main.count > 1 and not (ending and ending[0].tag == "parking")
    return middle if is_traffic and main.kind == "vehicle" else opening + middle + ending

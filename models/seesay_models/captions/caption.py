"""The one way to caption an event, live or recorded: claim, verify, select, render."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean

import numpy as np
from scipy.special import logit

from seesay_models.captions.claims import Claim
from seesay_models.captions.description import BELIEVED, Description
from seesay_models.captions.evidence import HAZARDS, Evidence
from seesay_models.captions.from_decoder import Written, claim_of_written
from seesay_models.captions.from_memory import INCIDENTS, claims_of_concepts, claims_of_incidents, claims_of_retrieval
from seesay_models.captions.from_tracks import claims_of_tracks
from seesay_models.captions.groups import Group, is_real, zones_of
from seesay_models.captions.render import render, statement_of
from seesay_models.captions.select import select
from seesay_models.memory.concepts import CONCEPTS, Rank
from seesay_models.memory.incidents import incidents_in
from seesay_models.models import Models
from seesay_models.records import LIKELY, Facts, FrameRecord, Tracked
from seesay_models.scene.names import KINDS, word_for
from seesay_models.scene.tracks import Track
from seesay_models.verifier import probability

MIN_RECORDED = 0.2
HAZARD_DOUBT_LOGITS = -1.0
POSTURES = {"down", *(name for name, concept in CONCEPTS.items() if concept.rank == Rank.POSTURE)}
# Saying only who is there tells the main thing this much as often.
VAGUE_SHARE = 0.3
UNRECOGNISED = "Nothing in the picture is recognised."
SOMETHING_MOVES = "Something moves in the picture."


@dataclass(frozen=True)
class Caption:
    text: str
    confidence: float = 0.0
    told: Sequence[Claim] = ()
    claims: Sequence[Claim] = ()
    facts: Facts = field(default_factory=Facts)
    key_s: float | None = None
    """Of the frame that shows it best."""
    features: dict[str, float] = field(default_factory=dict)
    description: Description | None = None
    """A larger model's, if that is its text."""

    def described(self, description: Description | None) -> "Caption":
        """In a larger model's words, unless they leave out an incident."""
        if description is None or not description.tells(incidents_in("", self.incidents)):
            return self
        facts, confidence = (
            replace(self.facts, tags=description.tags_beside(self.facts.tags)),
            max(self.confidence, BELIEVED),
        )
        return replace(self, text=description.text, confidence=confidence, facts=facts, description=description)

    @property
    def main(self) -> Claim | None:
        return _main(self.told) if self.told else None

    @property
    def topic(self) -> str:
        """Who does what, in two words, by which digests count events and corrections find them."""
        if self.description and (topic := self.description.topic_beyond(self.incidents)):
            return topic
        main = self.main
        if main is None or main.tag == "scene":
            return "scene"
        return f"{main.kind} {main.tag * (main.tag != main.kind)}".lstrip()

    @property
    def incidents(self) -> set[str]:
        return {claim.tag for claim in self.told if claim.rank == Rank.INCIDENT}

    def has_news(self, since_s: float) -> bool:
        """A change or an incident since then, or a hazard that goes on."""
        news = (claim for claim in self.claims if claim.probability >= LIKELY and claim.rank >= Rank.CHANGE)
        return any(claim.t_s >= since_s or (claim.tag in HAZARDS and not claim.is_over) for claim in news)

    def is_in_doubt(self, frame: Evidence) -> bool:
        """Whether an incident that it does not tell may be showing."""
        untold = (name for name in INCIDENTS if name not in self.incidents)
        return any(frame.scores[name] > (HAZARD_DOUBT_LOGITS if name in HAZARDS else 0) for name in untold)

    def record(self, frame: Evidence) -> FrameRecord:
        statements = {statement_of(claim): round(claim.probability, 2) for claim in reversed(self.claims)}
        things = (track for track in frame.tracks if track.name not in KINDS and track.found > 1)
        statements |= {word_for(track.name): round(track.score * track.presence, 2) for track in things}
        statements = dict.fromkeys(self.description.claims if self.description else (), BELIEVED) | statements
        fit = frame.recall.fused, frame.recall.best_logit
        facts = Facts(self.facts.tags, frame.once(objects_in, objects_in, frame), self.facts.counts)
        return FrameRecord(frame.t_s, *fit, statements, self.text, self.confidence, frame.jpeg, facts, frame.close_view)


@dataclass(frozen=True)
class Findings:
    """What the tracks and the memory claim of an event's frames."""

    frames: Sequence[Evidence]
    groups: dict[str, Group]
    claims: list[Claim]

    @classmethod
    def of(cls, frames: Sequence[Evidence], recent_s: float = np.inf) -> "Findings":
        """An incident is looked for in all of them, and the rest in the last `recent_s`."""
        recent = [frame for frame in frames if frames[-1].t_s - frame.t_s <= recent_s]
        groups = {kind: Group.of(kind, recent) for kind in ("person", "vehicle", "animal")}
        claims = [
            *claims_of_incidents(groups["person"] if len(recent) == len(frames) else Group.of("person", frames)),
            *claims_of_tracks(groups),
            *claims_of_concepts(groups["person"]),
            *claims_of_retrieval(groups["person"]),
        ]
        return cls(frames, groups, claims)

    def upholding(self, told: Mapping[str, Claim]) -> "Findings":
        """With the claims that have been told, by tag, where these findings no longer bear them out."""
        holding = {claim.tag for claim in self.claims if claim.probability >= LIKELY}
        lost = {tag: claim for tag, claim in told.items() if tag not in holding}
        return replace(self, claims=[*(claim for claim in self.claims if claim.tag not in lost), *lost.values()])


def caption_event(findings: Findings, written: Sequence[Written], models: Models) -> Caption:
    frames, groups, claims, recent = findings.frames, findings.groups, findings.claims, findings.groups["person"].frames
    decoded = (claim_of_written(one, groups, claims, models.detector.names, models.embedder.phrase) for one in written)
    claims = [claim for claim in (*claims, *list(decoded)) if claim and claim.probability >= MIN_RECORDED]
    if any(claim.tag in POSTURES and claim.probability >= LIKELY for claim in claims):
        claims = [claim for claim in claims if claim.tag != "standing"]
    claims.sort(key=lambda claim: -claim.probability)
    if not (told := select(claims)):
        return Caption(SOMETHING_MOVES if recent[-1].unexplained > LIKELY else UNRECOGNISED, claims=claims)
    main, counts = _main(told), _counts(groups, told)
    key = min(frames, key=lambda frame: abs(frame.t_s - main.t_s))
    likely = sorted((claim for claim in claims if claim.probability >= LIKELY), key=lambda claim: -claim.rank)
    tags: dict[str, float] = {}
    for claim in (main, *told, *likely):
        if claim.tag not in ("scene", claim.kind):
            tags.setdefault(claim.tag, round(claim.probability, 2))
    features = {
        "claim": float(logit(min(0.98, max(LIKELY, min(claim.probability for claim in told))))),
        "unexplained": fmean(frame.unexplained for frame in recent) * (main.rank < Rank.INCIDENT),
        "rival": max(
            (one.probability for one in claims if one.rank > main.rank and one.probability < LIKELY), default=0
        ),
    }
    confidence = round(probability("caption", **features) * (VAGUE_SHARE if main.tag == main.kind else 1), 2)
    facts = Facts(tags, key.once(objects_in, objects_in, key), counts)
    return Caption(render(told, counts), confidence, told, claims, facts, key.t_s, features)


def objects_in(frame: Evidence, tracks: Iterable[Track] | None = None) -> tuple[Tracked, ...]:
    return tuple(
        Tracked(track.number, word_for(track.name), track.box, zones_of(track, frame))
        for track in (frame.tracks if tracks is None else tracks)
        if is_real(track, frame) >= LIKELY
    )


def _main(told: Sequence[Claim]) -> Claim:
    """An arrival or a departure only frames what was done."""
    return max(told, key=lambda claim: (claim.tag not in ("arriving", "leaving"), claim.rank))


def _counts(groups: dict[str, Group], told: Sequence[Claim]) -> dict[str, int]:
    """A sentence never speaks of more than are counted."""
    counts = {kind: group.count for kind, group in groups.items() if group.presence >= LIKELY}
    for claim in told:
        if claim.kind:
            counts[claim.kind] = max(counts.get(claim.kind, 0), claim.count)
    return counts

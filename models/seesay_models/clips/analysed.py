"""A recorded event whose frames have been analysed, and which the decoder has yet to word."""

from dataclasses import dataclass, replace

from seesay_models.boundaries.lane import Observation
from seesay_models.captions.briefing import Briefing
from seesay_models.captions.caption import Caption
from seesay_models.captions.evidence import Evidence
from seesay_models.clips.proposals import EventProposal
from seesay_models.clips.told import Told, Wording
from seesay_models.memory.concepts import Rank
from seesay_models.models import Models


@dataclass(frozen=True, eq=False)
class KeyFrame:
    seen: Observation
    evidence: Evidence


@dataclass(frozen=True, eq=False)
class AnalysedEvent:
    proposal: EventProposal
    frames: list[Evidence]
    keys: list[KeyFrame]
    """Those that SmolVLM2 is shown, if it is asked."""
    unaided: Caption
    objects: dict[str, float]

    def told(self, caption: Caption, forward: Wording, backward: Wording, models: Models) -> Told:
        """`caption` is the forward one."""
        key_s = caption.key_s or self.keys[0].evidence.t_s
        records = [*map(caption.record, self.frames)]
        key = min(records, key=lambda one: abs(one.t_s - key_s))
        kept = [replace(one.without_pictures(), jpeg=one.jpeg * (one is key)) for one in records]
        times = self.proposal.start_s, self.proposal.end_s, self.proposal.confidence
        told = Told(*times, forward, backward, models.selection, self.objects, kept, topic=caption.topic)
        if not models.briefs_server:
            return told
        return replace(told, briefing=Briefing.of(records, told.selected.text, told.selected.facts, key_s))


def wording_of(caption: Caption) -> Wording:
    main = caption.main
    rank, is_composed = main.rank if main else Rank.SCENE, not (caption.description or (main and main.sentence))
    return Wording(caption.text, caption.confidence, rank, caption.topic if is_composed else "", caption.facts)

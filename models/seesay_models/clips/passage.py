"""Analyses a passage's events, has them worded, and keeps of it what a summary will need."""

from collections.abc import Callable

from seesay_models.boundaries.lane import Observation
from seesay_models.captions.analysis import analyse_alone
from seesay_models.captions.caption import Findings, caption_event
from seesay_models.captions.evidence import Evidence
from seesay_models.captions.from_decoder import trust_in
from seesay_models.captions.scene import Camera, Scene
from seesay_models.clips.analysed import AnalysedEvent, KeyFrame
from seesay_models.clips.confirmation import Confirmer
from seesay_models.clips.described import Describer
from seesay_models.clips.frames import analysed_frames, key_frames
from seesay_models.clips.proposals import EventProposal, main_movers
from seesay_models.clips.survey import open_spans
from seesay_models.clips.told import Passage
from seesay_models.clips.two_ways import TwoWays
from seesay_models.models import Models
from seesay_models.records import LIKELY


class PassageCaptioner:
    """For one clip. It starts from the shared memory, and teaches it nothing."""

    def __init__(self, models: Models) -> None:
        self._models, self._camera = models, Camera(models)
        self._word = (Describer(models) if models.describes_events else TwoWays(self._camera)).word
        self._confirmer = Confirmer(models.embedder, models.name_vectors)
        self._take_s, self._scene = -1.0, Scene(self._camera)

    def caption(self, proposals: list[EventProposal], report: Callable[[float], None]) -> Passage:
        """`report` is told how far into the clip the work has come."""
        events = []
        for proposal in proposals:
            events.append(self._analysed(proposal))
            report(proposal.end_s)
        return self._word(events)

    def _analysed(self, proposal: EventProposal) -> AnalysedEvent:
        """A second mover goes back in time, and so has tracks of its own."""
        typical, (shown, resting) = key_frames(proposal), analysed_frames(proposal)
        movers = main_movers(proposal) if proposal.mover is None else [proposal.mover]
        takes_s, own = {seen: moment.take_s for moment, seen in proposal.pictured}, Scene(self._camera)
        frames: dict[Observation, Evidence] = {}
        for seen in shown:
            if proposal.mover is None and (take_s := takes_s.get(seen, self._take_s)) != self._take_s:
                self._take_s, self._scene = take_s, Scene(self._camera)
            span = min(
                open_spans(seen), key=lambda one: movers.index(one.number) if one.number in movers else len(movers)
            )
            scene = self._scene if proposal.mover is None else own
            frames[seen] = analyse_alone(scene, seen, span, at_rest=seen is resting)
        nearest = [min(frames, key=lambda seen: abs(seen.picture.t_s - one.picture.t_s)) for one in typical]
        keys = [KeyFrame(seen, frames[seen]) for seen in dict.fromkeys(nearest)]
        if trust_in(keys[0].evidence) < LIKELY:
            keys = [max(keys, key=lambda key: key.evidence.scores["person"])]
        evidence = list(frames.values())
        objects = self._confirmer.confirmed(frames, proposal.moments[-1])
        return AnalysedEvent(proposal, evidence, keys, caption_event(Findings.of(evidence), [], self._models), objects)

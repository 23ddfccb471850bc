"""Captions a passage's events in both directions, and keeps of it what a summary will need."""

from collections.abc import Callable

import numpy as np
from scipy.special import logsumexp

from seesay_models.boundaries.lane import Observation
from seesay_models.captions.describer import Describer, Description
from seesay_models.captions.look import Looker
from seesay_models.clips.confirmation import Confirmer
from seesay_models.clips.figures import FigureWriter, Followed
from seesay_models.clips.frames import key_frames
from seesay_models.clips.proposals import EventProposal
from seesay_models.clips.scenes import KeyFrame, Scene, SceneWriter
from seesay_models.clips.summary import newsworthiness
from seesay_models.clips.told import Evidence, Passage, Told, Wording
from seesay_models.models import Models
from seesay_models.objects.tracks import Sightings
from seesay_models.picture import WHOLE_PICTURE, key_frame
from seesay_models.sights import Sight

MOST_SUMMARY_FRAMES = 6
# Nats under the decoder for each logit of fit under the memory's model. Set by benchmarks/clip_quality.py.
FIT_WEIGHT = 0.5
# Towards 0 a sentence has to suit every frame, which only an empty one does. At 1, suiting one frame is enough.
AGREEMENT = 0.3

Lent = tuple[float, Description | None]
"""When a take began, and what the last event to be captioned in it offers its neighbour."""


class PassageCaptioner:
    """For one clip. It starts from the shared memory, and teaches it nothing."""

    def __init__(self, models: Models) -> None:
        self._models = models
        describer = Describer(models.decoder, models.embedder, models.detector, models.bank, None)
        self._figures = FigureWriter(Looker(models.detector, models.embedder, models.bank, None), describer)
        self._scenes = SceneWriter(models.joint_decoder, models.embedder, models.detector.names)
        self._confirmer = Confirmer(models.embedder, models.name_vectors)
        self._last_frame: KeyFrame | None = None
        self._last_description: Lent = (-1, None)

    def caption(self, proposals: list[EventProposal], report: Callable[[float], None]) -> Passage:
        """`report` is told how far into the clip the work has come."""
        followed, scenes, tracks = dict[EventProposal, Followed](), dict[EventProposal, Scene](), {}
        for proposal in proposals:
            if event := self._figures.follow(proposal):
                followed[proposal] = event
                sightings, views = (
                    event.sightings,
                    [(look.seen.picture.pixels, look.detections) for look in event.looks],
                )
            else:
                scenes[proposal] = scene = self._scene(proposal)
                sightings, views = scene.sightings, [(frame.pixels, frame.detections) for frame in scene.frames]
            tracks[proposal] = self._confirmer.confirmed(sightings, views, proposal.moments[-1])
            report(proposal.end_s)
        wordings = self._figures_both_ways(followed) | self._scenes_both_ways(scenes)
        told = {}
        for one in proposals:
            times = one.start_s, one.end_s, one.confidence
            sights = _sights(one, followed[one] if one in followed else scenes[one])
            told[one] = Told(*times, *wordings[one], self._models.selection, tracks[one], one in followed, sights)
        if sum(told[one].duration_s for one in scenes) > sum(told[one].duration_s for one in followed):
            return Passage(list(told.values()), *self._sum_up_scenes({told[one]: scenes[one] for one in scenes}))
        main = max(followed, key=lambda one: newsworthiness(told[one]))
        evidence = Evidence(self._figures.picture_of(followed[main]), followed[main].looks[-1].recall.fused)
        return Passage(list(told.values()), [told[main].selected.text], evidence)

    def _scene(self, proposal: EventProposal) -> Scene:
        scene = Scene([self._key_frame(seen) for seen in key_frames(proposal)], Sightings())
        for frame in scene.frames:
            scene.sightings.add(WHOLE_PICTURE, frame.detections)
        return scene

    def _key_frame(self, seen: Observation) -> KeyFrame:
        models, pixels = self._models, seen.picture.pixels
        vector, picture = models.embedder.picture(pixels), models.decoder.new_patch_cache().encode(pixels)
        detections = models.detector(pixels, WHOLE_PICTURE)
        return KeyFrame(pixels, detections, vector, models.bank.recall(vector), models.joint_decoder.read(picture))

    def _scenes_both_ways(self, scenes: dict[EventProposal, Scene]) -> dict[EventProposal, tuple[Wording, Wording]]:
        lasts = [self._last_frame, *(scene.frames[-1] for scene in scenes.values())]
        firsts = [*(scene.frames[0] for scene in scenes.values()), None]
        self._last_frame = lasts[-1] if scenes else None
        return {
            proposal: self._scenes.both_ways(scene, before, after)
            for (proposal, scene), before, after in zip(scenes.items(), lasts, firsts[1:], strict=False)
        }

    def _figures_both_ways(self, events: dict[EventProposal, Followed]) -> dict[EventProposal, tuple[Wording, Wording]]:
        """A neighbour counts only within a take, and a second mover has none."""

        def lent(last: Lent, proposal: EventProposal) -> Description | None:
            return last[1] if last[0] == proposal.moments[-1].take_s and proposal.mover is None else None

        forward, befores = {}, {}
        for proposal, event in events.items():
            befores[proposal] = before = lent(self._last_description, proposal)
            forward[proposal], ending = self._figures.one_way(event, before, before, backward=False)
            if proposal.mover is None:
                self._last_description = proposal.moments[-1].take_s, ending
        wordings = {}
        following: Lent = (-1, None)
        for proposal, event in reversed(events.items()):
            after = lent(following, proposal)
            backward, opening = self._figures.one_way(event, after, befores[proposal], backward=True)
            wordings[proposal] = forward[proposal], backward
            if proposal.mover is None:
                following = proposal.moments[-1].take_s, opening
        return wordings

    def _sum_up_scenes(self, scenes: dict[Told, Scene]) -> tuple[list[str], Evidence]:
        """Each main frame's own sentence, those that suit the other frames too first. Then the events' captions."""
        shares = {
            frame: told.duration_s / len(scene.frames) for told, scene in scenes.items() for frame in scene.frames
        }
        frames = sorted(shares, key=lambda frame: -shares[frame])[:MOST_SUMMARY_FRAMES]
        sightings = {frame: scene.sightings for scene in scenes.values() for frame in scene.frames}
        own = (self._scenes.sentence({frame.reading: 1.0}, Scene([frame], sightings[frame])) for frame in frames)
        texts, weights = list(dict.fromkeys(own)), np.array([shares[frame] for frame in frames])
        scores = np.array(
            [
                [
                    likelihood.log_prob + FIT_WEIGHT * self._scenes.fit(text, [frame])
                    for text, likelihood in zip(texts, self._scenes.likelihoods(texts, [frame]), strict=True)
                ]
                for frame in frames
            ]
        )
        order = np.argsort(-logsumexp(AGREEMENT * scores, 0, weights[:, None]), kind="stable")
        vector = np.average([frame.vector for frame in frames], 0, weights).astype(np.float32)
        sentences = [texts[row] for row in order] + [told.selected.text for told in scenes]
        return list(dict.fromkeys(sentences)), Evidence(frames[scores[:, order[0]].argmax()].reading.picture, vector)


def _sights(proposal: EventProposal, event: Followed | Scene) -> list[Sight]:
    if isinstance(event, Scene):
        views = [(frame.pixels, frame.recall) for frame in event.frames]
    else:
        views = [(look.seen.picture.pixels, look.recall) for look in event.looks]
    return [
        Sight(proposal.start_s, recall.fused, recall.best_logit, jpeg=key_frame(pixels) * (place == len(views) // 2))
        for place, (pixels, recall) in enumerate(views)
    ]

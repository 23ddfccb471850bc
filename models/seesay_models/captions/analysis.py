"""One frame's analysis, in stages: detect, track, embed and retrieve. Each model runs once for a whole batch."""

from collections.abc import Sequence
from typing import TypeVar

from seesay_models.boundaries.lane import Observation
from seesay_models.boundaries.tracker import Span
from seesay_models.captions import views
from seesay_models.captions.evidence import HAZARDS, Evidence, Thing
from seesay_models.captions.scene import Scene
from seesay_models.captions.views import SMALL_VIEW_AREA
from seesay_models.memory.bank import Recall
from seesay_models.memory.concepts import CONCEPTS
from seesay_models.models import Models
from seesay_models.picture import WHOLE_PICTURE, Pixels, Region, crop, key_frame, view_around
from seesay_models.records import LIKELY, Vector
from seesay_models.runtime.batches import Batch
from seesay_models.scene.detector import Detection
from seesay_models.scene.motion import camera_moves, outside
from seesay_models.scene.names import KINDS

# What the memory finds in a moving blob, where the detector has found nothing, counts as a detection with this score.
UNDETECTED = {"person": "person", "vehicle": "car"}
UNDETECTED_SCORE, UNDETECTED_LOGITS, UNDETECTED_SHARE = 0.83, 0.0, 0.6
# The whole picture is embedded this often while there is motion that no figure accounts for, and otherwise.
STIRRED_WHOLE_AGE_S, WHOLE_AGE_S = 2.0, 8.0
# A view that comes this close to showing something is looked at again.
SUSPECT_LOGITS = -2.0

AnyAnalysis = TypeVar("AnyAnalysis", bound="Analysis")


def analyse(models: Models, batch: Batch[AnyAnalysis]) -> None:
    """Gives each its `evidence`. No two may be of one scene."""
    batch.ask(models.detector.detect, Analysis.frame_to_detect, Analysis.note_detections)
    batch.ask(models.embedder.pictures, Analysis.stray_motion_to_embed, Analysis.note_vectors)
    batch.ask(models.detector.detect, Analysis.stray_motion_to_detect, Analysis.note_closer_detections)
    batch.each(Analysis.track)
    batch.ask(models.embedder.pictures, Analysis.views_to_embed, Analysis.note_vectors)
    batch.ask(models.bank.recalls, Analysis.queries, Analysis.conclude)


def analyse_alone(scene: Scene, seen: Observation, span: Span, *, at_rest: bool = False) -> Evidence:
    analysis = Analysis(scene, seen, span, at_rest=at_rest)
    analyse(scene.camera.models, Batch([analysis]))
    return analysis.evidence


class Analysis:
    """Its methods are in the order in which they are called."""

    evidence: Evidence

    def __init__(self, scene: Scene, seen: Observation, span: Span, *, at_rest: bool, descent: float = 0.0) -> None:
        self.seen, self.span, self._descent = seen, span, descent
        self._scene, self._at_rest, self._concepts = scene, at_rest, scene.camera.models.concepts
        self._pixels, self._t_s, self._motion = seen.picture.pixels, seen.picture.t_s, span.motion * (not at_rest)
        self._frame, self._is_alone = views.visible_part(seen), seen.shows_only(span)
        self._found: list[Detection] | None = None
        self._stray: Region | None = None
        self._asked: list[Region | None] = []
        self._vectors: dict[Region | None, Vector] = {}
        """By view. None stands for a thing that was left or taken."""

    def frame_to_detect(self) -> list[tuple[Pixels, Region]]:
        """Not if another event has just had it."""
        return [(self._pixels, self._frame)] * (self._t_s > self._scene.analysed_s)

    def note_detections(self, found: Sequence[list[Detection]]) -> None:
        (self._found,) = found
        self._stray = views.stray_blob(self.seen, self._motion, self._found)

    def stray_motion_to_embed(self) -> list[Pixels]:
        """The detector misses the small on a whole picture, and the blurred, the dark and the lying even close up."""
        close = views.close_view(self._stray, self.seen)
        return self._to_embed([close] * (close != self._frame))

    def note_vectors(self, vectors: Sequence[Vector]) -> None:
        self._vectors.update(zip(self._asked, vectors, strict=True))

    def stray_motion_to_detect(self) -> list[tuple[Pixels, Region]]:
        return [
            (self._pixels, view)
            for view, scores in self._scores_by_view().items()
            if max(scores[kind] for kind in (*UNDETECTED, "animal")) >= SUSPECT_LOGITS
        ]

    def note_closer_detections(self, detections: Sequence[list[Detection]]) -> None:
        blob, found, ((view, scores),) = self._stray, self._found, self._scores_by_view().items()
        assert blob and found is not None
        found += [
            one
            for one in detections[0]
            if one.name in KINDS and one.box.overlap(blob) > 0.3 * min(one.box.area, blob.area)
            if not any(_is_same(one, other) for other in found)
        ]
        kind = max(UNDETECTED, key=scores.__getitem__)
        is_known = any(KINDS.get(one.name) == kind and one.box.overlap(view) for one in found)
        is_seen = scores[kind] >= UNDETECTED_LOGITS and views.share_of_motion(blob, self._motion) >= UNDETECTED_SHARE
        found += [Detection(UNDETECTED[kind], UNDETECTED_SCORE, blob)] * (is_seen and not is_known)

    def track(self) -> None:
        scene = self._scene
        if self._found is not None:
            scene.tracker.update(self.seen, self._found)
        reach = WHOLE_PICTURE if self._is_alone else self.span.focus.widened(0.05)
        self._tracks = [track for track in scene.tracker.tracks if track.box.overlap(reach)]
        self._figures = [one for one in self._tracks if one.name in KINDS and one.score >= views.FIGURE_SCORE]
        stray = self._motion[outside(self._motion, [track.box for track in self._figures])]
        self._unexplained = float(stray.sum() / max(self._motion.sum(), views.MIN_BLOB_MOTION))
        self._difference = None
        if self._is_alone and (self._at_rest or scene.kinds is None):
            self._difference = scene.background.update(self._pixels, [track.box for track in self._figures])

    def views_to_embed(self) -> list[Pixels]:
        scene, seen = self._scene, self.seen
        view = views.close_view(views.centre_of_action(self._figures, self.span, self._motion), seen)
        known = (close for close in self._vectors if close and close.overlap(view) > 0.7 * close.union(view).area)
        self._view = view = next(known, view)
        age_s = STIRRED_WHOLE_AGE_S if self._unexplained > LIKELY else WHOLE_AGE_S
        self._is_whole_due = view == self._frame or self._t_s - scene.whole_s >= age_s
        wanted = [view, *[self._frame] * self._is_whole_due]
        if self._is_alone:
            low = views.someone_low(self._figures, view, seen) if self._is_whole_due else None
            wanted += filter(None, [scene.suspect, low and views.close_view(low, seen)])
        pictures = self._to_embed(wanted)
        if difference := self._difference:
            self._asked.append(None)
            pictures.append(crop(difference.pixels, view_around(difference.box, difference.pixels, 0.1)))
        return pictures

    def queries(self) -> list[tuple[Vector, str | None]]:
        return [(self._vectors[self._view], self._scene.camera.stream)]

    def conclude(self, recalls: Sequence[Recall]) -> None:
        scene, seen, motion, frame, by_view = self._scene, self.seen, self._motion, self._frame, self._scores_by_view()
        is_new_view = self._is_whole_due and scene.note_whole(seen, self._vectors[frame], by_view[frame])
        if not self._is_alone and self._view != frame:
            by_view.pop(frame, None)
        best = {name: max(one[name] for one in by_view.values()) for name in CONCEPTS}
        scores = scene.in_context(best, self._t_s, self._figures)
        if self._is_alone or scene.suspect is None:
            hazards = {view: max(own[name] for name in HAZARDS) for view, own in by_view.items() if view != frame}
            suspects = (view for view in hazards if hazards[view] > SUSPECT_LOGITS)
            scene.suspect = max(suspects, key=hazards.__getitem__, default=None)
        thing, boxes, earlier_kinds = None, [track.box for track in self._figures], scene.kinds
        if self._difference:
            name, chance = self._concepts.thing(self._vectors[None])
            thing = Thing(name, self._difference.is_new, chance)
        self.evidence = Evidence(
            self._t_s,
            self._tracks,
            self._view,
            recalls[0],
            scene.whole if self._is_alone else self._vectors[self._view],
            scores,
            self._concepts.place(scene.setting),
            seen.picture.zones,
            scene.suddenness(seen, self._figures, scores, self.span.focus if motion.any() else None, self._descent),
            self._unexplained,
            camera_moves(seen, boxes),
            self._at_rest,
            self._is_alone,
            is_new_view,
            thing,
            earlier_kinds,
            seen.jpeg,
            scene.is_edit(self._t_s),
            self._close_view(),
        )

    def _close_view(self) -> bytes:
        """From the full picture, which has detail that the key frame loses."""
        models = self._scene.camera.models
        is_wanted = (models.describes_events or models.briefs_server) and self._view.area <= SMALL_VIEW_AREA
        return key_frame(crop(self._pixels, self._view)) if is_wanted else b""

    def _to_embed(self, wanted: list[Region]) -> list[Pixels]:
        new = [view for view in dict.fromkeys(wanted) if view not in self._vectors]
        self._asked = [*new]
        return [crop(self._pixels, view) for view in new]

    def _scores_by_view(self) -> dict[Region, dict[str, float]]:
        return {view: self._concepts.scores(vector) for view, vector in self._vectors.items() if view}


def _is_same(one: Detection, other: Detection) -> bool:
    is_alike = KINDS.get(one.name) == KINDS.get(other.name)
    return is_alike and one.box.overlap(other.box) > 0.5 * min(one.box.area, other.box.area)

"""One frame's analysis: detect, track, embed and score. It gives evidence, and claims nothing."""

import itertools
from collections import deque
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from seesay_models.boundaries.lane import Observation
from seesay_models.boundaries.tracker import Span
from seesay_models.memory.bank import MemoryBank, Recall
from seesay_models.memory.concepts import CONCEPTS, Concepts, Place
from seesay_models.memory.embedder import Embedder
from seesay_models.picture import WHOLE_PICTURE, Region, crop, key_frame, view_around
from seesay_models.records import Vector
from seesay_models.scene.background import Background
from seesay_models.scene.detector import Detection, Detector
from seesay_models.scene.motion import camera_moves, largest_blob, motion_in, outside
from seesay_models.scene.names import KINDS
from seesay_models.scene.tracks import Track, Tracker, fingerprint
from seesay_models.zones import Zone, covered, masking

# The least side of a close view, in shares of the picture's shorter side, and the area past which it is no closer.
CLOSE_SHARE, MAX_CLOSE_AREA = 0.45, 0.6
FIGURE_SCORE, MOVING_CHANGE = 0.7, 0.05
# In whole blocks changed. Less is an insect.
MIN_BLOB_MOTION, MAX_BLOB_AREA = 0.3, 0.3
# What the memory finds in a moving blob, where the detector has found nothing, counts as a detection with this score.
UNDETECTED = {"person": "person", "vehicle": "car"}
UNDETECTED_SCORE, UNDETECTED_LOGITS, UNDETECTED_SHARE = 0.83, 0.0, 0.6
WHOLE_AGE_S, FALL_S = 2.0, 2.6
# In a plain fall: the logits that lying gains, and how fast the flow and the box's top sink, in heights a second.
FULL_FALL, LEAST_TURN = (6.0, 0.5, 0.5), 1.5
# A camera's usual score for a concept follows its picture this slowly, and this share of a rise above it counts.
USUAL_S, RISE_SHARE = 600.0, 0.3
# Cosines to a view that the camera has had: above the first it can be the same after a cut, below the second it is new.
KNOWN_VIEW, NEW_VIEW, MOST_VIEWS = 0.84, 0.72, 16
# A take that goes on this long with no close-up is this much likelier to be from a camera that is left running.
# One that follows a cut starts as much less likely.
CLOSE_UP_AREA, LONG_TAKE_S, LONG_TAKE_LOGITS = 0.3, 20.0, 3.5
# What happens to a scene, and not to someone in it. A view that comes this close to showing one is watched.
HAZARDS = [name for name, concept in CONCEPTS.items() if concept.says and not concept.subject]
SUSPECT_LOGITS = -2.0


class Thing(NamedTuple):
    name: str
    is_new: bool
    probability: float


@dataclass(frozen=True, eq=False)
class Evidence:
    """What one frame shows of one event."""

    t_s: float
    tracks: list[Track]
    view: Region
    recall: Recall
    whole: Vector
    scores: dict[str, float]
    place: tuple[Place, float]
    zones: tuple[Zone, ...] = ()
    suddenness: float = 0.0
    """From 0 to 3: how much it looks as if someone has just gone down."""
    unexplained: float = 0.0
    """The share of the event's motion that is on no figure."""
    camera_moves: bool = False
    at_rest: bool = False
    is_alone: bool = True
    is_new_view: bool = False
    thing: Thing | None = None
    earlier_kinds: frozenset[str] | None = None
    """Those that were in view at the scene's last analysis, if it had one."""
    jpeg: bytes = field(default=b"", repr=False)


class _Moment(NamedTuple):
    t_s: float
    lying: float
    sinking: float
    boxes: dict[int, Region]
    kinds: frozenset[str]


@dataclass
class Camera:
    """One stream's or clip's models, and what outlasts its cuts."""

    detector: Detector
    embedder: Embedder
    bank: MemoryBank
    concepts: Concepts
    stream: str | None = None
    track_numbers: "itertools.count[int]" = field(default_factory=itertools.count)
    views: deque[tuple[Vector, np.ndarray]] = field(default_factory=lambda: deque(maxlen=MOST_VIEWS))


class Scene:
    """What is known since the last cut."""

    def __init__(self, camera: Camera) -> None:
        self._camera, self._tracker, self._background = camera, Tracker(camera.track_numbers), Background()
        self._past: deque[_Moment] = deque(maxlen=8)
        self._whole_s, self._whole, self._setting = -np.inf, np.empty(0, np.float32), np.empty(0, np.float32)
        self._usual: dict[str, float] = {}
        self._start_s, self._follows_cut = np.inf, bool(camera.views)
        self._suspect: Region | None = None

    def analyse(self, seen: Observation, span: Span, *, at_rest: bool = False) -> Evidence:
        camera, t_s, is_alone, frame = self._camera, seen.picture.t_s, seen.shows_only(span), visible_part(seen)
        vectors: dict[Region, Vector] = {}

        def scored(view: Region) -> dict[str, float]:
            if view not in vectors:
                vectors[view] = camera.embedder.picture(np.ascontiguousarray(crop(seen.picture.pixels, view)))
            return camera.concepts.scores(vectors[view])

        motion = span.motion * (not at_rest)
        if not self._past or t_s > self._past[-1].t_s:
            found = camera.detector(seen.picture.pixels, frame)
            if (blob := _stray_blob(seen, motion, found)) and (close := _close_view(blob, seen)) != frame:
                found += self._figures_in(blob, close, seen, scored(close), found, _share(blob, motion))
            self._tracker.update(seen, found)
        reach = WHOLE_PICTURE if is_alone else span.focus.widened(0.05)
        tracks = [track for track in self._tracker.tracks if track.box.overlap(reach)]
        figures = [track for track in tracks if track.name in KINDS and track.score >= FIGURE_SCORE]
        view = _close_view(_centre_of_action(figures, span, motion), seen)
        view = next((close for close in vectors if close.overlap(view) > 0.7 * close.union(view).area), view)
        scored(view)
        if self._suspect and is_alone:
            scored(self._suspect)
        is_new_view, is_whole_due = False, view == frame or t_s - self._whole_s >= WHOLE_AGE_S
        if is_alone and is_whole_due and (low := _someone_low(figures, view, seen)):
            scored(_close_view(low, seen))
        by_view = {one: scored(one) for one in vectors}
        if is_whole_due:
            whole = scored(frame)
            is_new_view = self._note_whole(seen, vectors[frame], whole)
            by_view |= {frame: whole} if is_alone else {}
        scores = self._against_usual({name: max(one[name] for one in by_view.values()) for name in CONCEPTS})
        hazards = {one: max(own[name] for name in HAZARDS) for one, own in by_view.items() if one != frame}
        if is_alone or self._suspect is None:
            suspects = (one for one in hazards if hazards[one] > SUSPECT_LOGITS)
            self._suspect = max(suspects, key=hazards.__getitem__, default=None)
        self._start_s = min(self._start_s, t_s)
        scores["surveillance"] -= LONG_TAKE_LOGITS * self._follows_cut
        if all(track.box.area < CLOSE_UP_AREA for track in figures):
            scores["surveillance"] += min(LONG_TAKE_LOGITS, (t_s - self._start_s) / LONG_TAKE_S * LONG_TAKE_LOGITS)
        boxes = [track.box for track in figures]
        earlier_kinds = self._past[-1].kinds if self._past else None
        return Evidence(
            t_s,
            tracks,
            view,
            camera.bank.recall(vectors[view], camera.stream),
            self._whole if is_alone else vectors[view],
            scores,
            camera.concepts.place(self._setting),
            seen.picture.zones,
            self._fall(seen, figures, scores, span.focus if motion.any() else None),
            float(motion[outside(motion, boxes)].sum() / max(motion.sum(), MIN_BLOB_MOTION)),
            camera_moves(seen, boxes),
            at_rest,
            is_alone,
            is_new_view,
            self._thing(seen, boxes) if is_alone and (at_rest or earlier_kinds is None) else None,
            earlier_kinds,
            key_frame(seen.picture.pixels),
        )

    def _figures_in(
        self,
        blob: Region,
        view: Region,
        seen: Observation,
        scores: dict[str, float],
        found: list[Detection],
        share: float,
    ) -> list[Detection]:
        """The detector misses the small on a whole picture, and the blurred, the dark and the lying even close up."""
        kind = max(UNDETECTED, key=scores.__getitem__)
        if max(scores[kind], scores["animal"]) < -2:
            return []
        closer = [
            one
            for one in self._camera.detector(seen.picture.pixels, view)
            if one.name in KINDS and one.box.overlap(blob) > 0.3 * min(one.box.area, blob.area)
        ]
        closer = [one for one in closer if not any(_is_same(one, other) for other in found)]
        is_known = any(KINDS.get(one.name) == kind and one.box.overlap(view) for one in found + closer)
        is_seen = scores[kind] >= UNDETECTED_LOGITS and share >= UNDETECTED_SHARE and not is_known
        return closer + [Detection(UNDETECTED[kind], UNDETECTED_SCORE, blob)] * is_seen

    def _note_whole(self, seen: Observation, vector: Vector, scores: dict[str, float]) -> bool:
        """Whether the camera has not had this view before."""
        is_first, elapsed_s, views = not self._usual, seen.picture.t_s - self._whole_s, self._camera.views
        cosines, layout = [float(vector @ known) for known, _ in views], fingerprint(seen.picture.pixels, WHOLE_PICTURE)
        is_new = max(cosines, default=0) < NEW_VIEW
        if is_first:
            is_new = not any(
                min(cosine, known @ layout) > KNOWN_VIEW for cosine, (_, known) in zip(cosines, views, strict=True)
            )
        if is_new or max(cosines) < KNOWN_VIEW:
            views.append((vector, layout))
        share = 1 - np.exp(-max(0, elapsed_s) / USUAL_S)
        self._usual = {name: (1 - share) * self._usual.get(name, 0) + share * score for name, score in scores.items()}
        self._setting = vector if is_new or is_first else 0.7 * self._setting + 0.3 * vector
        self._whole_s, self._whole = seen.picture.t_s, vector
        return is_new

    def _against_usual(self, scores: dict[str, float]) -> dict[str, float]:
        """For what happens to a whole scene, such as a fire. The kind of footage is judged by the whole picture."""
        whole, setting = (self._camera.concepts.scores(vector) for vector in (self._whole, self._setting))
        for name in HAZARDS:
            scores[name] += RISE_SHARE * max(0, whole[name] - self._usual[name])
        return scores | {"surveillance": setting["surveillance"]}

    def _fall(self, seen: Observation, figures: list[Track], scores: dict[str, float], focus: Region | None) -> float:
        """How much the picture has just turned to someone lying, and how fast someone went down."""
        t_s, people = seen.picture.t_s, [track for track in figures if track.kind == "person"]
        lying = max(scores[name] + CONCEPTS[name].even_at for name in ("down", "lying"))
        movers = [track.motion for track in people] or [motion_in(seen, _close_view(focus, seen))] * bool(focus)
        boxes = {track.number: track.box for track in people if not track.misses}
        kinds = {track.kind for track in figures} | {kind for kind in UNDETECTED if scores[kind] > 0}
        now = _Moment(t_s, lying, max((one.sinking for one in movers), default=0), boxes, frozenset(kinds))
        # A picture that was at rest has stayed so until lately, however long ago it was analysed.
        before = [one for one in self._past if t_s - one.t_s <= FALL_S] or list(self._past)[-1:]
        if not self._past or t_s > self._past[-1].t_s:
            self._past.append(now)
        drops = [
            (later.boxes[number].y - box.y) / box.h / np.clip(later.t_s - one.t_s, 0.7, FALL_S)
            for one, later in itertools.combinations([*before, now], 2)
            for number, box in one.boxes.items()
            if number in later.boxes
        ]
        turn = max((lying - one.lying for one in before), default=0)
        signs = turn, max(one.sinking for one in (*before, now)), max(drops, default=0)
        return float(np.clip(np.divide(signs, FULL_FALL), 0, 1).sum()) * (turn >= LEAST_TURN)

    def _thing(self, seen: Observation, figures: list[Region]) -> Thing | None:
        if not (difference := self._background.update(seen.picture.pixels, figures)):
            return None
        close = crop(difference.pixels, view_around(difference.box, difference.pixels, 0.1))
        name, chance = self._camera.concepts.thing(self._camera.embedder.picture(np.ascontiguousarray(close)))
        return Thing(name, difference.is_new, chance)


def visible_part(seen: Observation) -> Region:
    """Less the margins that zones hide, so that no model describes the mask."""
    zones = masking(seen.picture.zones)
    visible = covered(zones, 96, 96, 0.2)
    if not zones or not visible.any():
        return WHOLE_PICTURE
    (top, bottom), (left, right) = (np.flatnonzero(visible.any(axis))[[0, -1]] / 96 for axis in (1, 0))
    return Region(float(left), float(top), float(right - left) + 1 / 96, float(bottom - top) + 1 / 96)


def _close_view(region: Region | None, seen: Observation) -> Region:
    frame, view = visible_part(seen), region and view_around(region, seen.picture.pixels, CLOSE_SHARE)
    return view if view and view.area <= MAX_CLOSE_AREA * frame.area else frame


def _centre_of_action(figures: list[Track], span: Span, motion: np.ndarray) -> Region | None:
    """The people who move; or else whatever moves, with any who were just lost there; or else those who are there."""
    people = [track for track in figures if track.kind == "person"]
    near = [track for track in people if track.motion.change >= MOVING_CHANGE and track.box.overlap(span.focus)]
    boxes = [track.box for track in near if not track.misses]
    if not boxes and motion.sum() >= MIN_BLOB_MOTION:
        blob = largest_blob(motion)
        boxes = [blob[0] if blob and near else span.focus, *(track.box for track in near)]
    boxes = boxes or [track.box for track in people]
    return Region.enclosing(boxes) if boxes else None


def _share(region: Region, motion: np.ndarray) -> float:
    return float(motion[~outside(motion, [region])].sum() / motion.sum())


def _stray_blob(seen: Observation, motion: np.ndarray, found: list[Detection]) -> Region | None:
    """The largest patch of motion that is on no figure."""
    boxes = [one.box for one in found if one.name in KINDS and one.score >= FIGURE_SCORE]
    blob = largest_blob(motion * outside(motion, boxes))
    is_stray = blob and blob[1] >= max(MIN_BLOB_MOTION, 0.2 * motion.sum()) and blob[0].area <= MAX_BLOB_AREA
    return blob[0] if blob and is_stray and not camera_moves(seen, boxes) else None


def _someone_low(figures: list[Track], view: Region, seen: Observation) -> Region | None:
    """Outside the close view, as is someone who stays down while others move."""
    height, width = seen.picture.pixels.shape[:2]
    boxes = (track.box for track in figures if track.kind == "person" and track.box.y + track.box.h < 0.98)
    return next(
        (box for box in boxes if box.w * width > 1.3 * box.h * height and box.overlap(view) < box.area / 2), None
    )


def _is_same(one: Detection, other: Detection) -> bool:
    is_alike = KINDS.get(one.name) == KINDS.get(other.name)
    return is_alike and one.box.overlap(other.box) > 0.5 * min(one.box.area, other.box.area)

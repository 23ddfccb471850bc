"""What is known of a camera's scene between analyses: its tracks, its usual look and its last moments."""

import itertools
from collections import deque
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from seesay_models.boundaries.lane import Observation
from seesay_models.captions.evidence import HAZARDS
from seesay_models.captions.views import close_view
from seesay_models.memory.concepts import CONCEPTS
from seesay_models.models import Models
from seesay_models.picture import WHOLE_PICTURE, Region
from seesay_models.records import Vector
from seesay_models.scene.background import Background
from seesay_models.scene.motion import motion_in
from seesay_models.scene.tracks import Track, Tracker, fingerprint

FALL_S = 2.6
# In a plain fall: the logits that lying gains, and how fast the flow and the box's top sink, in heights a second.
FULL_FALL, LEAST_TURN = (6.0, 0.5, 0.5), 1.5
# A camera's usual score for a concept follows its picture this slowly, and this share of a rise above it counts.
USUAL_S, RISE_SHARE = 600.0, 0.3
# Cosines to a view that the camera has had: above the first it can be the same after a cut, below the second it is new.
KNOWN_VIEW, NEW_VIEW, MOST_VIEWS = 0.84, 0.72, 16
# A take that goes on this long with no close-up is this much likelier to be from a camera that is left running.
# One that follows a cut starts as much less likely, and makes that up in the same time.
CLOSE_UP_AREA, LONG_TAKE_S, LONG_TAKE_LOGITS = 0.3, 20.0, 3.5


class _Pose(NamedTuple):
    t_s: float
    lying: float
    sinking: float
    boxes: dict[int, Region]
    kinds: frozenset[str]


@dataclass
class Camera:
    """What outlasts a stream's or a clip's cuts. Only one with a name learns captions."""

    models: Models
    stream: str | None = None
    track_numbers: "itertools.count[int]" = field(default_factory=itertools.count)
    views: deque[tuple[Vector, np.ndarray]] = field(default_factory=lambda: deque(maxlen=MOST_VIEWS))


class Scene:
    """Since the last cut."""

    def __init__(self, camera: Camera) -> None:
        self.camera, self.tracker, self.background = camera, Tracker(camera.track_numbers), Background()
        self.whole_s, self.whole, self.setting = -np.inf, np.empty(0, np.float32), np.empty(0, np.float32)
        self.suspect: Region | None = None
        """A view that comes close to showing a hazard, and so is watched."""
        self._past: deque[_Pose] = deque(maxlen=8)
        self._usual: dict[str, float] = {}
        self._last_scores: dict[str, float] = {}
        self._start_s, self._follows_cut = np.inf, bool(camera.views)

    @property
    def analysed_s(self) -> float:
        return self._past[-1].t_s if self._past else -np.inf

    @property
    def kinds(self) -> frozenset[str] | None:
        """Those that were in view at its last analysis."""
        return self._past[-1].kinds if self._past else None

    def is_edit(self, t_s: float) -> bool:
        """A camera that was knocked, or was away for a while, is a fixed one again before long."""
        return self._follows_cut and t_s - self._start_s < LONG_TAKE_S

    def note_whole(self, seen: Observation, vector: Vector, scores: dict[str, float]) -> bool:
        """Whether the camera has not had this view before."""
        is_first, elapsed_s, views = not self._usual, seen.picture.t_s - self.whole_s, self.camera.views
        cosines = [float(vector @ known) for known, _ in views]
        is_new = max(cosines, default=0) < NEW_VIEW
        if is_first or max(cosines) < KNOWN_VIEW:
            layout = fingerprint(seen.picture.pixels, WHOLE_PICTURE)
            if is_first:
                pairs = zip(cosines, views, strict=True)
                is_new = not any(min(cosine, known @ layout) > KNOWN_VIEW for cosine, (_, known) in pairs)
            if is_new or max(cosines) < KNOWN_VIEW:
                views.append((vector, layout))
        share = 1 - float(np.exp(-max(0, elapsed_s) / USUAL_S))
        # A still camera is not analysed, so the time since belongs to how it looked then, and not to what is new.
        held, self._last_scores = self._last_scores or scores, scores
        self._usual = {name: (1 - share) * self._usual.get(name, 0) + share * score for name, score in held.items()}
        self.setting = vector if is_new or is_first else 0.7 * self.setting + 0.3 * vector
        self.whole_s, self.whole = seen.picture.t_s, vector
        return is_new

    def in_context(self, scores: dict[str, float], t_s: float, figures: list[Track]) -> dict[str, float]:
        """A hazard is scored against the usual, and the kind of footage by the whole picture and the take's length."""
        whole, setting = (self.camera.models.concepts.scores(vector) for vector in (self.whole, self.setting))
        self._start_s = min(self._start_s, t_s)
        is_distant = all(track.box.area < CLOSE_UP_AREA for track in figures)
        lasted = min(1, (t_s - self._start_s) / LONG_TAKE_S) * is_distant
        length = lasted - self._follows_cut * (1 - lasted)
        rises = {name: scores[name] + RISE_SHARE * max(0, whole[name] - self._usual[name]) for name in HAZARDS}
        return scores | rises | {"surveillance": setting["surveillance"] + LONG_TAKE_LOGITS * length}

    def suddenness(
        self, seen: Observation, figures: list[Track], scores: dict[str, float], focus: Region | None, descent: float
    ) -> float:
        """How much the picture has just turned to someone lying, and how fast someone went down.

        `descent` is the per-frame lane's, which has also seen what came between analyses.
        """
        t_s, people = seen.picture.t_s, [track for track in figures if track.kind == "person"]
        lying = max(scores[name] + CONCEPTS[name].even_at for name in ("down", "lying"))
        movers = [track.motion for track in people] or [motion_in(seen, close_view(focus, seen))] * bool(focus)
        boxes = {track.number: track.box for track in people if not track.misses}
        kinds = {track.kind for track in figures} | {kind for kind in ("person", "vehicle") if scores[kind] > 0}
        now = _Pose(t_s, lying, max([descent, *(one.sinking for one in movers)]), boxes, frozenset(kinds))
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

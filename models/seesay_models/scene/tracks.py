"""Detections linked into tracks, which outlive events, and each track's prominence (ProCap, section III-B)."""

import itertools
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import cv2
import numpy as np
from scipy.optimize import linear_sum_assignment

from seesay_models.boundaries.lane import Observation
from seesay_models.picture import Pixels, Region, crop, resize
from seesay_models.scene.detector import Detection
from seesay_models.scene.motion import Motion, length_of, motion_in
from seesay_models.scene.names import KINDS

TRAIL_S = 4.0
# In a box's own lengths: how far it may be from where the flow says that it came from, and how much further a second.
REACH, REACH_A_SECOND = 0.5, 0.7
MOST_MISSES = 2
# One that was surely found at rest, and that the detector has lost, is still there while its place looks the same.
PATCH_PX, SAME_PATCH, KEPT_SCORE, RESTING_CHANGE = 16, 0.9, 0.9, 0.05
MIN_THING_SCORE = 0.85
FULL_TRAVEL = 0.25


@dataclass(frozen=True, eq=False)
class Track:
    number: int
    name: str
    trail: tuple[tuple[float, Region], ...]
    """When and where it was lately found."""
    origin: tuple[float, Region]
    score: float
    """The detector's, as a running mean."""
    motion: Motion
    most_change: float
    patch: np.ndarray = field(repr=False)
    names: Counter[str] = field(repr=False)
    found: int = 1
    missed: int = 0
    misses: int = 0
    """In a row."""
    step: float | None = None
    """How fast its box has moved, in its own lengths a second."""
    travelled: float = 0.0
    """How far it is from where it was first found, in its own lengths."""
    rested_s: float = 0.0
    """For how long it stayed there."""
    is_anchored: bool = False

    @property
    def kind(self) -> str:
        return KINDS.get(self.name, self.name)

    @property
    def box(self) -> Region:
        return self.trail[-1][1]

    @property
    def presence(self) -> float:
        return self.found / (self.found + self.missed)


class Tracker:
    def __init__(self, numbers: "itertools.count[int]") -> None:
        self._numbers = numbers
        self.tracks: list[Track] = []

    def update(self, seen: Observation, detections: Sequence[Detection]) -> list[Track]:
        wanted = [one for one in detections if one.name in KINDS or one.score >= MIN_THING_SCORE]
        found = [self._new(seen, one) for one in wanted]
        costs = np.array([[_cost(old, new, seen) for new in found] for old in self.tracks]).reshape(-1, len(found) or 1)
        matches = linear_sum_assignment(costs.clip(max=2)) if found else ((), ())
        pairs = {row: column for row, column in zip(*matches, strict=True) if costs[row, column] < 1}
        kept = [
            _continued(old, found[pairs[row]], seen) if row in pairs else _missed(old, seen)
            for row, old in enumerate(self.tracks)
        ]
        new = [replace(one, number=next(self._numbers)) for at, one in enumerate(found) if at not in pairs.values()]
        self.tracks = [track for track in kept if track.misses <= MOST_MISSES] + new
        return self.tracks

    def _new(self, seen: Observation, found: Detection) -> Track:
        motion, place = motion_in(seen, found.box), (seen.picture.t_s, found.box)
        patch, names = fingerprint(seen.picture.pixels, found.box), Counter({found.name: 1})
        return Track(0, found.name, (place,), place, found.score, motion, motion.change, patch, names)


def _cost(old: Track, new: Track, seen: Observation) -> float:
    """Under 1 if they can be the same."""
    if old.kind != new.kind:
        return np.inf
    elapsed_s, (height, width) = min(seen.picture.t_s - old.trail[-1][0], 1.5), seen.picture.pixels.shape[:2]
    (x, y), (old_x, old_y), (across, down) = new.box.centre, old.box.centre, new.motion.velocity
    lengths = length_of(old.box, seen), length_of(new.box, seen)
    distance = math.hypot((x - across * elapsed_s - old_x) * width, (y - down * elapsed_s - old_y) * height)
    reach = REACH + REACH_A_SECOND * elapsed_s * min(1, 4 * max(old.motion.change, new.motion.change))
    return distance / max(lengths) / reach + abs(math.log(lengths[0] / lengths[1])) / 3


def _continued(old: Track, new: Track, seen: Observation) -> Track:
    t_s, names = seen.picture.t_s, old.names + new.names
    trail = (*(place for place in old.trail[:-1] if t_s - place[0] < TRAIL_S), old.trail[-1], *new.trail)
    earlier_s, earlier = next((place for place in reversed(trail) if t_s - place[0] >= 0.9), trail[0])
    step = shift_between(earlier, new.box, seen) / max(t_s - earlier_s, 0.3) * (new.motion.change > 0)
    travelled, is_resting = shift_between(old.origin[1], new.box, seen), new.motion.change < RESTING_CHANGE
    return replace(
        new,
        number=old.number,
        name=names.most_common(1)[0][0],
        names=names,
        trail=trail,
        origin=old.origin,
        score=old.score + (new.score - old.score) / min(old.found + 1, 4),
        most_change=max(old.most_change, new.most_change),
        found=old.found + 1,
        missed=old.missed,
        step=step,
        travelled=travelled,
        rested_s=t_s - old.origin[0] if is_resting and travelled < FULL_TRAVEL else old.rested_s,
        is_anchored=is_resting and new.score >= KEPT_SCORE,
    )


def _missed(old: Track, seen: Observation) -> Track:
    is_still_there = old.is_anchored and float(old.patch @ fingerprint(seen.picture.pixels, old.box)) > SAME_PATCH
    lost = replace(old, motion=motion_in(seen, old.box), step=0.0 if is_still_there else None)
    return replace(lost, misses=0) if is_still_there else replace(lost, missed=old.missed + 1, misses=old.misses + 1)


def shift_between(first: Region, second: Region, seen: Observation) -> float:
    """In the box's own lengths. Only what both sides of it share counts, or an arm that is raised would be a step."""
    height, width = seen.picture.pixels.shape[:2]
    across = (second.x - first.x, second.x + second.w - first.x - first.w)
    down = (second.y - first.y, second.y + second.h - first.y - first.h)
    shared = [
        size * min(map(abs, sides)) * (sides[0] * sides[1] > 0) for sides, size in ((across, width), (down, height))
    ]
    return math.hypot(*shared) / length_of(second, seen)


def fingerprint(pixels: Pixels, box: Region) -> np.ndarray:
    """The product of two is their correlation."""
    grey = cv2.cvtColor(resize(crop(pixels, box), PATCH_PX, PATCH_PX), cv2.COLOR_RGB2GRAY).ravel().astype(np.float32)
    grey -= grey.sum() / grey.size
    return grey / (math.sqrt(grey @ grey) + 1e-3)


def prominences(frames: Sequence[Sequence[Track]]) -> dict[int, float]:
    """By the tracks' numbers: their area, times the union of their presence and their movement beside the others'."""
    boxes: dict[int, list[Region]] = {}
    for track in itertools.chain.from_iterable(frames):
        boxes.setdefault(track.number, []).extend([track.box] * (not track.misses))
    paths = {number: path for number, path in boxes.items() if path}
    moved = {
        number: float(np.linalg.norm(np.diff([box.centre for box in path], axis=0), axis=1).sum())
        for number, path in paths.items()
    }
    result = {}
    for number, path in paths.items():
        presence, dynamics = len(path) / len(frames), moved[number] / max(*moved.values(), FULL_TRAVEL)
        result[number] = float(np.mean([box.area for box in path])) * (presence + dynamics - presence * dynamics)
    return result

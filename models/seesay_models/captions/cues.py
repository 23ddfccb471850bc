"""What the detector and the motion say of a picture, as evidence for or against a phrase."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from seesay_models.boundaries.lane import Observation
from seesay_models.boundaries.sensor import Sensed
from seesay_models.boundaries.tracker import Span
from seesay_models.objects.detector import Detection
from seesay_models.objects.names import ANIMALS, PEOPLE, VEHICLES, mention
from seesay_models.objects.tracks import Sightings, Track
from seesay_models.phrases import CACHED_PHRASES, Subject, is_plural, subject_of, verb_of
from seesay_models.picture import WHOLE_PICTURE, Pixels, Region, crop
from seesay_models.stances import Stance, at_pace, stance_of

# DETR is seldom wrong about a person above the first score, and often below the second.
SURE_SCORE, LIKELY_SCORE = 0.97, 0.85
MIN_MOTION_SHARE = 0.12
MIN_STILL_ACTOR_AREA = 0.01
# In the figure's own lengths a second. Optical flow underestimates small figures several times over.
RESTING_PACE, TRAVELLING_PACE, RUNNING_PACE = 0.035, 0.06, 0.4
# A head and shoulders move this fast when someone only leans.
PART_TRAVELLING_PACE = 0.11
# The camera itself is moving when this much of the picture changes away from the actors.
MOVING_CAMERA_SHARE = 0.35
# A box's height over its width.
UPRIGHT_SHAPE, LOW_SHAPE = 2.0, 1.15
# Log likelihoods.
LESS_LIKELY, UNLIKELY, VERY_UNLIKELY = -1.0, -1.5, -3.0
# What is left of a confidence when the motion cannot tell standing from walking, or the detector is unsure.
PACE_UNKNOWN, FIGURE_UNSURE = 0.62, 0.7
HANDLING = frozenset({"holding", "carrying", "riding", "pulling"})
LIVELY = frozenset({"crawling", "falling", "dancing", "jumping", "climbing"})
REACH = 0.08
# In whole blocks changed: less than the first is an insect, and less than the second no vehicle among others.
MIN_UNNAMED_MOTION, MIN_VEHICLE_MOTION = 0.8, 12.0
# The share of a parked vehicle's box that may change, and how far its box may wander between two looks.
MAX_PARKED_CHANGE, PARKED_STEP = 0.15, 0.06
# Flow is too weak on a figure smaller than this to show that it is at rest, unless it hardly changes.
MIN_RESTING_HEIGHT, MAX_RESTING_CHANGE = 0.3, 0.08


@dataclass(frozen=True)
class Cues:
    actor: Region | None = None
    """Around the people who take part."""
    actors: int = 0
    is_sure: bool = False
    found: frozenset[Subject] = frozenset(("person", "vehicle", "animal"))
    """The kinds of subject that the detector sees at all."""
    things: frozenset[str] = frozenset()
    """The detector's names for what is within the actors' reach."""
    shape: float | None = None
    person_travels: bool | None = None
    vehicle_travels: bool | None = None
    travellers: int = 0
    heading: str | None = None
    may_run: bool = True
    has_never_moved: bool = False

    def reconciled(self, phrase: str) -> str:
        if not self.may_run and subject_of(phrase) == "person" and stance_of(phrase) == Stance.TRAVELLING:
            phrase = phrase.replace(f" {verb_of(phrase)}", " walking", 1)
        travels = self.vehicle_travels if subject_of(phrase) == "vehicle" else self.person_travels
        return phrase if travels is None else _at_pace(phrase, travelling=travels)

    @property
    def show_a_figure(self) -> bool:
        """Whether they give any ground for naming a stance."""
        return self.shape is not None or bool(self.person_travels or self.vehicle_travels)

    def credence(self, phrase: str) -> float:
        """How far a phrase about standing or travelling can be believed, however well it fits the picture."""
        stance, is_vehicle = stance_of(phrase), subject_of(phrase) == "vehicle"
        if stance not in (Stance.STANDING, Stance.TRAVELLING):
            return 1.0
        travels = self.vehicle_travels if is_vehicle else self.person_travels
        return (PACE_UNKNOWN if travels is None else 1) * (
            1 if travels or is_vehicle or self.is_sure else FIGURE_UNSURE
        )

    def backs(self, phrase: str) -> bool:
        """Whether the thing that someone is said to handle is there."""
        return verb_of(phrase) in HANDLING and any(mention(name, phrase) for name in self.things)

    def log_likelihood(self, phrase: str) -> float:
        subject, stance, plural = _claims(phrase)
        if subject == "person":
            return self._of_person(stance, plural) + UNLIKELY * (
                self.person_travels is False and verb_of(phrase) in LIVELY
            )
        travels = self.person_travels or self.vehicle_travels
        likelihood = VERY_UNLIKELY * (subject == "animal" and subject not in self.found)
        likelihood += UNLIKELY * (subject == "vehicle" and subject not in self.found and not travels)
        likelihood += UNLIKELY * (subject == "hand" and "person" not in self.found)
        if subject == "hand" or (subject == "vehicle" and self.vehicle_travels):
            return likelihood
        if self.actors:
            return likelihood + (VERY_UNLIKELY if self.is_sure else UNLIKELY)
        # Scenery and parked cars do not account for something that travels.
        return likelihood + LESS_LIKELY * (bool(travels) and subject != "animal")

    def _of_person(self, stance: Stance | None, plural: bool) -> float:
        is_low = stance in (Stance.SITTING, Stance.BENT, Stance.LYING)
        group = self.travellers if stance == Stance.TRAVELLING and self.person_travels else self.actors
        likelihood = VERY_UNLIKELY * (plural and group == 1)
        likelihood += UNLIKELY * (stance == Stance.SITTING and bool(self.person_travels))
        if "person" not in self.found:
            # DETR misses the small and blurred, and those who are not upright as in its photographs.
            likelihood += UNLIKELY + LESS_LIKELY * (not self.person_travels and stance != Stance.LYING)
            likelihood += VERY_UNLIKELY * self.has_never_moved
        if self.shape is not None and self.shape >= UPRIGHT_SHAPE:
            likelihood += VERY_UNLIKELY * (is_low + (stance == Stance.LYING))
            likelihood += UNLIKELY * (stance is None and bool(self.person_travels))
        elif self.shape is not None and self.shape <= LOW_SHAPE:
            likelihood += VERY_UNLIKELY * (stance in (Stance.STANDING, Stance.TRAVELLING))
        return likelihood


_at_pace = lru_cache(CACHED_PHRASES)(at_pace)


@lru_cache(CACHED_PHRASES)
def _claims(phrase: str) -> tuple[Subject | None, Stance | None, bool]:
    return subject_of(phrase), stance_of(phrase), is_plural(phrase)


def cues_of(
    seen: Observation, span: Span, view: Region, detections: list[Detection], sightings: Sightings, *, at_rest: bool
) -> Cues:
    """`at_rest` says that the event has stopped."""
    pixels, sensed = seen.picture.pixels, seen.sensed
    likely = [one for one in detections if one.score >= LIKELY_SCORE]
    people, vehicles = _named(likely, PEOPLE), _named(likely, VEHICLES)
    camera_moves = _camera_moves(sensed, [one.box for one in people])
    actors = [] if camera_moves else _movers(people, span.motion)
    if not actors and (at_rest or camera_moves or not _movers(_named(likely, VEHICLES | ANIMALS), span.motion)):
        place = WHOLE_PICTURE if seen.shows_only(span) else span.focus.widened(REACH)
        still = [one for one in people if one.score >= SURE_SCORE and one.box.overlap(place) >= MIN_STILL_ACTOR_AREA]
        actors = sorted(still, key=lambda one: -one.box.area)

    def pace(box: Region, average: Callable[..., np.ndarray] = np.mean) -> float | None:
        if at_rest or camera_moves or sensed.velocity is None:
            return 0.0 if at_rest else None
        speed = float(np.linalg.norm(_velocity(box, sensed.velocity, pixels, average)))
        is_doubtful = box.h < MIN_RESTING_HEIGHT and crop(sensed.changed, box).mean() > MAX_RESTING_CHANGE
        return None if speed < TRAVELLING_PACE and (speed > RESTING_PACE or is_doubtful) else speed

    paces = [pace(one.box) for one in actors]
    shape = _shape(actors[0].box, view, pixels) if actors else None
    if shape is None and paces and paces[0] and TRAVELLING_PACE <= paces[0] < PART_TRAVELLING_PACE:
        paces[0] = None
    unnamed = pace(span.focus) if span.motion.sum() >= MIN_UNNAMED_MOTION and not at_rest else None
    if camera_moves or sensed.velocity is None:
        vehicle_travels = None
    elif vehicles:
        # A median, so that someone who passes a car does not set it driving.
        driving = any(_travels(pace(one.box, np.median)) for one in vehicles)
        is_quiet = at_rest or all(crop(sensed.changed, one.box).mean() < MAX_PARKED_CHANGE for one in vehicles)
        vehicle_travels = True if driving else False if is_quiet else None
    elif span.motion.sum() < MIN_VEHICLE_MOTION and (known := _vehicle_tracks(sightings)):
        vehicle_travels = (
            False if any(track.travelled < PARKED_STEP * (track.sightings - 1) for track in known) else None
        )
    else:
        vehicle_travels = _travels(unnamed) or None
    actor = Region.enclosing(one.box for one in actors) if actors else None
    kinds: dict[Subject, list[Detection]] = {
        "person": actors or [one for one in people if one.score >= SURE_SCORE],
        "vehicle": vehicles,
        "animal": _named(detections, ANIMALS),
    }
    return Cues(
        actor=actor,
        actors=len(actors),
        is_sure=any(one.score >= SURE_SCORE for one in actors),
        found=frozenset(subject for subject, found in kinds.items() if found),
        things=frozenset(one.name for one in likely if actor and one.box.overlap(actor.widened(REACH))) - PEOPLE,
        shape=shape,
        person_travels=_travels(paces[0]) if actors else _travels(unnamed) or None,
        vehicle_travels=vehicle_travels,
        heading=_heading(actors[0].box, sensed.velocity, pixels) if actors and _travels(paces[0]) else None,
        travellers=sum(bool(_travels(speed)) for speed in paces),
        may_run=any(speed is None or (speed >= RUNNING_PACE and (shape or not actors)) for speed in paces or [unnamed]),
        has_never_moved=at_rest and span.changed_s == span.start_s,
    )


def _vehicle_tracks(sightings: Sightings) -> list[Track]:
    return [track for track in sightings.tracks() if track.name in VEHICLES] if sightings.names & VEHICLES else []


def _travels(pace: float | None) -> bool | None:
    return None if pace is None else pace >= TRAVELLING_PACE


def _named(detections: list[Detection], names: frozenset[str]) -> list[Detection]:
    return [one for one in detections if one.name in names]


def _movers(detections: list[Detection], motion: np.ndarray) -> list[Detection]:
    """Those that hold a fair share of the motion, the largest share first."""
    shares = [(float(crop(motion, one.box).sum() / max(motion.sum(), 1e-9)), one) for one in detections]
    shares.sort(key=lambda entry: (entry[1].score < SURE_SCORE, -entry[0]))
    return [one for share, one in shares if share >= MIN_MOTION_SHARE]


def _camera_moves(sensed: Sensed, boxes: list[Region]) -> bool:
    background = np.ones(sensed.changed.shape, bool)
    for box in boxes:
        crop(background, box)[:] = False
    return not background.any() or float(np.mean(sensed.changed[background] > 0)) > MOVING_CAMERA_SHARE


def _velocity(box: Region, field: np.ndarray, pixels: Pixels, average: Callable[..., np.ndarray]) -> np.ndarray:
    """In the box's own lengths a second."""
    size = np.array(pixels.shape[1::-1])
    trunk = Region(box.x + 0.2 * box.w, box.y + 0.1 * box.h, 0.6 * box.w, 0.7 * box.h)
    return average(crop(field, trunk), (0, 1)) * size / max(*size * (box.w, box.h), 1)


def _heading(box: Region, field: np.ndarray | None, pixels: Pixels) -> str | None:
    """Up and down the picture may be nearer and further, or rising and sinking."""
    across, down = (0, 0) if field is None else _velocity(box, field, pixels, np.mean)
    return None if abs(across) <= abs(down) else "right" if across > 0 else "left"


def _shape(box: Region, view: Region, pixels: Pixels) -> float | None:
    """None where the view's edge may have cut the figure to that shape."""
    shape = box.h * pixels.shape[0] / max(box.w * pixels.shape[1], 1)
    is_cut_short = min(box.y - view.y, view.y + view.h - box.y - box.h) < 0.02
    return None if shape < UPRIGHT_SHAPE and is_cut_short else shape

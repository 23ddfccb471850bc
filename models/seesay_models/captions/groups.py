"""An event's tracks, verified: how likely each is to be real and to travel, and how many of each kind there are."""

import itertools
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from seesay_models.captions.claims import Claim
from seesay_models.captions.evidence import Evidence
from seesay_models.captions.views import MAX_CLOSE_AREA, MOVING_CHANGE
from seesay_models.memory.concepts import Rank
from seesay_models.records import LIKELY
from seesay_models.scene.names import KINDS, word_for
from seesay_models.scene.tracks import Track
from seesay_models.verifier import probability

# Of whatever is known neither to travel nor to rest.
UNKNOWN = 0.35
MIN_PLACE_PROBABILITY = 0.6
# Under this score, the detector's truck may be a car and its cat a dog.
SURE_NAME = 0.95
# The flow is slower than a figure by about this much.
STEP_PER_SPEED = 3.0
# The share of a box's pixels that change.
STIRRING_CHANGE = 0.15
MIN_REST_S = 1.0
# Under this score for a kind, the memory is sure that none is in view.
GONE_LOGITS = -1.0
# Missing an event costs more than a vague one.
MIN_ACCOUNTING, HINT_LOGITS = 0.25, -1.5


def track_features(track: Track, frame: Evidence) -> dict[str, float]:
    score = min(track.score, 0.995)
    return {
        "score": math.log(score / (1 - score)),
        "change": math.sqrt(track.most_change),
        "agreement": min(max(frame.scores.get(track.kind, 0), -5), 1),
    }


def travel_features(track: Track) -> dict[str, float]:
    speed = track.motion.speed or 0.0
    step = STEP_PER_SPEED * speed if track.step is None else track.step
    return {"speed": math.log(speed + 0.02), "step": math.log(step + 0.05)}


def is_real(track: Track, frame: Evidence) -> float:
    """The detector takes people who crouch, and much else in poor light, for animals."""
    doubt = probability("concept", score=frame.scores["animal"]) if track.kind == "animal" else 1
    return probability("track", **track_features(track, frame)) * doubt * (not track.misses)


def travels(track: Track, frame: Evidence) -> float:
    if frame.at_rest:
        return 0.0
    if frame.camera_moves or (track.motion.speed is None and track.step is None):
        return UNKNOWN
    return probability("travel", **travel_features(track))


def accounts_for_motion(frame: Evidence) -> bool:
    """A parked car accounts for none, however much snow falls in front of it."""
    is_close = frame.view.area < MAX_CLOSE_AREA and frame.unexplained > LIKELY and not frame.camera_moves
    return (frame.scores["person"] > 0 and (is_close or _anyone_stirs(frame.tracks))) or any(
        is_real(track, frame) >= MIN_ACCOUNTING
        and track.motion.change >= MOVING_CHANGE / 2
        and (track.kind != "vehicle" or _is_under_way(track))
        for track in frame.tracks
        if track.name in KINDS
    )


def hints_at_someone(frame: Evidence) -> bool:
    """Too little to start an event, and enough to keep one going."""
    return frame.scores["person"] > HINT_LOGITS or _anyone_stirs(one for one in frame.tracks if not one.misses)


def _anyone_stirs(tracks: Iterable[Track]) -> bool:
    return any(track.kind == "person" and track.motion.change >= MOVING_CHANGE / 2 for track in tracks)


def _is_under_way(vehicle: Track) -> bool:
    """In a row of parked cars, a track can jump from one to the next, so the flow has to agree."""
    return all(
        probability("travel", **travel_features(one)) >= LIKELY for one in (vehicle, replace(vehicle, step=None))
    )


def top_mean(values: Sequence[float] | np.ndarray, share: float) -> float:
    """Of the highest values: what holds for that share of an event."""
    highest = sorted(values)[-max(1, round(share * len(values))) :]
    return float(sum(highest) / len(highest))


def _members(kind: str, frame: Evidence) -> tuple[list[tuple[Track, float, float]], float, float]:
    row = [(one, real := is_real(one, frame), real * travels(one, frame)) for one in frame.tracks if one.kind == kind]
    return row, max((real for _, real, _ in row), default=0), max((going for _, _, going in row), default=0)


@dataclass(frozen=True)
class Group:
    """Everyone of one kind in an event. The arrays have a value a frame."""

    kind: str
    frames: Sequence[Evidence]
    members: Sequence[list[tuple[Track, float, float]]]
    """Each track, with its probability of being real, and of that and travelling."""
    present: np.ndarray
    travelling: np.ndarray

    @classmethod
    def of(cls, kind: str, frames: Sequence[Evidence]) -> "Group":
        members, surest, fastest = zip(*(frame.once(kind, _members, kind, frame) for frame in frames), strict=True)
        present, going = np.array(surest, float), np.array(fastest, float)
        # Whether anyone travels is asked of the surest, so that a doubtful figure is not taken to be standing.
        return cls(kind, frames, members, present, going / np.maximum(present, LIKELY))

    @cached_property
    def presence(self) -> float:
        """The detector misses people who are dark, blurred or half hidden, and the memory may not."""
        remembered = [probability("concept", score=one.scores["person"]) for one in self.frames]
        present = np.maximum(self.present, remembered) if self.kind == "person" else self.present
        return top_mean(present, min(0.3, 2 / len(self.frames)))

    @cached_property
    def count(self) -> int:
        return _counted(sum(real for _, real, _ in row) for row in self.members)

    @cached_property
    def _movers(self) -> int:
        """Someone who walks towards the camera only stirs, so beside one who travels that will do."""
        stirring = STIRRING_CHANGE if self.kind == "person" else math.inf
        return _counted(
            sum(real if track.motion.change >= stirring else going for track, real, going in row)
            for row in self.members
        )

    @cached_property
    def _share(self) -> float:
        moved = (real * track.motion.change * track.box.area for row in self.members for track, real, _ in row)
        return sum(moved) / len(self.frames)

    @cached_property
    def _nouns(self) -> tuple[str, str]:
        """Of them all, and of those who travel."""
        everyone, movers = defaultdict[str, float](float), defaultdict[str, float](float)
        for track, real, going in itertools.chain.from_iterable(self.members):
            name = track.name if track.score >= SURE_NAME or track.name == "car" else self.kind
            everyone[name] += real
            movers[name] += going + 0.1 * real
        first, second = (word_for(max(one, key=one.__getitem__, default="person")) for one in (everyone, movers))
        return first, second

    @cached_property
    def travel(self) -> float:
        return top_mean(self.travelling[self.present >= min(LIKELY, self.present.max())], 0.4)

    @cached_property
    def rests_at_end(self) -> bool:
        """For long enough to be more than a pause between steps."""
        last = self.frames[-1]
        recent = [frame.t_s >= last.t_s - MIN_REST_S - 0.2 for frame in self.frames]
        has_rested = last.at_rest or (1 < sum(recent) < len(recent) - 2 and self.travelling[recent].max() < 0.25)
        return bool(has_rested and self.present[-1] >= LIKELY)

    def claim(self, tag: str, chance: float, rank: Rank, at: int, action: str, *, travelling: bool = False) -> Claim:
        """`at` is the frame that shows it best."""
        lead = max(self.members[at], key=lambda one: one[1] + one[2] * travelling, default=None)
        are_few = travelling and (self.kind == "vehicle" or self._movers <= 0.5 * self.count)
        return Claim(
            tag,
            chance,
            rank,
            self.frames[at].t_s,
            self.kind,
            self._nouns[travelling],
            self._movers if are_few else self.count,
            action,
            place_of(self.frames[at], self.frames[-1], lead[0] if lead else None, travelling=travelling),
            share=self._share,
        )


def _counted(sums: Iterable[float]) -> int:
    return max(1, round(top_mean([one for one in sums if one >= LIKELY] or [1], 0.5)))


def zones_of(track: Track, frame: Evidence) -> tuple[str, ...]:
    """Those that it stands in."""
    foot = track.box.centre[0], track.box.y + 0.95 * track.box.h
    return tuple(zone.name for zone in frame.zones if zone.name and zone.holds(*foot))


def place_of(frame: Evidence, last: Evidence, track: Track | None = None, *, travelling: bool = False) -> str:
    if track and frame.zones and (names := zones_of(track, frame)):
        name = names[-1] if re.match(r"the |\w+['\u2019]s? ", names[-1], re.I) else f"the {names[-1]}"
        return f"{'along' if travelling else 'at'} {name}"
    place, chance = last.place
    return ((travelling and place.along) or place.at) if chance >= MIN_PLACE_PROBABILITY else ""

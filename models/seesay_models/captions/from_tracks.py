"""What tracks claim: who is there, who travels, arrives, stops or leaves, and what is left or taken."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from seesay_models.captions.claims import Claim
from seesay_models.captions.evidence import Evidence
from seesay_models.captions.groups import GONE_LOGITS, STIRRING_CHANGE, Group, top_mean, track_features
from seesay_models.captions.views import MOVING_CHANGE
from seesay_models.memory.concepts import Rank
from seesay_models.records import LIKELY
from seesay_models.verifier import probability

TRAVELS = {"person": "walking", "vehicle": "driving", "animal": "moving about"}
RESTS = {"person": "standing", "vehicle": "parked"}
MIN_PARKED_S = 3.0
# In a vehicle's own lengths.
MIN_JOURNEY = 0.5


def claims_of_tracks(groups: dict[str, Group]) -> Iterator[Claim]:
    for kind, group in groups.items():
        if group.presence < 0.2:
            yield from _gone_at_once(group)
            continue
        presence, travel = group.presence, group.travel
        surest, fastest = int(group.present.argmax()), int((group.travelling * group.present).argmax())
        yield group.claim(kind, presence, Rank.SCENE, surest, "")
        verb = TRAVELS[kind]
        going = group.claim(verb.split()[0], min(presence, travel), Rank.TRAVEL, fastest, verb, travelling=True)
        stops = kind == "person" and travel >= LIKELY and group.rests_at_end
        yield replace(going, is_over=stops)
        yield from _at_rest(group, surest, stops=stops)
        if not any(frame.camera_moves for frame in group.frames):
            yield from _changes(group, going, groups["vehicle"])
    for frame in groups["person"].frames:
        if frame.thing and frame.thing.name:
            yield _of_thing(frame, groups["person"])


def _at_rest(group: Group, surest: int, *, stops: bool) -> Iterator[Claim]:
    """Some of a group may sit, so it is only said to be gathered."""
    kind, frames = group.kind, group.frames
    is_known = any(not frame.camera_moves for frame in frames) and (len(frames) > 1 or frames[0].at_rest)
    stirring = np.mean([max((track.motion.change for track, _, _ in row), default=0) for row in group.members])
    if kind in RESTS and is_known and not (kind == "vehicle" and stirring > STIRRING_CHANGE):
        action = "gathered" if kind == "person" and group.count > 2 and not stops else RESTS[kind]
        chance = min(top_mean(group.present, 0.4), 1 if stops else (1 - group.travel) ** (1 + (action == "standing")))
        rank = Rank.POSTURE if kind == "person" else Rank.SCENE
        yield group.claim(action, chance, rank, -1 if stops else surest, action)


def _changes(group: Group, going: Claim, vehicles: Group) -> Iterator[Claim]:
    frames, is_there = group.frames, np.flatnonzero(group.present >= LIKELY)
    if not len(is_there):
        return
    first, last, kind = int(is_there[0]), int(is_there[-1]), group.kind

    def change(tag: str, action: str, at: int, chance: float = going.probability) -> Claim:
        return replace(
            going, tag=tag, probability=chance, rank=Rank.CHANGE, t_s=frames[at].t_s, action=action, place=""
        )

    earlier = [frame.earlier_kinds for frame in frames[: first + 1]]
    has_come = any(kinds is not None and kind not in kinds for kinds in earlier)
    has_gone = last < len(frames) - 1 and frames[-1].scores[kind] < GONE_LOGITS and frames[-1].is_alone
    if kind == "vehicle":
        movers = [(at, track) for at, row in enumerate(group.members) for track, _, moves in row if moves >= LIKELY]
        has_come |= any(
            track.origin[0] == frames[at].t_s and frames[at].earlier_kinds is not None for at, track in movers
        )
        moved = {track.number for _, track in movers}
        ended = [track for track, real, _ in group.members[-1] if track.number in moved and real >= LIKELY]
        if (
            any(one.travelled >= MIN_JOURNEY and one.motion.change < MOVING_CHANGE for one in ended)
            and frames[-1].at_rest
        ):
            yield replace(change("parking", "stopped", -1), count=1)
        for at, track in movers:
            if track.rested_s >= MIN_PARKED_S and track.travelled >= MIN_JOURNEY / 2 and len(moved) == 1:
                yield replace(change("leaving", "drove off", at), count=1)
                return
    if kind == "person" and vehicles.presence >= LIKELY:
        for happens, at, tag, action in (
            (has_come, first, "getting out", "out of"),
            (has_gone, last, "getting in", "into"),
        ):
            if happens and _is_at_vehicle(group, vehicles, at):
                door = max(frame.scores["car door"] for frame in frames[max(0, at - 2) : at + 3])
                yield change(tag, f"got {action} a car", at, min(group.presence, probability("concept", score=door)))
    if has_come:
        yield change("arriving", "came into view", first)
    if has_gone:
        yield change("leaving", "left", last)


def _gone_at_once(group: Group) -> Iterator[Claim]:
    """Someone who stood at the picture's edge can be gone before the event's first frame."""
    first, last = group.frames[0], group.frames[-1]
    lost = [track for track, _, _ in group.members[0] if track.misses == 1 and track.found > 1]
    if (
        lost
        and group.kind == "person"
        and last.scores["person"] < GONE_LOGITS
        and last.is_alone
        and not first.camera_moves
    ):
        chance = max(probability("track", **track_features(track, first) | {"agreement": 0}) for track in lost)
        yield Claim("leaving", chance, Rank.CHANGE, first.t_s, "person", "person", action="left")


def _is_at_vehicle(people: Group, vehicles: Group, at: int) -> bool:
    boxes = [track.box for track, real, _ in people.members[at] if real >= LIKELY]
    inside = [box for box in boxes if 0.03 < box.x < 0.97 - box.w]
    return any(box.overlap(one.box) > 0.2 * box.area for box in inside for one, _, _ in vehicles.members[at])


def _of_thing(frame: Evidence, people: Group) -> Claim:
    assert frame.thing
    name, is_new, chance = frame.thing
    tag = "thing left" if is_new else "thing taken"
    if people.presence >= LIKELY:
        action = f"{'put down' if is_new else 'took'} {name}"
        return replace(people.claim(tag, chance, Rank.CHANGE, -1, action), t_s=frame.t_s, count=1, place="")
    return Claim(tag, chance, Rank.CHANGE, frame.t_s, action=f"{name} has {'appeared' if is_new else 'gone'}")

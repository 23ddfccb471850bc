"""Which few of an event's frames the models are spent on."""

import numpy as np

from seesay_models.boundaries.decode_points import SAME_SITUATION_DISTANCE, differ, view_is_fixed
from seesay_models.boundaries.lane import Observation
from seesay_models.clips.proposals import EventProposal
from seesay_models.scene.motion import camera_moves

KEY_FRAME_S, MOST_KEY_FRAMES = 4.0, 3
ANALYSIS_S, MOST_ANALYSED = 0.8, 24
FIXED_SHARE = 0.6


def key_frames(proposal: EventProposal) -> list[Observation]:
    """The most typical frame of each part, unless it shows what an earlier one does. A fade or a blur is not one."""
    pictured, chosen = proposal.pictured, list[Observation]()
    count = min(round((proposal.end_s - proposal.start_s) / KEY_FRAME_S), MOST_KEY_FRAMES, len(pictured))
    for rows in np.array_split(np.arange(len(pictured)), max(1, count)):
        looks = np.array([pictured[row][0].look for row in rows])
        _, seen = pictured[rows[np.linalg.norm(looks[:, None] - looks, axis=2).sum(1).argmin()]]
        if all(differ(seen, earlier, SAME_SITUATION_DISTANCE) for earlier in chosen):
            chosen.append(seen)
    return chosen


def analysed_frames(proposal: EventProposal) -> tuple[list[Observation], Observation | None]:
    """In order, and which of them is at rest. Tracks need frames close together, and are of little use in an edit."""
    if proposal.take == "cut" or (proposal.take == "whole" and not _camera_is_fixed(proposal)):
        return key_frames(proposal), None
    moment, last = proposal.pictured[-1]
    resting = proposal.at_rest or (last if proposal.is_still or not moment.movers else None)
    moving = [seen for moment, seen in proposal.pictured if moment.movers and not proposal.is_still]
    span_s = moving[-1].picture.t_s - moving[0].picture.t_s if moving else 0
    count = min(2 + round(span_s / ANALYSIS_S), MOST_ANALYSED, len(moving))
    chosen = [moving[round(row)] for row in np.linspace(0, len(moving) - 1, count)]
    return [*chosen, resting] if resting else chosen, resting


def _camera_is_fixed(event: EventProposal) -> bool:
    """Someone may walk right past it, so most of the pictures will do."""
    pictures = [seen for _, seen in event.pictured]
    middle = pictures[len(pictures) // 2]
    fixed = [view_is_fixed(seen.features, middle.features) for seen in pictures if not camera_moves(seen, [])]
    return sum(fixed) >= FIXED_SHARE * len(pictures)

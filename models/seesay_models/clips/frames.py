"""Which few of an event's frames the models are spent on."""

import numpy as np

from seesay_models.boundaries.lane import Observation
from seesay_models.captions.schedule import SAME_SITUATION_DISTANCE, differ
from seesay_models.clips.proposals import EventProposal

KEY_FRAME_S, MOST_KEY_FRAMES = 4.0, 3
LOOK_S, MOST_LOOKS = 1.5, 8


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


def moving_frames(proposal: EventProposal) -> list[Observation]:
    """Evenly spread over the time in which something moves. The last shows how it ends."""
    moving = [seen for moment, seen in proposal.pictured if moment.movers and not proposal.is_still]
    if not moving:
        return []
    count = min(1 + round((moving[-1].picture.t_s - moving[0].picture.t_s) / LOOK_S), MOST_LOOKS, len(moving))
    return [moving[round((len(moving) - 1) * (part + 0.5) / (count - 0.5))] for part in range(count)]

"""A clip's events, a passage at a time, so that memory does not grow with its length."""

import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from seesay_models.boundaries.change import INTERVAL_S
from seesay_models.boundaries.decode_points import view_is_fixed
from seesay_models.boundaries.lane import Observation
from seesay_models.clips.partition import LONGEST_S, PartitionOptions, partition
from seesay_models.clips.survey import SurveyFrame

WINDOW_S = 90.0
# A shorter lull is part of what goes on around it.
STILL_S = 6.0
# An event is given this much of the stillness after it: to be read, and to show how things ended up.
SHORTEST_SHOWN_S, REST_S = 2.0, 1.0
MIN_SECOND_MOVER_S = 3.0
# Stillness that begins this soon after a cut is the take's first picture.
OPENING_S = 0.7
LONG_TAKE_S = 20.0


@dataclass(frozen=True, eq=False)
class EventProposal:
    start_s: float
    end_s: float
    confidence: float
    moments: list[SurveyFrame]
    mover: int | None = None
    """The span that it follows, if it is a second event beside the main one."""
    is_still: bool = False
    at_rest: Observation | None = None
    """A picture from just after it, if it ends in stillness."""
    take: Literal["long", "whole", "cut"] = "cut"
    """What it is part of: a take from a camera that is left running, all of a shorter clip, or an edit."""

    @property
    def pictured(self) -> list[tuple[SurveyFrame, Observation]]:
        return [(moment, moment.seen) for moment in self.moments if moment.seen]


def passages(
    moments: Iterable[SurveyFrame], end_s: Callable[[], float], options: PartitionOptions
) -> Iterator[list[EventProposal]]:
    """`end_s` gives the clip's duration, once it has been read."""
    window: list[SurveyFrame] = []
    stirred_s = 0.0
    for moment in moments:
        if moment.movers or moment.opens_take:
            stirred_s = moment.t_s
        elif moment.t_s - stirred_s > STILL_S + REST_S:
            continue  # the moment before it stands for all of a long stillness
        if window and stirred_s == moment.t_s >= window[0].t_s + WINDOW_S:
            proposals = _proposals(window, moment.t_s, options)
            until_s = _settled_until(proposals, moment.t_s)
            yield [one for one in proposals if one.start_s < until_s]
            window = [kept for kept in window if kept.t_s >= until_s]
        window.append(moment)
    if window:
        yield _proposals(window, max(end_s(), window[-1].t_s + 1e-3), options)


def _settled_until(proposals: list[EventProposal], end_s: float) -> float:
    """Motion near the window's end is weighed again, with what follows it."""
    until_s = end_s
    for one in reversed([one for one in proposals if one.mover is None][1:]):
        if one.is_still or one.at_rest or one.end_s <= end_s - LONGEST_S:
            break
        until_s = one.start_s
    return until_s


def _proposals(window: list[SurveyFrame], end_s: float, options: PartitionOptions) -> list[EventProposal]:
    edges_s = np.array([*(moment.t_s for moment in window), end_s])
    signals, cuts = _signals(window), np.array([moment.opens_take for moment in window])
    found: list[EventProposal] = []
    for first, last, is_still in _stretches(window, edges_s):
        if not is_still:
            parts = partition(edges_s[first : last + 1], signals[first:last], cuts[first:last], options)
            for start, end, confidence in parts:
                start, end = first + start, first + end
                found.append(EventProposal(float(edges_s[start]), float(edges_s[end]), confidence, window[start:end]))
            continue
        still = EventProposal(float(edges_s[first]), float(edges_s[last]), 1.0, window[first:last], is_still=True)
        if still.pictured and (window[first].opens_take or (found and _shows_another_view(still, found[-1]))):
            found.append(still)
        elif found and found[-1].end_s == still.start_s:
            found[-1] = _ending_in(found[-1], still)
    take_ends_s = {moment.take_s: float(until_s) for moment, until_s in zip(window, edges_s[1:], strict=True)}

    def in_its_take(proposal: EventProposal) -> EventProposal:
        take_s = proposal.moments[-1].take_s
        length_s = take_ends_s[take_s] - take_s if take_s <= proposal.start_s else 0
        return replace(proposal, take="long" if length_s >= LONG_TAKE_S else "whole" if length_s >= end_s else "cut")

    found = [in_its_take(proposal) for proposal in found if proposal.pictured]
    return [proposal for main in found for proposal in (main, *_second_movers(main))]


def _signals(window: list[SurveyFrame]) -> np.ndarray:
    """How things look and how much they move, each with half of the variance."""
    looks, motions = np.array([one.look for one in window], float), np.array([[one.motion] for one in window])
    for row in reversed(range(len(window) - 1)):
        # Motion is a difference from a moment ago, so a take's first moments have none of their own.
        if window[row].t_s - window[row].take_s < 2 * INTERVAL_S and window[row].take_s == window[row + 1].take_s:
            motions[row] = motions[row + 1]
    centred = [signal - signal.mean(0) for signal in (looks, np.log1p(motions))]
    return np.hstack([signal / np.sqrt(2 * signal.var(0).sum() + 1e-12) for signal in centred])


def _stretches(window: list[SurveyFrame], edges_s: np.ndarray) -> Iterator[tuple[int, int, bool]]:
    """Each as its first moment, the one after its last, and whether it is still. A still one is within one take."""
    first = 0
    rows = range(len(window))
    for (moves, take_s), group in itertools.groupby(rows, lambda row: (bool(window[row].movers), window[row].take_s)):
        start, *others = group
        end = start + 1 + len(others)
        if not moves and (edges_s[end] - edges_s[start] >= STILL_S or end - start == len(window)):
            if edges_s[start] - take_s < OPENING_S:
                start = max(first, int(np.searchsorted(edges_s, take_s)))
            if first < start:
                yield first, start, False
            yield start, end, True
            first = end
    if first < len(window):
        yield first, len(window), False


def _shows_another_view(still: EventProposal, before: EventProposal) -> bool:
    """As after a dissolve or a pan."""
    return not before.pictured or not view_is_fixed(still.pictured[-1][1].features, before.pictured[0][1].features)


def _ending_in(event: EventProposal, still: EventProposal) -> EventProposal:
    resting = [moment for moment in still.moments if moment.t_s < still.start_s + REST_S]
    return replace(
        event,
        end_s=max(event.end_s, min(event.start_s + SHORTEST_SHOWN_S, still.end_s)),
        moments=event.moments if event.pictured else event.moments + resting,
        at_rest=next((moment.seen for moment in reversed(resting) if moment.seen), None),
    )


def main_movers(proposal: EventProposal) -> list[int]:
    """The spans that move in it, the busiest first."""
    totals: Counter[int] = Counter()
    for moment in proposal.moments:
        totals.update(moment.movers)
    return [number for number, _ in totals.most_common()]


def _second_movers(main: EventProposal) -> Iterator[EventProposal]:
    order = main_movers(main) if main.take != "cut" else []
    for place, number in enumerate(order):
        beside = [
            one for one in main.moments if number in one.movers and not one.movers.keys().isdisjoint(order[:place])
        ]
        if beside and beside[-1].t_s - beside[0].t_s >= MIN_SECOND_MOVER_S:
            share = (beside[-1].t_s - beside[0].t_s) / (main.end_s - main.start_s)
            second = EventProposal(beside[0].t_s, beside[-1].t_s, main.confidence * share, beside, number)
            if second.pictured:
                yield replace(second, take=main.take)

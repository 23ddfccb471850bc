"""How well events' times match labelled ones."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from seesay_models.boundaries.tracker import Interval

OVERLAPS = (0.3, 0.5, 0.7, 0.9)


def overlaps(first: Sequence[Interval] | np.ndarray, second: Sequence[Interval] | np.ndarray) -> np.ndarray:
    """Intersection over union in time, for every pair."""
    (starts, ends), (other_starts, other_ends) = (np.reshape(side, (-1, 2)).T for side in (first, second))
    shared = np.minimum.outer(ends, other_ends) - np.maximum.outer(starts, other_starts)
    spanned = np.maximum.outer(ends, other_ends) - np.minimum.outer(starts, other_starts)
    return shared.clip(0) / spanned.clip(1e-9)


def precision_and_recall(found: Sequence[Interval], labelled: Sequence[Interval]) -> tuple[float, float]:
    """Of one video, with events matched one to one, averaged over OVERLAPS."""
    table = overlaps(found, labelled)
    close = [table >= least for least in OVERLAPS]
    matched = float(np.mean([pairs[linear_sum_assignment(pairs, maximize=True)].sum() for pairs in close]))
    return matched / max(1, len(found)), matched / max(1, len(labelled))


def event_f1(scores: Sequence[tuple[float, float]] | np.ndarray) -> float:
    """From each video's precision and recall, in percent."""
    precision, recall = np.mean(scores, axis=0)
    return float(200 * precision * recall / max(precision + recall, 1e-9))

"""Divides a run of moments into events, weighing every way to divide it from both ends (DVC-DCSL, section 3.1).

The forward pass gives the weight of all that can lead up to a boundary, and the backward pass that of all that can
follow one. Their product is a proposal's probability.
"""

from dataclasses import dataclass

import numpy as np

from seesay_models.boundaries.scoring import OVERLAPS, overlaps

SHORTEST_S, LONGEST_S = 1.0, 30.0
# In nats. A length out of bounds is taken only where there is no other way.
CUT_INSIDE, OUT_OF_BOUNDS = 6.0, 1000.0
LENGTH_SPREAD = 0.6
MIN_PROBABILITY, MOST_PROPOSALS = 1e-3, 1500
# Of boundaries that are about as good, the one at a cut is taken.
AT_CUT = 0.1


@dataclass(frozen=True)
class PartitionOptions:
    """Set by benchmarks/quality/event_scores.py."""

    typical_s: float = 12.0
    sharpness: float = 2.0
    """What a second of an event costs, in nats, when it is as unlike the event's mean as the whole run's are."""
    least_confidence: float = 0.5


def partition(
    edges_s: np.ndarray, signals: np.ndarray, cuts: np.ndarray, options: PartitionOptions
) -> list[tuple[int, int, float]]:
    """Each event's first moment, the moment after its last, and its confidence.

    SurveyFrame i lasts from `edges_s[i]` to `edges_s[i + 1]`, has the row `signals[i]`, and follows a cut if `cuts[i]`.
    """
    weights = _log_weights(edges_s, signals, cuts, options)
    forward, backward = _reached(weights), _reached(weights[::-1, ::-1].T)[::-1]
    probabilities = np.exp(forward[:, None] + weights + backward - forward[-1])
    is_weighed = probabilities > max(MIN_PROBABILITY, np.sort(probabilities, None)[-MOST_PROPOSALS:][0])
    is_weighed[*zip(*_best_path(weights), strict=True)] = True
    starts, ends = np.nonzero(is_weighed)
    # A boundary may be unsure by a second while the event is sure, so near misses count towards it.
    proposals = np.column_stack([edges_s[starts], edges_s[ends]])
    agreement = np.digitize(overlaps(proposals, proposals), OVERLAPS) / len(OVERLAPS)
    confidences = np.zeros_like(weights)
    confidences[starts, ends] = (agreement @ probabilities[starts, ends]).clip(0, 1)
    gains = np.where(is_weighed, confidences - options.least_confidence, -np.inf)
    gains[:-1] += AT_CUT * cuts[:, None]
    return [(start, end, float(confidences[start, end])) for start, end in _best_path(gains)]


def _log_weights(edges_s: np.ndarray, signals: np.ndarray, cuts: np.ndarray, options: PartitionOptions) -> np.ndarray:
    """Of an event from each edge to each later one: it should be all alike, of a usual length, and uncut."""
    steps_s = np.diff(edges_s)
    lengths_s = (edges_s - edges_s[:, None]).clip(1e-3)
    sums = np.vstack([np.zeros(signals.shape[1]), np.cumsum(signals * steps_s[:, None], 0)])
    products = sums @ sums.T
    squares = np.append(0, np.cumsum(np.square(signals).sum(1) * steps_s))
    explained = (products.diagonal() + products.diagonal()[:, None] - 2 * products) / lengths_s
    unlikeness = squares - squares[:, None] - explained
    log_normal = -np.square(np.log(lengths_s / options.typical_s) / LENGTH_SPREAD) / 2
    log_normal += np.log(np.median(steps_s) / (lengths_s * LENGTH_SPREAD * np.sqrt(2 * np.pi)))
    cuts_before = np.append(0, np.cumsum(cuts))
    is_cut = np.append(cuts, False)
    cuts_inside = cuts_before - (cuts_before + is_cut)[:, None]
    weights = log_normal - options.sharpness * unlikeness - CUT_INSIDE * cuts_inside
    weights -= OUT_OF_BOUNDS * ((lengths_s < SHORTEST_S) | (lengths_s > LONGEST_S))
    return np.where(np.tri(len(edges_s), dtype=bool), -np.inf, weights)


def _reached(weights: np.ndarray) -> np.ndarray:
    totals = np.zeros(len(weights))
    for end in range(1, len(weights)):
        totals[end] = np.logaddexp.reduce(totals[:end] + weights[:end, end])
    return totals


def _best_path(gains: np.ndarray) -> list[tuple[int, int]]:
    totals, starts = np.zeros(len(gains)), [0] * len(gains)
    for end in range(1, len(gains)):
        ways = totals[:end] + gains[:end, end]
        totals[end], starts[end] = ways.max(), int(ways.argmax())
    path, end = [], len(gains) - 1
    while end:
        path.append((starts[end], end))
        end = starts[end]
    return path[::-1]

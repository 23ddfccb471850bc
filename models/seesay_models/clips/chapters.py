"""Groups a long recording's passages into chapters."""

import itertools

import numpy as np

from seesay_models.clips.told import Passage

CHAPTER_S = 300.0
# A boundary goes where the pictures change most, within this share of a chapter's length from its even place.
LEEWAY = 0.35


def chapters_of(passages: list[Passage], duration_s: float) -> list[list[Passage]]:
    """None for a clip under seven and a half minutes, or in which too little happens to divide."""
    count = round(duration_s / CHAPTER_S)
    starts_s = np.array([passage.events[0].start_s for passage in passages[1:]])
    vectors = np.array([passage.key.vector for passage in passages])
    likeness = (vectors[1:] * vectors[:-1]).sum(1)
    firsts = set[int]()
    for even_s in np.linspace(0, duration_s, count + 1)[1:-1] if len(starts_s) else ():
        distance_s = np.abs(starts_s - even_s)
        near = np.flatnonzero(distance_s <= max(LEEWAY * CHAPTER_S, distance_s.min()))
        firsts.add(1 + int(near[likeness[near].argmin()]))
    edges = [0, *sorted(firsts), len(passages)]
    return [passages[first:last] for first, last in itertools.pairwise(edges)] if firsts else []

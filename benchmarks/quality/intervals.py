"""Paired bootstrap intervals. Whole videos are resampled, because a video's events are not independent."""

from collections.abc import Callable, Sequence

import numpy as np

RESAMPLES = 2000


def paired_interval(score: Callable[[list], float], first: Sequence, second: Sequence) -> str:
    """How far the first scores above the second, with its 95% interval. Each has one entry a video."""

    def lead(chosen: Sequence[int]) -> float:
        return score([first[video] for video in chosen]) - score([second[video] for video in chosen])

    draws = np.random.default_rng(0).integers(len(first), size=(RESAMPLES, len(first)))
    low, high = np.percentile([lead(draw) for draw in draws], [2.5, 97.5])
    return f"{lead(range(len(first))):+.1f} ({low:+.1f} to {high:+.1f})"

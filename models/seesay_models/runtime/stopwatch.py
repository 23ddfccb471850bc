"""How long the stages' latest runs took, for whoever cares to collect it."""

import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

_laps: deque[tuple[str, float]] = deque(maxlen=10_000)


@contextmanager
def timed(stage: str) -> Iterator[None]:
    started = time.perf_counter()
    yield
    _laps.append((stage, time.perf_counter() - started))


def add_laps(laps: list[tuple[str, float]]) -> None:
    """Another process's."""
    _laps.extend(laps)


def collect_laps() -> list[tuple[str, float]]:
    return [_laps.popleft() for _ in range(len(_laps))]

"""One stream's last seconds of coded frames, in memory."""

import itertools
import math
import time
from collections import deque

from seesay.ipc.links import CodedFrame

MOST_BYTES = 64 * 2**20
IMAGE_INTERVAL_S = 0.09
# Later packets can still be needed for the frames before an end.
REORDERING_S = 0.3


class Tape:
    def __init__(self) -> None:
        self._groups: deque[list[CodedFrame]] = deque()
        """Each starts with a key frame."""
        self._bytes, self.newest_s, self.fed_at = 0, -math.inf, time.monotonic()

    def add(self, frame: CodedFrame) -> None:
        self.fed_at = time.monotonic()
        if frame.is_image and frame.t_s - self.newest_s < IMAGE_INTERVAL_S:
            return
        if frame.is_key:
            self._groups.append([])
        elif not self._groups or self._groups[-1][0].size != frame.size:
            return
        self._groups[-1].append(frame)
        self._bytes, self.newest_s = self._bytes + len(frame.data), max(self.newest_s, frame.t_s)
        while self._bytes > MOST_BYTES:
            self._drop_oldest()

    def forget_before(self, t_s: float) -> None:
        while len(self._groups) > 1 and self._groups[1][0].t_s <= t_s:
            self._drop_oldest()

    def cut(self, from_s: float, to_s: float) -> list[CodedFrame]:
        """From the key frame before. Where the size or the coding changes, the longest part."""
        groups = [group for group in self._groups if group[0].t_s < to_s]
        first = max((at for at, group in enumerate(groups) if group[0].t_s <= from_s), default=0)
        parts = ([*itertools.chain(*alike)] for _, alike in itertools.groupby(groups[first:], lambda one: one[0].size))
        longest = max(parts, key=lambda part: part[-1].t_s - max(part[0].t_s, from_s), default=[])
        frames = list(itertools.takewhile(lambda one: one.t_s <= to_s + REORDERING_S, longest))
        return frames if any(one.t_s >= from_s for one in frames) else []

    def _drop_oldest(self) -> None:
        self._bytes -= sum(len(frame.data) for frame in self._groups.popleft())

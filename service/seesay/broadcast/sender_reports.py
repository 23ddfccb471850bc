"""Takes out of an RTSP feed's times the step that FFmpeg makes at an RTCP sender report.

Among B-frames, a step puts pictures out of order, and a media server drops those who read such a feed. It is made up
for slowly instead, since it is what keeps the picture in step with the sound.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import count, pairwise
from statistics import median
from typing import Any

import av

# A longer one is a stall or a new clock, which the timeline deals with.
LONGEST_STEP_S = 0.5
# Of each frame's length.
SLEW = 0.005
RECENT_PICTURES = 32


def without_steps(packets: Iterable[av.Packet], video: Any) -> Iterator[av.Packet]:
    if video.container.format.name != "rtsp" or not video.codec_context.reorder_depth:
        yield from packets
        return
    pictures = Retimer(video.codec_context.reorder_depth, LONGEST_STEP_S / video.time_base)
    for packet in packets:
        yield from pictures.add(packet) if packet.stream.type == "video" and packet.pts is not None else [packet]


class Retimer:
    def __init__(self, reorder_depth: int, longest_step: float) -> None:
        self._depth, self._longest_step = reorder_depth, longest_step
        self._held: list[Any] = []
        self._unshown: list[int] = []
        self._shown: deque[int] = deque(maxlen=RECENT_PICTURES)
        self._offset = self._period = 0.0

    def add(self, picture: av.Packet) -> list[av.Packet]:
        """At a report, they are held until those that are shown around it have come."""
        if not self._held and not (picture.has_sidedata("rtcp_sr") and len(self._shown) > 1):
            return [self._retimed(picture)]
        self._held.append(picture)
        if len(self._held) < 2 * self._depth + 5:
            return []
        held, self._held = self._held, []
        self._period = median(later - one for one, later in pairwise(self._shown))
        times = [one.pts + self._offset for one in held]
        # FFmpeg's parser may put the report on the picture before the first that it moved.
        _, unmoved, step = min(self._fit(times, unmoved) for unmoved in (0, 1))
        before = [self._retimed(one) for one in held[:unmoved]]
        if abs(self._offset - step) <= self._longest_step:
            self._offset -= step
        return before + [self._retimed(one) for one in held[unmoved:]]

    def _fit(self, times: list[float], unmoved: int) -> tuple[float, int, float]:
        """The step that puts the first moved picture in the first free place, and how uneven that leaves the rest."""
        known = [self._shown[-1], *self._unshown, *times[:unmoved]]
        places = count(known[0] + self._period, self._period or 1)
        free = next(place for place in places if all(abs(place - one) >= self._period / 2 for one in known))
        step = min(times[unmoved:]) - free
        order = sorted([*known, *(one - step for one in times[unmoved:])])[: -self._depth]
        return sum(abs(later - one - self._period) for one, later in pairwise(order)), unmoved, step

    def _retimed(self, picture: Any) -> Any:
        self._offset -= max(-SLEW * self._period, min(self._offset, SLEW * self._period))
        picture.pts, picture.dts = round(picture.pts + self._offset), None
        self._unshown = sorted([*self._unshown, picture.pts])
        if len(self._unshown) > self._depth:
            picture.dts = self._unshown.pop(0)
            self._shown.append(picture.dts)
        return picture

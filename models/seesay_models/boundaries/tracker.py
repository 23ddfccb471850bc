"""Turns the heads' probabilities into events, each with a place and a time. Plain rules, no model."""

import itertools
from dataclasses import dataclass, field, replace

import cv2
import numpy as np

from seesay_models.boundaries.change import BLOCKS_PER_SIDE
from seesay_models.picture import WHOLE_PICTURE, Region

GRID = (BLOCKS_PER_SIDE, BLOCKS_PER_SIDE)
TRAIL_S = 1.0
# Motion this close, in blocks, belongs together.
REACH = np.ones((5, 5), np.uint8)
MIN_SECOND_EVENT_BLOCKS = 6
SECOND_EVENT_DELAY_S = 0.5
# Motion where an open event has already been is usually that event's, seen in two pieces for a moment.
SPLIT_DELAY_S = 1.5
MIN_S_BETWEEN_CUTS = 0.5


@dataclass(frozen=True)
class TrackerOptions:
    open_probability: float = 0.8
    keep_probability: float = 0.5
    end_probability: float = 0.5
    still_s: float = 2.0
    """An event ends when its region has been still for this long."""
    longest_s: float = 30.0
    """An event that is still changing at this age is continued in a new one."""
    most_open: int = 2


@dataclass(frozen=True)
class Span:
    """An event as the per-frame lane sees it at one moment."""

    number: int
    start_s: float
    changed_s: float
    region: Region
    """Everywhere that it has moved."""
    focus: Region
    """Where it moved last."""
    follows_cut: bool
    """Whether the pictures before it are of another scene, or there are none."""
    continues: int | None = None
    end_s: float | None = None
    cut_off: bool = False
    """Whether it was ended by a picture of another scene."""


@dataclass
class _Open:
    span: Span
    blocks: np.ndarray
    located: bool = True


@dataclass
class EventTracker:
    options: TrackerOptions = field(default_factory=TrackerOptions)

    def __post_init__(self) -> None:
        self._open: list[_Open] = []
        self._numbers = itertools.count()
        self._t_s: float | None = None
        self._moved_s = np.full(GRID, -np.inf)
        self._unclaimed_s = np.zeros(GRID)

    def update(self, t_s: float, changed: np.ndarray, start: np.ndarray, end: np.ndarray) -> list[Span]:
        """The events that this frame ends, then those that are open. The arrays have one value a block."""
        previous_s, self._t_s = self._t_s, t_s
        if previous_s is None or self._is_cut(t_s, end):
            last = self._end_still(t_s) + [replace(event.span, end_s=t_s) for event in self._open]
            ended = [replace(span, cut_off=True) for span in last]
            span = Span(next(self._numbers), t_s, t_s, WHOLE_PICTURE, WHOLE_PICTURE, follows_cut=True)
            self._open = [_Open(span, np.ones(GRID, bool), located=False)]
            self._moved_s.fill(-np.inf)
            return [*ended, span]

        ended = self._end_still(t_s)
        moving = changed & (start > self.options.keep_probability)
        self._moved_s[moving] = t_s
        trail = t_s - self._moved_s < TRAIL_S
        count, labels = cv2.connectedComponents(cv2.dilate(trail.astype(np.uint8), REACH))
        groups = [labels == label for label in range(1, count)]
        groups = self._follow(t_s, [group for group in groups if (group & moving).any()], trail)
        self._open_new(t_s, t_s - previous_s, groups, trail, np.where(moving, start, 0))
        return [*ended, *self._continue_long(t_s), *(event.span for event in self._open)]

    def finish(self) -> list[Span]:
        """Ends every open event at the last frame. A later frame is a first frame again."""
        ended = [replace(event.span, end_s=self._t_s) for event in self._open]
        self._open, self._t_s = [], None
        return ended

    def _is_cut(self, t_s: float, end: np.ndarray) -> bool:
        just_cut = any(event.span.follows_cut and t_s - event.span.start_s < MIN_S_BETWEEN_CUTS for event in self._open)
        return not just_cut and end.mean() > self.options.end_probability

    def _end_still(self, t_s: float) -> list[Span]:
        still = [event.span for event in self._open if t_s - event.span.changed_s >= self.options.still_s]
        self._open = [event for event in self._open if t_s - event.span.changed_s < self.options.still_s]
        # An event in which little moved, such as a still shot, lasts long enough to be read.
        return [replace(span, end_s=max(span.changed_s, span.start_s + self.options.still_s)) for span in still]

    def _follow(self, t_s: float, groups: list[np.ndarray], trail: np.ndarray) -> list[np.ndarray]:
        """Gives each event, oldest first, the moving group that it overlaps most. Returns the others."""
        for event in self._open:
            overlaps = [np.count_nonzero(group & event.blocks) for group in groups]
            if any(overlaps):
                event.blocks = groups.pop(int(np.argmax(overlaps)))
                focus = _bounds(event.blocks & trail)
                region = event.span.region.union(focus) if event.located else focus
                event.span, event.located = (
                    replace(event.span, changed_s=t_s, region=region, focus=focus),
                    True,
                )
                self._unclaimed_s[event.blocks] = 0
        return groups

    def _open_new(
        self, t_s: float, elapsed_s: float, groups: list[np.ndarray], trail: np.ndarray, start: np.ndarray
    ) -> None:
        self._unclaimed_s[~trail] = 0
        for group in sorted(groups, key=np.count_nonzero, reverse=True):
            waited_s = min(float(self._unclaimed_s[group].max()), SPLIT_DELAY_S)
            self._unclaimed_s[group & trail] = waited_s + elapsed_s
            focus = _bounds(group & trail)
            splits_off = any(event.span.region.overlap(focus) > 0.5 * focus.area for event in self._open)
            # Beside an open event, a shadow or a reflection must not become another.
            stands_alone = not self._open or (
                len(self._open) < self.options.most_open
                and waited_s >= (SPLIT_DELAY_S if splits_off else SECOND_EVENT_DELAY_S)
                and np.count_nonzero(group & trail) >= MIN_SECOND_EVENT_BLOCKS
            )
            if stands_alone and start[group].max() > self.options.open_probability:
                span = Span(next(self._numbers), t_s - waited_s, t_s, focus, focus, follows_cut=False)
                self._open.append(_Open(span, group))

    def _continue_long(self, t_s: float) -> list[Span]:
        ended = []
        for event in self._open:
            span = event.span
            if span.changed_s == t_s and t_s - span.start_s >= self.options.longest_s:
                ended.append(replace(span, end_s=t_s))
                number = next(self._numbers)
                event.span = Span(number, t_s, t_s, span.focus, span.focus, False, continues=span.number)
        return ended


def _bounds(blocks: np.ndarray) -> Region:
    return Region(*(side / BLOCKS_PER_SIDE for side in cv2.boundingRect(blocks.astype(np.uint8))))

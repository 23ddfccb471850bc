"""Turns the heads' probabilities into events, each with a place and a time. Plain rules, no model."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import cv2
import numpy as np

from seesay_models.boundaries.change import BLOCKS_PER_SIDE
from seesay_models.boundaries.change_points import ChangePointFinder
from seesay_models.boundaries.sensor import CUT_PROBABILITY, Sensed
from seesay_models.boundaries.twitches import TwitchFilter
from seesay_models.picture import WHOLE_PICTURE, Region

Interval = tuple[float, float]

GRID = (BLOCKS_PER_SIDE, BLOCKS_PER_SIDE)
TRAIL_S = 1.0
FIDGET_S = 10.0
MOTION_MEMORY_S = 0.4
# Motion this close, in blocks, belongs together.
REACH = np.ones((5, 5), np.uint8)
# Motion is counted in whole blocks changed. An insect or a blinking light stays under this.
MIN_OPENING_MOTION = 0.5
# Beside an open event, a shadow, a reflection or an arm must not become another.
MIN_SECOND_EVENT_MOTION = 1.5
SECOND_EVENT_DELAY_S = 1.5
# Motion where an open event has already been is usually that event's, seen in two pieces for a moment.
SPLIT_DELAY_S = 2.0
MIN_S_BETWEEN_CUTS = 0.5
TURN_THRESHOLD = 3.5
# Those among which labels choose.
TURN_THRESHOLDS = (2.0, 2.5, 3.0, 3.5, 4.0, 5.0, 6.0, 9.0)


@dataclass(frozen=True)
class TrackerOptions:
    open_probability: float = 0.8
    keep_probability: float = 0.5
    still_s: float = 2.0
    """An event ends when its region has been still for this long."""
    longest_s: float = 30.0
    """An event that is still changing at this age is continued in a new one."""
    most_open: int = 2
    turn_threshold: float = TURN_THRESHOLD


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
    motion: np.ndarray = field(compare=False, repr=False)
    """How much of each block it has moved in the last moments."""
    continues: int | None = None
    takes_over: int | None = None
    """The event that ended where this one starts, at a change point or to be continued."""
    end_s: float | None = None
    cut_off: bool = False
    """Whether it was ended by a picture of another scene."""
    is_taken_over: bool = False


@dataclass
class _Open:
    span: Span
    blocks: np.ndarray
    change_points: ChangePointFinder
    located: bool = True


@dataclass
class EventTracker:
    options: TrackerOptions = field(default_factory=TrackerOptions)

    def __post_init__(self) -> None:
        self._open: list[_Open] = []
        self._numbers = itertools.count()
        self._t_s: float | None = None
        self._moved_s = np.full(GRID, -np.inf)
        self._lasted_s = np.full(GRID, -np.inf)
        self._unclaimed_s = np.zeros(GRID)
        self._motion = np.zeros(GRID)
        self._without_twitches = TwitchFilter()

    def update(self, sensed: Sensed) -> list[Span]:
        """The events that this frame ends, then those that are open."""
        t_s, previous_s, self._t_s = sensed.t_s, self._t_s, sensed.t_s
        if previous_s is None or self._is_cut(sensed):
            last = self._end_still(t_s) + [replace(event.span, end_s=t_s) for event in self._open]
            ended = [replace(span, cut_off=True) for span in last]
            self._open, self._motion = [], np.zeros(GRID)
            self._moved_s.fill(-np.inf)
            self._lasted_s.fill(-np.inf)
            span = Span(next(self._numbers), t_s, t_s, WHOLE_PICTURE, WHOLE_PICTURE, True, self._motion)
            self._open.append(
                _Open(span, np.ones(GRID, bool), ChangePointFinder(self.options.turn_threshold), located=False)
            )
            return [*ended, span]

        ended = self._end_still(t_s)
        stirring = (sensed.changed > 0) & (sensed.start > self.options.keep_probability)
        lasting = self._without_twitches(sensed, stirring, t_s - previous_s)
        self._lasted_s[lasting] = t_s
        # Twitches open no event. They keep one open where there has lately been more, as when someone fidgets.
        moving = stirring & (t_s - cv2.dilate(self._lasted_s, REACH) < FIDGET_S)
        self._moved_s[moving] = t_s
        kept = min(np.exp((previous_s - t_s) / MOTION_MEMORY_S), 0.99)
        self._motion = kept * self._motion + (1 - kept) * sensed.changed * moving
        trail = t_s - self._moved_s < TRAIL_S
        count, labels = cv2.connectedComponents(cv2.dilate(trail.astype(np.uint8), REACH))
        groups = [labels == label for label in range(1, count)]
        groups = self._follow(t_s, [group for group in groups if (group & moving).any()], trail)
        self._open_new(t_s, t_s - previous_s, groups, trail, np.where(lasting, sensed.start, 0))
        return [*ended, *self._hand_over(sensed, moving), *(event.span for event in self._open)]

    def finish(self) -> list[Span]:
        """Ends every open event at the last frame. A later frame is a first frame again."""
        ended = [replace(event.span, end_s=self._t_s) for event in self._open]
        self._open, self._t_s = [], None
        return ended

    def _is_cut(self, sensed: Sensed) -> bool:
        cuts_s = [event.span.start_s for event in self._open if event.span.follows_cut]
        return sensed.cut > CUT_PROBABILITY and all(sensed.t_s - t_s >= MIN_S_BETWEEN_CUTS for t_s in cuts_s)

    def _end_still(self, t_s: float) -> list[Span]:
        still = [event.span for event in self._open if t_s - event.span.changed_s >= self.options.still_s]
        self._open = [event for event in self._open if t_s - event.span.changed_s < self.options.still_s]
        # An event in which little moved, such as a still shot, lasts long enough to be read.
        return [replace(span, end_s=max(span.changed_s, span.start_s + self.options.still_s)) for span in still]

    def _follow(self, t_s: float, groups: list[np.ndarray], trail: np.ndarray) -> list[np.ndarray]:
        """Gives each event, oldest first, the moving group that it overlaps most. Returns the others."""
        for event in self._open:
            overlaps = [self._motion[group].sum() * (group & event.blocks).any() for group in groups]
            if any(overlaps):
                event.blocks = groups.pop(int(np.argmax(overlaps)))
                motion = self._motion * (event.blocks & trail)
                focus = Region.around(motion)
                region = event.span.region.union(focus) if event.located else focus
                event.span = replace(event.span, changed_s=t_s, region=region, focus=focus, motion=motion)
                event.located = True
                self._unclaimed_s[event.blocks] = 0
        return groups

    def _open_new(
        self, t_s: float, elapsed_s: float, groups: list[np.ndarray], trail: np.ndarray, start: np.ndarray
    ) -> None:
        self._unclaimed_s[~trail] = 0
        for group in sorted(groups, key=np.count_nonzero, reverse=True):
            waited_s = min(float(self._unclaimed_s[group].max()), SPLIT_DELAY_S)
            self._unclaimed_s[group & trail] = waited_s + elapsed_s
            motion = self._motion * (group & trail)
            focus = Region.around(motion)
            splits_off = any(event.span.region.overlap(focus) > 0.5 * focus.area for event in self._open)
            stands_alone = motion.sum() >= (MIN_SECOND_EVENT_MOTION if self._open else MIN_OPENING_MOTION) and (
                not self._open
                or (
                    len(self._open) < self.options.most_open
                    and waited_s >= (SPLIT_DELAY_S if splits_off else SECOND_EVENT_DELAY_S)
                )
            )
            if stands_alone and start[group].max() > self.options.open_probability:
                span = Span(next(self._numbers), t_s - waited_s, t_s, focus, focus, False, motion)
                self._open.append(_Open(span, group, ChangePointFinder(self.options.turn_threshold)))
                self._unclaimed_s[group] = 0

    def _hand_over(self, sensed: Sensed, moving: np.ndarray) -> list[Span]:
        """Ends the events that have passed a change point or grown too long, and opens one in the place of each."""
        t_s, ended = sensed.t_s, []
        for event in self._open:
            span = event.span
            point_s = event.change_points.update(sensed, sensed.changed * (moving & event.blocks), span.start_s)
            if span.changed_s < t_s or (point_s is None and t_s - span.start_s < self.options.longest_s):
                continue
            end_s, continues = (t_s, span.number) if point_s is None else (point_s, None)
            ended.append(replace(span, end_s=end_s, is_taken_over=True))
            event.span = Span(
                next(self._numbers), end_s, t_s, span.focus, span.focus, False, span.motion, continues, span.number
            )
        return ended


def intervals_of(frames: Iterable[Sensed], turn_thresholds: Sequence[float]) -> list[list[Interval]]:
    """When a whole video's events start and end, under each threshold."""
    runs: list[tuple[EventTracker, list[Span]]] = [
        (EventTracker(TrackerOptions(turn_threshold=threshold)), []) for threshold in turn_thresholds
    ]
    for sensed in frames:
        for tracker, ended in runs:
            ended += (span for span in tracker.update(sensed) if span.end_s is not None)
    return [
        sorted((span.start_s, span.end_s) for span in ended + tracker.finish() if span.end_s is not None)
        for tracker, ended in runs
    ]

"""Decides, at each decode point, how much work an event gets: none, a check, or the decoder."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum, auto

import numpy as np

from seesay_models.boundaries.lane import Observation
from seesay_models.boundaries.signals import feature_distance
from seesay_models.boundaries.tracker import Span
from seesay_models.captions.describer import Describer, Description
from seesay_models.captions.story import Story
from seesay_models.events import Captioned, Ended, Output
from seesay_models.memory.bank import Recall
from seesay_models.phrases import gist
from seesay_models.picture import WHOLE_PICTURE

DECODE_INTERVAL_S = 0.5
REWRITE_INTERVAL_S = 2.0
# Lets whatever opened an event come far enough into view to be recognised.
FIRST_LOOK_DELAY_S = 0.25
SETTLED_S = 0.3
# Past these waits, a first caption comes from the memory alone and a final one from what is already known.
LATE_FIRST_S, LATE_FINAL_S = 0.45, 1.5
# Distances between a cell's ResNet features in two pictures.
SAME_PICTURE_DISTANCE = 0.3
SAME_SITUATION_DISTANCE = 0.55
# A new wording of the same thing replaces the old only if it fits this much better.
REWORDING_LOGITS = 2.5
LEARNED_CONFIDENCE = 0.55


class Task(Enum):
    """In order of urgency."""

    FIRST = auto()
    FINAL = auto()
    SETTLE = auto()
    FOLLOW = auto()


HEAD_START_S = {Task.FIRST: 3.0, Task.FINAL: 2.0, Task.SETTLE: 1.0, Task.FOLLOW: 0.0}


@dataclass
class _Event:
    span: Span
    seen: Observation
    """The newest frame of this event."""
    story: Story | None = None
    looked_s: float = -np.inf
    checked: Observation | None = None
    written: Observation | None = None
    settled_s: float = -np.inf
    ended_s: float = np.inf
    said: str = ""


class Captioner:
    """`note` is called by the per-frame lane and is quick. `work` may run in another thread."""

    def __init__(self, describer: Describer, emit: Callable[[Output], None]) -> None:
        self._describer, self._emit = describer, emit
        self._lock = threading.Lock()
        self._events: dict[int, _Event] = {}
        self._now_s = 0.0
        self._scene: Description | None = None
        self._exactly_encoded: Observation | None = None

    def note(self, observation: Observation) -> None:
        with self._lock:
            self._now_s = observation.picture.t_s
            for span in observation.spans:
                event = self._events.setdefault(span.number, _Event(span, observation))
                event.span = span
                if not span.cut_off:
                    event.seen = observation
                if span.end_s is not None:
                    event.ended_s = self._now_s

    def urgency_s(self) -> float | None:
        """None when there is nothing to do. Otherwise, how far ahead of other streams this one should go."""
        due = self._next()
        return HEAD_START_S[due[0]] if due else None

    def waited_s(self) -> float:
        """How long the most overdue decode point has been waiting."""
        return max((self._now_s - due_s for _, due_s, _ in self._due()), default=0.0)

    def work(self) -> None:
        """Does the most urgent task, on the newest frame."""
        if not (due := self._next()):
            return
        task, due_s, event = due
        waited_s = self._now_s - due_s
        if event.story is None:
            event.story = Story(None if event.span.follows_cut else self._scene)
        match task:
            case Task.FIRST:
                self._first(event, event.story, late=waited_s > LATE_FIRST_S)
            case Task.FINAL:
                self._final(event, event.story, late=waited_s > LATE_FINAL_S)
            case Task.SETTLE:
                self._settle(event, event.story)
                self._say(event, event.story)
            case Task.FOLLOW:
                self._follow(event, event.story)
                self._say(event, event.story)

    def _next(self) -> tuple[Task, float, _Event] | None:
        return min(self._due(), key=lambda due: (due[0].value, due[1]), default=None)

    def _due(self) -> list[tuple[Task, float, _Event]]:
        with self._lock:
            tasks = [(*task, event) for event in self._events.values() if (task := self._task_of(event))]
            return [due for due in tasks if due[1] <= self._now_s]

    def _task_of(self, event: _Event) -> tuple[Task, float] | None:
        span = event.span
        if span.end_s is not None:
            return Task.FINAL, event.ended_s
        if not event.said:
            return Task.FIRST, span.start_s + (0 if span.follows_cut else FIRST_LOOK_DELAY_S)
        if self._now_s - span.changed_s >= SETTLED_S:
            return (Task.SETTLE, span.changed_s + SETTLED_S) if event.settled_s < span.changed_s else None
        if span.changed_s > event.looked_s or event.written is None:
            return Task.FOLLOW, event.looked_s + DECODE_INTERVAL_S
        return None

    def _first(self, event: _Event, story: Story, *, late: bool) -> None:
        recall = self._recall(event)
        if late:
            self._remember(story, self._describer.glance(recall), recall)
        else:
            self._write(event, story, recall)
        self._say(event, story)

    def _follow(self, event: _Event, story: Story) -> None:
        seen = event.seen
        event.looked_s = seen.picture.t_s
        is_old = event.written is None or event.looked_s - event.written.picture.t_s >= REWRITE_INTERVAL_S
        if is_old and _differ(seen, event.written, SAME_PICTURE_DISTANCE):
            self._write(event, story, self._recall(event))
        elif _differ(seen, event.checked, SAME_SITUATION_DISTANCE):
            self._check(event, story)

    def _check(self, event: _Event, story: Story) -> None:
        recall = self._recall(event)
        if story.latest is None or not self._describer.still_holds(story.latest, recall):
            self._write(event, story, recall)

    def _settle(self, event: _Event, story: Story) -> None:
        """Says how things ended up, from the whole picture and with no patch that remembers what has gone."""
        seen = event.seen
        event.settled_s = event.span.changed_s
        exact = _differ(seen, self._exactly_encoded, SAME_SITUATION_DISTANCE)
        if exact or _differ(seen, event.written, SAME_PICTURE_DISTANCE):
            self._write(event, story, self._recall(event, whole=True), exact=exact)

    def _final(self, event: _Event, story: Story, *, late: bool) -> None:
        span = event.span
        assert span.end_s is not None
        if late:
            if story.latest is None:
                recall = self._recall(event)
                self._remember(story, self._describer.glance(recall), recall)
        elif span.cut_off and event.written:
            if _differ(event.seen, event.checked, SAME_SITUATION_DISTANCE):
                self._check(event, story)
        elif event.settled_s < span.changed_s:
            self._settle(event, story)
        telling = story.final(span)
        self._emit(
            Ended(span.number, span.start_s, span.end_s, span.region, telling.text, telling.confidence)
        )
        if story.latest and story.latest.confidence >= LEARNED_CONFIDENCE:
            self._describer.learn(story.latest)
        with self._lock:
            del self._events[span.number]

    def _recall(self, event: _Event, *, whole: bool = False) -> Recall:
        event.checked = seen = event.seen
        event.looked_s = seen.picture.t_s
        return self._describer.recall(seen.picture.pixels, WHOLE_PICTURE if whole else event.span.focus)

    def _write(self, event: _Event, story: Story, recall: Recall, *, exact: bool = False) -> None:
        event.written = seen = event.seen
        event.looked_s = seen.picture.t_s
        self._remember(story, self._describer.write(seen.picture.pixels, recall, exact=exact), recall)
        if self._describer.encoded_exactly:
            self._exactly_encoded = seen
        if not event.span.cut_off:
            self._scene = story.latest

    def _remember(self, story: Story, new: Description | None, recall: Recall) -> None:
        if new is None:
            return
        old = story.latest
        is_same = old is not None and gist(old.phrase) == gist(new.phrase)
        if old is not None and is_same:
            old_margin = self._describer.margin(old.phrase, recall)
            if old_margin > new.margin - REWORDING_LOGITS:
                confidence = max(old.confidence, new.confidence)
                new = replace(old, margin=old_margin, subjects=new.subjects, confidence=confidence)
        story.add(new, replaces_latest=is_same)

    def _say(self, event: _Event, story: Story) -> None:
        telling = story.interim(event.span)
        if telling.text != event.said and (story.latest or not event.said):
            event.said, newest = telling.text, event.seen
            # The text holds for a frame that arrived while it was written, if that shows the same.
            t_s = (
                event.looked_s
                if _differ(newest, event.written, SAME_PICTURE_DISTANCE)
                else newest.picture.t_s
            )
            self._emit(Captioned(event.span.number, t_s, telling.text, telling.confidence))


def _differ(now: Observation, earlier: Observation | None, distance: float) -> bool:
    return earlier is None or float(feature_distance(now.features, earlier.features).max()) > distance

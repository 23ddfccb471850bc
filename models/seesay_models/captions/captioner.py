"""Gives each decode point the least work that keeps its caption true: none, a check, or the decoder."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from seesay_models.boundaries.lane import Observation
from seesay_models.boundaries.signals import feature_distance
from seesay_models.captions.describer import Describer, Description
from seesay_models.captions.schedule import (
    DECODE_INTERVAL_S,
    SAME_PICTURE_DISTANCE,
    SAME_SITUATION_DISTANCE,
    Task,
    Watch,
    differ,
)
from seesay_models.captions.story import Story, movement
from seesay_models.events import Captioned, Ended, Output
from seesay_models.memory.bank import Recall
from seesay_models.phrases import gist, subject_of
from seesay_models.picture import WHOLE_PICTURE

REWRITE_INTERVAL_S = 2.0
# Past these waits, a first caption comes from the memory alone and a final one from what is already known.
# After a cut, any wait is too long: the new scene needs the decoder more.
LATE_FIRST_S, LATE_FINAL_S = 0.3, 1.0
# Past this, no model runs for a final caption, so that an overloaded stream's backlog stays bounded.
GIVE_UP_S = 10.0
# A new wording of the same thing replaces the old only if it fits this much better.
REWORDING_LOGITS = 2.5
LEARNED_CONFIDENCE = 0.55
# A camera is fixed if this share of the cells has kept the same features.
FIXED_VIEW_SHARE = 0.25


@dataclass
class _Event(Watch):
    story: Story = field(default_factory=Story)
    recall: tuple[Observation, bool, Recall] | None = None

    @property
    def recalled(self) -> Observation:
        assert self.recall is not None
        return self.recall[0]


class Captioner:
    """`note` is called by the per-frame lane and is quick. `work` may run in another thread."""

    def __init__(self, describer: Describer, emit: Callable[[Output], None], rest_s: float) -> None:
        self._describer, self._emit, self._rest_s = describer, emit, rest_s
        self._lock = threading.Lock()
        self._events: dict[int, _Event] = {}
        self._now_s = 0.0
        self._scene: Description | None = None
        self._scene_seen: Observation | None = None
        self._exactly_encoded: Observation | None = None

    def note(self, observation: Observation) -> None:
        with self._lock:
            self._now_s = observation.picture.t_s
            for span in observation.spans:
                if span.number not in self._events:
                    self._events[span.number] = _Event(span, observation)
                self._events[span.number].note(span, observation)

    def urgency_s(self) -> float | None:
        """None when there is nothing to do. Otherwise, how far ahead of other streams this one should go."""
        return max((task.value for task, _, _ in self._due()), default=None)

    def waited_s(self) -> float:
        """How long the most overdue decode point has been waiting."""
        return max((waited_s for _, waited_s, _ in self._due()), default=0.0)

    def work(self) -> None:
        """Does the most urgent task, on the newest frame."""
        if not (due := self._due()):
            return
        task, waited_s, event = max(due, key=lambda entry: entry[0].value + entry[1])
        if not event.said and not event.span.follows_cut:
            event.story.before = self._scene
        match task:
            case Task.FIRST if waited_s > LATE_FIRST_S:
                self._glance(event, self._recall(event))
            case Task.FIRST | Task.SETTLE if event.is_steady:
                self._settle(event)
            case Task.FIRST:
                self._first(event)
            case Task.FINAL:
                return self._final(event, waited_s)
            case _:
                self._follow(event)
        self._say(event)

    def _due(self) -> list[tuple[Task, float, _Event]]:
        """Each with how long it has waited."""
        with self._lock:
            tasks = [(*task, event) for event in self._events.values() if (task := event.next_task(self._rest_s))]
            return [(task, self._now_s - due_s, event) for task, due_s, event in tasks if due_s <= self._now_s]

    def _first(self, event: _Event) -> None:
        """Who moves, or failing that where, is told at once. What they do has to wait for the decoder."""
        recall, before = self._recall(event), event.story.before
        if event.span.follows_cut:
            return self._write(event, recall)
        is_as_before = before and subject_of(before.phrase) and self._describer.still_holds(before, recall)
        known = before if is_as_before else self._describer.glance(recall)
        if known and subject_of(known.phrase):
            return self._remember(event, event.recalled, known, recall)
        self._say(event)
        self._write(event, recall)

    def _follow(self, event: _Event) -> None:
        seen = event.seen
        age_s = seen.picture.t_s - event.written.picture.t_s if event.written else np.inf
        is_due = age_s >= REWRITE_INTERVAL_S and differ(seen, event.written, SAME_PICTURE_DISTANCE)
        if not is_due and self._holds(event):
            return
        recall = self._recall(event)
        if self._someone_came_or_went(event, recall):
            self._glance(event, recall)
        else:
            self._write(event, recall)

    def _settle(self, event: _Event) -> None:
        """Says how things ended up, from the whole picture and with no patch that remembers what has gone."""
        event.settled = event.steady_since
        exact = differ(event.seen, self._exactly_encoded, SAME_SITUATION_DISTANCE)
        if exact or differ(event.seen, event.written, SAME_PICTURE_DISTANCE):
            recall = self._recall(event, whole=True)
            if event.span.end_s is None and self._someone_came_or_went(event, recall):
                self._glance(event, recall)
                self._say(event)
            self._write(event, recall, exact=exact)

    def _final(self, event: _Event, waited_s: float) -> None:
        span, story = event.span, event.story
        assert span.end_s is not None
        if waited_s > (0 if span.cut_off else LATE_FINAL_S):
            if story.latest is None and waited_s < GIVE_UP_S:
                self._glance(event, self._recall(event))
        elif span.cut_off:
            if event.written is None or not self._holds(event):
                self._write(event, self._recall(event))
        elif not event.is_settled:
            self._settle(event)
        telling = story.final(span)
        self._emit(Ended(span.number, span.start_s, span.end_s, span.region, telling.text, telling.confidence))
        if story.latest and story.latest.confidence >= LEARNED_CONFIDENCE:
            self._describer.learn(story.latest)
        with self._lock:
            del self._events[span.number]

    def _holds(self, event: _Event) -> bool:
        """Checks the standing caption against the newest frame: by its features, then by its meaning."""
        seen, standing = event.seen, event.story.latest
        if not differ(seen, event.checked, SAME_SITUATION_DISTANCE):
            event.looked_s = seen.picture.t_s
            return True
        recall = self._recall(event)
        if standing is None or not self._describer.still_holds(standing, recall):
            return False
        event.checked = seen
        return True

    def _recall(self, event: _Event, *, whole: bool = False) -> Recall:
        seen = event.seen
        if event.recall is None or event.recall[:2] != (seen, whole):
            focus = WHOLE_PICTURE if whole else event.span.focus
            event.recall = (seen, whole, self._describer.recall(seen.picture.pixels, focus))
        event.looked_s = seen.picture.t_s
        return event.recall[2]

    def _someone_came_or_went(self, event: _Event, recall: Recall) -> bool:
        known = event.story.latest or event.story.before
        return known is not None and self._describer.is_sure_of_other_subject(subject_of(known.phrase), recall)

    def _glance(self, event: _Event, recall: Recall) -> None:
        self._remember(event, event.recalled, self._describer.glance(recall), recall)

    def _write(self, event: _Event, recall: Recall, *, exact: bool = False) -> None:
        event.written = seen = event.seen
        self._remember(event, seen, self._describer.write(seen.picture.pixels, recall, exact=exact), recall)
        if self._describer.encoded_exactly:
            self._exactly_encoded = seen

    def _remember(self, event: _Event, seen: Observation, new: Description | None, recall: Recall) -> None:
        event.checked, event.looked_s = seen, seen.picture.t_s
        if new is None or (not event.is_settled and event.story.is_too_soon_to_be_parked(new)):
            return
        old = event.story.latest
        if old is not None and gist(old.phrase) == gist(new.phrase):
            old_margin = self._describer.margin(old.phrase, recall)
            if old_margin > new.margin - REWORDING_LOGITS:
                confidence = max(old.confidence, new.confidence)
                new = replace(old, margin=old_margin, subjects=new.subjects, confidence=confidence)
        event.story.add(seen.picture.t_s, new, view_is_fixed=_view_is_fixed(seen, self._scene_seen))
        if self._scene_seen is None or seen.picture.t_s >= self._scene_seen.picture.t_s:
            self._scene, self._scene_seen = new, seen

    def _say(self, event: _Event) -> None:
        was_held_back, event.held_back = event.held_back, False
        telling = event.story.interim(event.span) or (None if event.said else movement(event.span))
        if telling is None or telling.text == event.said:
            return
        t_s, newest = event.looked_s, event.seen
        if not differ(newest, event.checked, SAME_SITUATION_DISTANCE):
            t_s = newest.picture.t_s
        elif event.said and newest.picture.t_s - t_s >= DECODE_INTERVAL_S and not was_held_back:
            # The picture moved on while this was written. It gets one chance to be replaced unsaid.
            event.held_back = not self._holds(event)
            if event.held_back:
                event.looked_s = t_s
                return
            t_s = event.looked_s
        event.said = telling.text
        self._emit(Captioned(event.span.number, t_s, telling.text, telling.confidence))


def _view_is_fixed(now: Observation, earlier: Observation | None) -> bool:
    if earlier is None:
        return False
    return bool(np.mean(feature_distance(now.features, earlier.features) < SAME_SITUATION_DISTANCE) >= FIXED_VIEW_SHARE)

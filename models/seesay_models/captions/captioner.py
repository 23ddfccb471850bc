"""Gives each decode point the least work that keeps its caption true: none, a look, or the decoder."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from seesay_models.boundaries.lane import Observation
from seesay_models.captions.actions import Step
from seesay_models.captions.describer import Describer, Description, Proposal
from seesay_models.captions.look import Look, Looker
from seesay_models.captions.schedule import (
    SAME_PICTURE_DISTANCE,
    SAME_SITUATION_DISTANCE,
    Pace,
    Task,
    Watch,
    differ,
    view_is_fixed,
)
from seesay_models.captions.story import Story, movement
from seesay_models.events import Captioned, Ended, Output, Sighted
from seesay_models.objects.tracks import Sightings
from seesay_models.phrases import gist, subject_of, verb_of
from seesay_models.picture import WHOLE_PICTURE

# Past these waits, a first caption comes without the decoder and a final one from what is already known.
# After a cut, any wait is too long: the new scene needs the models more.
LATE_FIRST_S, LATE_FINAL_S = 0.3, 1.0
# Past this, no model runs for a final caption, so that an overloaded stream's backlog stays bounded.
GIVE_UP_S = 10.0
# A picture that changes only slightly is looked at this often all the same.
RELOOK_S = 2.0
# The decoder's phrase is news to a caption that the other stages are less sure of than this.
SURE_CONFIDENCE = 0.7
LEARNED_CONFIDENCE = 0.75
MAX_SECOND_VIEW_AREA = 0.35


@dataclass
class _Scene:
    """What is known since the last cut."""

    sightings: Sightings = field(default_factory=Sightings)
    description: Description | None = None
    seen: Observation | None = None


@dataclass
class _Event(Watch):
    scene: _Scene = field(default_factory=_Scene)
    story: Story = field(default_factory=Story)
    look: Look | None = None
    written: Observation | None = None
    """The decoder's last frame."""
    whole: Proposal | None = None
    close: Proposal | None = None
    has_had_second_view: bool = False
    fruitless_writes: int = 0
    """In a row: those after which the same was believed as before."""


class Captioner:
    """`note` is called by the per-frame lane and is quick. `work` may run in another thread."""

    def __init__(self, looker: Looker, describer: Describer, emit: Callable[[Output], None], pace: Pace) -> None:
        self._looker, self._describer, self._emit, self._pace = looker, describer, emit, pace
        self._lock = threading.Lock()
        self._events: dict[int, _Event] = {}
        self._now_s, self._stretch = 0.0, 1
        self._scene = _Scene()
        self._exactly_encoded: Observation | None = None

    def note(self, observation: Observation) -> None:
        with self._lock:
            self._now_s = observation.picture.t_s
            for span in observation.spans:
                if span.number not in self._events:
                    self._scene = _Scene() if span.follows_cut else self._scene
                    if span.takes_over is None:
                        event = _Event(span, observation, scene=self._scene)
                    else:
                        event = replace(self._events[span.takes_over], said="", has_had_second_view=False)
                    self._events[span.number] = event
                self._events[span.number].note(span, observation)

    def urgency_s(self) -> float | None:
        """None when there is nothing to do. Otherwise, how far ahead of other streams this one should go."""
        return max((task.value for task, _, _ in self._due()), default=None)

    def waits_s(self) -> list[float]:
        """How long each decode point that is due has been waiting."""
        return [waited_s for _, waited_s, _ in self._due()]

    def work(self, batches_waiting: int = 0) -> None:
        """Does the most urgent task, on the newest frame. While others wait, the decoder's turns are further apart."""
        self._stretch = 1 + batches_waiting
        if not (due := self._due()):
            return
        task, waited_s, event = max(due, key=lambda entry: entry[0].value + entry[1])
        if event.look is None and event.span.takes_over is None:
            event.story.before = event.scene.description
        if task is Task.FINAL:
            return self._final(event, waited_s)
        if task is Task.FIRST and event.look is None and waited_s > LATE_FIRST_S:
            self._look(event)
        elif event.is_steady and not event.is_settled:
            self._settle(event)
        else:
            self._follow(event)
        self._say(event)

    def _due(self) -> list[tuple[Task, float, _Event]]:
        """Each with how long it has waited."""
        with self._lock:
            tasks = [(*task, event) for event in self._events.values() if (task := event.next_task(self._pace))]
            return [(task, self._now_s - due_s, event) for task, due_s, event in tasks if due_s <= self._now_s]

    def _follow(self, event: _Event) -> None:
        seen, last = event.seen, event.look
        is_known = last and (event.written or is_plain(event, last, event.story.latest))
        if last and is_known and not event.is_travelling and not was_travelling(last):
            is_old = seen.picture.t_s - last.seen.picture.t_s >= RELOOK_S
            if not differ(seen, last.seen, SAME_PICTURE_DISTANCE if is_old else SAME_SITUATION_DISTANCE):
                event.checked_s = seen.picture.t_s
                return
        look, description = self._look(event)
        if self._needs_decoder(event, look, description):
            self._write(event, look)

    def _needs_decoder(self, event: _Event, look: Look, description: Description | None) -> bool:
        if event.written is None and not is_plain(event, look, description):
            return True
        age_s = look.seen.picture.t_s - (event.written.picture.t_s if event.written else event.span.start_s)
        if event.written and is_sure(description):
            return age_s >= self._stretch * self._pace.sure_rewrite_s
        rewrite_s = self._pace.rewrite_s / (1 if description else 2) * 2 ** min(event.fruitless_writes, 4)
        return age_s >= self._stretch * min(rewrite_s, self._pace.sure_rewrite_s)

    def _settle(self, event: _Event) -> None:
        """Says how things ended up, with no patch that remembers what has gone."""
        event.settled, seen, look = event.steady_since, event.seen, event.look
        if look is None or was_travelling(look) or differ(seen, look.seen, SAME_PICTURE_DISTANCE):
            look, description = self._look(event)
        else:
            event.look = look = look.come_to_rest(event.span, event.scene.sightings)
            description = self._describe(event, look)
        # With no one found, the decoder has the last word, and it must not remember what has gone.
        is_found = description and subject_of(description.phrase) in look.cues.found | {"person"}
        exact = not is_found and look.is_alone and differ(seen, self._exactly_encoded, SAME_SITUATION_DISTANCE)
        is_unsure = not is_sure(description) and differ(seen, event.written, SAME_SITUATION_DISTANCE)
        if exact or is_unsure or not (event.written or is_plain(event, look, description)):
            self._write(event, look, exact=exact)

    def _final(self, event: _Event, waited_s: float) -> None:
        span, story = event.span, event.story
        assert span.end_s is not None
        if span.is_taken_over or waited_s > (0 if span.cut_off else LATE_FINAL_S):
            if event.look is None and waited_s < GIVE_UP_S:
                self._look(event)
        elif event.is_steady and not event.is_settled:
            self._settle(event)
        elif not event.is_settled:
            self._follow(event)
        telling = story.final(span)
        confidence = round(telling.confidence, 2)
        self._emit(Ended(span.number, span.start_s, span.end_s, span.region, telling.text, confidence, telling.gist))
        if story.latest and story.latest.confidence >= LEARNED_CONFIDENCE:
            self._describer.learn(story.latest)
        with self._lock:
            del self._events[span.number]

    def _look(self, event: _Event) -> tuple[Look, Description | None]:
        with self._lock:
            seen, span, at_rest = event.seen, event.span, event.is_steady
        event.look = look = self._looker.look(seen, span, event.look, event.scene.sightings, at_rest=at_rest)
        event.checked_s = event.looked_s = seen.picture.t_s
        return look, self._describe(event, look)

    def _write(self, event: _Event, look: Look, *, exact: bool = False) -> None:
        """What the look found out is told first, because the decoder takes a second."""
        latest = event.story.latest
        if event.span.end_s is None and (not event.span.follows_cut or is_worth_saying(latest)):
            self._say(event)
        wants_second_view = shows_small_figure(look) and event.written and not exact and not event.has_had_second_view
        if wants_second_view or shows_one_of_two(look):
            event.has_had_second_view = True
            event.close = self._describer.propose(look, close=True)
        else:
            event.whole = self._describer.propose(look, exact=exact)
            if self._describer.encoded_exactly:
                self._exactly_encoded = look.seen
        event.written = look.seen
        self._describe(event, look)
        is_same = _gist_of(event.story.latest) == _gist_of(latest)
        event.fruitless_writes = event.fruitless_writes + 1 if is_same else 0

    def _describe(self, event: _Event, look: Look) -> Description | None:
        scene, seen = event.scene, look.seen
        proposals = [proposal for proposal in (event.whole, event.close) if proposal]
        new = self._describer.describe(look, proposals, scene.sightings, event.story.latest)
        self._emit(Sighted(event.span.number, self._describer.sight(look, new)))
        if new is None:
            event.story.take_back(seen.picture.t_s)
        else:
            event.story.add(
                Step(seen.picture.t_s, new, event.is_settled, look.is_alone and view_is_fixed(seen, scene.seen))
            )
            if look.is_alone and (scene.seen is None or seen.picture.t_s >= scene.seen.picture.t_s):
                scene.description = new
                scene.seen = seen
        return new

    def _say(self, event: _Event) -> None:
        telling = event.story.interim(event.span) or (None if event.said else movement(event.span))
        if telling is None or telling.text == event.said:
            return
        t_s, newest = event.checked_s, event.seen
        if event.look and not differ(newest, event.look.seen, SAME_SITUATION_DISTANCE):
            t_s = newest.picture.t_s
        elif event.said and event.look and event.written is event.look.seen and newest.picture.t_s - t_s >= 1:
            return  # the picture moved on while the decoder wrote: the next look checks its phrase first
        event.said = telling.text
        self._emit(Captioned(event.span.number, t_s, telling.text, round(telling.confidence, 2), telling.gist))


def _gist_of(description: Description | None) -> tuple[str, ...]:
    return tuple(gist(description.phrase)) if description else ()


def is_worth_saying(description: Description | None) -> bool:
    """Of a new scene, before the decoder has seen it. The memory guesses at scenery that it does not know."""
    return description is not None and (
        bool(subject_of(description.phrase)) or description.confidence >= SURE_CONFIDENCE
    )


def is_plain(event: _Event, look: Look, description: Description | None) -> bool:
    """Whether the detector and the memory are both sure of someone in a known scene, so that the decoder can wait."""
    return not event.span.follows_cut and look.cues.is_sure and is_sure(description)


def shows_small_figure(look: Look) -> bool:
    return look.cues.is_sure and look.view.area <= MAX_SECOND_VIEW_AREA


def shows_one_of_two(look: Look) -> bool:
    """Of two events that are open at once."""
    return not look.is_alone and look.view != WHOLE_PICTURE


def was_travelling(look: Look) -> bool:
    return bool(look.cues.person_travels or look.cues.vehicle_travels)


def is_sure(description: Description | None) -> bool:
    return description is not None and description.confidence >= SURE_CONFIDENCE and bool(verb_of(description.phrase))

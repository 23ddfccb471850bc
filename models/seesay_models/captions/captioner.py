"""One live stream's events. Motion becomes an event once a track, a concept or a new view accounts for it."""

import itertools
import math
import threading
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from seesay_models.boundaries.lane import Observation
from seesay_models.captions.analysis import FALL_S, Camera, Evidence, Scene
from seesay_models.captions.caption import SOMETHING_MOVES, UNRECOGNISED, Caption, caption_event
from seesay_models.captions.from_decoder import Written, is_stale
from seesay_models.captions.groups import accounts_for_motion, hints_at_someone
from seesay_models.captions.schedule import SAME_PICTURE_DISTANCE, SAME_SITUATION_DISTANCE, Pace, Task, Watch, differ
from seesay_models.captions.writer import Writer, is_plain
from seesay_models.events import Analysed, Captioned, Ended, Output, Started
from seesay_models.memory.concepts import Rank
from seesay_models.picture import key_frame
from seesay_models.records import LIKELY

# Past these waits, a first caption comes without the decoder and a final one from what is already known.
LATE_FIRST_S, LATE_FINAL_S = 0.3, 1.0
# Motion that has waited this long for its first analysis is announced without it. Past the second, no model runs for a
# final caption, so that an overloaded stream's backlog stays bounded.
UNEXAMINED_S, GIVE_UP_S = 1.5, 10.0
# An event ends when nothing has accounted for its motion for this long. It lasts long enough to be read.
IDLE_S, SHORTEST_S = 4.0, 2.0
MOST_FRAMES, INTERIM_S = 64, 2.2


@dataclass
class _Event:
    number: int
    start_s: float
    accounted_s: float
    said: str = ""
    incident: Caption | None = None
    incident_s: float = -math.inf
    """When one was first told."""


@dataclass
class _Motion(Watch):
    scene: Scene = field(kw_only=True)
    event: _Event | None = None
    frames: deque[Evidence] = field(default_factory=lambda: deque(maxlen=MOST_FRAMES))
    written: list[Written] = field(default_factory=list)
    writes: int = 0
    written_s: float = 0.0


class Captioner:
    """`note` is called by the per-frame lane and is quick. `work` may run in another thread."""

    def __init__(self, camera: Camera, writer: Writer, emit: Callable[[Output], None], pace: Pace) -> None:
        self._camera, self._writer, self._emit, self._pace = camera, writer, emit, pace
        self._lock = threading.RLock()
        self._motions: dict[int, _Motion] = {}
        self._numbers = itertools.count()
        self._now_s, self._stretch = 0.0, 1
        self._scene: Scene | None = None

    def note(self, observation: Observation) -> None:
        with self._lock:
            self._now_s = observation.picture.t_s
            for span in observation.spans:
                motion, is_opening = self._motions.get(span.number), self._scene is None
                if motion is None:
                    scene = self._scene = Scene(self._camera) if span.follows_cut or not self._scene else self._scene
                    motion = self._motions[span.number] = _Motion(span, observation, scene=scene)
                    if span.takes_over is not None:
                        self._take_over(motion, self._motions[span.takes_over])
                motion.note(span, observation)
                is_unexamined = not motion.frames and self._now_s - motion.first_s > UNEXAMINED_S
                if motion.event is None and (is_opening or is_unexamined):
                    self._announce(motion, span.start_s)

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
        task, waited_s, motion = max(due, key=lambda entry: entry[0].value + entry[1])
        if task is Task.FINAL:
            return self._final(motion, waited_s)
        caption = self._analyse(motion)
        if caption and not (task is Task.FIRST and waited_s > LATE_FIRST_S) and self._needs_decoder(motion, caption):
            # What the analysis has found is told first, because the decoder takes a second.
            self._say(motion, caption, unless_vague=True)
            caption = self._write(motion)
        if caption:
            self._say(motion, caption)
        if motion.event and motion.checked_s - motion.event.accounted_s >= IDLE_S and not motion.span.end_s:
            self._end(motion, self._idle_from_s(motion.event))

    def _due(self) -> list[tuple[Task, float, _Motion]]:
        """Each with how long it has waited."""
        with self._lock:
            tasks = [(*task, motion) for motion in self._motions.values() if (task := motion.next_task(self._pace))]
            return [(task, self._now_s - due_s, motion) for task, due_s, motion in tasks if due_s <= self._now_s]

    def _take_over(self, motion: _Motion, earlier: _Motion) -> None:
        """At a turn, which is found late, or when an event has grown too long."""
        span, event = motion.span, earlier.event
        motion.frames.extend(
            [frame for frame in earlier.frames if frame.t_s >= span.start_s] or list(earlier.frames)[-1:]
        )
        motion.written, motion.writes, motion.written_s = earlier.written, earlier.writes, earlier.written_s
        motion.first_s = earlier.first_s
        # An incident that has just begun would otherwise be told twice.
        if event and span.start_s < max(event.start_s + SHORTEST_S, event.incident_s + FALL_S):
            motion.event, motion.frames, earlier.event = event, earlier.frames.copy(), None
            return
        if event and (not earlier.frames or event.accounted_s >= earlier.frames[-1].t_s):
            self._announce(motion, span.start_s, event.number if span.continues is not None else None)
        while len(earlier.frames) > 1 and earlier.frames[-1].t_s > span.start_s:
            earlier.frames.pop()

    def _announce(self, motion: _Motion, start_s: float, continues: int | None = None) -> None:
        with self._lock:
            if motion.event is None:
                motion.event = event = _Event(next(self._numbers), start_s, start_s)
                jpeg = key_frame(motion.seen.picture.pixels)
                self._emit(Started(event.number, start_s, motion.span.region, continues, jpeg))

    def _analyse(self, motion: _Motion) -> Caption | None:
        """None while the motion is no event."""
        with self._lock:
            seen, span, at_rest = motion.seen, motion.span, motion.is_steady
            motion.settled = motion.steady_since if at_rest else None
        frame = motion.scene.analyse(seen, span, at_rest=at_rest)
        with self._lock:
            earlier_s = motion.frames[-1].t_s if motion.frames else frame.t_s
            motion.frames.append(frame)
            motion.analysed, motion.checked_s = seen, frame.t_s
            motion.rested_s = frame.t_s if at_rest else motion.rested_s
        caption = self._caption(motion, INTERIM_S)
        shows_someone = span.follows_cut and len(motion.frames) == 1 and "person" in caption.facts.counts
        has_news = shows_someone or frame.is_new_view or caption.has_news(frame.t_s - INTERIM_S)
        has_news |= accounts_for_motion(frame)
        with self._lock:
            if motion.event is None and has_news:
                self._backdate(motion, earlier_s)
            if motion.event and (has_news or hints_at_someone(frame)):
                motion.event.accounted_s = frame.t_s
            return caption if motion.event else None

    def _backdate(self, motion: _Motion, earlier_s: float) -> None:
        """Announces it from the motion's start, unless that was long unaccounted for at the analysis before."""
        span, t_s = motion.span, motion.checked_s
        is_prompt = earlier_s - span.start_s <= SHORTEST_S
        start_s = span.start_s if is_prompt else max(span.start_s, min(earlier_s, span.changed_s - 1))
        motion.frames = deque((one for one in motion.frames if one.t_s >= min(start_s, t_s)), MOST_FRAMES)
        self._announce(motion, start_s)

    def _caption(self, motion: _Motion, recent_s: float = math.inf) -> Caption:
        with self._lock:
            frames = list(motion.frames)
        shown = frames[-1:] if recent_s < math.inf else [one for one in frames if one.scores["person"] > 0] or frames
        embed = self._camera.embedder.phrase
        written = [
            one for one in motion.written if sum(is_stale(one, frame, embed) for frame in shown) <= len(shown) / 2
        ]
        return caption_event(frames, written, self._camera, recent_s)

    def _needs_decoder(self, motion: _Motion, caption: Caption) -> bool:
        frame = motion.frames[-1]
        if is_plain(caption, frame):
            return False
        if not motion.written:
            return True
        is_due = frame.t_s - motion.written_s >= self._stretch * self._pace.rewrite_s * 2 ** min(motion.writes - 1, 2)
        is_outdated = is_stale(motion.written[0], frame, self._camera.embedder.phrase)
        return (is_due and (is_outdated or caption.confidence < LIKELY)) or (is_outdated and frame.at_rest)

    def _write(self, motion: _Motion) -> Caption:
        assert motion.analysed
        frame = motion.frames[-1]
        motion.written = self._writer.write(motion.analysed, frame)
        motion.writes, motion.written_s = motion.writes + 1, frame.t_s
        return self._caption(motion, INTERIM_S)

    def _say(self, motion: _Motion, caption: Caption, *, unless_vague: bool = False) -> None:
        event, frame, newest = motion.event, motion.frames[-1], motion.seen
        if event is None:
            return
        main = caption.main
        if unless_vague and (main is None or main.rank == Rank.SCENE):
            return
        self._emit(Analysed(event.number, caption.record(frame)))
        if caption.incidents:
            event.incident, event.incident_s = caption, event.incident_s if event.incident else frame.t_s
        if caption.text != event.said and not (event.said and main is None):
            t_s = frame.t_s if differ(newest, motion.analysed, SAME_SITUATION_DISTANCE) else newest.picture.t_s
            event.said, facts = caption.text, replace(caption.facts, objects=caption.record(frame).facts.objects)
            self._emit(Captioned(event.number, t_s, caption.text, caption.confidence, caption.topic, facts))

    def _final(self, motion: _Motion, waited_s: float) -> None:
        span = motion.span
        assert span.end_s is not None
        is_late = span.is_taken_over or waited_s > (0 if span.cut_off else LATE_FINAL_S)
        is_known = (
            not differ(motion.seen, motion.analysed, SAME_PICTURE_DISTANCE) and motion.is_settled >= motion.is_steady
        )
        is_known |= motion.settled is not None and span.changed_s <= motion.checked_s
        if (not motion.frames and waited_s < GIVE_UP_S) or not (is_late or is_known):
            caption = self._analyse(motion)
            if caption and not is_late and self._needs_decoder(motion, caption):
                caption = self._write(motion)
            if caption and motion.event:
                self._emit(Analysed(motion.event.number, caption.record(motion.frames[-1])))
        elif not motion.frames:
            self._announce(motion, span.start_s)
        if event := motion.event:
            is_idle = motion.frames and span.end_s - event.accounted_s >= IDLE_S
            self._end(motion, self._idle_from_s(event) if is_idle else max(span.end_s, event.start_s))
        with self._lock:
            del self._motions[span.number]

    def _idle_from_s(self, event: _Event) -> float:
        return max(event.accounted_s + self._pace.analysis_s, event.start_s + SHORTEST_S)

    def _end(self, motion: _Motion, end_s: float) -> None:
        with self._lock:
            event, motion.event = motion.event, None
        if event is None:  # it has just been handed on
            return
        span = motion.span
        caption = (
            self._caption(motion) if motion.frames else Caption(UNRECOGNISED if span.follows_cut else SOMETHING_MOVES)
        )
        if event.incident and not event.incident.incidents <= caption.facts.tags.keys():
            caption = event.incident
        told = caption.text, caption.confidence, caption.topic, caption.facts, caption.key_s
        self._emit(Ended(event.number, event.start_s, end_s, span.region, *told))
        self._writer.learn(caption, motion.written)
        with self._lock:
            motion.frames, motion.written, motion.writes = deque(list(motion.frames)[-1:], MOST_FRAMES), [], 0

"""One live stream's events. Motion becomes an event once a track, a concept or a new view accounts for it."""

import itertools
import math
from collections import deque
from collections.abc import Callable
from dataclasses import replace

from seesay_models.boundaries.decode_points import (
    EARLY_S,
    NEAR_S,
    SAME_PICTURE_DISTANCE,
    SAME_SITUATION_DISTANCE,
    DecodePoint,
    MotionEnded,
    differ,
)
from seesay_models.boundaries.tracker import Span
from seesay_models.captions.caption import Caption, Findings, objects_in
from seesay_models.captions.event_writer import EventWriter
from seesay_models.captions.evidence import Evidence
from seesay_models.captions.groups import GONE_LOGITS, accounts_for_motion, hints_at_someone, is_real
from seesay_models.captions.motion import MOST_FRAMES, AnnouncedEvent, OpenMotion
from seesay_models.captions.scene import FALL_S, Camera, Scene
from seesay_models.captions.writer import FrameWriter, Writer
from seesay_models.events import Analysed, Captioned, Ended, InView, Output, Started
from seesay_models.models import Models
from seesay_models.records import LIKELY
from seesay_models.scene.names import KINDS

# An event ends when nothing has accounted for its motion for this long. It lasts long enough to be read.
IDLE_S, SHORTEST_S = 4.0, 2.0
INTERIM_S = 2.2


def _was_missed(motion: OpenMotion, end_s: float) -> bool:
    """The frame that it has from before a change point can speak only for a moment of it."""
    if not motion.frames:
        return True
    start_s, event = motion.span.start_s, motion.event
    is_told = event is not None and event.start_s < start_s
    return motion.frames[-1].t_s < start_s and end_s - start_s > IDLE_S and not is_told


class Captioner:
    """It takes a stream's offers in the order in which they were made, though some decode points may be missing."""

    def __init__(self, models: Models, emit: Callable[[Output], None], stream: str | None = None) -> None:
        self._models, self._camera, self._emit = models, Camera(models, stream), emit
        self.writer: Writer = (EventWriter if models.describes_events else FrameWriter)(self._camera)
        self._motions: dict[int, OpenMotion] = {}
        self._numbers = itertools.count()
        self._scene: Scene | None = None
        self._in_view_s = -math.inf

    def worth_analysing(self, point: DecodePoint) -> list[DecodePoint]:
        """Nothing while all is calm. A fall is told by comparison, so it also takes the last that was passed over."""
        motion = self._motions.get(point.span.number)
        if not (motion and motion.frames):
            return [point]
        earlier, motion.passed_over = motion.passed_over, None
        last, has_fallen = motion.frames[-1], motion.event is not None and point.t_s - motion.event.incident_s < FALL_S
        if point.descent and point.t_s > last.t_s and not has_fallen:
            return [earlier, point] if earlier and earlier.t_s - last.t_s > self._models.pace.analysis_s else [point]
        if self._is_due(motion, point):
            return [point]
        motion.passed_over = point
        return []

    def _is_due(self, motion: OpenMotion, point: DecodePoint) -> bool:
        last, pace = motion.frames[-1], self._models.pace
        if point.at_rest or point.is_last:
            distance = SAME_SITUATION_DISTANCE if motion.is_calm else SAME_PICTURE_DISTANCE
            has_settled = point.at_rest and not last.at_rest
            return point.t_s > last.t_s and (has_settled or differ(point.seen, motion.analysed, distance))
        # Frames that come too seldom for optical flow cannot warn of a fall.
        is_watchful = last.t_s - motion.first_s < EARLY_S / 2 or point.seen.sensed.velocity is None
        return not motion.is_calm or point.t_s + NEAR_S - last.t_s >= (pace.analysis_s if is_watchful else pace.calm_s)

    def begin(self, point: DecodePoint) -> OpenMotion:
        is_opening, motion = self._scene is None, self._motion_of(point.span)
        motion.analysed = point.seen
        if is_opening:
            self._announce(motion, point.span.start_s, point.seen.jpeg)
        return motion

    def add(self, motion: OpenMotion, frame: Evidence) -> Caption | None:
        """The interim caption, or None while the motion is no event."""
        earlier_s = motion.frames[-1].t_s if motion.frames else frame.t_s
        motion.frames.append(frame)
        # It takes two frames to tell who travels, and calm ones are far apart.
        recent_s = max(INTERIM_S, min(frame.t_s - earlier_s, self._models.pace.calm_s + 1))
        motion.findings = Findings.of(list(motion.frames), recent_s)
        caption = self.interim(motion)
        shows_someone = motion.span.follows_cut and len(motion.frames) == 1 and "person" in caption.facts.counts
        has_news = shows_someone or frame.is_new_view or caption.has_news(frame.t_s - INTERIM_S)
        has_news |= accounts_for_motion(frame)
        if motion.event is None and has_news:
            self._backdate(motion, earlier_s)
        if motion.event and (has_news or hints_at_someone(frame)):
            motion.event.accounted_s = frame.t_s
        is_accounted = motion.event is not None and motion.event.accounted_s == frame.t_s
        is_nuisance = motion.event is None and frame.t_s - motion.first_s >= IDLE_S
        motion.is_calm = len(motion.frames) > 1 and (is_accounted or is_nuisance) and not caption.is_in_doubt(frame)
        if self._camera.stream:
            self._tell_who_is_in_view(motion, frame)
        return caption if motion.event else None

    def _tell_who_is_in_view(self, motion: OpenMotion, frame: Evidence) -> None:
        """It changed between this analysis and the last, and while there was motion."""
        if frame.t_s <= self._in_view_s:
            return
        earliest_s, self._in_view_s = max(self._in_view_s, motion.first_s), frame.t_s
        since_s = min(frame.t_s, (earliest_s + max(earliest_s, min(frame.t_s, motion.span.changed_s))) / 2)
        tracks = [track for track in motion.scene.tracker.tracks if track.name in KINDS]
        unfound = {*KINDS.values()} - {track.kind for track in tracks if is_real(track, frame) >= LIKELY}
        hidden = frozenset(kind for kind in unfound if frame.scores[kind] > 0)
        gone = frozenset(kind for kind in unfound if frame.is_alone and frame.scores[kind] < GONE_LOGITS)
        jpeg, is_first = frame.jpeg * (not motion.event), frame.earlier_kinds is None
        self._emit(InView(frame.t_s, since_s, objects_in(frame, tracks), is_first, jpeg, hidden, gone))

    def interim(self, motion: OpenMotion) -> Caption:
        assert motion.findings
        return self.writer.caption(motion.findings, motion.written, [motion.frames[-1]])

    def tell(self, motion: OpenMotion, caption: Caption, *, is_last: bool) -> None:
        """Just before the final caption, only the frame's record is sent."""
        event, frame = motion.event, motion.frames[-1]
        assert event
        record = caption.record(frame)
        self._emit(Analysed(event.number, record))
        if caption.incidents:
            event.incident_s = event.incident_s if event.incidents else frame.t_s
            event.incidents |= {claim.tag: claim for claim in caption.told if claim.tag in caption.incidents}
        if caption.text != event.said and not (is_last or (event.said and caption.main is None)):
            event.said, facts = caption.text, replace(caption.facts, objects=record.facts.objects)
            self._emit(Captioned(event.number, frame.t_s, caption.text, caption.confidence, caption.topic, facts))

    def end_if_idle(self, motion: OpenMotion) -> None:
        if motion.event and motion.frames[-1].t_s - motion.event.accounted_s >= IDLE_S:
            self._end(motion, self._idle_from_s(motion))

    def end(self, *ended: MotionEnded) -> None:
        for one in ended:
            self._end_motion(one)

    def _end_motion(self, ended: MotionEnded) -> None:
        span, motion = ended.span, self._motion_of(ended.span)
        assert span.end_s is not None
        del self._motions[span.number]
        if _was_missed(motion, span.end_s):
            event = self._announce(motion, span.start_s, ended.jpeg)
            return self._emit(Ended(event.number, event.start_s, span.end_s, span.region, "", 0.0, examined=False))
        was_lost = motion.event is not None and motion.event.accounted_s < motion.frames[-1].t_s
        if ended.successor:
            self._hand_over(motion, ended.successor, ended.jpeg)
        if motion.event:
            is_idle = was_lost and span.end_s - motion.event.accounted_s >= IDLE_S
            self._end(motion, self._idle_from_s(motion) if is_idle else max(span.end_s, motion.event.start_s))

    def _motion_of(self, span: Span) -> OpenMotion:
        if span.number not in self._motions:
            self._scene = Scene(self._camera) if span.follows_cut or not self._scene else self._scene
            self._motions[span.number] = OpenMotion(span, self._scene, span.start_s)
        self._motions[span.number].span = span
        return self._motions[span.number]

    def _hand_over(self, earlier: OpenMotion, span: Span, jpeg: bytes) -> None:
        """At a change point, which is found late, or when an event has grown too long."""
        event, frames = earlier.event, earlier.frames
        self._motions[span.number] = motion = replace(
            earlier, span=span, event=None, frames=frames.copy(), is_calm=False, passed_over=None
        )
        # An incident that has just begun would otherwise be told twice.
        if event and span.start_s < max(event.start_s + SHORTEST_S, event.incident_s + FALL_S):
            motion.event, earlier.event = event, None
            return
        motion.frames = deque([frame for frame in frames if frame.t_s >= span.start_s] or [frames[-1]], MOST_FRAMES)
        if self._models.describes_events:
            motion.written, motion.writes = [], 0
        if event and event.accounted_s >= frames[-1].t_s:
            self._announce(motion, span.start_s, jpeg, event.number if span.continues is not None else None)
        while len(frames) > 1 and frames[-1].t_s > span.start_s:
            frames.pop()

    def _announce(
        self, motion: OpenMotion, start_s: float, jpeg: bytes, continues: int | None = None
    ) -> AnnouncedEvent:
        if motion.event is None:
            motion.event = AnnouncedEvent(next(self._numbers), start_s, start_s)
            self._emit(Started(motion.event.number, start_s, motion.span.region, continues, jpeg))
        return motion.event

    def _backdate(self, motion: OpenMotion, earlier_s: float) -> None:
        """Announces it from the motion's start, unless that was long unaccounted for at the analysis before."""
        span, frame = motion.span, motion.frames[-1]
        is_prompt = len(motion.frames) == 1 or earlier_s - span.start_s <= SHORTEST_S
        start_s = span.start_s if is_prompt else max(span.start_s, min(earlier_s, span.changed_s - 1))
        motion.frames = deque((one for one in motion.frames if one.t_s >= min(start_s, frame.t_s)), MOST_FRAMES)
        self._announce(motion, start_s, frame.jpeg)

    def note_final(self, motion: OpenMotion, caption: Caption) -> None:
        self.writer.learn(caption, motion.written)

    def _idle_from_s(self, motion: OpenMotion) -> float:
        event = motion.event
        assert event
        lost_s = next((frame.t_s for frame in motion.frames if frame.t_s > event.accounted_s), math.inf)
        return max(min(lost_s, event.accounted_s + self._models.pace.calm_s), event.start_s + SHORTEST_S)

    def _end(self, motion: OpenMotion, end_s: float) -> None:
        event, motion.event = motion.event, None
        assert event
        findings = Findings.of(list(motion.frames)).upholding(event.incidents)
        caption = self.writer.final(findings, motion.written)
        told = caption.text, caption.confidence, caption.topic, caption.facts, caption.key_s
        self._emit(Ended(event.number, event.start_s, end_s, motion.span.region, *told))
        self.note_final(motion, caption)
        motion.frames, motion.written, motion.writes = deque([motion.frames[-1]], MOST_FRAMES), [], 0

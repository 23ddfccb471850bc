"""Transcribes the live streams in turn, in a thread beside the pictures' pipeline.

It takes at most half of a CPU worker's threads, and the pipeline never waits for it, so neither starves the other.
"""

import logging
import math
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

from seesay_models.events import SAMPLE_RATE, Closed, Heard, Listened, Session, Sound, Unheard
from seesay_models.live.runner import Report
from seesay_models.models import Models
from seesay_models.runtime.stopwatch import timed

if TYPE_CHECKING:
    from seesay_models.speech.transcriber import Transcriber

log = logging.getLogger(__name__)

# After the first of these without sound, a stream's last words are given out. After the second, it is forgotten.
STALLED_S, GONE_S = 2.0, 60.0
MOST_UNREAD_S = 30.0
RETRY_S = 60.0


@dataclass(eq=False)
class _Stream:
    session: Session
    sounds: deque[Sound] = field(default_factory=deque)
    transcriber: "Transcriber | None" = None
    heard_at: float = 0.0
    failed_at: float = -math.inf
    is_closing: bool = False


class Hearing:
    def __init__(self, models: Models, report: Callable[[Session, Report], None]) -> None:
        self._models, self._report = models, report
        self._whisper = partial(models.whisper, max(1, models.hardware.threads // 2))
        self._streams: dict[Session, _Stream] = {}
        self._lock, self._has_news = threading.Lock(), threading.Event()
        threading.Thread(target=self._run, daemon=True).start()

    def receive(self, sound: Sound) -> None:
        with self._lock:
            stream = self._streams.setdefault(sound.session, _Stream(sound.session))
            stream.sounds.append(sound)
            stream.heard_at = time.monotonic()
        self._has_news.set()

    def pass_on(self, session: Session, report: Report) -> None:
        """The pipeline's reports. A stream's last has to wait for its last words."""
        with self._lock:
            if isinstance(report, Closed) and session in self._streams:
                self._streams[session].is_closing = True
                return self._has_news.set()
        self._report(session, report)

    def _run(self) -> None:
        self._models.hardware.limit_library_threads()
        while True:
            self._has_news.wait(STALLED_S / 4)
            self._has_news.clear()
            with self._lock:
                streams = list(self._streams.values())
            for stream in streams:
                self._serve(stream)

    def _serve(self, stream: _Stream) -> None:
        is_closing = stream.is_closing
        try:
            self._transcribe(stream, is_closing)
        except Exception as error:
            log.error("Speech cannot be transcribed on %s: %s", stream.session.stream, error)
            stream.transcriber, stream.failed_at = None, time.monotonic()
            self._report(stream.session, Unheard(f"Speech cannot be transcribed. {error}"))
        with self._lock:
            if is_closing or (time.monotonic() - stream.heard_at > GONE_S and not stream.is_closing):
                del self._streams[stream.session]
        if is_closing:
            self._report(stream.session, Closed())

    def _transcribe(self, stream: _Stream, is_closing: bool) -> None:
        """One pass, as a rule, so that the other streams have their turns."""
        if time.monotonic() - stream.failed_at < RETRY_S:
            return stream.sounds.clear()
        if stream.transcriber is None:
            if not stream.sounds:
                return None
            from seesay_models.speech.transcriber import LIVE, Transcriber

            self._whisper()  # now, so that the first words do not wait for it
            language = stream.sounds[0].language or self._models.options.speech_language
            stream.transcriber = Transcriber(self._whisper, LIVE, language)
        transcriber, is_stalled = stream.transcriber, time.monotonic() - stream.heard_at > STALLED_S
        sounds = [stream.sounds.popleft() for _ in range(len(stream.sounds))]
        if transcriber.unread_s + sum(len(one.samples) for one in sounds) / SAMPLE_RATE > MOST_UNREAD_S:
            self._give(stream, transcriber.abandon())
            self._report(stream.session, Unheard("Speech came faster than it is transcribed, so some is left out."))
            sounds = sounds[-1:]
        for sound in sounds:
            self._give(stream, transcriber.add(sound.t_s, sound.samples))
        if is_closing or is_stalled:
            self._give(stream, transcriber.finish())
        elif transcriber.is_due:
            with timed("speech"):
                self._give(stream, transcriber.step())
            self._has_news.set()
        if sounds:
            self._report(stream.session, Listened(transcriber.settled_s))

    def _give(self, stream: _Stream, heard: list[Heard]) -> None:
        for one in heard:
            self._report(stream.session, one)

"""Transcribes a file's sound in a thread of its own, while its frames are read."""

from collections import Counter, deque
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Self

from seesay.facts import CaptionedVideo
from seesay.ingest.soundtrack import Soundtrack
from seesay_client.messages import Spoken
from seesay_client.video import Video
from seesay_models.errors import ModelError
from seesay_models.events import Heard, Samples, Word, text_of
from seesay_models.models import Models

if TYPE_CHECKING:
    from seesay_models.speech.transcriber import Transcriber

PIECE_S, MOST_WAITING = 2.0, 60
# An entry is also what a subtitle file is timed by, so it holds no long pause and fits about one screen.
PAUSE_S, LONGEST_S, MOST_CHARACTERS = 1.0, 7.0, 80


class Transcript:
    def __init__(self, models: Models, video: Video) -> None:
        self._models, self._thread = models, ThreadPoolExecutor(1)
        self._waiting: deque[Future[None]] = deque()
        self._heard: list[Heard] = []
        self._problem: str | None = None
        track = video.audio_track if models.options.transcribe_files else None
        self._soundtrack = Soundtrack(self._receive, PIECE_S) if track and track.codec_context else None
        if self._soundtrack:
            video.on_sound = partial(self._soundtrack.add_beside, video)
        elif track:
            self._problem = "Its sound is in a codec that FFmpeg cannot decode."

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._thread.shutdown(cancel_futures=True)

    def added_to(self, video: CaptionedVideo) -> CaptionedVideo:
        """Once all its frames have been read."""
        if self._soundtrack:
            self._soundtrack.flush()
            for step in (*self._waiting, self._thread.submit(self._transcribe)):
                step.result()
        result, languages = video.result, Counter[str]()
        for heard in self._heard:
            languages[heard.language] += len(heard.words)
        result.transcript, result.language = (
            entries_of(self._heard),
            max(languages, key=languages.__getitem__, default=None),
        )
        if self._problem:
            result.warning = f"{result.warning or ''} Speech was not transcribed. {self._problem}".strip()
        return replace(video, lacks_speech=bool(self._problem and self._soundtrack))

    @cached_property
    def _transcriber(self) -> "Transcriber":
        from seesay_models.speech.transcriber import RECORDED, Transcriber

        self._models.hardware.limit_library_threads()
        return Transcriber(self._models.whisper, RECORDED, self._models.options.speech_language)

    def _receive(self, t_s: float, samples: Samples) -> None:
        self._waiting.append(self._thread.submit(self._transcribe, (t_s, samples)))
        if len(self._waiting) > MOST_WAITING:
            self._waiting.popleft().result()

    def _transcribe(self, piece: tuple[float, Samples] | None = None) -> None:
        """Without one, what is left."""
        try:
            if not self._problem:
                self._heard += self._transcriber.read(*piece) if piece else self._transcriber.finish()
        except ModelError as error:
            self._problem = str(error)


def entries_of(heard: list[Heard]) -> list[Spoken]:
    utterances: list[list[Word]] = [[]]
    for one in heard:
        utterances[-1] += one.words
        utterances += [[]] * one.ends_utterance
    return [
        Spoken(start_s=part[0].start_s, end_s=part[-1].end_s, text=text_of(part))
        for words in filter(None, utterances)
        for part in _parts(words)
    ]


def _parts(words: list[Word]) -> list[list[Word]]:
    """Halved at a pause or a comma near the middle, until each is short enough."""
    gaps_s = {at: words[at].start_s - words[at - 1].end_s for at in range(1, len(words))}
    is_short = len(text_of(words)) <= MOST_CHARACTERS and words[-1].end_s - words[0].start_s <= LONGEST_S
    if not gaps_s or (is_short and max(gaps_s.values()) < PAUSE_S):
        return [words]
    at = max(gaps_s, key=lambda at: gaps_s[at] + words[at - 1].text.endswith(",") / 2 - abs(2 * at / len(words) - 1))
    return _parts(words[:at]) + _parts(words[at:])

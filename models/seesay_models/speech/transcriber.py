"""Turns one stream's sound into words that never change.

Each pass reads the utterance so far, and is made to begin with the words already given out. A new word is final once
enough sound follows it, or the speaker pauses.
"""

import math
from collections import Counter
from collections.abc import Callable
from itertools import pairwise, takewhile
from typing import NamedTuple

import numpy as np

from seesay_models.events import SAMPLE_RATE, Heard, Samples, Word
from seesay_models.speech.voice import FRAME, FRAME_S, VoiceDetector
from seesay_models.speech.whisper import Aligned, Encoded, Whisper

# Sound that is kept on either side of a voice, and the least voice that is worth a pass.
MARGIN_S, LEAST_VOICE_S = 0.25, 0.2
# Sound that is further than this from where the last left off follows a gap.
GAP_S = 0.3
LONGEST_WINDOW_S, LEAST_HALVED_S, LONGEST_UTTERANCE_S = 27.0, 10.0, 20.0
# A window that is cut keeps this many final words, so that a cut in the middle of one costs nothing.
OVERLAP_WORDS = 3
# A language is first judged on this much, and later sound counts for less by the second.
LANGUAGE_S, LANGUAGE_DECAY, SURE_LANGUAGE = 2.5, 0.9, 0.9
# A word that Whisper is less sure of waits this much longer.
SURE, DOUBT_S = 0.6, 0.6
SENTENCE_ENDS = tuple(".?!\u3002\uff1f\uff01")


class Cadence(NamedTuple):
    step_s: float
    """New sound between two passes."""
    hold_s: float
    """Sound that has to follow a word."""
    pause_s: float
    """Silence that ends an utterance."""
    window_s: float
    """A longer window is cut."""


LIVE, RECORDED = Cadence(1.2, 0.8, 0.5, 7.0), Cadence(LONGEST_WINDOW_S, 2.0, 2.0, 0.0)


class Transcriber:
    def __init__(self, whisper: Callable[[], Whisper], cadence: Cadence, language: str | None = None) -> None:
        """`whisper` is called only once there is a voice."""
        self._whisper, self._cadence, self._told_language = whisper, cadence, language
        self._detector = VoiceDetector()
        self._samples, self._voiced = np.zeros(0, np.float32), np.zeros(0, bool)
        self._start_s, self._read_s = 0.0, -math.inf
        self._said_s = self.settled_s = 0.0
        """No word that is still to come starts before this."""
        self._known: list[Aligned] = []
        """The window's final words, on the stream's clock."""
        self._earlier: list[int] = []
        self._utterance_s: float | None = None
        self._languages, self._language = Counter[str](), language or ""

    @property
    def end_s(self) -> float:
        return self._start_s + len(self._samples) / SAMPLE_RATE

    @property
    def is_due(self) -> bool:
        if not self._voiced.any():
            return self._utterance_s is not None or bool(self._known)
        step_s = max(self._cadence.step_s, 0 if self._language else LANGUAGE_S)
        return self._pause() is not None or self.unread_s >= step_s

    @property
    def unread_s(self) -> float:
        return self.end_s - max(self._read_s, self._start_s)

    def add(self, t_s: float, samples: Samples) -> list[Heard]:
        """Runs no pass, unless a gap ends what came before."""
        heard = self.finish() if abs(t_s - self.end_s) > GAP_S else []
        self._start_s += t_s - self.end_s
        self._samples = np.concatenate([self._samples, samples])
        self._voiced = np.concatenate([self._voiced, self._detector.voiced(samples)])
        self._drop_silence()
        return heard

    def read(self, t_s: float, samples: Samples) -> list[Heard]:
        """With every pass that is due."""
        heard = self.add(t_s, samples)
        while self.is_due:
            heard += self.step()
        return heard

    def finish(self) -> list[Heard]:
        """All that is left."""
        silence = np.zeros(round((self._cadence.pause_s + 1) * SAMPLE_RATE), np.float32)
        heard = (self.read(self.end_s, silence) if self._voiced.any() else []) + self.abandon()
        self.settled_s = self._said_s  # sound may go on within the silence that was added
        return heard

    def abandon(self) -> list[Heard]:
        """Ends the utterance with the words that it has."""
        self._detector, self._known = VoiceDetector(), []
        self._samples, self._voiced, self._read_s = self._samples[:0], self._voiced[:0], -math.inf
        return self._announce([], is_over=True)

    def step(self, longest_s: float = LONGEST_WINDOW_S) -> list[Heard]:
        """One pass, when it `is_due`."""
        pause, most = self._pause(), round(longest_s / FRAME_S)
        is_over = not self._voiced.any() or (pause is not None and pause < most)
        frames = min(most, len(self._voiced), most if pause is None else pause + round(MARGIN_S / FRAME_S))
        self._read_s = self._start_s + frames * FRAME_S
        is_voice = self._voiced[:frames].sum() * FRAME_S >= LEAST_VOICE_S
        words = self._new_words(self._samples[: frames * FRAME]) if is_voice else []
        if words is None and frames * FRAME_S > LEAST_HALVED_S:
            return self.step(frames * FRAME_S / 2)
        words = words or []
        if not is_over:
            # The last word's punctuation depends on the next.
            words = list(takewhile(self._is_final, words[:-1]))
        self._known += words
        heard = self._announce(words, is_over)
        self._cut(self._read_s if is_over else self._cut_s(longest_s, is_full=frames == most))
        return heard

    def _is_final(self, word: Aligned) -> bool:
        return word.end_s <= self._read_s - self._cadence.hold_s - DOUBT_S * (word.chance < SURE)

    def _pause(self) -> int | None:
        """The frame at which the first one starts."""
        voiced = np.append(np.flatnonzero(self._voiced), len(self._voiced))
        pauses = np.flatnonzero((np.diff(voiced) - 1) * FRAME_S >= self._cadence.pause_s)
        return int(voiced[pauses[0]]) + 1 if len(pauses) else None

    def _new_words(self, samples: Samples) -> list[Aligned] | None:
        whisper = self._whisper()
        sound = whisper.encode(samples)
        if not self._told_language and self._utterance_s is None:
            sound = self._judge_language(whisper, sound)
        known = [token for word in self._known for token in word.tokens]
        words = whisper.words(sound, self._language, known, self._earlier)
        return words and [*map(self._placed, words)]

    def _judge_language(self, whisper: Whisper, sound: Encoded) -> Encoded:
        """A few words say little, so they are weighed with what came before. In doubt, Whisper gets its full 30 s."""
        length_s, chances = len(sound.samples) / SAMPLE_RATE, whisper.languages(sound)
        is_known = max(self._languages.values(), default=0) >= LANGUAGE_S
        if not (is_known or sound.is_full or max(chances.values()) >= SURE_LANGUAGE):
            chances = whisper.languages(sound := whisper.encode(sound.samples, full=True))
        self._languages = Counter({name: LANGUAGE_DECAY**length_s * one for name, one in self._languages.items()})
        self._languages.update({name: length_s * one for name, one in chances.items()})
        language = self._languages.most_common(1)[0][0]
        self._language, self._earlier = language, self._earlier * (language == self._language)
        return sound

    def _placed(self, word: Aligned) -> Aligned:
        """Whisper starts a word where the last one ended, even if there is silence between them."""
        first = int(word.start_s / FRAME_S)
        silent = int(self._voiced[first : max(first + 1, int(word.end_s / FRAME_S))].argmax())
        return word._replace(start_s=self._start_s + word.start_s + silent * FRAME_S, end_s=self._start_s + word.end_s)

    def _announce(self, words: list[Aligned], is_over: bool) -> list[Heard]:
        """An utterance ends with a sentence or a pause."""
        heard, said = [], list[Word]()
        for word in words:
            start_s = max(word.start_s, self.settled_s)
            self._said_s = self.settled_s = max(word.end_s, start_s)
            self._utterance_s = start_s if self._utterance_s is None else self._utterance_s
            said.append(Word(start_s, self.settled_s, word.text))
            if _ends_sentence(word.text) or self.settled_s - self._utterance_s > LONGEST_UTTERANCE_S:
                heard.append(Heard(tuple(said), self._language, True))
                said, self._utterance_s = [], None
        if said or (is_over and self._utterance_s is not None):
            heard.append(Heard(tuple(said), self._language, is_over))
            self._utterance_s = None if is_over else self._utterance_s
        return heard

    def _cut_s(self, longest_s: float, is_full: bool) -> float:
        """At a sentence's start, if that is late enough. A window that gives no words slides on."""
        if self._read_s - self._start_s <= self._cadence.window_s and not is_full:
            return self._start_s
        kept = self._known[: 1 - OVERLAP_WORDS]
        starts_s = [word.start_s for last, word in pairwise(kept) if _ends_sentence(last.text)]
        cut_s = max(starts_s, default=self._start_s)
        if kept and self._read_s - cut_s > self._cadence.window_s:
            cut_s = kept[-1].start_s
        return max(cut_s, self._read_s - longest_s / 2)

    def _cut(self, t_s: float) -> None:
        gone = [word for word in self._known if word.start_s < t_s or t_s == self._read_s]
        self._earlier = [*self._earlier, *(token for word in gone for token in word.tokens)][-100:]
        self._known = self._known[len(gone) :]
        self._drop(round((t_s - self._start_s) / FRAME_S))
        self._drop_silence()

    def _drop_silence(self) -> None:
        if not self._known and self._utterance_s is None:
            onset = int(self._voiced.argmax()) if self._voiced.any() else len(self._voiced)
            self._drop(onset - round(MARGIN_S / FRAME_S))

    def _drop(self, frames: int) -> None:
        if frames > 0:
            self._samples, self._voiced = self._samples[frames * FRAME :], self._voiced[frames:]
            self._start_s += frames * FRAME_S
            self.settled_s = max(self.settled_s, self._start_s)


def _ends_sentence(word: str) -> bool:
    """Not at a title or an initial, such as "Mr." or "J."."""
    word = word.strip().rstrip("\"'")
    return word.endswith(SENTENCE_ENDS) and not (word.istitle() and word.endswith(".") and len(word) <= 4)

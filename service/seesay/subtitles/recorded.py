"""The cues of a subtitle file."""

import math
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from seesay.fields import Track
from seesay.subtitles.cues import Cue, cues_of_recording
from seesay.subtitles.lines import Layout
from seesay.subtitles.speech import SpeechCuer
from seesay_client.messages import Spoken


class Final(NamedTuple):
    start_s: float
    end_s: float
    text: str
    confidence: float


def cues_of_track(
    track: Track, finals: Iterable[Final], utterances: Sequence[Sequence[Spoken]], layout: Layout
) -> Iterable[Cue]:
    """`utterances` are lists of words. Without any, "both" is the descriptions as they are."""
    if track == "descriptions" or (track == "both" and not utterances):
        return cues_of_recording((final[:3] for final in finals), layout)
    cuer = SpeechCuer(layout, is_live=False)
    for words in utterances:
        cuer.hear_words(words, ends_utterance=True)
    for number, (start_s, end_s, text, confidence) in enumerate(sorted(finals) if track == "both" else ()):
        cuer.describe(number, start_s, start_s, end_s, text, confidence)
    return cuer.advance(math.inf)


def words_in(entries: Sequence[Spoken]) -> list[list[Spoken]]:
    """A transcript as utterances, with each word timed by its place in its entry's text."""
    utterances: list[list[Spoken]] = [[]]
    for entry in entries:
        pace_s = (entry.end_s - entry.start_s) / max(1, len(entry.text))
        for word in re.finditer(r"\S+", entry.text):
            start_s, end_s = (entry.start_s + pace_s * at for at in word.span())
            utterances[-1].append(Spoken(start_s=start_s, end_s=end_s, text=f" {word[0]}"))
        utterances += [[]] * entry.text.endswith((".", "?", "!"))
    return [words for words in utterances if words]

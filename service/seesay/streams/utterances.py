"""Numbers the words that a worker has heard, and names the utterance that they are part of."""

import uuid
from datetime import datetime, timedelta

from seesay_client.history import Utterance
from seesay_client.messages import Speech, Spoken
from seesay_models.events import Heard


def opened(stream: str, heard: Heard, start_time: datetime) -> Utterance:
    start_s = heard.words[0].start_s
    times = {"start_s": start_s, "end_s": start_s, "start_time": start_time, "end_time": start_time}
    known = {"stream": stream, "event_id": uuid.uuid4().hex, "language": heard.language}
    return Utterance.model_validate(known | times | {"text": "", "words": []})


def extend(utterance: Utterance, heard: Heard, seq: int) -> Speech:
    """Adds the words to it. A message with none stands at its end."""
    assert utterance.stream
    words = [Spoken(**word._asdict()) for word in heard.words]
    start_s, end_s = (words[0].start_s, words[-1].end_s) if words else (utterance.end_s, utterance.end_s)
    utterance.words += words
    utterance.text, utterance.end_s = _text_of(utterance.words), end_s
    return Speech(
        stream=utterance.stream,
        event_id=utterance.event_id,
        seq=seq,
        start_s=start_s,
        end_s=end_s,
        start_time=utterance.start_time + timedelta(seconds=start_s - utterance.start_s),
        text=_text_of(words),
        language=heard.language,
        words=words,
        ends_utterance=heard.ends_utterance,
    )


def ending(utterance: Utterance) -> Heard:
    """For when the worker no longer can end it."""
    return Heard((), utterance.language, ends_utterance=True)


def _text_of(words: list[Spoken]) -> str:
    return "".join(word.text for word in words).strip()

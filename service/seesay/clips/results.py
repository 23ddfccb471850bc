"""The formats that a captioned video is printed in."""

from collections.abc import Sequence
from enum import StrEnum

from seesay.fields import Track
from seesay.subtitles.formats import WRITERS
from seesay.subtitles.lines import Layout
from seesay.subtitles.recorded import Final, cues_of_track, words_in
from seesay_client.clips import VideoResult


class Format(StrEnum):
    text = "text"
    json = "json"
    vtt = "vtt"
    srt = "srt"


def clock_time(t_s: float) -> str:
    minutes, tenths = divmod(round(t_s * 10), 600)
    return f"{minutes}:{tenths / 10:04.1f}"


def quoted(speech: str) -> str:
    return f"“{speech}”"


def render(result: VideoResult, output_format: Format, blocked_words: Sequence[str] = (), track: Track = "both") -> str:
    if output_format == Format.json:
        return result.model_dump_json()
    if output_format == Format.text:
        return _as_text(result)
    finals = (Final(event.start_s, event.end_s, event.text, event.confidence) for event in result.events)
    return WRITERS[output_format](cues_of_track(track, finals, words_in(result.transcript), Layout(blocked_words)))


def _as_text(result: VideoResult) -> str:
    timed = [
        (chapter.start_s, f"Chapter {number}, from {clock_time(chapter.start_s)}: {chapter.summary}")
        for number, chapter in enumerate(result.chapters, 1)
    ]
    spans = [(one.start_s, one.end_s, one.text) for one in result.events]
    spans += [(one.start_s, one.end_s, quoted(one.text)) for one in result.transcript]
    timed += [(start_s, f"  {clock_time(start_s)} - {clock_time(end_s)}  {text}") for start_s, end_s, text in spans]
    lines = [f"{result.source}: {result.summary}", *(line for _, line in sorted(timed, key=lambda entry: entry[0]))]
    if names := dict.fromkeys(thing.name for thing in result.objects):
        lines.append(f"  Prominent: {', '.join(names)}")
    return "\n".join(lines)

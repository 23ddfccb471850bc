"""The formats that a captioned video is printed in."""

import html
from enum import StrEnum

import pysubs2

from seesay_client.clips import VideoResult


class Format(StrEnum):
    text = "text"
    json = "json"
    vtt = "vtt"
    srt = "srt"


def clock_time(t_s: float) -> str:
    minutes, tenths = divmod(round(t_s * 10), 600)
    return f"{minutes}:{tenths / 10:04.1f}"


def render(result: VideoResult, output_format: Format) -> str:
    if output_format == Format.json:
        return result.model_dump_json()
    if output_format == Format.text:
        return _as_text(result)
    subtitles = pysubs2.SSAFile()
    for event in result.events:
        text = html.escape(event.text, quote=False) if output_format == Format.vtt else event.text
        subtitles.append(pysubs2.SSAEvent(round(event.start_s * 1000), round(event.end_s * 1000), text))
    return subtitles.to_string(output_format)


def _as_text(result: VideoResult) -> str:
    timed = [
        (chapter.start_s, f"Chapter {number}, from {clock_time(chapter.start_s)}: {chapter.summary}")
        for number, chapter in enumerate(result.chapters, 1)
    ] + [
        (event.start_s, f"  {clock_time(event.start_s)} - {clock_time(event.end_s)}  {event.text}")
        for event in result.events
    ]
    lines = [f"{result.source}: {result.summary}", *(line for _, line in sorted(timed, key=lambda entry: entry[0]))]
    if names := dict.fromkeys(thing.name for thing in result.objects):
        lines.append(f"  Prominent: {', '.join(names)}")
    return "\n".join(lines)

"""A captioned video, and the formats that it is printed in."""

import html
from enum import StrEnum

import pysubs2
from pydantic import BaseModel


class Format(StrEnum):
    text = "text"
    json = "json"
    vtt = "vtt"
    srt = "srt"


class Length(StrEnum):
    short = "short"
    medium = "medium"
    long = "long"


SUMMARY_SENTENCES = {Length.short: 1, Length.medium: 3, Length.long: 8}


class TimedCaption(BaseModel):
    start_s: float
    end_s: float
    text: str
    confidence: float


class VideoResult(BaseModel):
    source: str
    duration_s: float
    model: str
    summary: str
    events: list[TimedCaption]


def summarize(events: list[TimedCaption], length: Length) -> str:
    """The captions that hold for longest and most surely, in the order in which they first came."""
    weights: dict[str, float] = {}
    for event in events:
        weights[event.text] = weights.get(event.text, 0) + (event.end_s - event.start_s) * event.confidence
    chosen = sorted(weights, key=weights.__getitem__, reverse=True)[: SUMMARY_SENTENCES[length]]
    return " ".join(text for text in weights if text in chosen)


def clock_time(t_s: float) -> str:
    minutes, tenths = divmod(round(t_s * 10), 600)
    return f"{minutes}:{tenths / 10:04.1f}"


def render(result: VideoResult, output_format: Format) -> str:
    if output_format == Format.json:
        return result.model_dump_json()
    if output_format == Format.text:
        lines = [f"  {clock_time(event.start_s)} - {clock_time(event.end_s)}  {event.text}" for event in result.events]
        return "\n".join([f"{result.source}: {result.summary}", *lines])
    subtitles = pysubs2.SSAFile()
    for event in result.events:
        text = html.escape(event.text, quote=False) if output_format == Format.vtt else event.text
        subtitles.append(pysubs2.SSAEvent(round(event.start_s * 1000), round(event.end_s * 1000), text))
    return subtitles.to_string(output_format)

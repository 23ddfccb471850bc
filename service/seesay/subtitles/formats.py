"""Cues as WebVTT and SRT."""

import html
import re
from collections.abc import Callable, Iterable
from datetime import timedelta

import srt
import webvtt

from seesay.subtitles.cues import Cue

MEDIA_TYPES = {"vtt": "text/vtt", "srt": "application/x-subrip; charset=utf-8"}
# SRT has no escapes. This has no width, and keeps a player from seeing a tag, a style or a time line.
WORD_JOINER = "\u2060"
SRT_MARKUP = re.compile(r"<(?=/?[a-zA-Z])|--(?=>)|\{(?=\\|\w:)|\\(?=[Nnh])")


def as_vtt(cues: Iterable[Cue], *, header: str = "") -> str:
    """A cue is named by its start, so that a player knows it again in the next segment."""
    captions = [
        webvtt.Caption(
            _clock(cue.start_ms),
            _clock(cue.end_ms),
            [html.escape(line, quote=False) for line in cue.lines],
            str(cue.start_ms),
        )
        for cue in cues
    ]
    body = webvtt.WebVTT(captions=captions).content.removeprefix("WEBVTT").strip("\n")
    return "".join(["WEBVTT\n", f"{header}\n" * bool(header), "\n", f"{body}\n" * bool(body)])


def as_srt(cues: Iterable[Cue]) -> str:
    subtitles = (
        srt.Subtitle(
            number,
            timedelta(milliseconds=cue.start_ms),
            timedelta(milliseconds=cue.end_ms),
            SRT_MARKUP.sub(lambda found: found[0] + WORD_JOINER, "\n".join(cue.lines)),
        )
        for number, cue in enumerate(cues, 1)
    )
    return str(srt.compose(subtitles))


def _clock(time_ms: int) -> str:
    return str(srt.timedelta_to_srt_timestamp(timedelta(milliseconds=time_ms))).replace(",", ".")


WRITERS: dict[str, Callable[[Iterable[Cue]], str]] = {"vtt": as_vtt, "srt": as_srt}

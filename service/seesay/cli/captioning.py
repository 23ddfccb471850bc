"""`seesay caption`: which files are done, and where their results go."""

import asyncio
import signal
import sys
from collections import Counter
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

import typer
from tqdm import tqdm

from seesay.cli.archive import Archive, Origin, write_whole
from seesay.cli.batch import Batch
from seesay.cli.sources import Source, sources_in, subtitles_path, version_of
from seesay.clips.results import Format, render
from seesay.errors import SetupError
from seesay.facts import CaptionedVideo
from seesay.fields import Track
from seesay.settings import Settings
from seesay_client.clips import ClipRequest, VideoResult
from seesay_client.frames import InputError


@dataclass(frozen=True)
class Outputs:
    printed: Format
    track: Track
    archive: Path | None
    subtitles: Format | None


def caption_all(given: list[str], settings: Settings, request: ClipRequest, is_live: bool, outputs: Outputs) -> bool:
    """Whether none failed."""
    speech = f", speech {settings.speech_language or 'in any language'}" * settings.transcribe_files
    options = f"{request.length}, top {request.top or 'all'}{', live' * is_live}{speech}"
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it too tidies up
    try:
        with Archive(outputs.archive) if outputs.archive else nullcontext() as archive:
            results = _Results(settings, outputs, archive, options)
            sources = results.to_do(list(sources_in(given, results.complain)))
            if sources:
                asyncio.run(Batch(settings, request, is_live, sources, results).run())
    except BrokenPipeError:
        raise
    except OSError as error:
        raise SetupError(f"{error.filename or 'The output'} cannot be written: {error.strerror}.") from None
    tally = results.tally
    if archive or tally["not video"]:
        typer.echo(f"{', '.join(f'{count} {kind}' for kind, count in tally.items() if count)}.", err=True)
    return not tally["failed"]


class _Results:
    def __init__(self, settings: Settings, outputs: Outputs, archive: Archive | None, options: str) -> None:
        self._settings, self._outputs, self._archive, self._options = settings, outputs, archive, options
        self.tally = Counter({"captioned": 0, "done before": 0, "not video": 0, "failed": 0})
        self._unprinted: dict[int, str | None] = {}
        self._printed = 0

    def to_do(self, sources: list[Source]) -> list[Source]:
        outputs = self._outputs
        if not sources and not self.tally["failed"]:
            raise SetupError("There is no video in that folder.")
        if not self._archive and outputs.printed in (Format.vtt, Format.srt) and len(sources) > 1:
            raise typer.BadParameter("a subtitle file holds one video: use --subtitles", param_hint="--format")
        if not self._archive:
            return sources
        by_key: dict[str, Source] = {}
        for one in sources:  # a file itself, rather than a link to it
            if one.key not in by_key or (one.stat and not Path(one.given).is_symlink()):
                by_key[one.key] = one
        done = {key: one for key, one in by_key.items() if one.stat and self.has(one, version_of(one))}
        self.tally["done before"] = len(done)
        for line in self._archive.results() if outputs.subtitles else ():
            if line.origin and line.origin.path in done:
                self._write_subtitles(done[line.origin.path], line)
        return [one for key, one in by_key.items() if key not in done]

    def has(self, source: Source, version: str) -> bool:
        """A pipe has no version, and is never the same."""
        is_comparable = source.is_web or bool(version)
        return self._archive is not None and is_comparable and self._archive.has(self._origin(source, version))

    def note(self, number: int, source: Source, version: str, outcome: CaptionedVideo | Exception | None) -> None:
        self._unprinted[number] = None
        if outcome is None:
            self.tally["done before"] += 1
        elif isinstance(outcome, CaptionedVideo):
            self._keep(number, source, version, outcome)
        elif source.is_guess and isinstance(outcome, InputError):
            self.tally["not video"] += 1
        else:
            self.complain(outcome)
        while self._printed in self._unprinted:
            if (text := self._unprinted.pop(self._printed)) is not None:
                with tqdm.external_write_mode():
                    typer.echo(text)
            self._printed += 1

    def complain(self, error: Exception) -> None:
        self.tally["failed"] += 1
        _say(f"Error: {error}", "red")

    def _keep(self, number: int, source: Source, version: str, video: CaptionedVideo) -> None:
        self.tally["captioned"] += 1
        if self._outputs.subtitles and source.stat:
            self._write_subtitles(source, video.result)
        if self._archive:
            version += ", without its speech" * video.lacks_speech
            self._archive.add(video, self._origin(source, version), self._settings.embedder)
        else:
            self._unprinted[number] = self._rendered(video.result, self._outputs.printed)
        if video.result.warning:
            _say(f"Warning: {video.result.warning}", "yellow")

    def _write_subtitles(self, source: Source, result: VideoResult) -> None:
        assert self._outputs.subtitles
        text = self._rendered(result, self._outputs.subtitles).encode()
        try:
            path = subtitles_path(source, self._outputs.subtitles)
            if not path.exists() or path.read_bytes() != text:
                write_whole(path, [text])
        except OSError as error:
            self.complain(InputError(f"The subtitles of {source.name} cannot be written: {error.strerror}."))

    def _rendered(self, result: VideoResult, kind: Format) -> str:
        return render(result, kind, self._settings.blocked_words, self._outputs.track)

    def _origin(self, source: Source, version: str) -> Origin:
        return Origin(path=source.key, version=version, options=self._options)


def _say(text: str, colour: str) -> None:
    with tqdm.external_write_mode(sys.stderr):
        typer.secho(text, fg=colour, err=True)

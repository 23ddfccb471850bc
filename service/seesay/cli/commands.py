"""The commands. They import what is slow themselves, so that help and errors come at once."""

import logging
import os
import signal
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from seesay.cli.labels import read_claims, read_labels
from seesay.clips.results import Format, clock_time, quoted
from seesay.errors import SetupError
from seesay.fields import Track
from seesay.settings import Settings, load_settings
from seesay_client.clips import MAX_TOP, ClipRequest, Length
from seesay_client.frames import InputError
from seesay_client.messages import NOT_EXAMINED
from seesay_client.proxy_routing import tidy_proxy_variables
from seesay_client.video import Video, is_camera
from seesay_models.errors import ModelError
from seesay_models.events import Captioned, Ended, Heard, Unheard, text_of
from seesay_models.options import DeviceChoice, from_home

if TYPE_CHECKING:
    from seesay_models.models import Models
    from seesay_models.picture import Picture

app = typer.Typer(
    help="Says what is happening in video, while it happens.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
models_app = typer.Typer(help="Fetch, prepare, check and train models.", no_args_is_help=True)
app.add_typer(models_app, name="models")

Config = Annotated[Path | None, typer.Option(envvar="SEESAY_CONFIG", help="A TOML file of settings.")]
Host = Annotated[str | None, typer.Option(help="The address to listen on.", show_default="127.0.0.1")]
Port = Annotated[int | None, typer.Option(help="The port to listen on.", show_default="8000")]
DataDir = Annotated[Path | None, typer.Option(help="Where events, clips and the admin token are kept.")]
ModelsDir = Annotated[Path | None, typer.Option(help="Where prepared models are kept.")]
DecoderName = Annotated[str | None, typer.Option(help="An image-text-to-text model, by hub name or folder.")]
Vocabulary = Annotated[Path | None, typer.Option(help="A text file of your site's own captions, one a line.")]
SpeechLanguage = Annotated[str | None, typer.Option(help="Such as en or de.", show_default="detected")]
Device = Annotated[DeviceChoice | None, typer.Option(help="Where the models run.", show_default="auto")]


@app.command("serve", help="Run the service and its dashboard.")
@app.command("demo", help="Run the service with a sample video playing as a camera.")
def serve(
    context: typer.Context,
    host: Host = None,
    port: Port = None,
    data_dir: DataDir = None,
    models_dir: ModelsDir = None,
    decoder: DecoderName = None,
    device: Device = None,
    vocabulary: Vocabulary = None,
    config: Config = None,
) -> None:
    from seesay.app import server

    settings = load_settings(
        config,
        host=host,
        port=port,
        data_dir=data_dir,
        models_dir=models_dir,
        decoder=decoder,
        device=device,
        vocabulary=vocabulary,
    )
    server.serve(settings, plays_demo=context.info_name == "demo")


@app.command()
def watch(
    source: Annotated[str, typer.Argument(help="A file, a camera's address, or a device such as /dev/video0.")],
    speech: Annotated[bool, typer.Option("--speech", help="Transcribe what is said, too.")] = False,
    speech_language: SpeechLanguage = None,
    models_dir: ModelsDir = None,
    decoder: DecoderName = None,
    device: Device = None,
    vocabulary: Vocabulary = None,
    config: Config = None,
) -> None:
    """Print a camera's or a file's captions in real time, with no server."""
    models = {"models_dir": models_dir, "decoder": decoder, "device": device, "vocabulary": vocabulary}
    settings = load_settings(config, **models, speech_language=speech_language)
    if not is_camera(source):
        Video(source).close()  # a mistyped name fails before the models load
    from seesay.cli.watching import watch_source

    def show(report: object) -> None:
        if isinstance(report, Captioned):
            typer.echo(f"{clock_time(report.t_s):>17}  {report.text}")
        elif isinstance(report, Ended):
            times = f"{clock_time(report.start_s):>7} - {clock_time(report.end_s):>7}"
            typer.secho(f"{times}  {report.text or NOT_EXAMINED}", bold=True)
        elif isinstance(report, Heard) and report.words:
            typer.echo(f"{clock_time(report.words[0].start_s):>17}  {quoted(text_of(report.words))}")
        elif isinstance(report, Unheard):
            typer.secho(f"Warning: {report.reason}", fg="yellow", err=True)

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it too ends open events
    watch_source(_load_models(settings), source, show, speech)


@app.command()
def caption(
    videos: Annotated[list[str], typer.Argument(metavar="VIDEO")],
    live: Annotated[bool, typer.Option("--live", help="Use the live pipeline, which sees no future frame.")] = False,
    output_format: Annotated[Format | None, typer.Option("--format", show_default="text")] = None,
    output: Annotated[Path | None, typer.Option(help="A .jsonl file to add to. What it has is not done again.")] = None,
    subtitles: Annotated[Literal["vtt", "srt"] | None, typer.Option(help="Write these beside each video.")] = None,
    length: Annotated[Length, typer.Option(help="The summary's length.")] = Length.short,
    top: Annotated[int | None, typer.Option(min=1, max=MAX_TOP, help="List only the best events, this many.")] = None,
    speech: Annotated[bool | None, typer.Option(help="Transcribe what is said.", show_default="speech")] = None,
    speech_language: SpeechLanguage = None,
    track: Annotated[Track, typer.Option(help="What subtitles hold.")] = "both",
    models_dir: ModelsDir = None,
    decoder: DecoderName = None,
    device: Device = None,
    vocabulary: Vocabulary = None,
    config: Config = None,
) -> None:
    """Caption video files, folders of them, and files at http(s) addresses."""
    from seesay.cli.captioning import Outputs, caption_all

    if output and output_format not in (None, Format.json):
        raise typer.BadParameter("its lines are JSON. For subtitles, use --subtitles", param_hint="--output")
    models = {"models_dir": models_dir, "decoder": decoder, "device": device, "vocabulary": vocabulary}
    settings = load_settings(config, **models, transcribe_files=speech, speech_language=speech_language)
    outputs = Outputs(
        output_format or Format.text, track, output and _writable(output, "--output"), subtitles and Format(subtitles)
    )
    raise typer.Exit(not caption_all(videos, settings, ClipRequest(length=length, top=top), live, outputs))


@app.command()
def search(
    query: Annotated[str, typer.Argument(help="What to find, in plain words.")],
    files: Annotated[list[Path], typer.Argument(metavar="FILE.jsonl", help="From `seesay caption --output`.")],
    limit: Annotated[int, typer.Option(min=1, help="Of moments seen, and of moments said.")] = 10,
    output_format: Annotated[Literal["text", "json"], typer.Option("--format")] = "text",
    models_dir: ModelsDir = None,
    device: Device = None,
    config: Config = None,
) -> None:
    """Find moments in captioned videos, with no server."""
    options = load_settings(config, models_dir=models_dir, device=device).model_options()
    from seesay.cli.searching import search_files

    hits = search_files(query, [*map(from_home, files)], options, limit)
    for hit in hits:
        text = quoted(hit.text) if hit.kind == "said" else hit.text
        line = f"{hit.source}  {clock_time(hit.start_s)} - {clock_time(hit.end_s)}  {text}"
        typer.echo(hit.model_dump_json() if output_format == "json" else line)
    if not hits:
        typer.echo("Nothing fits.", err=True)
        raise typer.Exit(1)


@app.command()
def backup(
    file: Annotated[Path, typer.Argument(help="The tar archive to write.")],
    data_dir: DataDir = None,
    config: Config = None,
) -> None:
    """Save the data folder, also while the service runs. To restore it, unpack the archive into an empty folder."""
    from seesay.store.backup import write_backup

    file, folder = _writable(file, "FILE"), load_settings(config, data_dir=data_dir).data_dir
    write_backup(folder, file)
    typer.echo(f"{folder} is saved in {file}, with its passwords and admin token.")


@models_app.command()
def prepare(
    directory: Annotated[Path | None, typer.Argument(metavar="[DIR]", help="The models folder.")] = None,
    decoder: DecoderName = None,
    device: Device = None,
    vocabulary: Vocabulary = None,
    config: Config = None,
) -> None:
    """Fetch and prepare every model, into a folder that can be copied to an offline machine."""
    settings = load_settings(config, models_dir=directory, decoder=decoder, device=device, vocabulary=vocabulary)
    from seesay_models.models import prepare_for_gpu
    from seesay_models.speech.whisper import prepare_speech

    if settings.device == "cuda":
        prepare_for_gpu(settings.model_options())
        prepare_speech(settings.model_options(), on_gpu=True)
    else:
        _load_models(settings).whisper()
    typer.echo(f"The models are ready in {settings.models_dir}")


@models_app.command()
def check(
    models_dir: ModelsDir = None, decoder: DecoderName = None, device: Device = None, config: Config = None
) -> None:
    """Check the GPU's results against the CPU's, and measure how many streams one worker holds."""
    settings = load_settings(config, models_dir=models_dir, decoder=decoder, device=device)
    from seesay.cli.checking import check_models

    raise typer.Exit(not check_models(settings.model_options(), typer.echo))


@models_app.command()
def train_boundaries(
    output: Annotated[Path, typer.Option(help="The weights file to write.")],
    videos: Annotated[list[str] | None, typer.Argument(metavar="[VIDEO...]", help="Clips without cuts.")] = None,
    labels: Annotated[
        Path | None, typer.Option(help="Your videos and their events, as `seesay caption --format json` prints them.")
    ] = None,
    sequences: Annotated[int, typer.Option(min=1, help="How many splices to generate from clips.")] = 1200,
    steps: Annotated[int | None, typer.Option(min=20, show_default="200 on labels, 800 on clips")] = None,
    config: Config = None,
) -> None:
    """Tune the boundary model on your labelled footage, or train it anew on splices of unlabelled clips."""
    if bool(videos) == bool(labels):
        raise typer.BadParameter("give either --labels or clips")
    output = _writable(output, "--output")
    settings = load_settings(config)
    if labels:
        labelled = read_labels(from_home(labels))
        from seesay_models.boundaries.tuning import LabelledVideo, tune_weights

        footage = [LabelledVideo(partial(_pictures, source), events) for source, events in labelled]
        before, after = tune_weights(footage, output, settings.model_options(), steps or 200)
        typer.echo(
            f"Event F1 on this footage went from {before:.1f} to {after:.1f}. Expect less gain on other footage."
        )
    else:
        from seesay_models.boundaries.training import train_weights

        train_weights(map(_pictures, videos or []), output, settings.model_options(), sequences, steps or 800)
    typer.echo(f"To use these weights, set SEESAY_BOUNDARY_WEIGHTS to {output}")


@models_app.command()
def fit_verifier(
    labels: Annotated[Path, typer.Option(help="A line of JSON for each clip: its source, people and tag.")],
    output: Annotated[Path, typer.Option(help="The weights file to write.")],
    models_dir: ModelsDir = None,
    decoder: DecoderName = None,
    device: Device = None,
    config: Config = None,
) -> None:
    """Fit the weights that turn the models' scores into probabilities, for the models that are set."""
    output, clips = _writable(output, "--output"), read_claims(from_home(labels))
    settings = load_settings(config, models_dir=models_dir, decoder=decoder, device=device)
    from seesay_models.fitting import fit

    for line in fit.fit_verifier(_load_models(settings), clips, _pictures, output):
        typer.echo(line)
    typer.echo(f"To use these weights, set SEESAY_VERIFIER_WEIGHTS to {output}")


def _writable(file: Path, parameter: str) -> Path:
    file = from_home(file)
    if file.is_dir() or not os.access(file.parent, os.W_OK):
        raise typer.BadParameter(f"{file} cannot be written", param_hint=parameter)
    return file


def _pictures(source: str) -> Iterator["Picture"]:
    from seesay_models.picture import Picture

    with Video(source) as video:
        yield from (Picture(*frame) for frame in video.frames())


def _load_models(settings: Settings) -> "Models":
    from seesay_models.models import Models

    models = Models(settings.model_options())
    typer.echo("\n".join(models.placements()), err=True)
    return models


def _complain(error: Exception) -> None:
    typer.secho(f"Error: {error}", fg="red", err=True)


def main() -> None:
    logging.basicConfig(format="%(levelname)s: %(message)s")
    tidy_proxy_variables()
    try:
        app(prog_name="seesay")
    except (SetupError, ModelError, InputError) as error:
        _complain(error)
        sys.exit(1)

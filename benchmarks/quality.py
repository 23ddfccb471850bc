"""Scores events and captions beside the baselines, with the product's default settings."""

from contextlib import nullcontext
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.ablations import ABLATIONS
from benchmarks.baseline import MAX_NEW_TOKENS, QUESTION, Baseline
from benchmarks.cache import Answers, RememberingModels, digest
from benchmarks.caption_scores import report_captions
from benchmarks.event_scores import chunks, report_events
from benchmarks.fall_reports import Said, fall_reports
from benchmarks.footage import machine, parser_with_data, pixels_at
from benchmarks.generated import report_generated
from benchmarks.judging import Row, report_verdicts, write_for_review
from benchmarks.labels import Labelled, Sentence, annotated, labelled_set
from seesay_models.events import Captioned, Ended, Output, Started
from seesay_models.models import Models
from seesay_models.options import ModelOptions
from seesay_models.runtime.network import Runtime

PARTS = ("events", "captions", "falls", "judged", "generated")
STOCK_CHUNK_S = 10
STOCK_FALL_INTERVAL_S = 1.0
JUDGED_EVENTS = 100
MOST_SCENES = 12
STOCK = "Stock decoder"


class Contestants:
    """Seesay, Seesay without each stage, and the stock decoder. Each runs once a video."""

    def __init__(self, folder: Path, without: list[str]) -> None:
        runtime = Runtime.start(ModelOptions())
        self.remembering = RememberingModels(Models(ModelOptions(), runtime), Answers(folder / "cache"))
        self.methods = {"Seesay": nullcontext} | {
            f"No {stage.replace('-', ' ')}": ABLATIONS[stage] for stage in without
        }
        self.costs: dict[str, list[tuple[float, float]]] = {method: [] for method in self.methods}
        source = runtime.folder.source(self.remembering.models.decoder_name)
        self._baseline = cache(lambda: Baseline(source, runtime.hardware))
        self._outputs: dict[tuple[str, str], list[Output]] = {}

    def outputs(self, method: str, video: Labelled) -> list[Output]:
        if (method, video.video) not in self._outputs:
            self.remembering.answers.spent_s.clear()
            with self.methods[method]():
                self._outputs[method, video.video] = self.remembering.caption(video.video)
            self.costs[method].append((self.remembering.answers.spent_s.total(), video.duration_s))
        return self._outputs[method, video.video]

    def finals(self, method: str, video: Labelled) -> list[Ended]:
        return sorted(
            (end for end in self.outputs(method, video) if isinstance(end, Ended)), key=lambda end: end.number
        )

    def said(self, method: str, video: Labelled) -> Said:
        """A final caption is timed as late as it can have been written."""
        late_s = self.remembering.models.tracker_options.still_s
        return [
            (output.t_s if isinstance(output, Captioned) else min(output.end_s + late_s, video.duration_s), output.text)
            for output in self.outputs(method, video)
            if not isinstance(output, Started)
        ]

    def stock(self, video: Labelled, times_s: list[float]) -> list[str]:
        tag = (self.remembering.models.decoder_name, QUESTION, MAX_NEW_TOKENS)
        return [
            self.remembering.answers.get(
                "stock", digest(tag, pixels), lambda pixels=pixels: self._baseline().caption(pixels), self._baseline
            )
            for pixels in pixels_at(video.video, times_s)
        ]


def stock_chunks(video: Labelled, contestants: Contestants) -> list[Sentence]:
    spans = chunks(video.duration_s, STOCK_CHUNK_S)
    texts = contestants.stock(video, [sum(span) / 2 for span in spans])
    return [Sentence(*span, text) for span, text in zip(spans, texts, strict=True)]


def captions(videos: list[Labelled], contestants: Contestants) -> None:
    methods = {f"{STOCK} on {STOCK_CHUNK_S} s chunks": [stock_chunks(video, contestants) for video in videos]}
    for method in contestants.methods:
        runs = [contestants.finals(method, video) for video in videos]
        methods[method] = [[Sentence(end.start_s, end.end_s, end.text) for end in finals] for finals in runs]
    report_captions(videos, methods)


def falls(clips: list[Labelled], scenes: list[Labelled], contestants: Contestants) -> None:
    def stock_said(video: Labelled) -> Said:
        times_s = np.arange(0, video.duration_s, STOCK_FALL_INTERVAL_S).tolist()
        return list(zip(times_s, contestants.stock(video, times_s), strict=True))

    print("\n| Falls | Told in time | Slowest of those | Other videos with a report |\n| --- | --- | --- | --- |")
    print(f"| {STOCK}, every second, without the scenes | {fall_reports(clips, map(stock_said, clips))} |")
    for method in contestants.methods:
        runs = [contestants.said(method, video) for video in clips + scenes]
        print(f"| {method} | {fall_reports(clips + scenes, runs)} |", flush=True)


def judged(videos: list[Labelled], contestants: Contestants, folder: Path) -> None:
    """Events do not depend on captions, so every method captions the same ones. Stock gets the middle frame."""
    events = [(video, end) for video in videos for end in contestants.finals("Seesay", video)]
    rows = []
    for drawn in sorted(np.random.default_rng(0).permutation(len(events))[:JUDGED_EVENTS]):
        video, end = events[drawn]
        texts = {method: contestants.finals(method, video)[end.number].text for method in contestants.methods}
        texts[STOCK] = contestants.stock(video, [(end.start_s + end.end_s) / 2])[0]
        is_followed = any(other.start_s == end.end_s for other in contestants.finals("Seesay", video))
        rows.append(Row(video, end, texts, is_followed))
    report_verdicts(rows, write_for_review(rows, folder))
    print(f"Drawn from {len(events)} events. Read {folder / 'index.html'}; a judge starts at {folder / 'judge'}.")


def main() -> None:
    parser = parser_with_data(__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--without", nargs="*", choices=ABLATIONS, help="stages to switch off in turn; alone, all")
    parser.add_argument(
        "--annotations", type=Path, help="ActivityNet Captions or YouCook2 JSON; data is then its videos"
    )
    parser.add_argument("--output", type=Path, default=Path("benchmark-results"), help="for the cache and the page")
    arguments = parser.parse_args()
    if arguments.annotations:
        dense, clips, scenes = annotated(arguments.annotations, arguments.data), [], []
        if not dense:
            parser.error(f"none of the videos in {arguments.annotations} is under {arguments.data}")
    else:
        dense, clips, scenes = (labelled_set(arguments.data, name) for name in ("uca", "falls", "fixed-camera"))
    without = [] if arguments.without is None else arguments.without or list(ABLATIONS)
    contestants = Contestants(arguments.output, without)
    print(machine())
    if "events" in arguments.parts:
        report_events(dense, contestants.remembering)
    if "captions" in arguments.parts:
        captions(dense, contestants)
    if "falls" in arguments.parts and clips:
        falls(clips, scenes, contestants)
    if "judged" in arguments.parts:
        judged(dense + clips + scenes, contestants, arguments.output)
    if "generated" in arguments.parts:
        report_generated(
            [next(pixels_at(video.video, [0])) for video in dense[:MOST_SCENES]], contestants.remembering.models
        )
    for method, costs in contestants.costs.items():
        if costs:
            spent_s, video_s = np.sum(costs, 0)
            print(f"{method}: {spent_s / video_s:.2f} s in the models for a second of video, as first timed")


if __name__ == "__main__":
    main()

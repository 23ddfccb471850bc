"""Scores live events and captions beside the baselines, with the product's default settings."""

from pathlib import Path

import numpy as np

from benchmarks.quality.ablations import ABLATIONS
from benchmarks.quality.caption_scores import matched, report_captions
from benchmarks.quality.contestants import OURS, STOCK, Contestants
from benchmarks.quality.event_scores import chunks, report_events
from benchmarks.quality.judging import Row, report_verdicts, write_for_review
from benchmarks.rig.footage import HALVES, machine, parser_with_data, pixels_at
from benchmarks.rig.generated import report_generated
from benchmarks.rig.incident_reports import incident_reports
from benchmarks.rig.labels import Labelled, Sentence, annotated, labelled_set

PARTS = ("judged", "incidents", "events", "generated")
SETS = ("uca", "scenes", "falls", "fights")
# Where each incident is looked for. `uca` has fights and falls that its labels do not mark.
INCIDENT_SETS = {"fight": ("fights",), "fall": ("falls",), "fire": SETS}
STOCK_CHUNK_S = 10
JUDGED_EVENTS = 100
MOST_SCENES = 12


def captions(videos: list[Labelled], contestants: Contestants) -> None:
    def stock_chunks(video: Labelled) -> list[Sentence]:
        spans = chunks(video.duration_s, STOCK_CHUNK_S)
        texts = contestants.stock(video, [sum(span) / 2 for span in spans])
        return [Sentence(*span, text) for span, text in zip(spans, texts, strict=True)]

    methods = {f"{STOCK} on {STOCK_CHUNK_S} s chunks": [*map(stock_chunks, videos)]}
    methods |= {method: [contestants.finals(method, video) for video in videos] for method in contestants.methods}
    report_captions(videos, methods)


def incidents(data: Path, half: str, contestants: Contestants) -> None:
    print("\n| Incident | Method | Told | Slowest | Other videos with a report |" + "\n|" + " --- |" * 5)
    for incident, names in INCIDENT_SETS.items():
        videos = [video for name in names for video in labelled_set(data, name, half)]
        for method in contestants.methods:
            reports = incident_reports(incident, videos, [contestants.said(method, video) for video in videos])
            print(f"| {incident} | {method} | {reports} |", flush=True)


def judged(videos: list[Labelled], contestants: Contestants, folder: Path) -> None:
    """Of Seesay's events. Another method gives its own that overlaps most, and stock gets the middle frame."""
    events = [(video, end) for video in videos for end in contestants.ended(video)]
    rows = []
    for drawn in sorted(np.random.default_rng(0).permutation(len(events))[:JUDGED_EVENTS]):
        video, end = events[drawn]
        wanted = [Sentence(end.start_s, end.end_s, end.text)]
        texts = {method: matched(wanted, contestants.finals(method, video))[0] for method in contestants.methods}
        texts |= {OURS: end.text, STOCK: contestants.stock(video, [(end.start_s + end.end_s) / 2])[0]}
        is_followed = any(other.start_s == end.end_s for other in contestants.ended(video))
        rows.append(Row(video, end, texts, is_followed))
    report_verdicts(rows, write_for_review(rows, folder))
    print(f"Drawn from {len(events)} events. Read {folder / 'index.html'}; a judge starts at {folder / 'judge'}.")


def main() -> None:
    parser = parser_with_data(__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--half", choices=HALVES, default="test", help="whose captions and incidents are scored")
    parser.add_argument("--without", nargs="*", choices=ABLATIONS, help="stages to switch off in turn; alone, all")
    parser.add_argument(
        "--annotations", type=Path, help="ActivityNet Captions or YouCook2 JSON; data is then its videos"
    )
    parser.add_argument("--output", type=Path, default=Path("benchmark-results"), help="for the cache and the page")
    arguments = parser.parse_args()
    data, parts = arguments.data, arguments.parts
    dense = annotated(arguments.annotations, data) if arguments.annotations else labelled_set(data, "uca")
    if not dense:
        parser.error(f"none of the videos in {arguments.annotations} is under {data}")
    without = [] if arguments.without is None else arguments.without or list(ABLATIONS)
    contestants = Contestants(arguments.output, without)
    print(machine())
    if arguments.annotations:
        captions(dense, contestants)
    if "judged" in parts:
        halves = (video for name in SETS for video in labelled_set(data, name, arguments.half))
        judged(dense if arguments.annotations else list(halves), contestants, arguments.output / arguments.half)
    if "incidents" in parts and not arguments.annotations:
        incidents(data, arguments.half, contestants)
    if "events" in parts:
        report_events(dense, contestants)
    if "generated" in parts:
        scenes = [next(pixels_at(video.video, [0])) for video in dense[:MOST_SCENES]]
        report_generated(scenes, contestants.remembering.models)
    contestants.report_costs()


if __name__ == "__main__":
    main()

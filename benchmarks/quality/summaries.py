"""Scores recorded clips' summaries and captions, with the product's default settings."""

import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
from pycocoevalcap.cider.cider import Cider

from benchmarks.quality.caption_scores import tokenized
from benchmarks.quality.contestants import Contestants
from benchmarks.quality.intervals import paired_interval
from benchmarks.rig.footage import items_of, machine, parser_with_data
from benchmarks.rig.incident_reports import incident_reports
from benchmarks.rig.labels import Labelled, labelled_set
from seesay.clips.recorded import passages_of
from seesay_client.clips import SENTENCES
from seesay_client.video import Video
from seesay_models.clips.summary import Summarizer
from seesay_models.clips.told import Passage, Told
from seesay_models.models import Models
from seesay_models.options import ModelOptions
from seesay_models.scene.names import mention, word_for

HALVES = {"tuning": slice(0, 100), "test": slice(100, 200)}
MOMENTS_SCORED = 8
NAMING_REFERENCES = 3
WORDINGS: dict[str, Callable[[Told], str]] = {
    "Forward": lambda event: event.forward.text,
    "Backward": lambda event: event.backward.text,
    "Selected by entropy": lambda event: replace(event, selection="entropy").selected.text,
    "Selected by mean probability": lambda event: replace(event, selection="mean-probability").selected.text,
}


def captioned(path: str, models: Models) -> list[Passage]:
    with Video(path) as video:
        return passages_of(models, video, lambda _: None)


def events_of(passages: list[Passage]) -> list[Told]:
    return [event for passage in passages for event in passage.events]


def objects_in(text: str, names: frozenset[str]) -> set[str]:
    """A word that several of the detector's names share stands for one of them."""
    found = [(match, name) for name in sorted(names) if (match := mention(name, text.lower()))]
    found.sort(key=lambda entry: word_for(entry[1]) == entry[0][1])
    return set({match.start(): name for match, name in found}.values())


def object_counts(text: str, references: list[str], names: frozenset[str]) -> tuple[int, int, int, int]:
    """Agreed objects that the text names, and all of those; its objects that nobody names, and all of its own."""
    named = [name for reference in references for name in objects_in(reference, names)]
    agreed, ours = {name for name in named if named.count(name) >= NAMING_REFERENCES}, objects_in(text, names)
    return len(agreed & ours), len(agreed), len(ours.difference(named)), len(ours)


def _completeness(counts: list) -> float:
    return 100 * np.sum(counts, 0)[0] / max(1, np.sum(counts, 0)[1])


def _inconsistency(counts: list) -> float:
    return 100 * np.sum(counts, 0)[2] / max(1, np.sum(counts, 0)[3])


def summaries(items: list[dict], models: Models, contestants: Contestants, longer: list[str]) -> None:
    summarizer, runs, made = Summarizer(models), [], []
    started = time.perf_counter()
    for item in items:
        runs.append(captioned(item["video"], models))
        made.append({"short": summarizer.summarize(runs[-1], "short")})
    print(f"A second of video took {(time.perf_counter() - started) / sum(item['duration_s'] for item in items):.2f} s")
    for passages, lengths in zip(runs, made, strict=True):
        lengths |= {length: summarizer.summarize(passages, length, SENTENCES[length]) for length in longer}

    videos = [Labelled(item["id"], item["video"], item["duration_s"], []) for item in items]
    methods = {"Stock, middle frame": [contestants.stock(video, [video.duration_s / 2])[0] for video in videos]}
    for length in made[0]:
        methods[f"`{length}`"] = [lengths[length].text for lengths in made]
        methods[f"`{length}`, unrefined"] = [lengths[length].unrefined for lengths in made]
    flat = iter(tokenized([text for item in items for text in item["captions"]]).values())
    references = {number: [next(flat)[0] for _ in item["captions"]] for number, item in enumerate(items)}

    def cider(texts: list[str]) -> np.ndarray:
        return 100 * Cider().compute_score(references, tokenized(texts))[1]

    scores = {name: cider(texts) for name, texts in methods.items()}
    counts = {
        name: [
            object_counts(text, item["captions"], models.detector.names)
            for text, item in zip(texts, items, strict=True)
        ]
        for name, texts in methods.items()
    }
    print("\n| Summary | CIDEr | Completeness | Inconsistency |\n| --- | --- | --- | --- |")
    for name in methods:
        measured = scores[name].mean(), _completeness(counts[name]), _inconsistency(counts[name])
        print(f"| {name} | {' | '.join(f'{value:.1f}' for value in measured)} |")
    print(f"CIDEr's lead over stock: {paired_interval(np.mean, scores['`short`'], scores['Stock, middle frame'])}")
    for length in made[0]:
        pair = f"`{length}`", f"`{length}`, unrefined"
        measures = {
            "CIDEr": (np.mean, scores),
            "completeness": (_completeness, counts),
            "inconsistency": (_inconsistency, counts),
        }
        gains = (f"{name} {paired_interval(score, *map(table.get, pair))}" for name, (score, table) in measures.items())
        print(f"Refinement, {length}: {'; '.join(gains)}")

    def nearest(passages: list[Passage], t_s: float) -> Told:
        return min(events_of(passages), key=lambda event: max(event.start_s - t_s, t_s - event.end_s, 0))

    moments = [
        [nearest(passages, share * item["duration_s"]) for passages, item in zip(runs, items, strict=True)]
        for share in (np.arange(MOMENTS_SCORED) + 0.5) / MOMENTS_SCORED
    ]
    ways = {name: np.mean([cider([*map(text, events)]) for events in moments], 0) for name, text in WORDINGS.items()}
    either = (ways["Forward"] + ways["Backward"]) / 2
    print("\n| Events' captions | CIDEr | Lead over the mean of both ways (95%) |\n| --- | --- | --- |")
    for name, each in ways.items():
        print(f"| {name} | {each.mean():.1f} | {paired_interval(np.mean, each, either)} |", flush=True)
    for item, text in zip(items, methods["`short`"], strict=True):
        print(f"  {item['id']}  {text}")


def falls(data: Path, models: Models) -> None:
    clips, summarizer = labelled_set(data, "falls"), Summarizer(models)
    runs = [[(clip.duration_s, summarizer.summarize(captioned(clip.video, models), "short").text)] for clip in clips]
    told, _, others = incident_reports("fall", clips, runs).split(" | ")
    print(f"Falls in the short summary: {told}; in other clips, {others}")


def main() -> None:
    parser = parser_with_data(__doc__)
    parser.add_argument("--parts", nargs="+", choices=[*HALVES, "falls"], default=["test", "falls"])
    parser.add_argument("--clips", type=int, help="only this many of a half, from its start")
    parser.add_argument("--longer", nargs="+", choices=SENTENCES.keys() - {"short"}, default=[], help="lengths to add")
    parser.add_argument("--cached", action="store_true", help="reuse the models' answers, which voids the timing")
    parser.add_argument("--output", type=Path, default=Path("benchmark-results"), help="for the cache")
    arguments = parser.parse_args()
    contestants = Contestants(arguments.output, [])
    models = contestants.remembering.models if arguments.cached else Models(ModelOptions())
    print(machine())
    for part in arguments.parts:
        if part in HALVES:
            items = items_of(arguments.data, "msrvtt")[HALVES[part]][: arguments.clips]
            summaries(items, models, contestants, arguments.longer)
        else:
            falls(arguments.data, models)


if __name__ == "__main__":
    main()

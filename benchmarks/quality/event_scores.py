"""Event F1 of the live pipeline and of recorded clips, beside blind chunks and PySceneDetect."""

import itertools
from collections.abc import Sequence

import numpy as np
from scenedetect import AdaptiveDetector, detect

from benchmarks.quality.contestants import OURS, Contestants
from benchmarks.quality.intervals import paired_interval
from benchmarks.rig.footage import frames_of
from benchmarks.rig.labels import Labelled, times_of
from seesay_models.boundaries.scoring import event_f1, precision_and_recall
from seesay_models.boundaries.tracker import Interval
from seesay_models.clips.partition import PartitionOptions
from seesay_models.clips.proposals import passages
from seesay_models.clips.survey import FOLLOWING, survey
from seesay_models.picture import Picture

CHUNKS_S = (8, 9, 10, 11, 12)
SHUFFLES = 100
PARTITIONS = [PartitionOptions(*values) for values in itertools.product((8, 10, 12), (1, 1.5, 2, 2.5), (0.4, 0.5, 0.6))]


def chunks(duration_s: float, length_s: float) -> list[Interval]:
    return [(start_s, min(start_s + length_s, duration_s)) for start_s in np.arange(0, duration_s, length_s).tolist()]


def shuffled(events: list[Interval], duration_s: float, random: np.random.Generator) -> list[Interval]:
    """The same lengths in another order, with the same gaps and overlaps between them."""
    starts_s, ends_s = np.transpose(events)
    lengths_s = random.permutation(ends_s - starts_s)
    starts_s = np.cumsum([starts_s[0], *(lengths_s[:-1] + starts_s[1:] - ends_s[:-1])]).clip(0, duration_s - lengths_s)
    return list(zip(starts_s, starts_s + lengths_s, strict=True))


def leaving_each_out(settings: Sequence[np.ndarray]) -> np.ndarray:
    """Each video's scores under the setting that is best for all the others."""
    return np.array(
        [
            max(settings, key=lambda scores: event_f1(np.delete(scores, video, 0)))[video]
            for video in range(len(settings[0]))
        ]
    )


def report_events(videos: list[Labelled], contestants: Contestants) -> None:
    remembering, random = contestants.remembering, np.random.default_rng(0)

    def scored(video: Labelled) -> dict[str, np.ndarray]:
        """For each method, its precision and recall under each of its settings."""
        live = {method: times_of(contestants.finals(method, video)) for method in contestants.methods}
        scenes = detect(video.video, AdaptiveDetector(), start_in_scene=True)
        pictures = (Picture(*frame) for frame in frames_of(video.video))
        moments = list(survey(pictures, lambda: video.duration_s, remembering.models.lanes.frame_lane(FOLLOWING)))

        def recorded(settings: PartitionOptions) -> list[Interval]:
            found = passages(moments, lambda: video.duration_s, settings)
            return [(proposal.start_s, proposal.end_s) for proposals in found for proposal in proposals]

        methods = {
            "Blind chunks of 8 to 12 s, mean": [chunks(video.duration_s, length_s) for length_s in CHUNKS_S],
            "PySceneDetect": [[(start.seconds, end.seconds) for start, end in scenes]],
            "Recorded, default settings": [recorded(PartitionOptions())],
            "Recorded, settings chosen without the scored video": [*map(recorded, PARTITIONS)],
            **{f"Live, {method}": [events] for method, events in live.items()},
            "Live, lengths shuffled, mean": [shuffled(live[OURS], video.duration_s, random) for _ in range(SHUFFLES)],
        }
        labelled = times_of(video.sentences)
        return {name: np.array([precision_and_recall(run, labelled) for run in runs]) for name, runs in methods.items()}

    by_video, table = [scored(video) for video in videos], {}
    for name in by_video[0]:
        settings = np.stack([scores[name] for scores in by_video], 1)
        if "chosen" not in name:
            table[name] = settings.mean(0)
        elif len(videos) > 1:
            table[name] = leaving_each_out(list(settings))
    blind = next(iter(table.values()))
    print("\n| Events | F1 | Precision | Recall | Lead over blind chunks (95%) |\n| --- | --- | --- | --- | --- |")
    for name, scores in table.items():
        precision, recall = 100 * scores.mean(0)
        lead = "" if scores is blind else paired_interval(event_f1, scores, blind)
        print(f"| {name} | {event_f1(scores):.1f} | {precision:.0f} | {recall:.0f} | {lead} |", flush=True)

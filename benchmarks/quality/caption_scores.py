"""Captions against labelled sentences, through pycocoevalcap, which needs Java."""

import contextlib
import io
from collections.abc import Sequence

import numpy as np
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.meteor.meteor import Meteor
from pycocoevalcap.rouge.rouge import Rouge
from pycocoevalcap.tokenizer.ptbtokenizer import PTBTokenizer

from benchmarks.quality.intervals import paired_interval
from benchmarks.rig.labels import Labelled, Sentence, times_of
from seesay_models.boundaries.scoring import overlaps

MOST_CONSTANTS = 200


def matched(sentences: list[Sentence], events: list[Sentence]) -> list[str]:
    """For each sentence, the caption of the event that overlaps it most, or nothing."""
    table = overlaps(times_of(sentences), times_of(events))
    return [events[row.argmax()].text if row.any() else "" for row in table]


def tokenized(texts: Sequence[str]) -> dict[int, list[str]]:
    tokens = PTBTokenizer().tokenize({number: [{"caption": text or "."}] for number, text in enumerate(texts)})
    return {number: tokens.get(number, [""]) for number in range(len(texts))}


def best_constant(references: dict[int, list[str]], owners: np.ndarray) -> list[str]:
    """For each video, the other videos' sentence that does best when it is said of all their other events."""
    pool = np.random.default_rng(0).permutation(len(references))[:MOST_CONSTANTS]
    scores = np.array(
        [Cider().compute_score(references, dict.fromkeys(references, references[one]))[1] for one in pool]
    )
    scores[np.arange(len(pool)), pool] = 0
    best = {
        video: pool[np.where(owners[pool] == video, -1, scores[:, owners != video].sum(1)).argmax()]
        for video in set(owners)
    }
    return [references[best[video]][0] for video in owners]


def report_captions(videos: list[Labelled], methods: dict[str, list[list[Sentence]]]) -> None:
    """The first method is the baseline. Each has a list of events for each video."""
    references = tokenized([sentence.text for video in videos for sentence in video.sentences])
    owners = np.repeat(np.arange(len(videos)), [len(video.sentences) for video in videos])
    said = {
        name: [text for video, events in zip(videos, runs, strict=True) for text in matched(video.sentences, events)]
        for name, runs in methods.items()
    }
    if len(videos) > 1:
        said["The best constant sentence"] = best_constant(references, owners)
    meteor, baseline = Meteor(), None
    print(
        "\n| Captions | CIDEr | BLEU-4 | METEOR | ROUGE-L | CIDEr's lead (95%) |\n| --- | --- | --- | --- | --- | --- |"
    )
    for name, texts in said.items():
        captions = tokenized(texts)
        cider, each = Cider().compute_score(references, captions)
        with contextlib.redirect_stdout(io.StringIO()):
            bleu = Bleu(4).compute_score(references, captions)[0][3]
        others = [scorer.compute_score(references, captions)[0] for scorer in (meteor, Rouge())]
        by_video = [100 * each[owners == video] for video in range(len(videos))]
        lead = paired_interval(lambda parts: np.concatenate(parts).mean(), by_video, baseline) if baseline else ""
        baseline = baseline or by_video
        print(f"| {name} | {' | '.join(f'{100 * score:.1f}' for score in (cider, bleu, *others))} | {lead} |")

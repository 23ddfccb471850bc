"""The command line, with workers whose large networks take no time while the file that REPLACED_WHILE names exists.

The detector and the picture tower repeat what they said of a like picture. The decoder makes up a new phrase each time,
which fits the picture better than any shared one, so that the memory has all that it can take to learn.
"""

import itertools
import os
from collections.abc import Callable
from pathlib import Path
from unittest.mock import patch

import numpy as np

from seesay import cli
from seesay.ipc.links import Links
from seesay.workers.process import run_worker
from seesay_models.memory.bank import CAPACITY, STREAM_QUOTA, Entry, MemoryBank
from seesay_models.options import ModelOptions
from seesay_models.picture import Pixels, resize

MARK = "routine"
LETTERS = "bcdfghjklmnpqrstvw"


def _while_replaced(real: Callable, stand_in: Callable) -> Callable:
    flag = Path(os.environ["REPLACED_WHILE"])
    return lambda *arguments: (stand_in if flag.exists() else real)(*arguments)


def _remembering(network: Callable) -> Callable:
    answers: dict[tuple, object] = {}

    def recall(pixels: Pixels, *view: object) -> object:
        if (likeness := ((resize(pixels, 3, 3) // 48).tobytes(), *view)) not in answers:
            answers[likeness] = network(pixels, *view)
        return answers[likeness]

    return _while_replaced(network, recall)


def _fill(bank: MemoryBank) -> None:
    """As earlier streams would have, but for a first day's worth."""
    vector = bank.vectors_of("A person is standing.")[0]
    for number in range(CAPACITY - len(bank) - STREAM_QUOTA):
        bank.learn(f"earlier-{number // STREAM_QUOTA}", Entry("", f"a {MARK} {number}"), vector)


def _worker(links: Links, options: ModelOptions) -> None:
    from seesay_models.decoder.decoder import Answer, Phrase, Prompt
    from seesay_models.models import Models

    models, words = Models(options), map("".join, itertools.product(LETTERS, repeat=5))
    embedder, decoder = models.embedder, models.decoder
    embed_pictures, embed_phrases, detect, fitting = embedder.pictures, embedder.phrases, models.detector.detect, None
    embed_picture = _remembering(lambda pixels: embed_pictures([pixels])[0])
    detections = _remembering(lambda pixels, view: detect([(pixels, view)])[0])

    def picture(pixels: Pixels) -> np.ndarray:
        nonlocal fitting
        vector = embed_picture(pixels)
        fitting = models.bank.vectors_of(next(iter(models.bank.recall(vector).statements)).statement)
        fitting = fitting[np.argmax(fitting @ vector)] / embedder.logit_scale + 0.05 * vector
        return vector

    def phrase(text: str) -> np.ndarray:
        return embedder.logit_scale * fitting / np.linalg.norm(fitting) if MARK in text else embed_phrases([text])[0]

    def write(prompts: list[Prompt]) -> list[Answer]:
        return [Answer(Phrase(f"a person is testing a {MARK} {next(words)}", (0,), (-0.1,)), []) for _ in prompts]

    _fill(models.bank)
    models.detector.detect = lambda views: [list(detections(*view)) for view in views]
    embedder.pictures, embedder.phrases = (lambda asked: [*map(picture, asked)]), (lambda texts: [*map(phrase, texts)])
    decoder.encode = _while_replaced(decoder.encode, lambda views: [None] * len(views))
    decoder.write = _while_replaced(decoder.write, write)
    with patch("seesay_models.models.Models", lambda _: models):
        run_worker(links, options)


if __name__ == "__main__":
    # Time runs over a thousand times as fast, so retention cannot wait a minute.
    with patch("seesay.workers.local.run_worker", _worker), patch("seesay.history.retention.CHECK_S", 1):
        cli.main()

"""Whether the batched path agrees with the CPU's, and how many busy streams one worker holds."""

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import cv2
import numpy as np
import torch

from seesay_models.events import Analysed, Closed, Progress, Session
from seesay_models.live import LiveRunner, Report
from seesay_models.models import Models
from seesay_models.picture import Picture, Pixels
from seesay_models.runtime.stages import run_together

MIN_COSINE = 0.98
# In a token's log probability, on average. The CPU's int8 makes 0.07.
MAX_LOG_PROB_ERROR = 0.25
PHRASES = ("a man riding a bicycle", "a person sitting in a car", "an empty street")
FPS = 15
# Every stream opens with a cut, and all at once.
SETTLING_S = 3.0
MAX_DROPPED_SHARE = 0.01


class Agreement(NamedTuple):
    stage: str
    measure: str
    value: float
    is_met: bool


def agreements(models: Models, reference: Models, pictures: Sequence[Pixels]) -> list[Agreement]:
    """`models` take all the pictures in one batch, and `reference` one at a time."""

    def tokens(of: Models, pixels: Pixels) -> torch.Tensor:
        return of.decoder.new_patch_cache().encode(pixels).float().cpu()

    def boxes(of: Models, pixels: Pixels) -> torch.Tensor:
        """By how sure the reference is that they hold something. The empty ones may lie anywhere."""
        scores = reference.detector.stage(pixels)[0].softmax(-1)[:, :-1].amax(-1, keepdim=True)
        return (of.detector.stage(pixels)[1] * scores).flatten()

    def beliefs(of: Models, vector: np.ndarray) -> list[float]:
        found = of.bank.recall(vector).statements
        return [found.get(entry, 0.0) for entry in reference.bank.recall(vector).statements]

    stages: list[tuple[str, Callable[[Models, Any], Any], Sequence[Any]]] = [
        ("features", lambda of, pixels: of.extractor(pixels), pictures),
        ("detector", lambda of, pixels: of.detector.stage(pixels)[0], pictures),
        ("detector's boxes", boxes, pictures),
        ("memory", lambda of, pixels: of.embedder.picture(pixels), pictures),
        ("recall", beliefs, [reference.embedder.picture(pixels) for pixels in pictures]),
        ("phrases", lambda of, phrase: of.embedder.phrase(phrase), PHRASES),
        ("decoder's vision", tokens, pictures),
    ]
    found = []
    for name, run, inputs in stages:
        pairs = zip(together(partial(run, models), inputs), map(partial(run, reference), inputs), strict=True)
        cosine = float(np.min([_cosine(*pair) for pair in pairs]))
        found.append(Agreement(name, "least cosine", cosine, cosine >= MIN_COSINE))

    seen, errors = [tokens(reference, pixels) for pixels in pictures], []
    for picture, (own, drafts) in zip(
        seen, together(lambda one: models.decoder.write(one, PHRASES), seen), strict=True
    ):
        for phrase in (own, *drafts):
            tree, logits, _ = reference.decoder.draft_logits(picture, [phrase.tokens])
            expected = logits.log_softmax(-1)[tree.rows_of(phrase.tokens), list(phrase.tokens)]
            errors += (expected - torch.tensor(phrase.log_probs)).abs().tolist()
    error = float(np.mean(errors))
    return [
        *found,
        Agreement("decoder's language", "mean error in log probability", error, error <= MAX_LOG_PROB_ERROR),
    ]


def _cosine(first: Any, second: Any) -> float:
    return float(torch.cosine_similarity(torch.as_tensor(first), torch.as_tensor(second), -1).mean())


def together(run: Callable[[Any], Any], inputs: Sequence[Any]) -> list[Any]:
    return run_together(partial(run, one) for one in inputs)


@dataclass
class Played:
    analysed_share: float
    ages_s: list[float]
    """From a frame's being due to the end of each look or decoder run on it."""
    was_late: bool

    def is_held(self, most_age_s: float) -> bool:
        kept_up = self.analysed_share >= 1 - MAX_DROPPED_SHARE and not self.was_late
        return kept_up and bool(self.ages_s) and bool(np.percentile(self.ages_s, 95) <= most_age_s)


def play(models: Models, jpegs: Sequence[bytes], streams: int, length_s: float) -> Played:
    """In real time, each stream from another place in the pictures."""
    ages_s: list[float] = []
    reports: list[Progress] = []
    closed = threading.Semaphore(0)

    def note(session: Session, report: Report) -> None:
        if isinstance(report, Closed):
            closed.release()
        elif SETTLING_S <= (now_s := time.monotonic() - started) <= SETTLING_S + length_s:
            if isinstance(report, Analysed):
                ages_s.append(now_s - report.record.t_s)
            elif isinstance(report, Progress):
                reports.append(report)

    def film(number: int) -> None:
        session = Session(f"check-{number}")
        for frame in range(round((SETTLING_S + length_s) * FPS)):
            t_s = (frame + number / streams) / FPS
            time.sleep(max(0, started + t_s - time.monotonic()))
            jpeg = np.frombuffer(jpegs[(frame + number * len(jpegs) // streams) % len(jpegs)], np.uint8)
            runner.push(session, Picture(t_s, np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR_RGB), np.uint8)))
        runner.close(session)
        while not closed.acquire(timeout=1) and not running.done():
            pass

    runner, started = LiveRunner(models, note), time.monotonic()
    with ThreadPoolExecutor(streams + 1) as pool:
        running = pool.submit(runner.run)
        try:
            list(pool.map(film, range(streams)))
        finally:
            runner.stop()
        running.result()
    analysed, dropped = (sum(getattr(one, count) for one in reports) for count in ("analysed", "dropped"))
    return Played(analysed / max(1, analysed + dropped), ages_s, any(one.captions_late for one in reports))


def most_held(is_held: Callable[[int], bool], most: int) -> int:
    """Doubles the streams until they are not held, and then halves the gap to within an eighth."""
    held, failed = 0, most + 1
    while failed - held > max(1, held // 8):
        streams = min(most, max(1, 2 * held)) if failed > most else (held + failed) // 2
        held, failed = (streams, failed) if is_held(streams) else (held, streams)
    return held

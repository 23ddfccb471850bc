"""Whether a device's batched stages agree with the same models run one input at a time."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from seesay_models.decoder.decoder import Prompt
from seesay_models.decoder.patches import View
from seesay_models.decoder.smolvlm import SmolVlmDecoder
from seesay_models.models import Models
from seesay_models.picture import Pixels

MIN_COSINE = 0.98
# In a token's log probability, on average. The CPU's int8 makes 0.07.
MAX_LOG_PROB_ERROR = 0.25
PHRASES = ("a man riding a bicycle", "a person sitting in a car", "an empty street")


class Agreement(NamedTuple):
    stage: str
    measure: str
    value: float
    is_met: bool

    def __str__(self) -> str:
        return f"{self.stage:20}{self.measure} {self.value:.3f}: {'agrees' if self.is_met else 'DIFFERS'}"


def agreements(models: Models, reference: Models, pictures: Sequence[Pixels]) -> list[Agreement]:
    """`models` take all the pictures in one batch, and `reference` one at a time."""

    def detections(of: Models, batch: Sequence[Pixels]) -> list[torch.Tensor]:
        return [output.cpu() for output in of.detector.outputs(batch)]

    def boxes(of: Models, batch: Sequence[Pixels]) -> torch.Tensor:
        """By how sure the reference is that they hold something. The empty ones may lie anywhere."""
        scores = torch.cat([detections(reference, [one])[0] for one in batch]).softmax(-1)[..., :-1].amax(-1, True)
        return (detections(of, batch)[1] * scores).flatten(1)

    def tokens(of: Models, batch: Sequence[Pixels]) -> list[torch.Tensor]:
        return [one.float().cpu() for one in of.decoder.encode([View(None, x) for x in batch])]

    stages: list[tuple[str, Callable[[Models, Any], Any], Sequence[Any]]] = [
        ("detector", lambda of, batch: detections(of, batch)[0], pictures),
        ("detector's boxes", boxes, pictures),
        ("memory", lambda of, batch: of.embedder.pictures(batch), pictures),
        ("phrases", lambda of, batch: of.embedder.new_phrases(batch), PHRASES),
        *[("decoder's vision", tokens, pictures)] * (not models.describes_events),
    ]
    found, most = [], models.hardware.batch
    for name, run, inputs in stages:
        ours = [one for first in range(0, len(inputs), most) for one in run(models, inputs[first : first + most])]
        cosine = float(np.min([_cosine(own, run(reference, [one])[0]) for own, one in zip(ours, inputs, strict=True)]))
        found.append(Agreement(name, "least cosine", cosine, cosine >= MIN_COSINE))
    if not isinstance(reference.decoder, SmolVlmDecoder):  # any other is transformers' own, and may not fit a CPU
        return found

    seen, errors = tokens(reference, pictures), []
    for picture, (own, drafts) in zip(seen, models.decoder.write([Prompt(one, PHRASES) for one in seen]), strict=True):
        tree, logits = reference.decoder.draft_logits(picture, [phrase.tokens for phrase in (own, *drafts)])
        for phrase in (own, *drafts):
            expected = logits.log_softmax(-1)[tree.rows_of(phrase.tokens), list(phrase.tokens)]
            errors += (expected - torch.tensor(phrase.log_probs)).abs().tolist()
    error = float(np.mean(errors))
    return [
        *found,
        Agreement("decoder's language", "mean error in log probability", error, error <= MAX_LOG_PROB_ERROR),
    ]


def _cosine(first: Any, second: Any) -> float:
    return float(torch.cosine_similarity(torch.as_tensor(first), torch.as_tensor(second), -1).mean())

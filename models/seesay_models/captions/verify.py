"""Turns evidence into probabilities, with a few weights for each kind of claim. `make verifier` fits them."""

import json
import math
from pathlib import Path

WEIGHTS_FILE = Path(__file__).with_name("verifier.json")
WEIGHTS: dict[str, dict[str, float]] = json.loads(WEIGHTS_FILE.read_text())


def probability(kind: str, **features: float) -> float:
    """A concept that has no weights of its own shares those of all concepts."""
    logit = 0.0
    for name, weight in (WEIGHTS.get(kind) or WEIGHTS["concept"]).items():
        logit += weight if name == "bias" else weight * features[name]
    return 0.5 + 0.5 * math.tanh(logit / 2)

"""Turns evidence into probabilities, with a few weights for each kind of claim. `make verifier` fits them."""

import json
from pathlib import Path

from scipy.special import expit

WEIGHTS_FILE = Path(__file__).with_name("verifier.json")
WEIGHTS: dict[str, dict[str, float]] = json.loads(WEIGHTS_FILE.read_text())


def probability(kind: str, **features: float) -> float:
    """A concept that has no weights of its own shares those of all concepts."""
    weights = WEIGHTS.get(kind, WEIGHTS["concept"])
    return float(expit(sum(weight * (1 if name == "bias" else features[name]) for name, weight in weights.items())))

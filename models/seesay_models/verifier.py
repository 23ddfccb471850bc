"""Turns evidence into probabilities, with a few weights for each kind of claim."""

import json
import math
from pathlib import Path

from pydantic import FiniteFloat, TypeAdapter, ValidationError

from seesay_models.errors import ModelError

Weights = dict[str, dict[str, FiniteFloat]]

SHIPPED_WEIGHTS = Path(__file__).with_name("verifier.json")
WEIGHTS: Weights = json.loads(SHIPPED_WEIGHTS.read_text())
"""Those of this process."""


def use_weights(path: Path | None) -> None:
    try:
        weights = TypeAdapter(Weights).validate_json((path or SHIPPED_WEIGHTS).read_bytes())
    except OSError as error:
        raise ModelError(f"{path} cannot be read: {error.strerror}.") from None
    except ValidationError:
        weights = {}
    if {kind: {*own} for kind, own in weights.items()} != {kind: {*own} for kind, own in WEIGHTS.items()}:
        raise ModelError(f"{path} does not hold the verifier's weights, as `seesay models fit-verifier` writes them.")
    WEIGHTS.update(weights)


def probability(kind: str, **features: float) -> float:
    """A concept that has no weights of its own shares those of all concepts."""
    logit = 0.0
    for name, weight in (WEIGHTS.get(kind) or WEIGHTS["concept"]).items():
        logit += weight if name == "bias" else weight * features[name]
    return 0.5 + 0.5 * math.tanh(logit / 2)

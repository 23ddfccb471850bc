"""The pipeline's facts, as the fields of a message."""

from typing import Any

from seesay_models.records import Facts

BOX_DIGITS = 4


def fields_of(facts: Facts) -> dict[str, Any]:
    return {
        "tags": [{"name": name, "score": score} for name, score in facts.tags.items()],
        "objects": [
            vars(one) | {"box": {side: round(float(share), BOX_DIGITS) for side, share in one.box._asdict().items()}}
            for one in facts.objects
        ],
        "counts": facts.counts,
    }

"""What the pipeline saw, as messages and the store take it."""

from dataclasses import dataclass
from typing import Any

from seesay_client.clips import TimedCaption
from seesay_models.records import Facts, FrameRecord

BOX_DIGITS = 4


@dataclass(frozen=True)
class SeenInClip:
    caption: TimedCaption
    records: list[FrameRecord]


def fields_of(facts: Facts) -> dict[str, Any]:
    return {
        "tags": [{"name": name, "score": score} for name, score in facts.tags.items()],
        "objects": [
            vars(one) | {"box": {side: round(float(share), BOX_DIGITS) for side, share in one.box._asdict().items()}}
            for one in facts.objects
        ],
        "counts": facts.counts,
    }

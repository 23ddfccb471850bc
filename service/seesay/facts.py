"""What the pipeline saw, as messages and the store take it."""

from dataclasses import dataclass
from typing import Any

from seesay_client.clips import TimedCaption, VideoResult
from seesay_models.captions.briefing import Briefing
from seesay_models.records import Facts, FrameRecord

BOX_DIGITS = 4


@dataclass
class SeenInClip:
    caption: TimedCaption
    records: list[FrameRecord]
    topic: str = ""
    briefing: Briefing | None = None
    """For a larger model's server, if there is one."""


@dataclass(frozen=True)
class CaptionedVideo:
    result: VideoResult
    seen: list[SeenInClip]
    """Every event. Those that the result lists share their captions with it."""
    lacks_speech: bool = False
    """Its model could not be run, so another try may do better."""


def fields_of(facts: Facts) -> dict[str, Any]:
    return {
        "tags": [{"name": name, "score": score} for name, score in facts.tags.items()],
        "objects": [
            vars(one) | {"box": {side: round(float(share), BOX_DIGITS) for side, share in one.box._asdict().items()}}
            for one in facts.objects
        ],
        "counts": facts.counts,
    }

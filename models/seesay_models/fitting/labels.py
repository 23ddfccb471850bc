"""What is known of a clip that the verifier is fitted on. Light to import."""

import math
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, NonNegativeFloat, NonNegativeInt, model_validator

Doing = Literal[
    "scene",
    "standing",
    "sitting",
    "lying",
    "down",
    "walking",
    "running",
    "stairs",
    "cycling",
    "motorcycling",
    "fighting",
]


class ClipLabels(BaseModel):
    model_config = ConfigDict(extra="forbid")

    people: NonNegativeInt
    """About how many are in view."""
    tag: Doing
    """What they mainly do."""
    group: str | None = None
    """Clips of one camera or source video share one, and are left out together when a fit is scored."""
    mixed: bool = False
    """Whether some travel and some do not."""
    until_s: NonNegativeFloat = math.inf
    landed_s: NonNegativeFloat = math.inf
    ends: Literal["down", "lying"] | None = None
    """Of a fall: until when `tag` holds, when they have landed, and whether on the floor or on a bed."""

    @model_validator(mode="after")
    def _fall_is_whole(self) -> Self:
        if len({self.until_s < math.inf, self.landed_s < math.inf, self.ends is not None}) > 1:
            raise ValueError("A fall has all of until_s, landed_s and ends.")
        return self

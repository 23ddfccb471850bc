"""What one analysed frame shows of one event. It claims nothing."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from seesay_models.memory.bank import Recall
from seesay_models.memory.concepts import CONCEPTS, Place
from seesay_models.picture import Region
from seesay_models.records import Vector
from seesay_models.scene.tracks import Track
from seesay_models.zones import Zone

# What happens to a scene, and not to someone in it.
HAZARDS = [name for name, concept in CONCEPTS.items() if concept.says and not concept.subject]

Result = TypeVar("Result")


class Thing(NamedTuple):
    name: str
    is_new: bool
    probability: float


@dataclass(frozen=True, eq=False)
class Evidence:
    t_s: float
    tracks: list[Track]
    view: Region
    recall: Recall
    whole: Vector
    scores: dict[str, float]
    place: tuple[Place, float]
    zones: tuple[Zone, ...] = ()
    suddenness: float = 0.0
    """From 0 to 3: how much it looks as if someone has just gone down."""
    unexplained: float = 0.0
    """The share of the event's motion that is on no figure."""
    camera_moves: bool = False
    at_rest: bool = False
    is_alone: bool = True
    is_new_view: bool = False
    thing: Thing | None = None
    earlier_kinds: frozenset[str] | None = None
    """Those that were in view at the scene's last analysis, if it had one."""
    jpeg: bytes = field(default=b"", repr=False)
    is_edit: bool = False
    """Whether its scene began with a cut."""
    close_view: bytes = field(default=b"", repr=False)
    memo: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)

    def once(self, key: Hashable, work: Callable[..., Result], *arguments: Any) -> Result:
        """Keeps what is worked out from it, since each later caption of its event reads it again."""
        if key not in self.memo:
            self.memo[key] = work(*arguments)
        return self.memo[key]

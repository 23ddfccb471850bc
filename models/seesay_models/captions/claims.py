"""A claim is one statement that can be checked. Sentences are made from claims, last."""

from dataclasses import dataclass

from seesay_models.memory.concepts import Rank


@dataclass(frozen=True)
class Claim:
    tag: str
    probability: float
    rank: Rank
    t_s: float
    """Of the frame that shows it best."""
    kind: str = ""
    """Of its subject: person, vehicle or animal. Empty if it has none."""
    noun: str = ""
    count: int = 1
    action: str = ""
    """Such as "walking" or, of a change, "fell". Without a subject, the whole clause."""
    place: str = ""
    share: float = 0.0
    """Of the event's motion, that its subject accounts for."""
    is_over: bool = False
    sentence: str = ""
    """The decoder's or a site's own wording."""

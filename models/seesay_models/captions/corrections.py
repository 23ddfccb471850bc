"""People's corrections: each is pinned to its stream, and words the events that are like the one it was made on."""

from collections.abc import Sequence
from dataclasses import dataclass

from seesay_models.captions.queries import tells_of
from seesay_models.memory.concepts import CONCEPTS, Rank
from seesay_models.records import Vector
from seesay_models.text.phrases import SUBJECT_NOUNS, subject_of, verb_of
from seesay_models.text.words import RESTING_PLACES, key_words

# Cosines between events' mean vectors. On one camera, a walk and a fall can reach 0.98, so their topics must agree too.
SAME_TOPIC_COSINE, COMPATIBLE_TOPIC_COSINE = 0.9, 0.96
# A newer correction replaces an older one unless it fits worse by this much.
AS_CLOSE = 0.01
# Nobody does two of these at once.
EXCLUSIVE_TAGS = frozenset(
    {"standing", "walking", "driving", "parked", "parking", "arriving", "leaving"}
    | {name for name, concept in CONCEPTS.items() if concept.rank == Rank.POSTURE or concept.needs}
)
ON_THE_FLOOR = frozenset({"fall", "down"})


@dataclass(frozen=True, eq=False)
class Likeness:
    """What events are compared by."""

    vector: Vector
    topic: str
    incidents: frozenset[str] = frozenset()


@dataclass(frozen=True, eq=False)
class Correction:
    text: str
    made_on: Likeness

    @classmethod
    def of(cls, text: str, made_on: Likeness) -> "Correction":
        """A nap that Seesay took for a fall is remembered as the nap that it was, or it would hide real falls."""
        is_resting = key_words(text) & RESTING_PLACES and not tells_of(text, ON_THE_FLOOR)
        is_mistaken = is_resting and frozenset() < made_on.incidents <= ON_THE_FLOOR
        return cls(text, Likeness(made_on.vector, "person lying") if is_mistaken else made_on)


def correction_for(corrections: Sequence[Correction], event: Likeness, *, is_final: bool) -> Correction | None:
    """The corrections come oldest first."""
    fitting = [
        (cosine, one)
        for one in corrections
        if (cosine := float(one.made_on.vector @ event.vector)) >= _least_cosine(one.made_on, event, is_final)
    ]
    closest = max((cosine for cosine, _ in fitting), default=0)
    return next((one for cosine, one in reversed(fitting) if cosine >= closest - AS_CLOSE), None)


def is_like(earlier: Likeness, event: Likeness) -> bool:
    """Of two events that have ended."""
    return float(earlier.vector @ event.vector) >= _least_cosine(earlier, event, is_final=True)


def _least_cosine(made_on: Likeness, event: Likeness, is_final: bool) -> float:
    """While an event goes on, its topic may yet change, so it has to be the same."""
    (who, tag), (other, other_tag) = _who_and_tag(made_on.topic), _who_and_tag(event.topic)
    if who != other or not event.incidents <= made_on.incidents:
        return float("inf")
    if tag == other_tag:
        return SAME_TOPIC_COSINE
    is_compatible = is_final and not made_on.incidents and not {tag, other_tag} <= EXCLUSIVE_TAGS
    return COMPATIBLE_TOPIC_COSINE if is_compatible else float("inf")


def _who_and_tag(topic: str) -> tuple[str, str]:
    """The topic of a site's own sentence is its whole phrase."""
    who, _, tag = topic.partition(" ")
    if who not in SUBJECT_NOUNS and " " in tag:
        who, tag = (subject, verb_of(topic)) if (subject := subject_of(topic)) else ("scene", "")
    return "person" if who == "hand" else who, tag

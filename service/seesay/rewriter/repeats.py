"""Which of one camera's or clip's events are worth the larger model's time, and how urgently."""

from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import dataclass

from seesay.rewriter.turns import Urgency
from seesay_models.captions.corrections import Likeness, is_like
from seesay_models.captions.description import Description
from seesay_models.memory.incidents import INCIDENTS, incidents_in
from seesay_models.records import Facts, FrameRecord, mean_vector

MOST_REMEMBERED = 64
# Of a camera's events.
UNUSUAL_SHARE = 0.2


@dataclass(frozen=True, eq=False)
class Candidate:
    t_s: float
    likeness: Likeness
    may_be_incident: bool

    @classmethod
    def of(cls, t_s: float, records: Sequence[FrameRecord], topic: str, facts: Facts) -> "Candidate":
        """An incident that is too unlikely to be told is among the claims still."""
        incidents, claims = incidents_in(topic, facts.tags), {claim for one in records for claim in one.claims}
        is_suspect = any(INCIDENTS.keys() & said.tags for claim in claims if (said := Description.of(claim)))
        return cls(t_s, Likeness(mean_vector(records), topic, incidents), bool(incidents) or is_suspect)


class Repeats:
    def __init__(self, within_s: float) -> None:
        self._within_s, self._topics = within_s, Counter[str]()
        self._sent: deque[Candidate] = deque(maxlen=MOST_REMEMBERED)

    def urgency(self, event: Candidate) -> Urgency | None:
        """None for a repeat. Any other is taken to be sent."""
        is_unusual = self._topics[event.likeness.topic] <= UNUSUAL_SHARE * self._topics.total()
        self._topics[event.likeness.topic] += 1
        recent = (one.likeness for one in self._sent if abs(event.t_s - one.t_s) < self._within_s)
        if not event.may_be_incident and any(is_like(one, event.likeness) for one in recent):
            return None
        self._sent.append(event)
        return Urgency.INCIDENT if event.may_be_incident else Urgency.UNUSUAL if is_unusual else Urgency.USUAL

    def note_unanswered(self, event: Candidate) -> None:
        if event in self._sent:
            self._sent.remove(event)

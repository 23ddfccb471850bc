"""How sure it is that a sight or a caption shows what a plain phrase describes."""

from dataclasses import dataclass
from functools import lru_cache

from scipy.special import expit

from seesay_models.phrases import CACHED_PHRASES, verb_of
from seesay_models.sights import Sight, Vector
from seesay_models.words import as_phrase, implied_words, key_words, subject_in

# One threshold serves every phrase. Scored by benchmarks/alerts.py.
THRESHOLD = 0.5
# A phrase that the memory lacks is as likely as not when it fits this much better than anything in the memory.
EVEN_MARGIN = 1.0


@dataclass(frozen=True, eq=False)
class Watchword:
    phrase: str
    vector: Vector | None
    """Without one, only words are compared."""

    def in_sight(self, sight: Sight) -> float:
        believed = sum(chance for phrase, chance in sight.beliefs.items() if says(phrase, self.phrase))
        return min(1.0, max(believed, self.in_caption(sight.phrase, sight.confidence), self._by_fit(sight)))

    def in_caption(self, text: str, confidence: float) -> float:
        return confidence * says(text, self.phrase)

    def _by_fit(self, sight: Sight) -> float:
        """A phrase gains from naming the right place, so whoever it is about has to be there too."""
        if self.vector is None:
            return 0.0
        subject = subject_in(self.phrase)
        present = sum(chance for phrase, chance in sight.beliefs.items() if subject in implied_words(phrase))
        return float(expit(sight.margin(self.vector) - EVEN_MARGIN)) * (present if subject else 1)


@lru_cache(8 * CACHED_PHRASES)
def says(text: str, phrase: str) -> bool:
    """A dog that lies near a person is no person lying."""
    if not text or not key_words(phrase) or not key_words(phrase) <= implied_words(text):
        return False
    subjects = {subject_in(text), subject_in(phrase)} - {None}
    return len(subjects) < 2 or not verb_of(as_phrase(phrase))

"""How sure it is that a frame shows what a rule's plain phrase describes."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from seesay_models.memory.concepts import CONCEPTS, EVEN_AT, PLACES, THINGS, lead
from seesay_models.memory.incidents import INCIDENTS
from seesay_models.records import FrameRecord, Vector
from seesay_models.text.phrases import CACHED_PHRASES, as_sentence, is_plural, sentence_of, verb_of, with_article
from seesay_models.text.words import as_phrase, implied_words, key_words, subject_in
from seesay_models.verifier import probability

# Each is one word to a rule: a fire hydrant is no fire, and a car park no car.
COMPOUNDS = re.compile(
    r"\b(fire (hydrant|exit|door|escape|extinguisher|engine|truck|station|alarm|pit)|smoke (alarm|detector)|smoking"
    r"|car park|parking lot|hot dog|teddy bear)(?=s?\b)",
    re.IGNORECASE,
)
# A claim with one of these verbs is a sentence already. If it is of a change, its tag follows.
WHOLE_CLAUSE = re.compile(
    r"(.*? (is|has|fell|came|left|stopped|drove|got|put|took)\b.*?)"
    r"( (arriving|leaving|parking|getting in|getting out|thing left|thing taken))?"
)


@lru_cache(CACHED_PHRASES)
def _joined(text: str) -> str:
    return COMPOUNDS.sub(lambda found: f"x{found[0].lower().replace('parking lot', 'car park').replace(' ', '')}", text)


def _words(text: str) -> frozenset[str]:
    return key_words(_joined(text))


class Paraphrase(NamedTuple):
    """A claim with the first words is also found by the others."""

    first: frozenset[str]
    others: frozenset[str]
    unless: frozenset[str] = frozenset()

    @classmethod
    def of(cls, first: str, others: str, unless: str = "") -> "Paraphrase":
        return cls(_words(first), _words(others), _words(unless))


ACTIONS = [
    *(
        Paraphrase.of(concept.says, f"{name} {concept.words}", "floor" * (name == "lying"))
        for name, concept in CONCEPTS.items()
        if concept.says
    ),
    Paraphrase.of("arriving", "pulls approaches appears turns"),
    Paraphrase.of("left", "leaves goes departs exits away off"),
    Paraphrase.of("drove off", "leaves left goes departs exits away"),
    Paraphrase.of("stopped", "parks pulls"),
    Paraphrase.of("got", "gets"),
    Paraphrase.of("fell", "slips trips lying floor"),
    Paraphrase.of("truck", "van lorry"),
    Paraphrase.of("vehicle", "car"),
    Paraphrase.of("walking", "pedestrian moving"),
    Paraphrase.of("driving", "moving traffic"),
]
# These hold only if the rule names the thing, since whoever leaves a box need not leave.
HANDLINGS = [
    *(Paraphrase.of(verb, "left leaves drops") for verb in ("put", "appeared")),
    *(Paraphrase.of(verb, "takes taken picks removes") for verb in ("took", "gone")),
]
HANDLED = _words(" ".join(THINGS))
SETTINGS = [
    Paraphrase.of(place.at, " ".join(place.shows)) for place in PLACES if place.at and "or" not in place.at.split()
]
ANYWHERE = _words(" ".join(["house home building something", *(name for place in PLACES for name in place.shows)]))
ANYWHERE -= _words("car bus train ground parking")
HAZARDS = [_words(concept.says) for concept in INCIDENTS.values() if not concept.subject]
PLACELESS = [
    _words(text) for text in (*(one.says for one in INCIDENTS.values()), "came", "left", "stopped", "drove off")
]


class Match(NamedTuple):
    score: float
    text: str
    """What was seen that fits."""


@dataclass(frozen=True, eq=False)
class RuleQuery:
    phrase: str
    vectors: tuple[Vector, Vector] | None = None
    """Of the phrase, and of the same without its action. Without them, only claims are compared."""

    def in_frame(self, record: FrameRecord) -> Match:
        fitting = ((chance, one) for one, chance in record.claims.items() if says(_clause(one) or one, self.phrase))
        chance, claim = max(fitting, default=(0, ""))
        if (fit := self._by_fit(record)) > chance or not claim:
            return Match(fit, f"The picture fits “{self.phrase}”.")
        return Match(chance, record.caption if says(record.caption, self.phrase) else _as_sentence(claim))

    def in_words(self, text: str, confidence: float) -> Match:
        """For a wording that comes without its claims: a person's, or a final caption."""
        clauses = [text] if " while " in self.phrase else text.split(" while ")
        return Match(confidence * any(says(clause, self.phrase) for clause in clauses), text)

    def in_claims(self, claims: Iterable[str], chance: float, text: str) -> Match:
        return Match(chance * any(says(claim, self.phrase) for claim in claims), text)

    def _by_fit(self, record: FrameRecord) -> float:
        """A phrase is a concept like any other, unless the memory has that concept already, with its lookalikes."""
        if self.vectors is None or _is_known(self.phrase):
            return 0.0
        subject = subject_in(self.phrase)
        present = max((chance for one, chance in record.claims.items() if subject in implied_words(one)), default=0)
        score = lead(record.vector, self.vectors[0], self.vectors[1:], record.best_logit) - EVEN_AT
        return min(probability("concept", score=score), present if subject else 1)


@lru_cache(CACHED_PHRASES)
def concepts_in(text: str) -> list[str]:
    """Those that it names."""
    words = _words(text)
    return [
        name
        for name, concept in CONCEPTS.items()
        if concept.says and (key_words(concept.says) <= words or (not concept.subject and name in words))
    ]


def tells_of(text: str, incidents: Iterable[str]) -> bool:
    """Whether a wording from outside, in English, names them all."""
    return all(says(text, INCIDENTS[name].says if INCIDENTS[name].subject else name) for name in incidents)


def _clause(claim: str) -> str | None:
    return found[1] if (found := WHOLE_CLAUSE.fullmatch(claim)) else None


def _as_sentence(claim: str) -> str:
    if clause := _clause(claim):
        return as_sentence(clause)
    is_bare_noun = len(claim.split()) <= 2 and not is_plural(claim) and not re.match("an? ", claim)
    return sentence_of(with_article(claim) if is_bare_noun else claim)


def _action_words(phrase: str) -> frozenset[str]:
    return _words(phrase) - ANYWHERE - _words("person car vehicle")


@lru_cache(CACHED_PHRASES)
def _is_known(phrase: str) -> bool:
    words = _action_words(phrase)
    return bool(words) and any(words <= first | others for first, others, _ in ACTIONS)


@lru_cache(8 * CACHED_PHRASES)
def says(text: str, phrase: str) -> bool:
    """A dog that lies near a person is no person lying. An incident or a change is one wherever the phrase puts it."""
    wanted, said = _words(phrase), implied_words(_joined(text)) if text else frozenset[str]()
    paraphrases = ACTIONS + SETTINGS + HANDLINGS * bool(wanted & HANDLED)
    words = said.union(*(others for first, others, unless in paraphrases if first <= said and not unless & said))
    if _action_words(phrase) and any(action <= said for action in PLACELESS):
        wanted = _action_words(phrase) if any(hazard <= said for hazard in HAZARDS) else wanted - ANYWHERE
    if not wanted or not wanted <= words:
        return False
    subjects = {subject_in(text), subject_in(phrase)} - {None}
    return len(subjects) < 2 or not verb_of(as_phrase(phrase))

"""What a larger model claims. It sees more than the other sources, so its wording is kept whole."""

import itertools
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import Self

from seesay_models.captions.queries import COMPOUNDS, concepts_in, tells_of
from seesay_models.memory.concepts import CONCEPTS
from seesay_models.memory.incidents import INCIDENT_SENTENCES, INCIDENT_TOPICS, INCIDENTS
from seesay_models.text.phrases import SUBJECT_NOUNS, as_sentence, phrase_of, verb_of
from seesay_models.text.words import NEGATION, RESTING_PLACES, key_words

# A model gives no probability. This is the one that its claims get, unless the other sources give them more.
BELIEVED = 0.8
MAX_CHARACTERS, MOST_TAGS = 500, 6
TRACKED_TAGS = ("walking", "standing", "driving")
INCIDENT_WORDS = {
    "fall": r"f[ae]ll(s|ing|en)?(?! asleep)|collaps\w+|toppl\w+|tumbl\w+|(slip|trip)(s|ped|ping) (and|on|over)",
    "down": r"(lying|lies|lay|laying) (\w+ ){0,4}(on|in) the (\w+ )?(floor|ground|road|street|pavement|sidewalk)",
    "fighting": r"(fight|assault|attack|brawl)(s|ed|ing)?|fought|punch(es|ed|ing)|(scuffl|grappl|wrestl)(e[sd]?|ing)",
    "fire": r"fires?(?! (an?|the|his|her|their|at)\b)|flames?|burn(s|ing)|a?blaze",
    "smoke": r"smoke",
}
SUBJECT = re.compile("|".join(rf"\b(?P<{kind}>{nouns})s?\b(?!')" for kind, nouns in SUBJECT_NOUNS.items()))
CLAUSE_END = re.compile(
    r"[.;!?] | (?:while|as|before|after|until) |,? and (?=(?:an?|the|two|another|others?|one) )|, (?=who )"
)


@dataclass(frozen=True)
class Description:
    text: str
    claims: tuple[str, ...]
    """One for each clause, as rules read them."""
    tags: tuple[str, ...]
    """Incidents first."""

    @classmethod
    def of(cls, answer: str, sentences: int = 1) -> Self | None:
        """Of an answer in English. None if it is no short text."""
        if not (text := tidied(answer)) or len(text) > sentences * MAX_CHARACTERS:
            return None
        clauses = list(_clauses(text))
        tags = sorted((tag for clause in clauses for tag in _tags(*clause)), key=lambda tag: tag not in INCIDENTS)
        claims = [clause for _, clause in clauses]
        claims += [phrase_of(INCIDENT_SENTENCES[tag]) for tag in tags if tag in INCIDENTS]
        return cls(text, tuple(dict.fromkeys(claims)), tuple(dict.fromkeys(tags))[:MOST_TAGS])

    def tells(self, incidents: Iterable[str]) -> bool:
        return all(name in self.tags or any(tells_of(one, [name]) for one in self.claims) for name in incidents)

    def tags_beside(self, own: dict[str, float]) -> dict[str, float]:
        """Seesay's own tags give way, but for its incidents."""
        tags = {tag: max(BELIEVED, own.get(tag, 0)) for tag in self.tags}
        return tags | {tag: score for tag, score in own.items() if tag not in tags and (tag in INCIDENTS or not tags)}

    def topic_beyond(self, incidents: Collection[str]) -> str | None:
        """That of its first incident, if Seesay itself has found none."""
        topics = (topic for tag in self.tags for topic, name in INCIDENT_TOPICS.items() if name == tag)
        return None if incidents else next(topics, None)


def without_thinking(answer: str) -> str:
    return re.sub(r"^.*</think>|<think>.*", "", answer, flags=re.DOTALL).encode(errors="replace").decode().strip()


def tidied(answer: str) -> str:
    """On one line, without thinking aloud, control characters, or the marks that chat models put around a sentence."""
    text = " ".join(re.sub(r"[\x00-\x1f\x7f]", " ", without_thinking(answer).replace("**", "")).split())
    text = quoted[1].strip() if (quoted := re.fullmatch(r'["“]([^"“”]*)["”]', text)) else text
    if not any(map(str.isalpha, text)):
        return ""
    return as_sentence(text) if text[-1:].isalnum() and text.isascii() else text


def _clauses(text: str) -> Iterator[tuple[str | None, str]]:
    """Each with the kind of its subject, and from that subject on. What is denied is left out."""
    said = re.sub(f"({NEGATION.pattern})[^,.;]*", "", text.lower())
    said = re.sub(r"\b(fight|attack)\w* (?=(an?|the) (\w+ )?(fire|blaze|flames))", "tackling ", said)
    for clause in CLAUSE_END.split(said):
        clause = re.sub(r"^who\b|\b(someone|somebody|he|she|they)\b", "a person", clause).strip(" .,")
        if found := SUBJECT.search(clause):
            # In "smoke fills a room with two men in it", the subject is not the only thing that is told of.
            yield from [(None, clause)] * (len(clause[: found.start()].split()) > 1)
            yield found.lastgroup, f"a {clause[found.start() :]}"
        elif clause:
            yield None, clause


def _tags(kind: str | None, clause: str) -> Iterator[str]:
    plain = COMPOUNDS.sub("thing", clause)
    for name, words in INCIDENT_WORDS.items():
        is_of_another = INCIDENTS[name].subject and kind != "person" and not (name == "fighting" and kind is None)
        if not is_of_another and re.search(rf"\b({words})\b", plain):
            yield name
    if kind:
        is_resting = bool(key_words(clause) & RESTING_PLACES)
        concepts = (name for name in concepts_in(clause) if CONCEPTS[name].subject == kind)
        verbs = re.findall(r"\b(?:is|are) ([a-z]+ing)\b", clause) or re.findall("^[a-z]+ing$", verb_of(clause))
        verbs += [tag for tag in TRACKED_TAGS if key_words(tag) <= key_words(clause)]
        for name in itertools.chain(verbs, concepts):
            is_incident = name in INCIDENTS or any(re.fullmatch(words, name) for words in INCIDENT_WORDS.values())
            if not is_incident and (name != "lying" or is_resting):
                yield name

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
PEOPLE = rf"(?:{SUBJECT_NOUNS['person']}|figure)s?"
INCIDENT_WORDS = {
    "fall": r"(?<!than )(falls|fell|collaps(es?|ed|ing)|toppl\w+|tumbl\w+|(slip|trip)(s|ped|ping) (and|on|over)"
    r"|(falling|fallen|fall)(?= (to|on|onto|off|from|down|over|into|out|and|in|\w+wards?)\b|,|$))(?! asleep)",
    "down": r"(lying|lies?|sprawled|lay(ing)?(?= (on|in|face|flat|down)))( [\w-]+){0,4} (on|in|across) (the|a) "
    r"([\w-]+ )?(floor|ground|carpet|rug|road|street|pavement|sidewalk)",
    "fighting": r"(fight|assault|attack|brawl)(s|ed|ing)?|fought|(scuffl|grappl|wrestl)(e[sd]?|ing)"
    rf"|punch(es|ed|ing) (each|another|him|her|(an?|the) (\w+ )?{PEOPLE})",
    "fire": r"(wild)?fire|fires(?! (an?|the|his|her|their|at)\b)|flames?|burn(s|ing)|a?blaze",
    "smoke": r"(?<!men )(?<!people )(?<!to )smoke",
}
RULES_INCIDENT_WORDS = (
    r"f[ae]ll\w*|collaps\w+|(lying|lies?|lay\w*)(?!.*\b(bed|sofa|couch|bench)\b)|fight\w*"
    r"|(fires?|smoke|burning)(?! (truck|engine|hydrant|extinguisher))"
)
NO_INCIDENTS = re.compile(r"\bfire (hose|department|brigade|crew|drill|lane|safety)|\bsmoke break|\"[^\"]*\"|“[^”]*”")
SUBJECT = re.compile(
    "|".join(rf"\b(?P<{kind}>{nouns})s?\b(?!')" for kind, nouns in (SUBJECT_NOUNS | {"person": PEOPLE}).items())
)
# A denial reaches over a list, but "with no shirt" and "who is not moving" end where the sentence goes on.
DENIED = re.compile(
    rf"\b(with no|without( an?| any)?|who (is|are) not) (?!signs? )\w+(?= (?!(or|and)\b))"
    rf"|({NEGATION.pattern})[^,.;]*((, [\w ]{{1,20}})*, (or|and) \w+( \w+)?(?=[.,;]|$))?"
)
CLAUSE_END = re.compile(
    r"[.;!?] | (?:while|as|until|before|after) (?!\w+ing\b)|, and (?=(?:an?|the|two) )"
    rf"|,? and (?=(?:another|others?|one|(?:an?|the|two) (?:\w+ )?(?:{'|'.join(SUBJECT_NOUNS.values())})s?) )"
    r"|,? (?=(?:who|which) )| (?=an? (?:\w+ ){1,2}(?:lying|falling)\b)"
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
        # A rule would take "a man in falling snow" for a fall, so incidents are left to the tags.
        claims = [
            clause if kind == "animal" else re.sub(rf"\b({RULES_INCIDENT_WORDS})\b", "", clause)
            for kind, clause in clauses
        ]
        claims += [phrase_of(INCIDENT_SENTENCES[tag]) for tag in tags if tag in INCIDENTS]
        return cls(text, tuple(dict.fromkeys(claims)), tuple(dict.fromkeys(tags))[:MOST_TAGS])

    def tells(self, incidents: Iterable[str]) -> bool:
        return all(
            name in self.tags or tells_of(self.text, [name]) or (name == "down" and "fall" in self.tags)
            for name in incidents
        )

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
    return as_sentence(text) if text.isascii() and text[-1] not in "\"'" else text


def _clauses(text: str) -> Iterator[tuple[str | None, str]]:
    """Each with the kind of its subject, and from that subject on. What is denied is left out."""
    said = " ".join(DENIED.sub("", text.lower().replace("fire-", "fire ")).split())
    said = re.sub(r"\b(fight|attack)\w* (?=(an?|the) (\w+ )?(fire|blaze|flames))", "tackling ", said)
    for clause in CLAUSE_END.split(said):
        clause = re.sub(r"^(who|one(?= \w+s\b))\b|\b(someone|somebody|he|she|they)\b", "a person", clause).strip(" .,")
        if found := SUBJECT.search(clause):
            # In "smoke fills a room with two men in it", the subject is not the only thing that is told of.
            if len(clause[: found.start()].split()) > 1:
                yield None, clause
            yield found.lastgroup, f"a {clause[found.start() :]}"
        elif clause:
            yield None, clause


def _tags(kind: str | None, clause: str) -> Iterator[str]:
    plain = COMPOUNDS.sub("thing", NO_INCIDENTS.sub("thing", clause))
    for name, words in INCIDENT_WORDS.items():
        is_of_people = kind == "person" or (
            name == "fighting" and re.match(r"an? (\w+ )?(fight|brawl|scuffle)\b", plain)
        )
        if (is_of_people or not INCIDENTS[name].subject) and re.search(rf"\b({words})\b", plain):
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

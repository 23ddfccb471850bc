"""The tags that no other wording may hide."""

from collections.abc import Iterable

from seesay_models.memory.concepts import CONCEPTS, Concept, Rank

# A fall is a change, so no one picture shows it.
INCIDENTS = {name: concept for name, concept in CONCEPTS.items() if concept.rank == Rank.INCIDENT} | {
    "fall": Concept([], [], "fell", "person", rank=Rank.INCIDENT)
}
INCIDENT_TOPICS = {f"{concept.subject or ''} {name}".lstrip(): name for name, concept in INCIDENTS.items()}
INCIDENT_SENTENCES = {
    "fire": "A fire is burning.",
    "smoke": "Smoke is rising.",
    "fighting": "People are fighting.",
    "down": "A person is lying on the floor.",
    "fall": "A person fell.",
}


def incidents_in(topic: str, tags: Iterable[str]) -> frozenset[str]:
    """An event that is older than tags has only its topic. Smoke goes without saying beside a fire."""
    found = INCIDENTS.keys() & {*tags, INCIDENT_TOPICS.get(topic, "")}
    return frozenset(found - {"smoke"} if "fire" in found else found)

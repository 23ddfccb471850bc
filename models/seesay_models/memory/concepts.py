"""Open-vocabulary concepts, places and things, as data. Scoring them takes only their vectors."""

import tomllib
from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import Literal

import numpy as np
from scipy.special import softmax

from seesay_models.records import LIKELY, Vector
from seesay_models.text.phrases import Subject

EVEN_AT = 3.0
# A phrase of the user's or the decoder's must also fit nearly as well as the memory's best sentence.
BELOW_BEST_LOGITS = 2.0


class Rank(IntEnum):
    """How much a claim matters."""

    SCENE = 0
    POSTURE = 1
    TRAVEL = 2
    ACTIVITY = 3
    CHANGE = 4
    INCIDENT = 5


@dataclass(frozen=True)
class Concept:
    shows: list[str]
    without: list[str]
    says: str = ""
    subject: Subject | None = None
    least: int = 1
    """How many it takes."""
    rank: Rank = Rank.ACTIVITY
    needs: Literal["rest", "travel", "speed"] | None = None
    even_at: float = EVEN_AT
    unless: str = ""
    words: str = ""


@dataclass(frozen=True)
class Place:
    shows: list[str]
    at: str
    along: str = ""


_DATA = tomllib.loads(Path(__file__).with_name("concepts.toml").read_text("utf-8"))
CONCEPTS = {
    name: Concept(**fields | {"rank": Rank[fields.get("rank", "activity").upper()]})
    for name, fields in _DATA["concepts"].items()
}
PLACES = [Place(**fields) for fields in _DATA["places"].values()]
THINGS: list[str] = _DATA["things"]["named"]


def _in_every_setting(texts: Iterable[str]) -> list[str]:
    return [text.format(setting) for text in texts for setting in _DATA["settings"]]


def concept_texts() -> list[list[str]]:
    """Each list's mean vector is one of the rows that Concepts takes."""
    rows = [
        _in_every_setting(texts)
        for concept in CONCEPTS.values()
        for texts in (concept.shows, *([one] for one in concept.without))
    ]
    rows += [[f"a security camera view of {name}", f"a photo of {name}"] for place in PLACES for name in place.shows]
    return rows + [[f"a photo of {name}"] for name in THINGS + _DATA["things"]["lookalikes"]]


def lead(picture: Vector, shows: Vector, without: Iterable[Vector], best_logit: float = -np.inf) -> float:
    """A concept's score."""
    rival = max(best_logit - BELOW_BEST_LOGITS, *(float(one @ picture) for one in without))
    return float(shows @ picture) - rival


class Concepts:
    def __init__(self, vectors: np.ndarray, logit_scale: float) -> None:
        sizes = [1 + len(concept.without) for concept in CONCEPTS.values()]
        ends = np.cumsum([*sizes, sum(len(one.shows) for one in PLACES)])
        self._concepts, places, self._things = np.split(vectors, ends[-2:])
        self._firsts = ends[:-1] - sizes
        self._even_at = np.array([concept.even_at for concept in CONCEPTS.values()])
        self._places = logit_scale * places / np.linalg.norm(places, axis=1, keepdims=True)
        self._place_of_row = np.repeat(np.arange(len(PLACES)), [len(place.shows) for place in PLACES])

    def scores(self, picture: Vector) -> dict[str, float]:
        """Each over the score at which it is as likely as not."""
        logits = self._concepts @ picture
        shown, logits[self._firsts] = logits[self._firsts], -np.inf
        leads = shown - np.maximum.reduceat(logits, self._firsts) - self._even_at
        return dict(zip(CONCEPTS, leads.tolist(), strict=True))

    def place(self, picture: Vector) -> tuple[Place, float]:
        chances = np.bincount(self._place_of_row, softmax(self._places @ picture))
        return PLACES[int(chances.argmax())], float(chances.max())

    def thing(self, picture: Vector) -> tuple[str, float]:
        """The likeliest thing's name, if it is likelier than all the others and their lookalikes together."""
        chances = softmax(self._things @ picture)[: len(THINGS)]
        return THINGS[int(chances.argmax())] * bool(chances.max() >= LIKELY), float(chances.max())

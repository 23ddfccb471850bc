"""The memory bank: cosine retrieval, softmax fusion and LFU/LRU pruning (CMSTR-ODE, section 3.2)."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import faiss
import numpy as np
from scipy.special import softmax

from seesay_models.records import Vector
from seesay_models.runtime.batches import Stage

CAPACITY = 10_000
STREAM_QUOTA = 500
SHARED_HITS, LEARNED_HITS = 256, 2
# Two phrases are ten times as alike as a phrase and a picture, so a little of the memory goes a long way.
PICTURE_SHARE = 0.95
# A use counts half after this many more captions have been learned on its stream.
USE_HALF_LIFE = 200
MOST_QUERIES = 64
MIN_RECALLED = 1e-4


@dataclass(frozen=True)
class Entry:
    statement: str
    """What is said. Entries that differ only in their setting share one."""
    phrase: str
    log_prior: float = 0.0
    is_sites: bool = False
    """Whether it comes from a site's vocabulary."""


@dataclass(frozen=True)
class Recall:
    fused: Vector
    """The picture's vector, drawn towards what was retrieved."""
    statements: dict[Entry, float]
    """The shared statements that were retrieved, each without a setting, with their probabilities, likeliest first."""
    best_logit: float
    learned: list[Entry]

    def margin(self, phrase: Vector) -> float:
        """How much better than the best shared entry a phrase fits the picture, in logits."""
        return float(self.fused @ phrase) - self.best_logit


@dataclass
class _Learned:
    entry: Entry
    uses: float
    used_at: int


class _StreamMemory:
    def __init__(self, width: int) -> None:
        self.index: faiss.Index = faiss.IndexIDMap(faiss.IndexFlatIP(width))
        self.entries: dict[int, _Learned] = {}
        self._ids = itertools.count()
        self._now = 0

    def learn(self, entry: Entry, vector: Vector) -> None:
        self._now += 1
        for known in self.entries.values():
            if known.entry.phrase == entry.phrase:
                known.uses, known.used_at = self._worth(known) + 1, self._now
                return
        number = next(self._ids)
        self.index.add_with_ids(vector[None], np.array([number]))
        self.entries[number] = _Learned(entry, 1, self._now)

    def prune(self) -> None:
        # The newest is spared, or a memory full of old favourites could learn nothing.
        candidates = [number for number, known in self.entries.items() if known.used_at < self._now]
        number = min(candidates or self.entries, key=lambda number: self._worth(self.entries[number]))
        self.index.remove_ids(faiss.IDSelectorRange(number, number + 1))
        del self.entries[number]
        if len(self.entries).bit_count() == 1:  # FAISS keeps the room of what is removed, and a copy does not
            self.index = faiss.clone_index(self.index)

    def _worth(self, known: _Learned) -> float:
        return known.uses * 0.5 ** ((self._now - known.used_at) / USE_HALF_LIFE)


class MemoryBank:
    """Shared entries are never pruned. Learned ones belong to their stream."""

    def __init__(
        self,
        shared: Sequence[Entry],
        vectors: np.ndarray,
        capacity: int = CAPACITY,
        quota: int = STREAM_QUOTA,
    ) -> None:
        self._shared, self._capacity, self._quota = shared, capacity, quota
        # A statement's first entry is the one without a setting, and a site's wording counts as the site's.
        plain = {entry.statement: entry for entry in reversed(shared)}
        plain |= {entry.statement: entry for entry in shared if entry.is_sites}
        self._statements, numbers = list(plain.values()), {statement: at for at, statement in enumerate(plain)}
        self._statement_of_row = np.array([numbers[entry.statement] for entry in shared])
        self._log_priors = np.array([entry.log_prior for entry in shared], np.float32)
        self._vectors = np.ascontiguousarray(vectors, np.float32)
        self._logit_scale = float(np.linalg.norm(self._vectors[0]))
        self._index: faiss.Index = faiss.IndexFlatIP(vectors.shape[1])
        self._index.add(self._vectors)
        self.recalls = Stage("recall", self._recalls, MOST_QUERIES)
        self._streams: dict[str, _StreamMemory] = {}

    def __len__(self) -> int:
        return len(self._shared) + sum(len(memory.entries) for memory in list(self._streams.values()))

    def vectors_of(self, statement: str) -> np.ndarray:
        """Of a shared statement in each of its settings."""
        rows = [row for row, entry in enumerate(self._shared) if entry.statement == statement]
        return self._vectors[rows]

    def recall(self, picture: Vector, stream: str | None = None) -> Recall:
        return self.recalls([(picture, stream)])[0]

    def _recalls(self, queries: Sequence[tuple[Vector, str | None]]) -> list[Recall]:
        pictures = np.stack([picture for picture, _ in queries])
        fits, hits = self._index.search(pictures, min(SHARED_HITS, len(self._shared)))
        return [self._fused(*query, *found) for query, *found in zip(queries, fits, hits, strict=True)]

    def _fused(self, picture: Vector, stream: str | None, fits: np.ndarray, hits: np.ndarray) -> Recall:
        """Learned entries take no part in the fusion, so a wrong one cannot pull a picture towards itself."""
        vectors, log_priors = self._vectors[hits], self._log_priors[hits]
        attention = softmax(fits + log_priors)
        fused = PICTURE_SHARE * picture + (1 - PICTURE_SHARE) * (attention @ vectors) / self._logit_scale
        logits = vectors @ fused
        chances = np.bincount(self._statement_of_row[hits], softmax(logits + log_priors))
        likeliest = np.argsort(-chances, kind="stable")[: np.count_nonzero(chances >= MIN_RECALLED)].tolist()
        learned = []
        if stream is not None and (memory := self._streams.get(stream)):
            (numbers,) = memory.index.search(fused[None], LEARNED_HITS)[1]
            learned = [memory.entries[number].entry for number in numbers if number >= 0]
        statements = {self._statements[number]: float(chances[number]) for number in likeliest}
        return Recall(fused, statements, float(logits.max()), learned)

    def learn(self, stream: str, entry: Entry, vector: Vector) -> None:
        """Learning a phrase again is what counts as a use of it."""
        if stream not in self._streams:
            self._streams[stream] = _StreamMemory(self._index.d)
        self._streams[stream].learn(entry, vector)
        if len(self._streams[stream].entries) > self._quota:
            self._streams[stream].prune()
        if len(self) > self._capacity:
            largest = max(self._streams, key=lambda name: len(self._streams[name].entries))
            self._streams[largest].prune()
            if not self._streams[largest].entries:
                del self._streams[largest]

"""Every event's vector in memory, a byte a dimension. Scanning them all is exact enough, and needs no training."""

import math
import threading
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import Any, Literal

import faiss
import numpy as np

from seesay.store.scope import Scope
from seesay_models.records import Vector

Origin = Literal["all", "cameras", "clips"]
Indexed = tuple[int, str | None, datetime, datetime, Any]
"""A moment's number, stream, start, end and vector, if it has one. A clip has no stream."""

# Removing from a block moves all of it, and a block outside the period is passed over.
BLOCK_ROWS = 16_384
# All but a vector's few largest components fit a byte. The candidates are scored again, unrounded.
BYTE_SCALE = 400
FACTS = np.dtype([("number", np.int64), ("stream", np.int32), ("start", np.float64), ("end", np.float64)], align=True)
CLIPS = 0


class _Block:
    def __init__(self, width: int) -> None:
        """One of width 0 holds events that have no vector."""
        self.width, self.facts = width, np.empty(0, FACTS)
        kind = faiss.ScalarQuantizer.QT_8bit_direct_signed
        self.index = faiss.IndexScalarQuantizer(width, kind, faiss.METRIC_INNER_PRODUCT) if width else None

    def nearest(self, query: np.ndarray, wanted: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        assert self.index is not None
        bits, only = np.packbits(wanted, bitorder="little"), faiss.SearchParameters()
        only.sel = selector = faiss.IDSelectorBitmap(len(bits), faiss.swig_ptr(bits))
        (scores,), (rows,) = self.index.search(query, count, params=None if wanted.all() else only)
        del selector  # FAISS holds no reference to it
        return scores[rows >= 0], self.facts["number"][rows[rows >= 0]]


class VectorIndex:
    def __init__(self) -> None:
        self._blocks: list[_Block] = []
        self._stream_codes: dict[str | None, int] = {None: CLIPS}
        self._lock = threading.Lock()

    def add(self, moments: Sequence[Indexed]) -> None:
        by_width = defaultdict(list)
        for moment in moments:
            by_width[0 if moment[4] is None else len(moment[4])].append(moment)
        for width, alike in by_width.items():
            with self._lock:
                codes = self._stream_codes
                facts = [
                    (number, codes.setdefault(stream, len(codes)), start.timestamp(), end.timestamp())
                    for number, stream, start, end, _ in alike
                ]
                block = next((one for one in reversed(self._blocks) if one.width == width), None)
                if block is None or len(block.facts) + len(alike) > BLOCK_ROWS:
                    self._blocks.append(block := _Block(width))
                block.facts = np.append(block.facts, np.array(facts, FACTS))
                if block.index is not None:
                    block.index.add(_in_bytes(np.stack([moment[4] for moment in alike])))

    def remove(self, numbers: Sequence[int]) -> None:
        with self._lock:
            for block in self._blocks:
                if len(rows := np.flatnonzero(np.isin(block.facts["number"], numbers))):
                    block.facts = np.delete(block.facts, rows)
                    if block.index is not None:
                        block.index.remove_ids(faiss.IDSelectorBatch(len(rows), faiss.swig_ptr(rows)))
            self._blocks = [block for block in self._blocks if len(block.facts)]

    def nearest(
        self, vector: Vector, scope: Scope, origin: Origin, count: int
    ) -> tuple[list[int], tuple[int, int] | None]:
        """Also returns the lowest and highest number in the scope, if there is any."""
        faiss.omp_set_num_threads(1)
        query, found, ends = _in_bytes(vector[None] / np.linalg.norm(vector)), [], []
        for block in list(self._blocks):
            # Taken for each block, so that a commit never waits for a whole search.
            with self._lock:
                wanted = self._within(block.facts, scope, origin)
                if wanted.any():
                    numbers = block.facts["number"][wanted]
                    ends += [int(numbers.min()), int(numbers.max())]
                    found += [block.nearest(query, wanted, count)] if block.width == len(vector) else []
        scores, numbers = map(np.concatenate, zip(*found, strict=True)) if found else (np.empty(0), np.empty(0))
        return numbers[np.argsort(-scores)[:count]].tolist(), (min(ends), max(ends)) if ends else None

    def _within(self, facts: np.ndarray, scope: Scope, origin: Origin) -> np.ndarray:
        codes = np.full(len(self._stream_codes), origin != "clips" and not scope.streams)
        codes[[self._stream_codes[name] for name in scope.streams if name in self._stream_codes]] = origin != "clips"
        codes[CLIPS] = origin != "cameras" and not scope.streams
        since = scope.since.timestamp() if scope.since else -math.inf
        until = scope.until.timestamp() if scope.until else math.inf
        return codes[facts["stream"]] & (facts["end"] >= since) & (facts["start"] <= until)


def _in_bytes(vectors: np.ndarray) -> np.ndarray:
    return np.rint(vectors * BYTE_SCALE).clip(-127, 127).astype(np.float32)

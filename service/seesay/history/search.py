"""Finds events by what their pictures show and by what their captions say."""

import asyncio
from collections import Counter
from collections.abc import Iterable
from typing import Any

from seesay.store.moments import MomentStore, word_tokens
from seesay.store.scope import Scope
from seesay.store.vectors import Origin
from seesay_client.history import ClipEvent, PastEvent
from seesay_models.captions.description import Description
from seesay_models.memory.incidents import INCIDENTS
from seesay_models.records import UNRELATED_LOGITS, Vector
from seesay_models.text.words import key_words

# Scores are in logits. Some pictures suit every sentence, so part of their best fit in the memory is taken off.
# These are scored by benchmarks/quality/search.py.
BEST_FIT_SHARE = 0.5
WORDS_LOGITS, ALL_WORDS_LOGITS = 3.0, 5.0
# Without the query's words, a camera's event has to fit this nearly as well as its own best description. Its events are
# all alike, so a looser bound lets them all in. Captions tell of incidents, so for those the picture has to be plain.
CAMERA_MARGIN, INCIDENT_MARGIN = -4.0, -1.0
# Each further event of a clip, so that one clip does not fill a page.
SAME_CLIP_LOGITS, MOST_SAME_CLIP_LOGITS = 2.0, 4.0


async def load_index(moments: MomentStore) -> None:
    after: int | None = 0
    while after is not None:
        after = await asyncio.to_thread(moments.load, after)


def search(
    moments: MomentStore, query: str, vector: Vector, scope: Scope, origin: Origin, page: slice
) -> list[PastEvent | ClipEvent]:
    found = ranked(moments.candidates(query, vector, scope, origin), query, vector, moments.embedder)[page]
    scores = {row.event_id: round(score, 2) for score, row in found}
    events = moments.events([row for _, row in found])
    return [event.model_copy(update={"score": scores[event.event_id]}) for event in events]


def ranked(moments: Iterable[Any], query: str, vector: Vector, embedder: str) -> list[tuple[float, Any]]:
    """Those that fit, with their scores, the best first."""
    words = word_tokens(key_words(query))
    scored, is_incident = [], bool((said := Description.of(query)) and INCIDENTS.keys() & said.tags)
    for row in moments:
        shared = len(words.intersection(row.words.split())) / max(1, len(words))
        has_vector = row.vector is not None and row.embedder == embedder
        margin = float(row.vector @ vector) - row.best_logit if has_vector else UNRELATED_LOGITS
        if shared == 1 or margin > (
            INCIDENT_MARGIN if is_incident else UNRELATED_LOGITS if row.clip_id else CAMERA_MARGIN
        ):
            fit = margin + (1 - BEST_FIT_SHARE) * row.best_logit * has_vector
            scored.append((fit + WORDS_LOGITS * shared + ALL_WORDS_LOGITS * (shared == 1), row))
    return _best_first(_spread_over_clips(_best_first(scored)))


def _best_first(scored: list[tuple[float, Any]]) -> list[tuple[float, Any]]:
    return sorted(scored, key=lambda entry: (-entry[0], -entry[1].number))


def _spread_over_clips(best_first: list[tuple[float, Any]]) -> list[tuple[float, Any]]:
    seen, spread = Counter[str](), []
    for score, row in best_first:
        spread.append((score - min(SAME_CLIP_LOGITS * seen[row.clip_id], MOST_SAME_CLIP_LOGITS), row))
        seen[row.clip_id] += row.clip_id is not None
    return spread

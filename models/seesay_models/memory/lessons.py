"""People's corrections: each is pinned to its stream, and words the events that are like the one it was made on."""

from collections.abc import Sequence
from dataclasses import dataclass

from seesay_models.sights import Vector
from seesay_models.stances import STANCES

# Cosines between events' mean vectors. On one camera, a walk and a fall can reach 0.98, so their gists must agree too.
SAME_GIST_COSINE, COMPATIBLE_GIST_COSINE = 0.9, 0.96
# A newer lesson replaces an older one unless it fits worse by this much.
AS_CLOSE = 0.01
FIRM_DEEDS = frozenset({*STANCES, "came", "left", "passed"})


@dataclass(frozen=True, eq=False)
class Lesson:
    text: str
    vector: Vector
    gist: str
    """Of the caption that was corrected."""


def lesson_for(lessons: Sequence[Lesson], vector: Vector, gist: str, *, is_final: bool) -> Lesson | None:
    """The lessons come oldest first. While an event goes on, its gist may yet change, so it has to be the same."""
    fitting = []
    for lesson in lessons:
        if lesson.gist == gist or (is_final and _are_compatible(lesson.gist, gist)):
            cosine = float(lesson.vector @ vector)
            if cosine >= (SAME_GIST_COSINE if lesson.gist == gist else COMPATIBLE_GIST_COSINE):
                fitting.append((cosine, lesson))
    closest = max((cosine for cosine, _ in fitting), default=0)
    return next((lesson for cosine, lesson in reversed(fitting) if cosine >= closest - AS_CLOSE), None)


def _are_compatible(first: str, second: str) -> bool:
    """Someone can sit and eat at once, but not sit and walk."""
    (who, deed), (other, other_deed) = (gist.partition(" ")[::2] for gist in (first, second))
    return who == other and not {deed, other_deed} <= FIRM_DEEDS

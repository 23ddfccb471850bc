"""One look at an event: the detector on the moving region, then the memory on whoever is there."""

from dataclasses import dataclass, replace

import numpy as np

from seesay_models.boundaries.lane import Observation
from seesay_models.boundaries.tracker import Span
from seesay_models.captions.cues import Cues, cues_of
from seesay_models.memory.bank import MemoryBank, Recall
from seesay_models.memory.embedder import Embedder
from seesay_models.objects.detector import Detection, Detector
from seesay_models.objects.tracks import Sightings
from seesay_models.phrases import subject_of
from seesay_models.picture import WHOLE_PICTURE, Pixels, Region, crop, view_around

# The least side of a view, in shares of the picture's shorter side.
SEARCHED_SHARE, CLOSE_SHARE = 0.65, 0.45
MAX_CLOSE_VIEW_AREA = 0.6
# With nobody detected, a close view is kept only if the memory finds someone in it. Scenery needs the whole.
MIN_CLOSE_SUBJECT_PROBABILITY = 0.6


@dataclass(frozen=True, eq=False)
class Look:
    seen: Observation
    searched: Region
    detections: list[Detection]
    cues: Cues
    view: Region
    recall: Recall
    is_alone: bool

    def come_to_rest(self, span: Span, sightings: Sightings) -> "Look":
        """The same picture, now known to have stopped changing."""
        return replace(self, cues=cues_of(self.seen, span, self.searched, self.detections, sightings, at_rest=True))


class Looker:
    def __init__(self, detector: Detector, embedder: Embedder, bank: MemoryBank, stream: str | None) -> None:
        self._detector, self._embedder, self._bank, self._stream = detector, embedder, bank, stream

    def look(self, seen: Observation, span: Span, last: Look | None, sightings: Sightings, *, at_rest: bool) -> Look:
        """Someone who stands still moves only a hand, so where they were last found is searched too."""
        pixels, known, is_alone = seen.picture.pixels, last.cues.actor if last else None, seen.shows_only(span)
        place = span.focus.union(known) if known else WHOLE_PICTURE if at_rest and is_alone else span.focus
        searched = close_view(place, pixels, SEARCHED_SHARE)
        detections = self._detector(pixels, searched)
        sightings.add(searched, detections)
        cues = cues_of(seen, span, searched, detections, sightings, at_rest=at_rest)
        view = close_view(cues.actor or span.focus, pixels, CLOSE_SHARE)
        recall = self._recall(pixels, view)
        someone = sum(chance for entry, chance in recall.statements.items() if subject_of(entry.phrase))
        if view != WHOLE_PICTURE and is_alone and not cues.actors and someone < MIN_CLOSE_SUBJECT_PROBABILITY:
            view, recall = WHOLE_PICTURE, self._recall(pixels, WHOLE_PICTURE)
        return Look(seen, searched, detections, cues, view, recall, is_alone)

    def _recall(self, pixels: Pixels, view: Region) -> Recall:
        return self._bank.recall(self._embedder.picture(np.ascontiguousarray(crop(pixels, view))), self._stream)


def close_view(region: Region, pixels: Pixels, least_share: float) -> Region:
    view = view_around(region, pixels, least_share)
    return view if view.area <= MAX_CLOSE_VIEW_AREA else WHOLE_PICTURE

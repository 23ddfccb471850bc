"""The memory's model checks the detector's prominent tracks on a close view of each."""

import numpy as np

from seesay_models.boundaries.lane import Observation
from seesay_models.captions.evidence import Evidence
from seesay_models.clips.survey import SurveyFrame
from seesay_models.memory.embedder import Embedder
from seesay_models.picture import Pixels, crop
from seesay_models.scene.tracks import Track, prominences

# DETR is seldom wrong about a person above the first score, and often about anything below the second.
SURE_SCORE, MIN_SCORE = 0.97, 0.85
MIN_PROMINENCE, MIN_PRESENCE, MOST_CHECKED = 0.015, 0.5, 3
# A "screen" this large is the video itself, inside its bars or borders.
FRAMED_PICTURE_AREA = 0.35
# A close view of a chair often shows the table before it too.
AMONG_BEST = 2
RECHECK_S = 30.0


class Confirmer:
    """For one clip. A thing is confirmed once in a take."""

    def __init__(self, embedder: Embedder, name_vectors: dict[str, np.ndarray]) -> None:
        self._embedder, self._names, self._vectors = embedder, list(name_vectors), np.stack([*name_vectors.values()])
        self._take_s, self._confirmed, self._checked_s = 0.0, set[str](), dict[str, float]()

    def confirmed(self, frames: dict[Observation, Evidence], last: SurveyFrame) -> dict[str, float]:
        """The prominence of each name's most prominent track, in an event that ends with this moment."""
        if last.take_s != self._take_s:
            self._take_s, self._confirmed, self._checked_s = last.take_s, set(), {}
        values = prominences([frame.tracks for frame in frames.values()])
        views = [(one, seen) for seen, frame in frames.items() for one in frame.tracks if not one.misses]
        views.sort(key=lambda view: (values[view[0].number], view[0].score * view[0].box.area))
        best = {
            track.name: (track, seen)
            for track, seen in views
            if track.score >= MIN_SCORE
            and not (track.name == "tv" and track.box.area > FRAMED_PICTURE_AREA)
            and values[track.number] >= MIN_PROMINENCE * (track.name != "person")
            and track.presence >= MIN_PRESENCE
        }
        found = {}
        for track, seen in sorted(best.values(), key=lambda view: -values[view[0].number])[:MOST_CHECKED]:
            if track.name == "person" and track.score >= SURE_SCORE:
                self._confirmed.add(track.name)
            if track.name not in self._confirmed and last.t_s >= self._checked_s.get(track.name, -np.inf) + RECHECK_S:
                self._checked_s[track.name] = last.t_s
                if self._agrees(track, seen.picture.pixels):
                    self._confirmed.add(track.name)
            if track.name in self._confirmed:
                found[track.name] = values[track.number]
        return found

    def _agrees(self, track: Track, pixels: Pixels) -> bool:
        fits = self._vectors @ self._embedder.picture(np.ascontiguousarray(crop(pixels, track.box)))
        return bool((fits > fits[self._names.index(track.name)]).sum() < AMONG_BEST)

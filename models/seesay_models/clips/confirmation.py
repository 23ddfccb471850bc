"""The memory's model checks the detector's prominent tracks on a close view of each."""

import numpy as np

from seesay_models.captions.cues import SURE_SCORE
from seesay_models.clips.survey import Moment
from seesay_models.memory.embedder import Embedder
from seesay_models.objects.detector import Detection
from seesay_models.objects.names import PEOPLE
from seesay_models.objects.tracks import Sightings, Track
from seesay_models.picture import Pixels, crop

MIN_PROMINENCE, MIN_PRESENCE, MOST_CHECKED = 0.015, 0.5, 3
# A "screen" this large is the video itself, inside its bars or borders.
FRAMED_PICTURE_AREA = 0.35
# A close view of a chair often shows the table before it too.
AMONG_BEST = 2
RECHECK_S = 30.0
# What the detector has no name for, and so calls by one of its own.
LOOKALIKES = ("wall", "floor", "picture frame", "window", "door", "lamp", "shelf", "box", "sign", "street", "cartoon")


class Confirmer:
    """For one clip. A thing is confirmed once in a take."""

    def __init__(self, embedder: Embedder, name_vectors: dict[str, np.ndarray]) -> None:
        self._embedder, self._names, self._vectors = embedder, list(name_vectors), np.stack([*name_vectors.values()])
        self._take_s, self._confirmed, self._checked_s = 0.0, set[str](), dict[str, float]()

    def confirmed(self, sightings: Sightings, views: list[tuple[Pixels, list[Detection]]], last: Moment) -> list[Track]:
        """The most prominent track of each name, in an event that ends with this moment."""
        if last.take_s != self._take_s:
            self._take_s, self._confirmed, self._checked_s = last.take_s, set(), {}
        tracks = {
            track.name: track
            for track in reversed(sightings.tracks())
            if not (track.name == "tv" and track.box.area > FRAMED_PICTURE_AREA)
            and track.prominence >= MIN_PROMINENCE * (track.name not in PEOPLE)
            and track.presence >= MIN_PRESENCE
        }
        found = []
        for track in sorted(tracks.values(), key=lambda track: -track.prominence)[:MOST_CHECKED]:
            sights = [(one, pixels) for pixels, detections in views for one in detections if one.name == track.name]
            detection, pixels = min(sights, key=lambda sight: -sight[0].score * sight[0].box.area)
            if track.name in PEOPLE and max(one.score for one, _ in sights) >= SURE_SCORE:
                self._confirmed.add(track.name)
            if track.name not in self._confirmed and last.t_s >= self._checked_s.get(track.name, -np.inf) + RECHECK_S:
                self._checked_s[track.name] = last.t_s
                if self._agrees(detection, pixels):
                    self._confirmed.add(track.name)
            found += [track] * (track.name in self._confirmed)
        return found

    def _agrees(self, detection: Detection, pixels: Pixels) -> bool:
        fits = self._vectors @ self._embedder.picture(np.ascontiguousarray(crop(pixels, detection.box)))
        return bool((fits > fits[self._names.index(detection.name)]).sum() < AMONG_BEST)

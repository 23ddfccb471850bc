"""Detections linked into tracks, and each track's prominence (ProCap, section III-B)."""

from collections import deque
from dataclasses import dataclass

import networkx
import numpy as np
from laptrack import LapTrack

from seesay_models.objects.detector import Detection
from seesay_models.picture import Region

REMEMBERED_SIGHTINGS = 8
MIN_TRACKED_SCORE = 0.85
# In shares of the picture, between two sightings about a second apart.
MAX_STEP = 0.25
LINKER = LapTrack(cutoff=MAX_STEP**2, gap_closing_cutoff=MAX_STEP**2, gap_closing_max_frame_count=3)


@dataclass(frozen=True)
class Track:
    name: str
    box: Region
    """Where it was last seen."""
    sightings: int
    presence: float
    travelled: float
    prominence: float


class Sightings:
    """What the detector found in a scene's last few looks."""

    def __init__(self) -> None:
        self._looks: deque[tuple[Region, list[Detection]]] = deque(maxlen=REMEMBERED_SIGHTINGS)
        self._tracks: list[Track] | None = None

    def add(self, view: Region, detections: list[Detection]) -> None:
        self._looks.append((view, detections))
        self._tracks = None

    @property
    def names(self) -> set[str]:
        """Of everything that was found, however doubtfully."""
        return {detection.name for _, detections in self._looks for detection in detections}

    def tracks(self) -> list[Track]:
        """The most prominent first."""
        if self._tracks is None:
            self._tracks = self._linked()
        return self._tracks

    def _linked(self) -> list[Track]:
        found = [[one for one in detections if one.score >= MIN_TRACKED_SCORE] for _, detections in self._looks]
        if not any(found):
            return []
        # Each name has a layer of its own, further from the next than any step.
        layers = sorted(self.names)
        places = [np.reshape([(*one.box.centre, layers.index(one.name)) for one in look], (-1, 3)) for look in found]
        linked = networkx.weakly_connected_components(LINKER.predict(places))
        paths = [[found[look][row] for look, row in sorted(nodes)] for nodes in linked]
        moved = [np.linalg.norm(np.diff([one.box.centre for one in path], axis=0), axis=1).sum() for path in paths]
        tracks = [
            self._track(path, float(far), far / max(*moved, MAX_STEP)) for path, far in zip(paths, moved, strict=True)
        ]
        return sorted(tracks, key=lambda track: -track.prominence)

    def _track(self, path: list[Detection], travelled: float, dynamics: float) -> Track:
        box = path[-1].box
        chances = sum(view.overlap(box) > box.area / 2 for view, _ in self._looks)
        presence = len(path) / max(chances, len(path))
        appearance = float(np.mean([one.box.area for one in path]))
        prominence = appearance * (presence + dynamics - presence * dynamics)
        return Track(path[-1].name, box, len(path), presence, travelled, float(prominence))

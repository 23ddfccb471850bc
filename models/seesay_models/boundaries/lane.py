"""One stream's per-frame work. It never hears from the decoder."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from seesay_models.boundaries.sensor import Sensed
from seesay_models.boundaries.tracker import EventTracker, Span, TrackerOptions
from seesay_models.picture import Picture, key_frame
from seesay_models.zones import blurred_outside, covered, masking

FINE_GRID = (96, 96)


@dataclass(frozen=True, eq=False)
class Observation:
    picture: Picture
    sensed: Sensed
    spans: list[Span]

    @property
    def features(self) -> np.ndarray:
        return self.sensed.features

    @cached_property
    def jpeg(self) -> bytes:
        return key_frame(self.picture.pixels)

    @cached_property
    def fine_change(self) -> np.ndarray:
        """So that a small box can be cut from it."""
        return cv2.resize(self.sensed.changed, FINE_GRID, interpolation=cv2.INTER_NEAREST)

    @cached_property
    def background_velocity(self) -> list[float]:
        flow = self.sensed.velocity
        return [0.0, 0.0] if flow is None else np.median(flow[::4, ::4], (0, 1)).tolist()

    def shows_only(self, span: Span) -> bool:
        """Whether no other event is open, so that this one's caption may speak of the whole picture."""
        return all(other.end_s is not None or span.number in (other.number, other.takes_over) for other in self.spans)


class FrameLane:
    def __init__(self, sensor: Callable[[Picture], Sensed], options: TrackerOptions) -> None:
        self._sensor, self._tracker = sensor, EventTracker(options)

    def observe(self, picture: Picture) -> Observation:
        if zones := masking(picture.zones):
            picture = replace(picture, pixels=blurred_outside(picture.pixels, zones))
        sensed = self._sensor(picture)
        if zones:
            sensed = replace(sensed, changed=sensed.changed * covered(zones, *sensed.changed.shape))
        return Observation(picture, sensed, self._tracker.update(sensed))

    def finish(self) -> list[Span]:
        return self._tracker.finish()

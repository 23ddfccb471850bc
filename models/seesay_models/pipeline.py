"""One stream's pipeline: the per-frame lane feeds the captioner."""

from collections.abc import Callable
from dataclasses import replace

from seesay_models.boundaries.lane import FrameLane, Observation
from seesay_models.captions.captioner import Captioner
from seesay_models.events import Output, Started
from seesay_models.picture import Picture, key_frame


class StreamPipeline:
    def __init__(self, lane: FrameLane, captioner: Captioner, emit: Callable[[Output], None]) -> None:
        self.lane, self.captioner = lane, captioner
        self._emit = emit
        self._last: Observation | None = None
        self._last_started = -1

    def observe(self, picture: Picture) -> None:
        self.accept(self.lane.observe(picture))

    def accept(self, observation: Observation) -> None:
        self._last = observation
        for span in observation.spans:
            if span.number > self._last_started:
                self._last_started = span.number
                jpeg = key_frame(observation.picture.pixels)
                self._emit(Started(span.number, span.start_s, span.region, span.continues, jpeg))
        self.captioner.note(observation)

    def finish(self) -> None:
        """Ends open events. The captioner still has their final captions to write."""
        if self._last is not None:
            self.captioner.note(replace(self._last, spans=self.lane.finish()))

    def catch_up(self) -> None:
        while self.captioner.urgency_s() is not None:
            self.captioner.work()

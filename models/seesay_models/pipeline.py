"""One stream's pipeline: the per-frame lane feeds the captioner."""

from collections.abc import Callable
from dataclasses import replace

from seesay_models.boundaries.lane import FrameLane, Observation
from seesay_models.captions.captioner import Captioner
from seesay_models.captions.describer import Describer
from seesay_models.events import Output, Started
from seesay_models.picture import Picture


class StreamPipeline:
    def __init__(self, lane: FrameLane, describer: Describer, emit: Callable[[Output], None]) -> None:
        self._lane, self._emit = lane, emit
        self.captioner = Captioner(describer, emit)
        self._last: Observation | None = None
        self._last_started = -1

    def observe(self, picture: Picture) -> None:
        self._last = self._lane.observe(picture)
        for span in self._last.spans:
            if span.number > self._last_started:
                self._last_started = span.number
                self._emit(Started(span.number, span.start_s, span.region, span.continues))
        self.captioner.note(self._last)

    def finish(self) -> None:
        """Ends open events. The captioner still has their final captions to write."""
        if self._last is not None:
            self.captioner.note(replace(self._last, spans=self._lane.finish()))

    def catch_up(self) -> None:
        while self.captioner.urgency_s() is not None:
            self.captioner.work()

"""One stream's pipeline: the per-frame lane feeds the captioner."""

from dataclasses import replace

from seesay_models.boundaries.lane import FrameLane, Observation
from seesay_models.captions.captioner import Captioner
from seesay_models.picture import Picture


class StreamPipeline:
    def __init__(self, lane: FrameLane, captioner: Captioner) -> None:
        self.lane, self.captioner = lane, captioner
        self._last: Observation | None = None

    def observe(self, picture: Picture) -> None:
        self.accept(self.lane.observe(picture))

    def accept(self, observation: Observation) -> None:
        self._last = observation
        self.captioner.note(observation)

    def finish(self) -> None:
        """Ends open events. The captioner still has their final captions to write."""
        if self._last is not None:
            self.captioner.note(replace(self._last, spans=self.lane.finish()))

    def catch_up(self) -> None:
        while self.captioner.urgency_s() is not None:
            self.captioner.work()

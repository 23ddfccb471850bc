"""The lane's networks, loaded once for all the streams of a process."""

from seesay_models.boundaries.decode_points import DecodePoints
from seesay_models.boundaries.lane import FrameLane
from seesay_models.boundaries.networks import FeatureExtractor, LaneSpec
from seesay_models.boundaries.sensor import Sensor
from seesay_models.boundaries.tracker import TrackerOptions
from seesay_models.runtime.onnx_session import OnnxSession


class LaneNetworks:
    def __init__(self, spec: LaneSpec) -> None:
        self.spec, self.options = spec, TrackerOptions(turn_threshold=spec.turn_threshold)
        self.extractor, self.ode = FeatureExtractor(spec.resnet), OnnxSession(spec.ode, 1)

    def frame_lane(self, options: TrackerOptions | None = None) -> FrameLane:
        return FrameLane(Sensor(self.extractor, self.ode), options or self.options)

    def decode_points(self) -> DecodePoints:
        return DecodePoints(self.frame_lane(), self.spec.analysis_s)

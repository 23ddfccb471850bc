"""Turns decoded frames into what a player would show: whole, upright, in square pixels and ordinary colours."""

from fractions import Fraction

import av
import numpy as np
from av.filter import Graph
from av.video.reformatter import ColorTrc, VideoReformatter
from numpy.typing import NDArray

from seesay_client.frames import analysed_size

HDR_TRANSFERS = (ColorTrc.SMPTE2084, ColorTrc.ARIB_STD_B67)
# By H.273's numbers. FFmpeg converts none of these, and a file that names one has mostly been mislabelled.
NEAREST_MATRICES = {3: 2, 8: 2, 10: 9, 11: 2, 12: 2, 13: 2, 14: 9}
# Paper white stays white. The perceptual intent would darken everything to keep the highlights.
TO_SDR = "out_transfer=bt709:out_primaries=bt709:intent=relative_colorimetric"


class Display:
    def __init__(self, track: av.VideoStream) -> None:
        self._track, self._first_aspect = track, track.codec_context.sample_aspect_ratio
        self._scaler, self._converter, self._sketcher = VideoReformatter(), VideoReformatter(), VideoReformatter()
        self._kind: tuple[object, ...] = ()
        self._matrix = [1, 0, 0, 1]

    def luma(self, frame: av.VideoFrame) -> NDArray[np.uint8]:
        """As it is stored, which takes no copy in the usual formats."""
        if frame.format.name not in ("yuv420p", "yuvj420p"):
            frame = self._sketcher.reformat(frame, *analysed_size(frame.width, frame.height), "gray", threads=1)
        plane = frame.planes[0]
        return np.frombuffer(memoryview(plane), np.uint8).reshape(-1, plane.line_size)[: plane.height, : plane.width]

    def __call__(self, frame: av.VideoFrame) -> NDArray[np.uint8]:
        frame.colorspace = NEAREST_MATRICES.get(frame.colorspace, frame.colorspace)
        aspect = self._track.codec_context.sample_aspect_ratio
        # What the container says comes first, until the pictures themselves change shape.
        aspect = (self._track.sample_aspect_ratio if aspect == self._first_aspect else aspect) or Fraction(1)
        size = analysed_size(frame.width * float(aspect), frame.height)
        kind = (
            size,
            frame.width,
            frame.height,
            frame.format.name,
            frame.color_trc,
            frame.rotation,
            frame.interlaced_frame,
        )
        if kind != self._kind:
            self._kind, self._filters = kind, _filters_for(frame, *size)
            self._matrix = _matrix_of(frame) or self._matrix  # some files give it only with key frames
        if self._filters:
            self._filters.vpush(frame)
            frame = self._filters.vpull()
        # FFmpeg has a fast way to RGB for the usual format, but only if it is not scaling as well.
        between = frame.format.name if frame.format.name in ("yuv420p", "yuvj420p") else "rgb24"
        scaled = self._scaler.reformat(frame, *size, between, interpolation="AREA", threads=1)
        return _upright(self._converter.reformat(scaled, format="rgb24", threads=1).to_ndarray(), self._matrix)


def _filters_for(frame: av.VideoFrame, width: int, height: int) -> Graph | None:
    """One field has all the lines that are analysed, or nearly, and none of the combing."""
    steps = [("field", "top")] * bool(frame.interlaced_frame)
    if frame.color_trc in HDR_TRANSFERS:
        steps += [("scale", f"{width}:{height}:flags=area"), ("scale", TO_SDR), ("format", "rgb24")]
    if not steps:
        return None
    graph = Graph()
    graph.threads = 1
    shape = f"video_size={frame.width}x{frame.height}:pix_fmt={frame.format.name}:time_base=1"
    source = ("buffer", f"{shape}:colorspace={frame.colorspace}:range={frame.color_range}")
    graph.link_nodes(*(graph.add(*step) for step in (source, *steps)), graph.add("buffersink")).configure()
    return graph


def _matrix_of(frame: av.VideoFrame) -> list[int] | None:
    """The display matrix, which can mirror as well as turn. A frame's `rotation` takes a mirror for half a turn."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    return np.frombuffer(matrix, np.int32)[[0, 1, 3, 4]].tolist() if matrix else None


def _upright(pixels: np.ndarray, matrix: list[int]) -> NDArray[np.uint8]:
    across, x_to_y, y_to_x, down = matrix
    if abs(x_to_y) > abs(across):
        pixels, across, down = pixels.swapaxes(0, 1), y_to_x, x_to_y
    return np.ascontiguousarray(pixels[:: -1 if down < 0 else 1, :: -1 if across < 0 else 1])

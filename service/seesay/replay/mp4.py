"""Writes one event's MP4, in a process of its own."""

import os
import pickle
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
from av.container import OutputContainer

from seesay.ingest.images import decode_image
from seesay.ipc.links import CodedFrame
from seesay_client.frames import InputError
from seesay_models.picture import Pixels, resize
from seesay_models.runtime.parent import follow_parent
from seesay_models.zones import blurred_outside, masking

TICK = Fraction(1, 90_000)
LONG_SIDE_PX = 640
ENCODING = {"preset": "veryfast", "crf": "28", "threads": "1", "bf": "0", "g": "40"}
LAST_FRAME_S = 0.1


def write_mp4(frames_file: Path, start_s: float, target: Path, niceness: int) -> None:
    """The video's time 0 is `start_s`."""
    follow_parent()
    os.nice(niceness)
    cv2.setNumThreads(1)
    frames: list[CodedFrame] = pickle.loads(frames_file.read_bytes())
    with av.open(f"file:{target}", "w", "mp4", container_options={"movflags": "+faststart"}) as output:
        (_encode if frames[0].is_image else _copy)(frames, start_s, output)
    with target.open("rb") as written:
        os.fsync(written)


def _copy(frames: list[CodedFrame], start_s: float, output: OutputContainer) -> None:
    """What comes before time 0 is decoded and not shown. Decoding times are made up, as cameras often give none."""
    assert frames[0].size
    track = output.add_mux_stream("h264", width=frames[0].size[0], height=frames[0].size[1], time_base=TICK)
    shown = np.array([round((frame.t_s - start_s) / TICK) for frame in frames])
    decoded = np.sort(shown) + np.arange(len(shown))
    decoded -= max(0, (decoded - shown).max())
    lengths = np.diff(decoded, append=decoded[-1] + round(LAST_FRAME_S / TICK))
    for frame, pts, dts, length in zip(frames, shown.tolist(), decoded.tolist(), lengths.tolist(), strict=True):
        packet = av.Packet(frame.data)
        packet.stream, packet.time_base, packet.is_keyframe = track, TICK, frame.is_key
        packet.pts, packet.dts, packet.duration = pts, dts, length
        output.mux(packet)


def _encode(frames: list[CodedFrame], start_s: float, output: OutputContainer) -> None:
    track, last_pts = output.add_stream("libx264", 10, ENCODING, time_base=TICK), -1
    for t_s, pixels in _pictures(frames):
        if last_pts < 0:
            scale = min(1, LONG_SIDE_PX / max(pixels.shape))
            track.height, track.width = (2 * max(1, round(scale * side / 2)) for side in pixels.shape[:2])
        picture = av.VideoFrame.from_ndarray(resize(pixels, track.width, track.height), "rgb24")
        picture.pts = last_pts = max(last_pts + 1, round((t_s - start_s) / TICK))
        picture.time_base = TICK
        output.mux(track.encode(picture))
    if last_pts < 0:
        raise SystemExit(1)
    output.mux(track.encode())


def _pictures(frames: list[CodedFrame]) -> Iterator[tuple[float, Pixels]]:
    for frame in frames:
        with suppress(InputError):  # whoever pushed it has been told
            pixels, zones = decode_image(frame.data), masking(frame.zones)
            yield frame.t_s, blurred_outside(pixels, zones) if zones else pixels

"""A connection's sound as AAC-LC with no gap: copied if it is that already, else transcoded, and else silence."""

from contextlib import suppress
from fractions import Fraction
from typing import Any

import av
import numpy as np
from av.bitstream import BitStreamFilterContext

from seesay.broadcast.timeline import TICKS_A_SECOND
from seesay.ingest.soundtrack import decoded

FRAME_SAMPLES = 1024
RATE, LAYOUT, BITS_A_SECOND = 48_000, "stereo", 128_000
COPIED_LAYOUTS = {1: "mono", 2: "stereo", 6: "5.1"}
# Frames go end to end while that keeps them this close to their own times, or within a frame if that is longer.
MOST_DRIFT_S = 0.05
# Sound that has not come while this much video did is taken to have stopped.
PATIENCE_S = 1.0


class Sound:
    """Players stall at a gap in the sound, and platforms refuse a feed that has none."""

    def __init__(self, track: Any | None) -> None:
        self._is_there = track is not None
        self.rate, self.layout = RATE, LAYOUT
        self._unwrapper: BitStreamFilterContext | None = None
        if track and _is_copied(track.codec_context):
            self.rate, self.layout = track.sample_rate, COPIED_LAYOUTS[track.channels]
            self._unwrapper = BitStreamFilterContext("aac_adtstoasc", track)
        self._encoder, self._silence = _encoder(self.rate, self.layout), _silent_frame(self.rate, self.layout)
        self._resampler = av.AudioResampler()
        self._resampled: object = None
        self._encoded_samples = 0
        self._next_sample: int | None = None
        self._video_s = self._heard_s = 0.0

    def frames_for(self, packet: av.Packet) -> list[av.Packet]:
        """Is given the packets of both tracks, on the stream's clock, and a picture first."""
        t_s = (packet.dts or 0) / TICKS_A_SECOND
        if packet.stream.type == "video":
            if self._next_sample is None:
                self._next_sample, self._heard_s = round(t_s * self.rate), t_s
            self._video_s = t_s
            has_stopped = not self._is_there or t_s - self._heard_s > PATIENCE_S
            return self._silence_until(t_s) if has_stopped else []
        frames, drift_s = [], max(MOST_DRIFT_S, FRAME_SAMPLES / self.rate)
        with suppress(av.FFmpegError):  # a damaged packet costs only itself
            for later_s, data in self._copied(packet) if self._unwrapper else self._transcoded(packet):
                self._heard_s = self._video_s
                if t_s + later_s > self._next_s + drift_s:
                    frames += self._silence_until(t_s + later_s)
                if t_s + later_s >= self._next_s - drift_s:
                    frames.append(self._next_frame(data))
        return frames

    def _copied(self, packet: av.Packet) -> list[tuple[float, bytes]]:
        assert self._unwrapper
        # The filter empties the packet that it is given.
        return [(0, bytes(one)) for one in self._unwrapper.filter(av.Packet(bytes(packet)))]

    def _transcoded(self, packet: av.Packet) -> list[tuple[float, bytes]]:
        """Each frame with its time after the packet's."""
        coded, zero = [], self._encoded_samples
        for frame in decoded(packet) if self._is_there else []:
            if self._resampled != (kind := (frame.format.name, frame.layout.name, frame.sample_rate)):
                self._resampler, self._resampled = av.AudioResampler("fltp", LAYOUT, RATE), kind
            frame.pts = None
            for part in self._resampler.resample(frame):
                part.pts, part.time_base = self._encoded_samples, Fraction(1, RATE)
                self._encoded_samples += part.samples
                coded += self._encoder.encode(part)
        return [((one.pts - zero) / RATE, bytes(one)) for one in coded]

    @property
    def _next_s(self) -> float:
        return (self._next_sample or 0) / self.rate

    def _silence_until(self, t_s: float) -> list[av.Packet]:
        return [self._next_frame(self._silence) for _ in range(round((t_s - self._next_s) * self.rate / FRAME_SAMPLES))]

    def _next_frame(self, data: bytes) -> av.Packet:
        frame = av.Packet(data)
        frame.time_base, frame.duration, frame.is_keyframe = Fraction(1, self.rate), FRAME_SAMPLES, True
        frame.dts = frame.pts = self._next_sample
        self._next_sample = (self._next_sample or 0) + FRAME_SAMPLES
        return frame


def _is_copied(codec: Any) -> bool:
    """Silence can be put between the frames of these, and one header describes both."""
    is_plain = codec.name == "aac" and codec.profile == "LC" and codec.frame_size in (0, FRAME_SAMPLES)
    rates = av.Codec("aac", "w").audio_rates or ()
    return is_plain and codec.channels in COPIED_LAYOUTS and codec.sample_rate in rates


def _encoder(rate: int, layout: str) -> Any:
    encoder: Any = av.CodecContext.create("aac", "w")
    encoder.sample_rate, encoder.layout, encoder.format, encoder.bit_rate = rate, layout, "fltp", BITS_A_SECOND
    encoder.time_base, encoder.options = Fraction(1, rate), {"aac_coder": "fast"}
    return encoder


def _silent_frame(rate: int, layout: str) -> bytes:
    quiet = np.zeros((av.AudioLayout(layout).nb_channels, 4 * FRAME_SAMPLES), np.float32)
    frame = av.AudioFrame.from_ndarray(quiet, "fltp", layout)
    frame.sample_rate = rate
    return bytes(_encoder(rate, layout).encode(frame)[-1])  # the first has the encoder's name in it

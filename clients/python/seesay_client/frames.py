"""Decoded pictures, at the size that the service analyses."""

import io
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

MAX_PIXELS = 8192 * 6144
# Enough for the decoder's 512 px square, and for a crop of it.
SHORT_SIDE_PX, LONG_SIDE_PX = 512, 1024
JPEG_QUALITY = 85
# With these, FFmpeg sets aside no memory for a larger picture, even while it opens a file.
DECODER_LIMITS = {"max_pixels": str(MAX_PIXELS * 11 // 10)}


class InputError(Exception):
    """A picture or a video cannot be read. The message tells a user why."""


class Frame(NamedTuple):
    t_s: float
    pixels: NDArray[np.uint8]

    def jpeg(self) -> bytes:
        encoded = io.BytesIO()
        Image.fromarray(self.pixels).save(encoded, "JPEG", quality=JPEG_QUALITY)
        return encoded.getvalue()


class LiveFrame(NamedTuple):
    """With how it came from its camera."""

    t_s: float
    pixels: NDArray[np.uint8]
    key_frame: int | None = None
    """The number of the key frame that it is built on."""
    age_s: float = 0.0
    """Since it arrived."""
    skipped: int = 0
    """Frames that there was no time to decode, since the last one."""
    is_late: bool = False
    is_repeat: bool = False
    """Whether it was not converted, and has an earlier frame's pixels."""
    pts: int | None = None
    """As its packet has it."""

    def jpeg(self) -> bytes:
        return Frame(self.t_s, self.pixels).jpeg()


def check_size(width: float, height: float, name: str = "The picture") -> None:
    if width * height > MAX_PIXELS:
        raise InputError(f"{name} is {width:.0f}x{height:.0f}, above the limit of {MAX_PIXELS:,} pixels.")


def analysed_size(width: float, height: float) -> tuple[int, int]:
    check_size(width, height)
    scale = min(1, SHORT_SIDE_PX / min(width, height), LONG_SIDE_PX / max(width, height))
    return max(1, round(width * scale)), max(1, round(height * scale))

"""Decodes the images that clients push."""

import io
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from PIL import Image, ImageOps

from seesay_client.frames import InputError, analysed_size
from seesay_models.picture import Pixels, resize

FORMATS = ("JPEG", "PNG", "WEBP")
SKETCH_PX = 90

Image.MAX_IMAGE_PIXELS = None  # ours is lower, and is checked before anything is decoded


@contextmanager
def _opened(data: bytes) -> Iterator[tuple[Image.Image, tuple[int, int]]]:
    try:
        with Image.open(io.BytesIO(data), formats=FORMATS) as image:
            yield image, analysed_size(*image.size)
    except Image.UnidentifiedImageError:
        raise InputError("The message is not a JPEG, PNG or WebP image.") from None
    except InputError:
        raise
    except Exception as error:  # Pillow raises many kinds on damaged data, and all streams share this process
        raise InputError(f"The image cannot be decoded: {error}") from None


def check_header(data: bytes) -> None:
    with _opened(data):
        pass


def decode_sketch(data: bytes) -> Pixels:
    """Enough to see a change: of a JPEG its brightness alone, at a reduced size; of any other image, all of it."""
    with _opened(data) as (image, _):
        if image.format == "JPEG" and image.mode == "RGB":
            image.draft("L", (SKETCH_PX, SKETCH_PX))
            return np.asarray(image)
    return decode_image(data)


def decode_image(data: bytes) -> Pixels:
    with _opened(data) as (image, size):
        image.draft("RGB", size)
        if image.mode == "I;16":
            image = image.point(lambda level: level / 257)  # converting alone would clip it to white
        ImageOps.exif_transpose(image, in_place=True)
        pixels, size = np.array(image if image.mode == "RGB" else image.convert("RGB")), analysed_size(*image.size)
        return pixels if size == image.size else resize(pixels, *size)

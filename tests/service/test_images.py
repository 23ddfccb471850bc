import io

import numpy as np
import pytest
from PIL import ExifTags, Image

from seesay.ingest.images import decode_image
from seesay_client import InputError
from tests.media import jpeg, street


def encoded(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


@pytest.mark.parametrize(
    ("kind", "mode"),
    [("JPEG", "RGB"), ("JPEG", "CMYK"), ("JPEG", "L"), ("PNG", "RGBA"), ("PNG", "LA"), ("PNG", "P"), ("WEBP", "RGBA")],
)
def test_each_format_gives_the_same_picture(kind, mode):
    image = Image.fromarray(street()).convert(mode, palette=Image.Palette.ADAPTIVE)
    shown = np.asarray(image.convert("L").convert("RGB")) if "L" in mode else street()
    assert np.abs(decode_image(encoded(image, kind)).astype(int) - shown).mean() < 4


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
def test_every_exif_orientation_is_turned_upright(kind):
    upright, exif = street()[::2, ::2][:179, :319], Image.Exif()
    sideways = upright.swapaxes(0, 1)
    stored = [upright, upright[:, ::-1], upright[::-1, ::-1], upright[::-1]]
    stored += [sideways, sideways[::-1], sideways[::-1, ::-1], sideways[:, ::-1]]
    for exif[ExifTags.Base.Orientation], pixels in enumerate(stored, 1):
        decoded = decode_image(encoded(Image.fromarray(pixels), kind, exif=exif))
        assert np.abs(decoded.astype(int) - upright).mean() < 5


def test_sixteen_bit_grey_keeps_its_levels():
    assert decode_image(encoded(Image.fromarray(np.full((8, 8), 100 * 257, np.uint16)), "PNG")).mean() == 100


def test_a_large_photo_is_turned_upright_and_scaled_down():
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    sideways = Image.fromarray(street()).resize((3200, 1800)).transpose(Image.Transpose.ROTATE_90)
    pixels = decode_image(encoded(sideways, "JPEG", exif=exif))
    assert pixels.shape == (512, 910, 3)
    assert np.abs(np.asarray(Image.fromarray(pixels).resize((640, 360)), int) - street()).mean() < 4


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: b"", "not a JPEG"),
        (lambda: encoded(Image.new("RGB", (8, 8)), "BMP"), "not a JPEG"),
        (lambda: encoded(Image.new("RGB", (30, 20)), "WEBP", exif=b"II*\0"), "cannot be decoded"),
        (lambda: jpeg(street())[:3000], "truncated"),
        (lambda: encoded(Image.new("1", (9000, 9000)), "PNG"), "above the limit"),
    ],
)
def test_a_bad_image_is_refused_with_its_cause(make, cause):
    with pytest.raises(InputError, match=cause):
        decode_image(make())

"""Pictures and videos that tests make for themselves."""

import re

import av
import numpy as np
import torch

from seesay_client.frames import Frame
from seesay_models.picture import Picture, resize
from seesay_models.runtime.folder import ModelsFolder
from seesay_models.runtime.hardware import Hardware
from seesay_models.runtime.network import Runtime
from seesay_models.runtime.samples import sample_pixels
from seesay_models.text.words import subject_in

FPS = 15


def in_torch(models_dir, dtype=torch.float32):
    """The path that a GPU takes, on the CPU. A second thread would spin while it waited for the other tests' core."""
    hardware = Hardware(torch.device("cpu"), dtype, 1, 3 * 10**8)
    hardware.limit_library_threads()
    return Runtime(ModelsFolder(models_dir), hardware)


def street():
    return resize(sample_pixels("bikes.mp4", 160), 640, 360)


def man_in_car():
    return resize(sample_pixels("carphone_pristine.mp4", 60), 640, 360)


def is_of_the_man(caption):
    return re.search(r"\b(person|man)\b.*\b(car|suit|tie)\b", caption)


def is_of_his_still(caption):
    """In the one frame of `man_in_car`, his open mouth is as plain as the car."""
    return subject_in(caption) == "person" and re.search(r"\b(car|suit|tie|talk\w*|speak\w*)\b", caption)


def is_of_the_street(caption):
    return subject_in(caption) != "person" and re.search(r"\b(cars?|bicycles?|traffic|street)\b", caption)


def timed(pictures, fps=FPS):
    return [Picture(number / fps, pixels) for number, pixels in enumerate(pictures)]


def noisy(pictures, levels=4):
    random = np.random.default_rng(0)
    for pixels in pictures:
        yield (
            (pixels + levels * random.standard_normal((*pixels.shape[:2], 1), np.float32)).clip(0, 255).astype(np.uint8)
        )


def jpeg(pixels):
    return Frame(0, pixels).jpeg()


def write_video(path, pictures, fps=FPS, rotation=0, pixel_aspect=None, first_frame=0):
    with av.open(f"file:{path}", "w") as container:
        track = container.add_stream("libx264", fps)
        track.height, track.width = pictures[0].shape[:2]
        if rotation:
            track.set_display_rotation(rotation)
        if pixel_aspect:
            track.codec_context.sample_aspect_ratio = pixel_aspect
        for number, pixels in enumerate(pictures, first_frame):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), "rgb24")
            frame.pts = number
            container.mux(track.encode(frame))
        container.mux(track.encode())
    return str(path)

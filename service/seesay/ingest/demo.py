"""What the demo's camera sees: shots from the sample clips, at their own speed."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps

from seesay_client.frames import LiveFrame
from seesay_client.video import Video
from seesay_models.runtime.samples import sample_video

SIZE = (640, 272)
# No shot is long enough to read a caption in, so its last picture stays for a while.
REST_S, RESTING_FPS = 4, 5


class Shot(NamedTuple):
    clip: str
    start_s: float
    end_s: float


TRAFFIC = (Shot("bikes.mp4", 4.6, 5.45), Shot("bikes.mp4", 5.5, 7))
# A view that is known, with no person or vehicle moving in it, is no event. So these are shown once.
SCENERY = (Shot("bigbuckbunny.mp4", 2, 5.3), Shot("bikes.mp4", 8.5, 9.65))


def demo_frames() -> Iterator[LiveFrame]:
    """Without end."""
    t_s = 0.0
    for shot in itertools.chain(TRAFFIC, SCENERY, itertools.cycle(TRAFFIC)):
        with Video(str(sample_video(shot.clip))) as video:
            frames = [frame for frame in video.frames() if shot.start_s <= frame.t_s < shot.end_s]
        for frame in frames:
            pixels = np.array(ImageOps.fit(Image.fromarray(frame.pixels), SIZE))
            yield LiveFrame(t_s + frame.t_s - frames[0].t_s, pixels)
        t_s += frames[-1].t_s - frames[0].t_s
        yield from (LiveFrame(t_s + step / RESTING_FPS, pixels) for step in range(1, REST_S * RESTING_FPS))
        t_s += REST_S

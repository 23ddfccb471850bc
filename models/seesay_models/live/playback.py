"""Pictures played as many cameras, inside a lane's process."""

import itertools
import time
from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from seesay_models.boundaries.gate import ChangeGate
from seesay_models.events import DecodedPicture, Session

FPS = 15


def played(jpegs: Sequence[bytes], numbers: range, zero_at: float) -> Iterator[list[DecodedPicture]]:
    """In real time, each stream from another place. Decoding is ingest's work, so it is done only once."""
    pictures = [np.asarray(cv2.imdecode(np.frombuffer(one, np.uint8), cv2.IMREAD_COLOR_RGB), np.uint8) for one in jpegs]
    gates, start_s = {number: ChangeGate() for number in numbers}, time.monotonic() - zero_at
    due: list[DecodedPicture] = []
    for frame in itertools.count():
        for number, gate in gates.items():
            # The streams start within a second, so their decode points are spread as real cameras' are.
            own = frame - number * FPS // numbers.stop
            t_s = start_s + (frame + number / numbers.stop) / FPS
            if due and zero_at + t_s > time.monotonic():
                yield due
                due = []
            time.sleep(max(0, zero_at + t_s - time.monotonic()))
            pixels = pictures[(own + number * len(pictures) // numbers.stop) % len(pictures)]
            if own >= 0 and gate.admits(t_s, pixels):
                due.append(DecodedPicture(Session(f"played-{number}"), gate.picture(t_s, pixels)))

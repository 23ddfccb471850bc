"""Where ingest's pictures arrive, in a lane's process."""

from collections.abc import Iterator

import zmq

from seesay.ipc.links import QUEUED_FRAMES
from seesay_models.events import Close, DecodedPicture

MOST_AT_ONCE, WAIT_MS = 256, 500


def arrivals_at(address: str) -> Iterator[list[DecodedPicture | Close]]:
    pictures: zmq.Socket = zmq.Context.instance().socket(zmq.PULL)
    pictures.rcvhwm = QUEUED_FRAMES
    pictures.bind(address)
    while True:
        arrivals: list[DecodedPicture | Close] = []
        while len(arrivals) < MOST_AT_ONCE and pictures.poll(0 if arrivals else WAIT_MS):
            arrivals.append(pictures.recv_pyobj())
        yield arrivals

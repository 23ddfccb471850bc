"""The ingest processes: one for every pushed image, and one for each video that the service plays."""

from collections import Counter, defaultdict

import zmq

from seesay.ingest.images import check_header, decode_image
from seesay.links import (
    QUEUED_FRAMES,
    BadImage,
    Close,
    DecodedPicture,
    Links,
    Preview,
    PushedImage,
    follow_gateway,
)
from seesay_client.frames import InputError
from seesay_client.timing import FrameRateCap, StreamClock
from seesay_client.video import looped, paced
from seesay_models.events import Session
from seesay_models.picture import Picture

# Of the images that wait for one stream, only the newest are decoded.
NEWEST_DECODED = 4
# The sample video cuts every two seconds, which leaves no time to read a caption.
PLAYBACK_SPEED = 0.4
MOST_TAKEN_AT_ONCE = 2 * QUEUED_FRAMES


class Handover:
    """Passes pictures to the worker, and drops them rather than wait for it."""

    def __init__(self, links: Links) -> None:
        self.dropped: Counter[Session] = Counter()
        context: zmq.Context = zmq.Context.instance()
        self._worker, self._gateway = context.socket(zmq.PUSH), context.socket(zmq.PUSH)
        self._worker.sndhwm = QUEUED_FRAMES
        self._worker.connect(links.address("pictures"))
        self._gateway.connect(links.address("reports"))

    def picture(self, session: Session, picture: Picture) -> None:
        dropped = self.dropped.pop(session, 0)
        if not self._offer(DecodedPicture(session, picture, dropped)):
            self.dropped[session] = dropped + 1

    def close(self, close: Close) -> None:
        self.dropped.pop(close.session, None)
        self._offer(close)

    def report(self, session: Session, report: BadImage | Preview) -> None:
        self._gateway.send_pyobj((session, report))

    def _offer(self, item: DecodedPicture | Close) -> bool:
        try:
            self._worker.send_pyobj(item, zmq.NOBLOCK)
        except zmq.Again:
            return False
        return True


def decode_pushed_images(links: Links) -> None:
    follow_gateway()
    handover = Handover(links)
    caps: defaultdict[Session, FrameRateCap] = defaultdict(FrameRateCap)
    images: zmq.Socket = zmq.Context.instance().socket(zmq.PULL)
    images.rcvhwm = QUEUED_FRAMES
    images.connect(links.address("images"))
    while True:
        taken: list[PushedImage | Close] = [images.recv_pyobj()]
        while len(taken) < MOST_TAKEN_AT_ONCE and images.poll(0):
            taken.append(images.recv_pyobj())
        admitted = [isinstance(item, PushedImage) and caps[item.session].admits(item.t_s) for item in taken]
        waiting = Counter(item.session for item, wanted in zip(taken, admitted, strict=True) if wanted)
        for item, wanted in zip(taken, admitted, strict=True):
            if isinstance(item, Close):
                caps.pop(item.session, None)
                handover.close(item)
                continue
            waiting[item.session] -= wanted
            try:
                if wanted and waiting[item.session] < NEWEST_DECODED:
                    handover.picture(item.session, Picture(item.t_s, decode_image(item.data)))
                else:
                    check_header(item.data)
                    handover.dropped[item.session] += wanted
            except InputError as error:
                handover.report(item.session, BadImage(str(error)))


def play_video(links: Links, session: Session, path: str, last_s: float | None) -> None:
    follow_gateway()
    handover, clock = Handover(links), StreamClock(last_s)
    for frame in paced(looped(path, PLAYBACK_SPEED)):
        t_s = clock.time(frame.t_s)
        handover.report(session, Preview(t_s, frame.jpeg()))
        handover.picture(session, Picture(t_s, frame.pixels))

"""The ingest processes: one for every pushed image, and one for each camera or video that the service pulls."""

import math
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

import av
import cv2
import zmq

from seesay.ingest.copier import PacketCopier
from seesay.ingest.demo import demo_frames
from seesay.ingest.images import check_header, decode_image, decode_sketch
from seesay.ingest.soundtrack import Soundtrack
from seesay.ipc.links import (
    QUEUED_FRAMES,
    BadImage,
    DecodingBehind,
    Links,
    Outlet,
    Packets,
    Preview,
    Pull,
    PushedImage,
    SourceLost,
)
from seesay_client.frames import InputError, LiveFrame
from seesay_client.login import LoginRefused
from seesay_client.network import Remote
from seesay_client.timing import FrameRateCap, StreamClock, paced
from seesay_client.video import Video
from seesay_models.boundaries.gate import ChangeGate
from seesay_models.events import Close, DecodedPicture, Samples, Session, Sound, Unheard
from seesay_models.picture import Picture
from seesay_models.runtime.parent import follow_parent
from seesay_models.zones import masking

# Of the images that wait for one stream, only the newest are decoded.
NEWEST_DECODED = 4
MOST_TAKEN_AT_ONCE = 2 * QUEUED_FRAMES
PREVIEW_INTERVAL_S, IDLE_PREVIEW_INTERVAL_S = 0.1, 0.85
FIRST_RETRY_S, LONGEST_RETRY_S, LONGEST_LOGIN_RETRY_S = 0.5, 4.0, 120.0
# A connection that has lasted this long starts the back-off afresh.
SOUND_CONNECTION_S = 5.0


class Handover:
    """Passes pictures to the worker, and drops them rather than wait for it."""

    def __init__(self, links: Links, lane: int) -> None:
        self.dropped: Counter[Session] = Counter()
        self._reporting = threading.Lock()
        context: zmq.Context = zmq.Context.instance()
        self._worker, self._gateway = context.socket(zmq.PUSH), context.socket(zmq.PUSH)
        self._worker.sndhwm = QUEUED_FRAMES
        self._worker.connect(links.address(f"pictures-{lane}"))
        self._gateway.connect(links.address("reports"))

    def picture(self, session: Session, picture: Picture) -> None:
        dropped = self.dropped.pop(session, 0)
        if not self._offer(DecodedPicture(session, picture, dropped)):
            self.dropped[session] = dropped + 1

    def close(self, close: Close) -> None:
        self.dropped.pop(close.session, None)
        self._offer(close)

    def report(self, session: Session, report: object) -> None:
        with self._reporting:
            self._gateway.send_pyobj((session, report))

    def _offer(self, item: DecodedPicture | Close) -> bool:
        try:
            self._worker.send_pyobj(item, zmq.NOBLOCK)
        except zmq.Again:
            return False
        return True


def decode_pushed_images(links: Links, lane: int) -> None:
    follow_parent()
    cv2.setNumThreads(1)
    handover = Handover(links, lane)
    gates: defaultdict[Session, ChangeGate] = defaultdict(ChangeGate)
    caps: defaultdict[Session, FrameRateCap] = defaultdict(FrameRateCap)
    images: zmq.Socket = zmq.Context.instance().socket(zmq.PULL)
    images.rcvhwm = QUEUED_FRAMES
    images.connect(links.address(f"images-{lane}"))
    while True:
        taken: list[PushedImage | Close] = [images.recv_pyobj()]
        while len(taken) < MOST_TAKEN_AT_ONCE and images.poll(0):
            taken.append(images.recv_pyobj())
        admitted = [isinstance(item, PushedImage) and caps[item.session].admits(item.t_s) for item in taken]
        waiting = Counter(item.session for item, wanted in zip(taken, admitted, strict=True) if wanted)
        for item, wanted in zip(taken, admitted, strict=True):
            if isinstance(item, Close):
                caps.pop(item.session, None)
                for last in gates.pop(item.session, ChangeGate()).closing():
                    handover.picture(item.session, last)
                handover.close(item)
                continue
            waiting[item.session] -= wanted
            try:
                if wanted and waiting[item.session] < NEWEST_DECODED:
                    if picture := _changed(item, gates[item.session]):
                        handover.picture(item.session, picture)
                else:
                    check_header(item.data)
                    handover.dropped[item.session] += wanted
            except InputError as error:
                handover.report(item.session, BadImage(str(error)))


def _changed(image: PushedImage, gate: ChangeGate) -> Picture | None:
    sketch = decode_sketch(image.data)
    if not gate.admits(image.t_s, sketch):
        return None
    return gate.picture(
        image.t_s, sketch if sketch.ndim == 3 else decode_image(image.data), image.zones, image.key_frame
    )


class Source:
    """Keeps one clock through all of a source's connections, with the time between them."""

    def __init__(self, outlet: Outlet, pull: Pull) -> None:
        self._handover, self._watched_until = (
            Handover(outlet.links, outlet.links.lane_of(pull.session)),
            outlet.watched_until,
        )
        self._session, self._zones = pull.session, pull.zones
        self._clock, self._last_at = StreamClock(pull.last_s), time.monotonic()
        self._shown_s = self._previewed_s = -math.inf
        self._gate, self._records = ChangeGate(), pull.records
        self._copier: PacketCopier | None = None
        self._pull, self._shift_s = pull, 0.0
        """From a connection's clock to the stream's."""
        self._soundtrack: Soundtrack | None = None

    def listen_to(self, video: Video) -> None:
        def deliver(t_s: float, samples: Samples) -> None:
            self.report(Sound(self._session, t_s, samples, self._pull.language))

        track = video.audio_track if self._pull.hears else None
        self._soundtrack = Soundtrack(deliver) if track and track.codec_context else None
        if self._pull.hears and not self._soundtrack:
            self.report(Unheard("`speech` is set, but the camera sends no sound that can be decoded."))

    @contextmanager
    def recording(self, video: Video) -> Iterator[None]:
        """Where packets cannot be copied, or a zone has to be hidden, previews are recorded instead."""
        if self._records and video.track.codec_context.name == "h264" and not masking(self._zones):
            self._copier = PacketCopier(video.track)
            video.on_packet = self._copier.offer
        try:
            yield
        finally:
            if self._copier and (rest := self._copier.rest()):
                self.report(Packets(rest))
            self._copier = None

    def report(self, report: object) -> None:
        self._handover.report(self._session, report)

    def hear(self, packet: av.Packet) -> None:
        """One of the sound's, on the stream's clock."""
        if self._soundtrack:
            self._soundtrack.add(packet)

    def watch(self, video: Video) -> None:
        """One connection. Only the frames that have changed are converted."""
        self._gate = ChangeGate()
        if soundtrack := self._soundtrack:
            video.on_sound = lambda packet: soundtrack.add_beside(video, packet, self._shift_s)
        try:
            self.play(video.live_frames(self._gate.admits))
        finally:
            for last in self._gate.closing():
                self._handover.picture(self._session, last)

    def play(self, frames: Iterable[LiveFrame]) -> None:
        """One connection's, timed from 0."""
        start_s, self._previewed_s = None, -math.inf
        for frame in frames:
            if start_s is None:
                away_s = time.monotonic() - frame.age_s - self._last_at
                start_s = 0 if self._clock.last_s is None else self._clock.last_s + away_s
            t_s = self._clock.time(start_s + frame.t_s)
            self._shift_s = t_s - frame.t_s
            self.show(frame._replace(t_s=t_s))

    def show(self, frame: LiveFrame) -> None:
        """One that is on the stream's clock."""
        if frame.skipped or frame.is_late:
            self.report(DecodingBehind(frame.skipped))
        if frame.t_s <= self._shown_s:
            return
        self._clock.last_s, self._shown_s, self._last_at = frame.t_s, frame.t_s, time.monotonic() - frame.age_s
        is_copied = self._copier is not None and self._copier.suits(frame)
        if self._copier and is_copied and (packets := self._copier.due_at(frame)):
            self.report(Packets(packets))
        is_recorded = self._records and not is_copied
        if self._watched_until is None:
            return self._preview(frame, is_recorded)
        if frame.is_repeat:
            return
        is_watched = is_recorded or time.monotonic() < self._watched_until.value
        if frame.t_s - self._previewed_s >= (PREVIEW_INTERVAL_S if is_watched else IDLE_PREVIEW_INTERVAL_S):
            self._preview(frame, is_recorded)
        self._handover.picture(self._session, self._gate.picture(frame.t_s, frame.pixels, self._zones, frame.key_frame))

    def _preview(self, frame: LiveFrame, is_recorded: bool) -> None:
        self._previewed_s = frame.t_s
        self.report(Preview(frame.t_s, frame.jpeg(), time.monotonic() - self._last_at, frame.key_frame, is_recorded))


def play_video(outlet: Outlet, pull: Pull) -> None:
    follow_parent()
    Source(outlet, pull).play(paced(demo_frames()))


def pull_camera(outlet: Outlet, pull: Pull) -> None:
    follow_parent()
    cv2.setNumThreads(1)
    assert isinstance(pull.source, Remote)
    source = Source(outlet, pull)
    keep_connected(pull.source, source, source.watch)


def keep_connected(remote: Remote, source: Source, read: Callable[[Video], None]) -> None:
    wait_s = 0.0
    while True:
        opened_at, longest_s = math.inf, LONGEST_RETRY_S
        try:
            with Video(remote) as video, source.recording(video):
                opened_at = time.monotonic()
                source.listen_to(video)
                read(video)
            reason = f"{remote.address.public} ended the video."
        except InputError as error:
            reason, longest_s = str(error), LONGEST_LOGIN_RETRY_S if isinstance(error, LoginRefused) else longest_s
        except Exception as error:  # its own words, or a traceback, might hold the address
            reason = f"{remote.address.public} cannot be read ({type(error).__name__})."
        source.report(SourceLost(reason))
        was_sound = time.monotonic() - opened_at >= SOUND_CONNECTION_S
        wait_s = FIRST_RETRY_S if was_sound else min(max(FIRST_RETRY_S, 2 * wait_s), longest_s)
        time.sleep(wait_s)

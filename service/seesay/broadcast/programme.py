"""The ingest process of a feed that is passed on. Packets are copied first, and decoded beside that as time allows."""

import queue
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

import av

from seesay.broadcast.segments import AUDIO_CODECS, VIDEO_CODECS, Segmenter, codec_of
from seesay.broadcast.timeline import TICKS_A_SECOND, Timeline
from seesay.ingest.processes import Source, keep_connected
from seesay.links import BroadcastProblem, Outlet, Pull, follow_parent
from seesay_client.frames import InputError
from seesay_client.network import Remote
from seesay_client.timing import Pacer
from seesay_client.video import Video

MOST_UNDECODED = 256


def pull_programme(outlet: Outlet, pull: Pull) -> None:
    follow_parent()
    assert isinstance(pull.source, Remote)
    source = Source(outlet, pull)
    keep_connected(pull.source, source, partial(_pass_on, source, Timeline(pull.last_s)))


def _pass_on(source: Source, timeline: Timeline, video: Video) -> None:
    audio, problem = video.audio_track, None
    if codec_of(video.track) not in VIDEO_CODECS:
        problem = f"HLS and restreams cannot carry {codec_of(video.track)} video. Send H.264."
        source.report(BroadcastProblem("video", problem))
        return source.play(video.live_frames())
    if not video.track.width:
        raise InputError(f"{video.name} sent no key frame in time. Set one every 2 s.")
    if audio and (codec_of(audio) not in AUDIO_CODECS or not audio.sample_rate):
        audio, problem = None, f"HLS and restreams cannot carry {codec_of(audio)} audio, so they are silent. Send AAC."
    source.report(BroadcastProblem("video", None))
    source.report(BroadcastProblem("audio", problem))
    timeline.reconnect()
    segmenter, decoding = Segmenter(video.track, audio, source.report), _Decoding(video, source)
    pacer = None if video.is_unbuffered else Pacer(catches_up=False)
    try:
        for packet in video.packets(*filter(None, [audio])):
            if timeline.place(packet, time.monotonic()):
                segmenter.add(packet)
                if packet.stream.type == "video":
                    if pacer:
                        pacer.wait_for((packet.dts or 0) / TICKS_A_SECOND)
                    decoding.offer(packet)
    finally:
        decoding.stop()
        segmenter.finish()


class _Decoding:
    """When it cannot keep up, it skips to the next key frame."""

    def __init__(self, video: Video, source: Source) -> None:
        self._packets: queue.SimpleQueue[av.Packet | None] = queue.SimpleQueue()
        self._is_skipping = self._has_stopped = False
        self._thread = threading.Thread(target=self._decode, args=(video, source), daemon=True)
        self._thread.start()

    def offer(self, packet: av.Packet) -> None:
        room = MOST_UNDECODED - self._packets.qsize()
        self._is_skipping = not (packet.is_keyframe and room == MOST_UNDECODED) if self._is_skipping else room <= 0
        if not self._is_skipping:
            self._packets.put(packet)

    def stop(self) -> None:
        self._has_stopped = True
        self._packets.put(None)
        self._thread.join()

    def _offered(self) -> Iterator[av.Packet]:
        while not self._has_stopped and (packet := self._packets.get()) is not None:
            yield packet

    def _decode(self, video: Video, source: Source) -> None:
        while not self._has_stopped:
            with suppress(InputError):
                for frame in video.frames(self._offered()):
                    source.show(frame)

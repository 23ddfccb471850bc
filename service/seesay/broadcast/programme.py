"""The ingest process of a feed that is passed on. Packets are copied first, and decoded beside that as time allows."""

import threading
import time
from contextlib import suppress
from functools import partial

from seesay.broadcast.fmp4 import SAMPLE_ENTRIES, codec_of
from seesay.broadcast.segments import Segmenter
from seesay.broadcast.sender_reports import without_steps
from seesay.broadcast.timeline import TICKS_A_SECOND, Timeline
from seesay.ingest.processes import Source, keep_connected
from seesay.ipc.links import BroadcastProblem, Outlet, Pull
from seesay_client.backlog import Backlog
from seesay_client.frames import InputError
from seesay_client.network import Remote
from seesay_client.timing import Pacer
from seesay_client.video import Video
from seesay_models.runtime.parent import follow_parent


def pull_programme(outlet: Outlet, pull: Pull) -> None:
    follow_parent()
    assert isinstance(pull.source, Remote)
    source = Source(outlet, pull)
    keep_connected(pull.source, source, partial(_pass_on, source, Timeline(pull.last_s)))


def _pass_on(source: Source, timeline: Timeline, video: Video) -> None:
    audio, problem = video.audio_track, None
    if codec_of(video.track) not in SAMPLE_ENTRIES:
        problem = f"HLS and restreams cannot carry {codec_of(video.track)} video. Send H.264."
        source.report(BroadcastProblem("video", problem))
        return source.play(video.live_frames())
    if not video.track.width:
        raise InputError(f"{video.name} sent no key frame in time. Set one every 2 s.")
    if audio and not audio.codec_context:
        audio, problem = None, "HLS and restreams are silent: the feed's audio cannot be decoded. Send AAC."
    source.report(BroadcastProblem("video", None))
    source.report(BroadcastProblem("audio", problem))
    timeline.reconnect()
    segmenter, backlog = Segmenter(video.track, audio, source.report), Backlog()
    decoding = threading.Thread(target=_decode, args=(video, backlog, source), daemon=True)
    decoding.start()
    pacer = None if video.is_unbuffered else Pacer(catches_up=False)
    try:
        for packet in without_steps(video.packets(*filter(None, [audio])), video.track):
            if timeline.place(packet, time.monotonic()):
                if packet.stream.type == "audio":
                    source.hear(packet)
                segmenter.add(packet)
                if packet.stream.type == "video":
                    t_s = (packet.dts or 0) / TICKS_A_SECOND
                    if pacer:
                        pacer.wait_for(t_s)
                    if video.on_packet:
                        video.on_packet(packet)
                    backlog.offer(packet, t_s)
    finally:
        backlog.end(discards=True)
        decoding.join()
        segmenter.finish()


def _decode(video: Video, backlog: Backlog, source: Source) -> None:
    while not backlog.has_ended:
        with suppress(InputError):
            for frame in video.frames_of(backlog, from_zero=False):
                source.show(frame)

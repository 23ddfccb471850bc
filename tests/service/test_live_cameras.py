"""Cameras that are slow to decode, that come in bursts, or whose picture hardly changes."""

import io
import itertools
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from ctypes import c_double
from datetime import datetime
from fractions import Fraction
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from unittest.mock import patch

import av
import numpy as np
import pytest
from tenacity import retry, stop_after_delay, wait_fixed

from benchmarks.rig.loopback import HOST, camera, mediamtx, receiver
from seesay.broadcast.programme import _pass_on
from seesay.broadcast.segments import Segment
from seesay.broadcast.timeline import Timeline
from seesay.ingest.processes import Source
from seesay.ipc.links import Links, Outlet, Preview, Pull
from seesay_client import InputError
from seesay_client.video import Video, played
from seesay_models.boundaries.freezes import FreezeWatch
from seesay_models.events import Progress, Session, Started
from seesay_models.picture import WHOLE_PICTURE
from seesay_models.runtime.samples import sample_video
from tests.media import jpeg, noisy, street
from tests.stand_ins import analysed, gateway

FPS = 10
# A quarter of real time.
SLOW_S = 4 / FPS
FLV_HEADER_BYTES = 13


def numbered(length_s):
    """Each picture's level is twice its number."""
    return [np.full((64, 64, 3), 2 * number, np.uint8) for number in range(length_s * FPS)]


def number_of(pixels):
    return round(pixels.mean() / 2)


def muxed(pictures, kind="flv", key_frames_s=1, b_frames=0):
    """What is written after each picture."""
    file, ends = io.BytesIO(), [0]
    with av.open(file, "w", kind, {"flush_packets": "1", "flvflags": "no_duration_filesize"}) as container:
        settings = f"keyint={round(key_frames_s * FPS)}:scenecut=0:bframes={b_frames}:b-adapt=0:qp=20"
        track = container.add_stream("libx264", FPS, {"tune": "zerolatency", "x264-params": settings})
        track.height, track.width = pictures[0].shape[:2]
        for number, pixels in enumerate(pictures):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), "rgb24")
            frame.pts, frame.time_base = number, Fraction(1, FPS)
            container.mux(track.encode(frame))
            ends.append(file.tell())
        container.mux(track.encode())
    return [file.getvalue()[start:end] for start, end in itertools.pairwise([*ends[:-1], None])]


def as_mjpeg(pictures):
    part = b"--x\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%s\r\n"
    return [part % (len(image), image) for image in map(jpeg, pictures)]


@contextmanager
def sending(parts, due_s=lambda number: number / FPS, content_type="video/x-flv"):
    """A camera on HTTP, which notes when it sent each part."""
    sent = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", content_type)
            self.end_headers()
            started = time.time()
            with suppress(OSError):
                for number, part in enumerate(parts):
                    time.sleep(max(0, started + due_s(number) - time.time()))
                    sent.append(time.time())
                    self.wfile.write(part)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer((HOST, 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield SimpleNamespace(url=f"http://{HOST}:{server.server_port}/live", sent=sent)
        finally:
            server.shutdown()


def source_for(report, picture=None):
    """Without `picture`, it is a broadcast's."""
    handover = SimpleNamespace(report=lambda _, content: report(content), picture=lambda _, one: picture(one))
    with patch("seesay.ingest.processes.Handover", lambda *_: handover):
        return Source(Outlet(Links(""), c_double(0) if picture else None), Pull(Session("door"), None, (), None))


@retry(stop=stop_after_delay(30), wait=wait_fixed(0.2), reraise=True)
def lag_s_after_a_while(url):
    started = None
    for frame in played(url):
        started = started or time.monotonic()
        if (elapsed_s := time.monotonic() - started) > 6:
            return elapsed_s - frame.t_s
        time.sleep(SLOW_S)
    raise AssertionError("The camera ended.")


@pytest.mark.needs("mediamtx", "ffmpeg")
def test_slow_decoding_skips_to_the_present_on_each_protocol(tmp_path):
    playlist = b"#EXTM3U\n#EXT-X-TARGETDURATION:12\n#EXTINF:12,\na.ts\n#EXT-X-ENDLIST\n"
    segment = b"".join(muxed(numbered(12), "mpegts", b_frames=2))
    with (
        mediamtx(tmp_path) as media,
        camera(sample_video("carphone_pristine.mp4"), media.url("rtsp", "door")),
        receiver(lambda request: (200, segment if request.path.endswith(".ts") else playlist)) as hls,
        ThreadPoolExecutor(3) as pool,
    ):
        urls = [media.url("rtsp", "door"), media.url("rtmp", "door"), f"{hls.url}/live.m3u8"]
        assert max(pool.map(lag_s_after_a_while, urls)) < 2.5


def test_slowly_decoded_mjpeg_skips_to_the_present_and_is_timed_as_it_arrived():
    with sending(as_mjpeg(numbered(7)), content_type="multipart/x-mixed-replace; boundary=x") as door:
        lags_s, starts = [], []
        with suppress(InputError):
            for frame in played(door.url):
                sent = door.sent[number_of(frame.pixels)]
                lags_s.append(time.time() - sent)
                starts.append(sent - frame.t_s)
                if number_of(frame.pixels) >= 50 or lags_s[-1] > 4:
                    break
                time.sleep(SLOW_S)
    # The first pictures wait together while FFmpeg probes.
    assert lags_s[-1] < 2 and np.ptp(starts[-4:]) < 0.3


def test_a_slow_camera_reads_behind_and_its_alerts_have_the_time_of_arrival(tmp_path):
    """With 4 s between key frames, the eighth picture is decoded some 3 s late."""
    seen = []

    def slowly(picture):
        seen.append(number_of(picture.pixels))
        site.report("door", Progress(1, 0, False))
        if len(seen) == 8:
            site.report(
                "door", Started(0, picture.t_s, WHOLE_PICTURE, None), analysed(0, picture.t_s, "A cat is sitting.")
            )
        time.sleep(SLOW_S * (len(seen) < 12))

    with gateway(tmp_path) as site, sending(muxed(numbered(6), key_frames_s=4)) as door:
        site.api.post("rules", json={"phrase": "a cat"})
        with Video(door.url) as video:
            source = source_for(lambda report: site.report("door", report), slowly)
            source.play(itertools.takewhile(lambda frame: frame.t_s < 4.5, video.live_frames()))
        health = site.service.hub.streams["door"].health
        status = health.news(time.monotonic() + 0.1, False, "ok", "a problem, so that it is news")
        (alert,) = site.get("alerts")["alerts"]
    assert datetime.fromisoformat(alert["time"]).timestamp() == pytest.approx(door.sent[seen[7]], abs=1)
    assert (status.state, status.dropped) == ("behind", seen[-1] + 1 - len(seen)) and status.dropped > 20
    assert not any(health._were_behind), "the worker is not to blame, and takes further streams"


def test_a_skip_of_over_ten_seconds_keeps_its_length():
    parts, times_s = muxed(numbered(12) + numbered(2), key_frames_s=12), []
    with sending(parts, lambda number: 0 if number < 130 else 3) as door, Video(door.url) as video:
        for frame in video.live_frames():
            times_s.append(frame.t_s)
            time.sleep(1.5 * (len(times_s) == 1))
    assert times_s == pytest.approx([0, *np.arange(120, 140) / FPS])


def test_a_change_of_size_that_was_skipped_still_counts():
    smaller = b"".join(muxed([pixels[:32, :48] for pixels in numbered(2)]))[FLV_HEADER_BYTES:]
    with sending([b"".join(muxed(numbered(2))) + smaller]) as door:
        frames = played(door.url)
        next(frames)
        time.sleep(1.5)
        rest = list(frames)
    assert [frame.pixels.shape[:2] for frame in rest] == [(32, 48)] * 10
    assert rest[0].t_s == pytest.approx(3, abs=0.25)


def test_a_slowly_decoded_broadcast_skips_to_the_present_and_passes_on_every_packet():
    segments, lags_s = [], []

    def report(content):
        if isinstance(content, Segment):
            segments.append(content.header + content.data)
        elif isinstance(content, Preview):
            picture = next(av.open(io.BytesIO(content.jpeg)).decode()).to_ndarray(format="rgb24")
            lags_s.append(time.time() - door.sent[number_of(picture)])
            time.sleep(SLOW_S)

    with sending(muxed(numbered(6))) as door, Video(door.url) as video:
        _pass_on(source_for(report), Timeline(None), video)
    assert lags_s[-1] < 2.5
    passed_on = [frame for data in segments for frame in av.open(io.BytesIO(data)).decode(video=0)]
    assert [number_of(frame.to_ndarray(format="rgb24")) for frame in passed_on] == pytest.approx(range(60), abs=1)


@pytest.mark.parametrize(
    "due_s",
    [lambda number: 0 if number < 35 else 1 + number / FPS / 2, lambda number: number / FPS * 0.8],
    ids=["bursts", "a fast clock"],
)
def test_a_camera_that_is_decoded_in_real_time_loses_no_frame(due_s):
    with sending(muxed(numbered(4)), due_s) as door:
        assert len([time.sleep(0.6 / FPS) for _ in played(door.url)]) == 40


@pytest.mark.parametrize("limit", ["MOST_BYTES", "MOST_PACKETS"])
def test_what_waits_for_a_stalled_decoder_is_bounded(monkeypatch, limit):
    parts = muxed(list(noisy(numbered(6), 20)), key_frames_s=5)
    monkeypatch.setattr(f"seesay_client.backlog.{limit}", 15 * (len(parts[9]) if limit == "MOST_BYTES" else 1))
    with sending(parts, lambda number: 0.3 * (number > 12)) as door:
        frames = played(door.url)
        next(frames)
        time.sleep(0.6)
        assert [frame.t_s for frame in frames] == pytest.approx(np.arange(50, 60) / FPS)


def frozen_from_s(tmp_path, pictures, key_frames_s):
    (path := tmp_path / "camera.flv").write_bytes(b"".join(muxed(pictures, key_frames_s=key_frames_s)))
    seen = []
    with Video(str(path)) as video, patch("seesay_client.timing.Pacer.wait_for"):
        source_for(lambda _: None, seen.append).play(video.live_frames())
    watch = FreezeWatch()
    return next((picture.t_s for picture in seen[:: FPS // 2] if watch.is_frozen(picture)), None)


def test_a_still_scene_is_not_frozen_between_key_frames(tmp_path):
    """The camera's filter leaves no noise, and the light changes by a level now and then."""
    scene = street()[:96, :128] // 2
    pictures = [scene + np.uint8(number // (25 * FPS)) for number in range(90 * FPS)]
    assert frozen_from_s(tmp_path, pictures, key_frames_s=10) is None


@pytest.mark.parametrize(("key_frames_s", "from_s"), [(0.1, 5), (1, 5), (10, 40)])
def test_a_stuck_picture_is_frozen_once_key_frames_have_repeated_it(tmp_path, key_frames_s, from_s):
    assert frozen_from_s(tmp_path, [street()[:96, :128]] * 45 * FPS, key_frames_s) == pytest.approx(from_s, abs=0.6)

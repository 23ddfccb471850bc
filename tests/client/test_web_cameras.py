"""MJPEG, snapshot addresses and HLS variants."""

import io
import itertools
import threading
import time
from functools import cache

import av
import numpy as np
import pytest
from PIL import Image

from benchmarks.rig.loopback import receiver
from seesay_client.address import parse_address
from seesay_client.frames import InputError
from seesay_client.login import LoginRefused
from seesay_client.network import Remote
from seesay_client.video import Video
from tests.client.mock_cameras import PASSWORD, USER, digest, is_right, read_head, tcp_server
from tests.media import jpeg

MULTIPART = "multipart/x-mixed-replace;boundary=edge"
HEADERS = b"Content-Type: image/jpeg\r\nContent-Length: SIZE\r\n\r\n"
LAYOUTS = {
    "a line break before the boundary": (MULTIPART, b"\r\n--edge\r\n" + HEADERS + b"JPEG"),
    "the boundary after each frame": (MULTIPART, HEADERS + b"JPEG\r\n--edge\r\n"),
    "no length": (MULTIPART, b"--edge\r\nContent-Type: image/jpeg\r\n\r\nJPEG\r\n"),
    "no dashes and no headers": (MULTIPART, b"edge\n\nJPEG\n"),
    "a wrong type": ("text/html", b"\r\n--edge\r\n" + HEADERS + b"JPEG"),
    "bare pictures": ("video/x-motion-jpeg", b"JPEG"),
}


def grey(level):
    """With a thumbnail, as cameras add."""
    picture, thumbnail = jpeg(np.full((48, 64, 3), level, np.uint8)), b"Exif\0\0" + jpeg(np.zeros((8, 8, 3), np.uint8))
    return picture[:2] + b"\xff\xe1" + (len(thumbnail) + 2).to_bytes(2) + thumbnail + picture[2:]


def level_of(frame):
    return round(frame.pixels.mean() / 10) * 10


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_mjpeg_picture_is_given_before_the_next_is_sent(layout):
    (media_type, part), was_seen = LAYOUTS[layout], threading.Semaphore(0)

    def serve(peer, incoming):
        read_head(incoming)
        peer.sendall(f"HTTP/1.1 200 OK\r\nContent-Type: {media_type}\r\nTransfer-Encoding: chunked\r\n\r\n".encode())
        for level in (50, 100, 150):
            data = part.replace(b"SIZE", b"%d" % len(grey(level))).replace(b"JPEG", grey(level))
            for piece in (data[:60], *(bytes([byte]) for byte in data[60:])):
                peer.sendall(b"%x\r\n%b\r\n" % (len(piece), piece))
            if not was_seen.acquire(timeout=3):
                return
            time.sleep(0.1)

    with tcp_server(serve) as host, Video(f"http://{host}/stream") as video:
        frames = video.live_frames()
        for level in (50, 100, 150):
            assert level_of(next(frames)) == level
            was_seen.release()


@pytest.mark.parametrize("challenge", ['Basic realm="a"', digest("MD5")])
def test_an_address_with_one_jpeg_a_request_is_polled_as_one_stream(challenge):
    replies = iter([(200, grey(50)), (200, grey(100)), (503, b""), (200, grey(150))])

    def answer(request):
        if is_right(request.headers.get("authorization", ""), "GET", request.path) and (reply := next(replies, None)):
            return *reply, {"Content-Type": "image/jpeg"}
        return 401, b"", {"WWW-Authenticate": challenge}

    with receiver(answer) as camera, Video(camera.url.replace("//", f"//{USER}:{PASSWORD}@") + "/a.jpg") as video:
        frames = list(itertools.islice(live := video.live_frames(), 3))
        assert [level_of(frame) for frame in frames] == [50, 100, 150]
        assert frames[-1].t_s > 1.1 and len(camera.requests) == 5
        with pytest.raises(LoginRefused):
            next(live)


def test_a_polled_camera_that_keeps_failing_is_reported(monkeypatch):
    monkeypatch.setattr("seesay_client.network.TIMEOUT_S", 0.9)
    replies = iter([(200, grey(50), {"Content-Type": "image/jpeg"})])
    with (
        receiver(lambda _: next(replies, (503, b""))) as camera,
        pytest.raises(InputError, match="answered 503"),
        Video(camera.url) as video,
    ):
        list(video.live_frames())


def test_what_is_no_jpeg_is_refused_before_it_gives_a_frame():
    Image.new("RGB", (64, 48)).save(png := io.BytesIO(), "PNG")
    for media_type in ("image/png", MULTIPART):
        with (
            receiver(lambda _, kind=media_type: (200, png.getvalue(), {"Content-Type": kind})) as camera,
            pytest.raises(InputError, match="JPEG"),
        ):
            Video(camera.url)


@cache
def segment(name):
    with av.open(data := io.BytesIO(), "w", "mpegts") as container:
        if name.isalpha():
            track, frame = container.add_stream("aac", 48000), av.AudioFrame("fltp", "stereo", 24000)
            frame.sample_rate = 48000
            for plane in frame.planes:
                plane.update(bytes(plane.buffer_size))
        else:
            track = container.add_stream("libx264", 15, {"preset": "ultrafast"})
            track.width, track.height = map(int, name.split("x"))
            frame = av.VideoFrame.from_ndarray(np.zeros((track.height, track.width, 3), np.uint8), "rgb24")
        for number in range(3):
            frame.pts = number * getattr(frame, "samples", 1)
            container.mux(track.encode(frame))
        container.mux(track.encode())
    return data.getvalue()


def variant(size, rate, codec="avc1.64001f", is_stated=True):
    stated = f",RESOLUTION={size}" * is_stated
    return f'#EXT-X-STREAM-INF:BANDWIDTH={rate},CODECS="{codec},mp4a.40.2"{stated},AUDIO="a"\r\n{size}.m3u8\r\n'


SOUND = (
    '#EXT-X-MEDIA:TYPE=AUDIO,GROUP-ID="b",NAME="c",DEFAULT=YES,URI="other.m3u8"\r\n'
    '#EXT-X-MEDIA:TYPE=AUDIO,GROUP-ID="a",NAME="a",URI="french.m3u8"\r\n'
    '#EXT-X-MEDIA:TYPE=AUDIO,GROUP-ID="a",NAME="b",DEFAULT=YES,URI="english.m3u8"\r\n'
    '#EXT-X-STREAM-INF:BANDWIDTH=99,CODECS="mp4a.40.2"\r\nradio.m3u8\r\n'
)
LADDER = [variant("640x360", 1), variant("1280x720", 3), variant("960x540", 2), variant("320x180", 1)]


@pytest.mark.parametrize(
    ("variants", "is_copied", "taken"),
    [
        (LADDER, False, ["960x540"]),
        ([*LADDER, variant("1920x1080", 4, "hvc1.1.6")], True, ["1280x720", "english"]),
        ([variant("320x180", 1), variant("640x360", 2)], False, ["640x360"]),
        ([variant("320x180", 1, is_stated=False), variant("640x360", 2, is_stated=False)], False, ["640x360"]),
    ],
)
def test_one_hls_variant_is_fetched(variants, is_copied, taken):
    def answer(request):
        name, kind = request.path[1:].split(".")
        if name == "master":
            return 200, "".join(["#EXTM3U\r\n", SOUND, *variants]).encode()
        if kind == "ts":
            return 200, segment(name)
        return 200, f"#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\n{name}.ts\n#EXT-X-ENDLIST\n".encode()

    with (
        receiver(answer) as site,
        Video(Remote(parse_address(f"{site.url}/master.m3u8"), is_copied=is_copied)) as video,
    ):
        assert list(video.frames())
        assert (f"{video.track.width}x{video.track.height}", bool(video.audio_track)) == (taken[0], is_copied)
    assert {request.path[1:].split(".")[0] for request in site.requests} == {"master", *taken}

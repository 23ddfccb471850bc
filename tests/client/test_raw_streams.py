"""Files as cameras and recorders write them: with no frame rate, or with something after the video."""

import struct
import time
from fractions import Fraction

import av
import numpy as np
import pytest

from benchmarks.rig.awkward import H264, H265, Case, encoded, joined
from seesay_client.video import Video, played
from tests.client.mock_cameras import read_head, tcp_server
from tests.client.test_inputs import as_uploaded, by_name, read

pytestmark = pytest.mark.needs("ffmpeg")
INDEX_BYTES = 200_000


def pictures(codec, count, options):
    """Each one's packet."""
    encoder = av.CodecContext.create(codec, "w")
    encoder.width, encoder.height, encoder.time_base, encoder.options = 64, 64, Fraction(1, 10), options
    encoder.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
    packets = []
    for number in range(count):
        frame = av.VideoFrame.from_ndarray(np.full((64, 64, 3), number % 200, np.uint8), "rgb24")
        frame.pts = number
        packets += encoder.encode(frame)
    return [bytes(packet) for packet in packets + encoder.encode()]


def h264_without_rate(count):
    """x264 always states a rate, so its parameter set makes way for one that ends before the timing."""
    packets = pictures("libx264", count, {"preset": "ultrafast", "x264-params": "keyint=infinite:ref=1:bframes=0"})
    units = packets[0].split(b"\0\0\0\1")
    assert units[1].startswith(bytes.fromhex("6742c00ada109a"))
    return b"\0\0\0\1".join([b"", bytes.fromhex("6742c00ada1099"), *units[2:]]) + b"".join(packets[1:])


WITHOUT_RATE = {
    "h264": h264_without_rate,
    "h265": lambda count: b"".join(
        pictures("libx265", count, {"preset": "ultrafast", "x265-params": "log-level=error:vui-timing-info=0"})
    ),
    "mjpeg": lambda count: b"".join(pictures("mjpeg", count, {})),
}


@pytest.mark.parametrize("way", [by_name, as_uploaded])
@pytest.mark.parametrize(("kind", "length_s"), [("h264", 10), ("h264", 60), ("h265", 10), ("mjpeg", 10)])
def test_a_stream_that_states_no_rate_plays_at_25_fps_and_says_so(tmp_path, way, kind, length_s):
    (path := tmp_path / f"raw.{kind}").write_bytes(WITHOUT_RATE[kind](25 * length_s))
    frames, video = read(way, path)
    assert video.read_s == pytest.approx(length_s) and frames[-1].t_s == pytest.approx(length_s, abs=0.1)
    assert video.warning.endswith(f"raw.{kind} states no frame rate, so 25 frames a second were assumed.")


def test_an_assumed_rate_is_no_error_when_played(tmp_path, caplog):
    (path := tmp_path / "raw.h264").write_bytes(h264_without_rate(10))
    assert list(played(str(path)))[-1].t_s == pytest.approx(0.36, abs=0.05)
    assert "states no frame rate" in caplog.text


def test_a_camera_that_states_no_rate_is_timed_as_it_arrives():
    video, sent_s = h264_without_rate(200), []

    def serve(peer, incoming):
        read_head(incoming)
        peer.sendall(b"HTTP/1.0 200 OK\r\n\r\n")
        for start in range(0, len(video), step := len(video) // 20):
            peer.sendall(video[start : start + step])
            sent_s.append(time.monotonic())
            time.sleep(0.1)

    with tcp_server(serve) as host, Video(f"http://{host}/") as camera:
        opened_s, frames = time.monotonic(), list(camera.live_frames())
    assert frames[-1].t_s == pytest.approx(sent_s[-1] - opened_s, abs=0.7)


def from_sd_card():
    """Eight seconds of the HXVS format, as its video and its index. The camera's clock starts at 5 s."""
    video = b"HXVS" + struct.pack("<3I", 64, 64, 0)
    for number, packet in enumerate(pictures("libx264", 80, {"preset": "ultrafast"})):
        at_ms = 5000 + 100 * number
        video += b"HXVF" + struct.pack("<3I", len(packet), at_ms, 2 - (number == 0)) + packet
        video += b"HXAF" + struct.pack("<3I", 804, at_ms, 0) + bytes(804)
    return video, b"HXFI" + struct.pack("<3I", INDEX_BYTES, 8000, 0) + bytes(INDEX_BYTES)


@pytest.mark.parametrize("way", [by_name, as_uploaded])
def test_a_cameras_index_is_no_break(tmp_path, way):
    (path := tmp_path / "card.264").write_bytes(b"".join(from_sd_card()))
    frames, video = read(way, path)
    assert (len(frames), video.read_s, video.warning) == (80, pytest.approx(8), None)


@pytest.mark.parametrize("keeps_index", [False, True])
@pytest.mark.parametrize("into_packet_bytes", [0, 20])
def test_a_cameras_file_that_lacks_its_second_half_breaks_off(tmp_path, into_packet_bytes, keeps_index):
    video, index = from_sd_card()
    cut = video.index(b"HXVF" + video.split(b"HXVF")[41][:8]) + into_packet_bytes
    (path := tmp_path / "card.264").write_bytes(video[:cut] + index * keeps_index)
    assert "card.264 breaks off at 4." in read(by_name, path)[1].warning


@pytest.mark.parametrize("way", [by_name, as_uploaded])
@pytest.mark.parametrize(
    "case",
    [
        *(Case(f"trailed.{suffix}", encoded(H264)) for suffix in ("mp4", "mkv", "flv", "avi", "ts", "h264")),
        Case("trailed.mpg", joined(f"{H265} -f vob")),
    ],
    ids=lambda case: case.name,
)
def test_a_trailer_after_the_video_is_no_break(recordings, tmp_path, way, case):
    trailer = b"INDX" + struct.pack("<500I", *range(1000, 501_000, 1000))
    (path := tmp_path / case.name).write_bytes(case.written_in(recordings).read_bytes() + trailer)
    _, video = read(way, path)
    assert video.warning is None and video.read_s == pytest.approx(7, abs=0.1)


@pytest.mark.parametrize("way", [by_name, as_uploaded])
def test_saved_mjpeg_breaks_off_only_within_a_picture(recordings, tmp_path, way):
    whole = Case("saved.mjpg", joined("-f mpjpeg")).written_in(recordings)
    assert "breaks off" not in read(way, whole)[1].warning
    (cut := tmp_path / "cut.mjpg").write_bytes(whole.read_bytes()[:-500])
    assert "breaks off" in read(way, cut)[1].warning

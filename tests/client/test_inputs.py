"""The table of inputs, through the one reader that every way in uses."""

import itertools
import subprocess
from contextlib import contextmanager

import numpy as np
import pytest

from benchmarks.rig.awkward import CASES, CLEAN, DURATION_S, FPS, H264, Case, encoded, ffmpeg, scene
from benchmarks.rig.generated import events_in
from benchmarks.rig.loopback import program, receiver
from seesay_client import InputError
from seesay_client.video import Video, played
from seesay_models.picture import Picture, resize

pytestmark = pytest.mark.needs("ffmpeg")
BY_NAME = {case.name: case for case in CASES}


@contextmanager
def by_name(path):
    with Video(str(path)) as video:
        yield video


@contextmanager
def as_uploaded(path):
    with path.open("rb") as file, Video(file, path.name) as video:
        yield video


@contextmanager
def as_pulled(path):
    with receiver(lambda _: (200, path.read_bytes())) as server, Video(server.url) as video:
        yield video


def read(way, path):
    with way(path) as video:
        frames = list(video.frames())
        assert (video.expected_duration_s or 0) < 10 * video.read_s
    return frames, video


def difference(frame, case):
    """From the scene at about that time."""
    nearby = scene()[max(0, round(frame.t_s * FPS) - 1) :][:3] or scene()[-1:]
    height, width = frame.pixels.shape[:2]
    return min(np.abs(resize(case.shown(one), width, height).astype(np.int16) - frame.pixels).mean() for one in nearby)


@pytest.mark.parametrize("case", CASES, ids=BY_NAME)
def test_it_has_the_clean_videos_pictures_events_and_times(case, recordings, models):
    path = case.written_in(recordings)
    frames, video = read(by_name, path)
    height, width = case.shown(scene()[0]).shape[:2]
    assert video.warning is None and video.read_s == pytest.approx(DURATION_S, abs=0.1)
    for frame in frames[::4]:
        assert frame.pixels.shape[1] / frame.pixels.shape[0] == pytest.approx(width / height, rel=0.01)
        assert difference(frame, case) < case.levels, frame.t_s
    assert case.has_same_events(events_in((Picture(*frame) for frame in frames), models))
    for way in [as_uploaded, as_pulled][: 1 + case.streams]:
        again, _ = read(way, path)
        assert [frame.t_s for frame in again] == pytest.approx([frame.t_s for frame in frames], abs=0.002)
        assert np.array_equal(again[-1].pixels, frames[-1].pixels)


def test_an_interlaced_picture_is_not_combed(recordings):
    """Its two fields are a black and a white picture."""
    flashing = "-vf \"fps=30,geq=lum='16+219*mod(N,2)':cb=128:cr=128,interlace=lowpass=0\" -t 0.2 -flags +ilme+ildct"
    frames, _ = read(by_name, Case("fields.ts", encoded(f"{flashing} -c:v mpeg2video -q:v 2")).written_in(recordings))
    assert frames[0].pixels.std() < 2


def test_a_pause_in_a_screen_recording_is_kept(recordings):
    paused = Case("paused.mp4", encoded(f"-vf \"setpts='PTS+gte(T,4)*60/TB'\" -fps_mode vfr {H264}"))
    assert read(by_name, paused.written_in(recordings))[1].read_s == pytest.approx(DURATION_S + 60, abs=0.1)


@pytest.mark.parametrize("name", ["lapse.ts", "lapse.flv", "lapse.mp4"])
def test_a_time_lapse_keeps_its_times(recordings, name):
    frames, video = read(by_name, Case(name, encoded(f"-frames:v 9 {H264}", "-r 1/15")).written_in(recordings))
    assert [frame.t_s for frame in frames] == pytest.approx(range(0, 135, 15)) and video.warning is None


@pytest.mark.parametrize("way", [by_name, as_uploaded])
@pytest.mark.parametrize(
    "name", ["clean.mp4", "fragmented.mp4", "ten-bit.mkv", "late-start.mkv", "old.avi", "b-frames.flv"]
)
def test_a_truncated_file_gives_what_is_readable_and_says_where_it_broke_off(recordings, tmp_path, way, name):
    whole = BY_NAME[name].written_in(recordings).read_bytes()
    (tmp_path / name).write_bytes(whole[: len(whole) * 6 // 10])
    frames, video = read(way, tmp_path / name)
    assert 2.5 < frames[-1].t_s < 5 and max(difference(frame, CLEAN) for frame in frames[:-3:5]) < 5
    assert f"{name} breaks off at {video.read_s:.1f} s" in video.warning


def test_a_truncated_file_that_is_played_ends_in_an_error(recordings, tmp_path):
    whole = CLEAN.written_in(recordings).read_bytes()
    (tmp_path / "cut.mp4").write_bytes(whole[: len(whole) // 12])
    frames = played(str(tmp_path / "cut.mp4"))
    assert next(frames)
    with pytest.raises(InputError, match="breaks off"):
        list(frames)


@pytest.mark.parametrize("way", [by_name, as_uploaded])
@pytest.mark.parametrize(
    ("name", "make", "cause"),
    [
        ("empty.mp4", lambda path: path.touch(), "it is empty"),
        ("notes.mp4", lambda path: path.write_text("Only notes.\n" * 99), "cannot be opened as a video"),
        ("noise.bin", lambda path: path.write_bytes(np.random.default_rng(0).bytes(99_999)), "as a video|no picture"),
        ("sound.m4a", lambda path: ffmpeg(path, "", "-f lavfi", "sine=d=1"), "only sound"),
        ("song.mp3", encoded("-map 0 -map 1 -c:v png -frames:v 1", "-f lavfi -i sine=d=1"), "only sound"),
        ("photo.gif", encoded("-frames:v 1"), "a still picture"),
        ("photo.png", encoded("-frames:v 1"), "a still picture"),
        ("unfinished.mp4", lambda path: ffmpeg(path, H264) or path.write_bytes(path.read_bytes()[:-9999]), "index"),
    ],
)
def test_what_cannot_be_captioned_is_named_with_its_cause(recordings, way, name, make, cause):
    with pytest.raises(InputError, match=f"{name}.*({cause})"):
        read(way, Case(name, make).written_in(recordings))


def test_an_uploaded_playlist_opens_no_other_file_or_address(recordings, monkeypatch):
    monkeypatch.chdir(recordings)
    part = BY_NAME["wraps.ts"].written_in(recordings)
    with receiver(lambda _: (200, part.read_bytes())) as server:
        lists = {
            "m3u8": "#EXTM3U\n#EXT-X-TARGETDURATION:7\n#EXTINF:7,\n{}\n#EXT-X-ENDLIST\n",
            "ffconcat": "ffconcat version 1.0\nfile {}\n",
        }
        for (suffix, text), target in itertools.product(lists.items(), (part.name, part, f"{server.url}/a.ts")):
            (path := recordings / f"list.{suffix}").write_text(text.format(target))
            if target == part.name:  # it would have worked
                subprocess.run([program("ffprobe"), "-v", "error", path], check=True)
            with pytest.raises(InputError, match="it is a playlist"):
                read(as_uploaded, path)
    assert not server.requests

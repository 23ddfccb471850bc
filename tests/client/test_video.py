from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.footage import frames_of
from seesay_client import InputError
from seesay_client.messages import parse_message
from seesay_client.timing import MAX_GAP_S, FrameRateCap, StreamClock
from seesay_client.video import Video
from seesay_models.picture import resize
from tests.media import street, write_video


@pytest.mark.parametrize(
    ("name", "stored", "options"),
    [
        ("clean.mp4", street, {}),
        ("é 門: take 2.mkv", street, {}),
        ("phone.mp4", lambda: np.rot90(street(), -1), {"rotation": 90}),
        ("anamorphic.mp4", lambda: resize(street(), 320, 360), {"pixel_aspect": Fraction(2)}),
        ("late.ts", street, {"first_frame": 90_000}),
    ],
)
def test_a_video_is_read_upright_with_square_pixels_and_timed_from_zero(tmp_path, name, stored, options):
    frames = list(frames_of(write_video(tmp_path / name, [stored()] * 6, **options)))
    assert [frame.t_s for frame in frames] == pytest.approx([number / 15 for number in range(6)], abs=1e-3)
    assert np.abs(frames[0].pixels.astype(int) - street()).mean() < 6


def test_a_fast_video_is_thinned_and_keeps_its_duration(tmp_path):
    with Video(write_video(tmp_path / "fast.mp4", [resize(street(), 64, 36)] * 240, fps=120)) as video:
        assert 30 <= len(list(video.frames())) <= 34
        assert video.read_s == pytest.approx(2)


@pytest.mark.parametrize("content", [None, b"", b"not a video"])
def test_what_is_no_video_is_named(tmp_path, content):
    if content is not None:
        (tmp_path / "door.mp4").write_bytes(content)
    with pytest.raises(InputError, match=r"door\.mp4 cannot be opened"):
        Video(str(tmp_path / "door.mp4"))


def test_a_damaged_stretch_costs_only_its_own_frames(tmp_path):
    path = Path(write_video(tmp_path / "damaged.mp4", [np.roll(street(), 9 * step, 1) for step in range(45)]))
    data = bytearray(path.read_bytes())
    data[len(data) // 2 : len(data) // 2 + 1500] = b"\xff" * 1500
    path.write_bytes(data)
    assert list(frames_of(str(path)))[-1].t_s > 2.5


def test_an_address_is_shown_without_its_secrets():
    with pytest.raises(InputError) as refusal:
        Video("rtsp://admin:hunter2@127.0.0.1:1/live")
    assert "hunter2" not in str(refusal.value)


@given(st.lists(st.floats(0, 1e10), min_size=2))
def test_the_clock_always_runs_forwards(source_times):
    clock = StreamClock()
    times = [clock.time(source_s) for source_s in source_times]
    assert times[0] == source_times[0]
    assert times == sorted(set(times))
    assert times[-1] - times[0] <= len(times) * MAX_GAP_S


@given(st.lists(st.floats(0, 0.09), min_size=1, max_size=200))
def test_jitter_at_the_analysed_rate_loses_no_frame(delays_s):
    cap = FrameRateCap()
    assert all(map(cap.admits, sorted(number / 15 + delay_s for number, delay_s in enumerate(delays_s))))


def test_unknown_types_and_fields_are_ignored():
    assert parse_message('{"type": "weather", "stream": "a"}') is None
    assert parse_message('{"type": "error", "stream": "a", "code": "c", "message": "m", "new": 1}').code == "c"

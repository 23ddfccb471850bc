from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.rig.footage import frames_of
from seesay_client import InputError
from seesay_client.messages import parse_message
from seesay_client.timing import MAX_GAP_S, MOST_STRAYS, FrameRateCap, StreamClock
from seesay_client.video import Video
from seesay_models.picture import resize
from tests.media import street, write_video


def test_a_fast_video_is_thinned_and_keeps_its_duration(tmp_path):
    with Video(write_video(tmp_path / "fast.mp4", [resize(street(), 64, 36)] * 240, fps=120)) as video:
        assert 30 <= len(list(video.frames())) <= 34
        assert video.read_s == pytest.approx(2)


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


@given(st.lists(st.sampled_from([0, -0.5, -5, 10**6]), min_size=1, max_size=8), st.sampled_from([5, 15, 60]))
def test_the_clock_keeps_real_time_through_repeats_steps_and_leaps(upsets_s, fps):
    clock, source_s, times = StreamClock(), 0, []
    for upset_s in upsets_s:
        for step_s in [1 / fps] * 8 + [upset_s] + [1 / fps] * 8:
            times.append(clock.time(source_s := source_s + step_s))
    assert times[-1] - times[0] == pytest.approx((len(times) - 1) / fps, abs=(MOST_STRAYS + 1) * len(upsets_s) / fps)


def test_a_source_whose_time_stands_still_still_moves_on():
    clock = StreamClock()
    assert [clock.time(5) for _ in range(61)][-1] == pytest.approx(7)


@given(st.lists(st.floats(0, 0.09), min_size=1, max_size=200))
def test_jitter_at_the_analysed_rate_loses_no_frame(delays_s):
    cap = FrameRateCap()
    assert all(map(cap.admits, sorted(number / 15 + delay_s for number, delay_s in enumerate(delays_s))))


def test_unknown_types_and_fields_are_ignored():
    assert parse_message('{"type": "weather", "stream": "a"}') is None
    assert parse_message('{"type": "error", "stream": "a", "code": "c", "message": "m", "new": 1}').code == "c"

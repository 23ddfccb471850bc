"""The awkward video that is hardest on each way in. `benchmarks.inputs` sends all of it."""

import json
import subprocess
import sys

import pytest

from benchmarks.awkward import CASES, CLEAN
from benchmarks.inputs import by_service, times_of
from benchmarks.limits import refusals
from seesay_client.clips import VideoResult

pytestmark = pytest.mark.needs("ffmpeg")
BY_NAME = {case.name: case for case in CASES}

# Stands in for a decoder library with a fault, in every process that is forked from it.
CRASHING = """
import os, signal, sys
from seesay import cli
from seesay_client import video
opened = video._open
video._open = lambda source, *rest: os.kill(os.getpid(), signal.SIGSEGV) if "bad" in source else opened(source, *rest)
cli.main()
"""


@pytest.mark.parametrize(("way", "name"), [("socket", "changes-size.ts"), ("pulled", "jumps.ts")])
def test_a_live_way_in_gives_the_clean_videos_events(service, recordings, way, name):
    (events,) = by_service(service, way, [BY_NAME[name].written_in(recordings)])
    assert BY_NAME[name].has_same_events(times_of(events)) and all(event.text for event in events)


def test_the_command_line_goes_on_past_a_crash_and_says_where_a_file_broke_off(recordings, tmp_path):
    whole = CLEAN.written_in(recordings).read_bytes()
    (tmp_path / "cut.mp4").write_bytes(whole[: len(whole) * 3 // 10])
    command = [sys.executable, "-c", CRASHING, "caption", "--live", "--format", "json", "bad.mp4", "cut.mp4"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)
    result = VideoResult(**json.loads(done.stdout))
    assert done.returncode == 1 and "bad.mp4 crashed" in done.stderr and "Traceback" not in done.stderr
    assert result.events[0].text and f"Warning: {result.warning}" in done.stderr and "breaks off" in result.warning


def test_past_each_limit_comes_a_refusal_that_names_it_under_a_cap_on_memory(tmp_path):
    limits = {
        "pixels": "50,331,648 pixels",
        "duration": "48 hours",
        "frame rate": "1,000 frames a second",
        "upload size": "8,000,000,000 bytes",
        "message size": "1009",
        "streams": "128 streams",
        "subscribers": "2,000 subscribers",
    }
    refused = {name: refusal for name, refusal, _ in refusals(tmp_path)}
    assert {name.split(",")[0] for name in refused} == limits.keys()
    assert {name: refusal for name, refusal in refused.items() if limits[name.split(",")[0]] not in refusal} == {}


@pytest.mark.needs("ip", "unshare")
def test_schemathesis_finds_no_server_error():
    command = [sys.executable, "-m", "benchmarks.fuzz", "--examples", "12", "--phases", "examples,fuzzing"]
    run = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert run.returncode == 0, run.stdout + run.stderr

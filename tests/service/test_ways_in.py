"""The awkward video that is hardest on each way in. `benchmarks.faults.inputs` sends all of it."""

import subprocess
import sys

import pytest

from benchmarks.faults.inputs import by_service, times_of
from benchmarks.faults.limits import refusals
from benchmarks.rig.awkward import CASES
from tests.media import is_of_his_still, is_of_the_street

pytestmark = pytest.mark.needs("ffmpeg")
BY_NAME = {case.name: case for case in CASES}


@pytest.mark.parametrize(("way", "name"), [("socket", "changes-size.ts"), ("pulled", "jumps.ts")])
def test_a_live_way_in_gives_the_clean_videos_events(service, recordings, way, name):
    (events,) = by_service(service, way, [BY_NAME[name].written_in(recordings)])
    assert BY_NAME[name].has_same_events(times_of(events))
    road, _, man = sorted(events, key=lambda event: event.start_s)
    assert is_of_the_street(road.text) and road.counts["vehicle"] >= 2, road
    assert is_of_his_still(man.text) and man.counts["person"] == 1, man
    assert all(event.text for event in events)


@pytest.mark.slow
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
@pytest.mark.slow
def test_schemathesis_finds_no_server_error():
    command = [sys.executable, "-m", "benchmarks", "fuzz", "--examples", "12", "--phases", "examples,fuzzing"]
    run = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert run.returncode == 0, run.stdout + run.stderr

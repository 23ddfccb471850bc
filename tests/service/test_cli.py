import json
import os
import shutil
import socket
import subprocess
import sys
from fractions import Fraction
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pysubs2
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from benchmarks.rig.generated import events_in, with_figure
from seesay.clips.results import Format, render
from seesay.errors import SetupError
from seesay.settings import load_settings
from seesay_client.clips import Chapter, TimedCaption, VideoResult
from seesay_models.boundaries.ode import BoundaryOde
from seesay_models.runtime.samples import sample_video
from tests.media import is_of_the_man, jpeg, man_in_car, street, timed, write_video

EVENTS = [
    TimedCaption(start_s=0, end_s=1, text="Brief.", confidence=0.5, score=1),
    TimedCaption(start_s=1, end_s=61.5, text="Salt & <b>pepper</b>.", confidence=0.5, score=1),
]
RESULT = VideoResult(
    source="a", duration_s=62, version="1", model="m", summary="", events=EVENTS, objects=[], chapters=[]
)

# Stands in for a decoder library with a fault, in every process that is forked from it.
CRASHING = """
import os, signal, sys
from seesay import cli
from seesay_client import video
opened, crash = video._open, lambda: os.kill(os.getpid(), signal.SIGSEGV)
video._open = lambda source, *rest: crash() if source == "crashes.mp4" else opened(source, *rest)
cli.main()
"""


def seesay(*arguments, program=("-m", "seesay"), **variables):
    command = [sys.executable, *program, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, env=os.environ | variables)


def test_caption_prints_a_line_a_video_and_goes_on_past_one_that_crashes_is_missing_or_breaks_off(tmp_path):
    two_shots = write_video(tmp_path / "two shots.mp4", [street()] * 20 + [man_in_car()] * 20)
    real, cut = str(sample_video("carphone_pristine.mp4")), tmp_path / "cut.mkv"
    write_video(cut, [street()] * 20 + [man_in_car()] * 40)
    os.truncate(cut, cut.stat().st_size * 3 // 4)
    videos = ["crashes.mp4", two_shots, tmp_path / "missing.mp4", real, cut]
    done = seesay("caption", *videos, "--live", "--format", "json", program=("-c", CRASHING))
    first, second, broken = map(json.loads, done.stdout.splitlines())
    assert (
        done.returncode == 1 and "missing.mp4 cannot be opened" in done.stderr and "crashes.mp4 crashed" in done.stderr
    )
    assert broken["events"] and f"Warning: {broken['warning']}" in done.stderr and "breaks off at 1." in done.stderr
    assert (first["source"], second["source"]) == (two_shots, real)
    assert [event["start_s"] for event in first["events"]] == pytest.approx([0, 20 / 15], abs=0.01)
    assert second["events"][-1]["end_s"] == second["duration_s"] == pytest.approx(4, abs=0.05)
    assert is_of_the_man(second["summary"]) and "SmolVLM2" in second["model"]


def test_no_name_of_a_file_ends_a_batch(tmp_path):
    real = sample_video("carphone_pristine.mp4")
    latin = shutil.copy(real, tmp_path / os.fsdecode(b"caf\xe9.mp4"))
    done = seesay("caption", latin, "x" * 300, os.fsdecode(b"gone\xe9.mp4"), real, "--live", "--format", "json")
    first, last = map(json.loads, done.stdout.splitlines())
    assert (first["source"], first["events"]) == (f"{tmp_path}/caf\\xe9.mp4", last["events"])
    assert done.returncode == 1 and "name too long" in done.stderr and "gone\\xe9.mp4 cannot be opened" in done.stderr


def test_a_recorded_clip_is_captioned_the_same_whatever_came_before(tmp_path):
    (tmp_path / "notes.txt").write_text("These are only notes.\n" * 200)
    (tmp_path / "photo.jpg").write_bytes(jpeg(street()))
    real, other = sample_video("carphone_pristine.mp4"), sample_video("bikes.mp4")
    done = seesay(
        "caption", real, tmp_path / "notes.txt", tmp_path / "photo.jpg", other, real, "--format", "json", "--top", 2
    )
    first, bikes, again = map(json.loads, done.stdout.splitlines())
    assert done.returncode == 1 and "notes.txt has no video" in done.stderr and "photo.jpg is a still" in done.stderr
    assert first == again and first["version"] == version("seesay")
    assert first["summary"].startswith("A man is") and first["objects"][0]["name"] == "person"
    assert len(bikes["events"]) == 2
    for event in bikes["events"]:
        assert min(abs(frame / 25 - event["start_s"]) for frame in (0, 30, 76, 137, 187, 242)) < 0.1


def test_watch_prints_interim_captions_and_the_final_when_it_is_terminated(tmp_path):
    endless = write_video(
        tmp_path / "a.mp4", [np.roll(man_in_car(), 9 * step, 1) for step in range(3)], Fraction(1, 600)
    )
    with subprocess.Popen(
        [sys.executable, "-m", "seesay", "watch", endless], stdout=subprocess.PIPE, text=True
    ) as watch:
        lines = [watch.stdout.readline()]
        watch.terminate()
        lines += watch.stdout.readlines()
    assert " - " not in lines[0]
    assert "0:00.0 - " in lines[-1] and is_of_the_man(lines[-1])


@pytest.mark.parametrize("command", [("models", "prepare"), ("serve", "--port", "0")])
def test_models_that_are_missing_while_offline_are_named(tmp_path, command):
    folders = {name: str(tmp_path / name) for name in ("HF_HOME", "SEESAY_MODELS_DIR", "SEESAY_DATA_DIR")}
    done = seesay(*command, HF_HUB_OFFLINE="1", SEESAY_CAMERAS='{"door": {"url": "rtsp://127.0.0.1:1"}}', **folders)
    assert done.returncode == 1
    assert "seesay models prepare DIR" in done.stderr and "Traceback" not in done.stderr


def test_a_port_or_a_data_folder_in_use_is_named(tmp_path, service):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "already in use" in seesay("serve", "--port", taken.getsockname()[1], "--data-dir", tmp_path).stderr
    assert "Another Seesay service" in seesay("serve", "--port", 0, "--data-dir", service.log.parent / "data").stderr


def test_flags_beat_variables_which_beat_the_file(tmp_path, monkeypatch):
    config = tmp_path / "seesay.toml"
    config.write_bytes(b'\xef\xbb\xbfport = 1\r\nhost = "file"\r\nmax_streams = 3\r\n')
    monkeypatch.setenv("SEESAY_PORT", "2")
    monkeypatch.setenv("SEESAY_HOST", "variable")
    settings = load_settings(config, host="flag", port=None)
    assert (settings.host, settings.port, settings.max_streams) == ("flag", 2, 3)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("word", ["plain", "Tür", "é", "£5€", "año ß", "naïve “quoted”", "p@ss$%^&*ä!"])
def test_a_config_file_reads_the_same_however_windows_saved_it(tmp_path, encoding, word):
    lines = ["# Seesay", r"data_dir = 'C:\Seesay'", "[cameras.door]", 'url = "rtsp://door/1"', f'password = "{word}"']
    (tmp_path / "seesay.toml").write_text("\n".join(lines), encoding, newline="\r\n")
    assert load_settings(tmp_path / "seesay.toml").cameras["door"].password.get_secret_value() == word


@given(st.text(st.characters(codec="utf-8", exclude_categories=["Cc"], exclude_characters="'"), min_size=1))
@example("Haus€2024")
@example("Ã© # coding: cp1252")
def test_valid_utf_8_is_read_as_that(tmp_path_factory, password):
    config = tmp_path_factory.getbasetemp() / "utf-8.toml"
    config.write_text(f"[cameras.door]\nurl = 'rtsp://door/1'\npassword = '{password}'\n", "utf-8")
    assert load_settings(config).cameras["door"].password.get_secret_value() == password


def test_a_tilde_is_the_home_folder_in_every_path(tmp_path, monkeypatch):
    names = ("data_dir", "models_dir", "vocabulary", "boundary_weights", "decoder", "resnet", "embedder", "detector")
    (tmp_path / "seesay.toml").write_text("".join(f'{name} = "~/{name}"\n' for name in names))
    monkeypatch.setenv("HOME", str(tmp_path))
    settings = load_settings(Path("~/seesay.toml"))
    assert [Path(getattr(settings, name)) for name in names] == [tmp_path / name for name in names]


def test_a_mistyped_variable_is_named_and_other_programs_are_not(monkeypatch):
    for name in ("URL", "SERVICE_HOST", "SERVICE_PORT", "PORT_8000_TCP", "REWRITER_PORT", "MQTT_USER"):
        monkeypatch.setenv(f"SEESAY_{name}", "1")
    assert load_settings().port == 8000
    monkeypatch.setenv("SEESAY_MODEL_DIR", "here")
    with pytest.raises(SetupError, match=r"SEESAY_MODEL_DIR is no setting\. Is it SEESAY_MODELS_DIR"):
        load_settings()


@pytest.mark.parametrize(("line", "cause"), [("prot = 1", "prot"), ("port = 'many'", "port"), ("port =", "line 1")])
def test_a_mistyped_setting_is_named(tmp_path, line, cause):
    (tmp_path / "seesay.toml").write_text(line + "\n")
    with pytest.raises(SetupError, match=cause):
        load_settings(tmp_path / "seesay.toml")


def test_a_chapter_heads_its_events():
    chapters = [Chapter(start_s=0, end_s=1, summary="One."), Chapter(start_s=1, end_s=62, summary="Two.")]
    lines = render(RESULT.model_copy(update={"chapters": chapters}), Format.text).splitlines()[1:]
    assert [line.split()[-1] for line in lines] == ["One.", "Brief.", "Two.", "<b>pepper</b>."]


def test_subtitles_keep_their_times_and_their_text_stays_text():
    for kind in (Format.vtt, Format.srt):
        cues = pysubs2.SSAFile.from_string(render(RESULT, kind))
        assert (cues.format, [(cue.start, cue.end) for cue in cues]) == (kind, [(0, 1000), (1000, 8000)])
    assert "Salt &amp; &lt;b&gt;" in render(RESULT, Format.vtt)


@pytest.mark.slow
def test_labels_teach_the_boundary_model_what_to_ignore(tmp_path, models, monkeypatch):
    def footage(walks_at_s, sways_at_s):
        """A figure crosses the picture, which is labelled, and a patch of it sways, which is not."""
        scene = street()
        for t_s in np.arange(0, 14, 1 / 15):
            pixels = with_figure(scene, int(40 + 90 * np.clip(t_s - walks_at_s, 0, 3)))
            sway = int(4 * np.sin(6 * t_s)) * (0 < t_s - sways_at_s < 3)
            pixels[20:130, 470:600] = scene[20:130, 470 + sway : 600 + sway]
            yield pixels

    write_video(tmp_path / "yard.mp4", list(footage(3, 9)))
    (tmp_path / "labels.jsonl").write_text(json.dumps({"source": "yard.mp4", "events": [{"start_s": 3, "end_s": 6}]}))
    run = seesay(
        "models",
        "train-boundaries",
        "--labels",
        tmp_path / "labels.jsonl",
        "--output",
        tmp_path / "yard",
        "--steps",
        60,
    )
    assert run.returncode == 0, run.stderr
    unseen = timed(footage(9, 3))
    assert [round(start_s) for start_s, _ in events_in(unseen, models)] == [0, 3, 9]
    monkeypatch.setattr(models.lanes, "ode", BoundaryOde.load(tmp_path / "yard").on_arrays)
    assert [round(start_s) for start_s, _ in events_in(unseen, models)] == [0, 9]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"source": "gone.mp4", "events": [{"start_s": 0, "end_s": 1}]}', "gone.mp4"),
        ('{"source": "a.mp4", "events": [{"start_s": 2, "end_s": 1}]}', "end_s is before start_s"),
        ("start,end", "Line 1"),
    ],
)
def test_wrong_labels_are_refused_before_any_training(tmp_path, line, cause):
    (tmp_path / "labels.jsonl").write_text(line)
    run = seesay("models", "train-boundaries", "--labels", tmp_path / "labels.jsonl", "--output", tmp_path / "out")
    assert run.returncode == 1 and cause in run.stderr and "Traceback" not in run.stderr

import asyncio
import json
import os
import shutil
import subprocess
import sys
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from benchmarks.rig.loopback import receiver
from seesay.cli.archive import Archive, Origin, lines_in
from seesay.cli.sources import Source, fetched, sources_in
from seesay.errors import SetupError
from seesay.facts import CaptionedVideo
from seesay.ipc.clips import ModelsLoaded
from seesay.store.tables import Job
from seesay_client.clips import VideoResult
from seesay_client.frames import InputError
from seesay_models.runtime.samples import sample_video
from tests.media import jpeg, street, write_video
from tests.stand_ins import eventually, gateway

SEESAY = [sys.executable, "-m", "seesay"]


def video(summary):
    known = {"duration_s": 1, "version": "1", "model": "m", "events": [], "objects": [], "chapters": []}
    return CaptionedVideo(VideoResult(source="a.mp4", summary=summary, **known), [])


def test_a_folder_that_is_killed_halfway_has_each_clip_once_and_can_be_searched(tmp_path):
    folder, output, man = tmp_path / "clips", tmp_path / "all.jsonl", sample_video("carphone_pristine.mp4")
    (folder / "later").mkdir(parents=True)
    write_video(folder / "a street.mp4", [street()] * 5)
    shutil.copy(man, folder / "later/no suffix")
    (folder / "notes.txt").write_text("Only notes.\n" * 200)
    (folder / "photo.jpg").write_bytes(jpeg(street()))
    (folder / "a street.srt").write_text("My own.")
    with receiver(lambda _: (200, man.read_bytes())) as web:
        command = [*SEESAY, "caption", folder, f"{web.url}/man.mp4?key=hunter2", "--output", output]
        with subprocess.Popen(command) as first:
            eventually(lambda: output.exists() and output.stat().st_size)
            first.kill()
        second, third = (
            subprocess.run([*command, "--subtitles", "srt"], capture_output=True, text=True) for _ in range(2)
        )
    assert second.returncode == 0 and "2 captioned, 1 done before, 1 not video." in second.stderr
    assert third.stderr == "3 done before, 1 not video.\n" and "hunter2" not in output.read_text()
    results = {line.source: line for line, _ in lines_in(output)}
    assert len(output.read_text().splitlines()) == 3
    assert results[f"{web.url}/man.mp4"].events == results[f"{folder}/later/no suffix"].events
    assert (folder / "a street.srt").read_text() == "My own." and "-->" in (folder / "a street.seesay.srt").read_text()
    found = subprocess.run([*SEESAY, "search", "a parked bicycle", output, "--format", "json"], capture_output=True)
    assert [json.loads(line)["source"] for line in found.stdout.splitlines()] == [f"{folder}/a street.mp4"]


def test_a_changed_video_replaces_its_line_and_a_line_that_was_cut_off_is_dropped(tmp_path):
    path, (old, new) = tmp_path / "all.jsonl", (Origin(path="a.mp4", version=one, options="") for one in "12")
    with Archive(path) as archive:
        archive.add(video("Old."), old, "")
        with pytest.raises(SetupError, match="Another"):
            Archive(path).__enter__()
    path.write_bytes(path.read_bytes() + path.read_bytes()[:40] + bytes(9))
    with Archive(path) as archive:
        assert archive.has(old) and not archive.has(new)
        archive.add(video("New."), new, "")
    assert [json.loads(line)["summary"] for line in path.read_text().splitlines()] == ["New."]


@pytest.mark.parametrize("text", ["My notes", '{"name": "other data"}\n'])
def test_another_file_is_refused_as_the_output_and_left_as_it_is(tmp_path, text):
    (tmp_path / "mine").write_text(text)
    with pytest.raises(SetupError, match="Line 1"):
        Archive(tmp_path / "mine").__enter__()
    assert (tmp_path / "mine").read_text() == text


def test_a_folder_is_walked_by_name_past_pictures_pipes_and_hidden_files(tmp_path):
    for name in ("b/2.MOV", "b/1.dav", "a.mkv", "._a.mkv", ".trash/c.mp4", "d.png", "list.m3u8"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    os.mkfifo(tmp_path / "pipe.mp4")
    found = [(one.name.removeprefix(f"{tmp_path}/"), one.is_guess) for one in sources_in([str(tmp_path)], pytest.fail)]
    assert found == [("a.mkv", False), ("b/1.dav", True), ("b/2.MOV", False)]


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ((404, b""), "answered 404"),
        ((200, b"x" * 11), "larger than"),
        ((200, b"", {"Content-Type": "multipart/x"}), "watch"),
    ],
)
def test_an_address_that_gives_no_file_is_named_without_its_secrets(answer, cause):
    async def fetch(url):
        async with fetched(Source(url), 10, lambda _: False):
            pass

    with receiver(lambda _: answer) as web, pytest.raises(InputError, match=cause) as raised:
        asyncio.run(fetch(web.url.replace("//", "//me:hunter2@") + "/a.mp4?key=hunter2"))
    assert "hunter2" not in str(raised.value) and web.requests[0].headers["Authorization"].startswith("Basic")


def test_uploads_share_out_over_processes_and_one_that_dies_costs_only_its_own_job_a_second_run(tmp_path, monkeypatch):
    processes = []

    async def start_clips(*_):
        answers, process = asyncio.Queue(), SimpleNamespace(orders=[], kill=lambda: None)
        answers.put_nowait(ModelsLoaded([], 2))
        process.answers, process.answer = answers, answers.get
        process.send = lambda order: asyncio.sleep(0, process.orders.append(order.source))
        process.is_alive = process.was_killed = process.aclose = lambda: asyncio.sleep(0, True)
        processes.append(process)
        return process

    async def add(name):
        job = Job(id=name, source=name, length="short", sha256="", created_time=datetime.now(UTC))
        site.service.clips.note_added(site.service.store.jobs.add(job))

    def statuses():
        return {clip["id"]: clip["status"] for clip in site.get("clips")["clips"]}

    monkeypatch.setattr("seesay.workers.local.LocalWorker.start_clips", start_clips)
    monkeypatch.setattr("seesay.clips.queue.screen", lambda *_: asyncio.sleep(0))
    with gateway(tmp_path) as site:
        for name in "abc":
            site.run(add(name))
        eventually(lambda: statuses() == {"a": "running", "b": "running", "c": "queued"})
        site.run(processes[0].answers.put(None))
        eventually(lambda: processes[2:] and processes[2].orders)
        site.run(processes[1].answers.put(video("Done.")))
        eventually(lambda: statuses() == {"a": "running", "b": "done", "c": "running"})
        eventually(lambda: [one.orders for one in processes] == [["a"], ["b", "c"], ["a"]])

import os
import signal
import time

import httpx
import psutil
import pysubs2
import pytest

from benchmarks.rig.running import TOKEN, running_service
from seesay_client import Client, InputError, ServiceError
from seesay_client.clips import CaptionedClip
from seesay_models.runtime.samples import sample_video

BEARER = {"Authorization": f"Bearer {TOKEN}"}
MAN, BIKES = sample_video("carphone_pristine.mp4"), sample_video("bikes.mp4")


def until(client, clip_id, is_there):
    deadline = time.monotonic() + 180
    while not is_there(clip := client.clip(clip_id)):
        assert time.monotonic() < deadline, clip
        time.sleep(0.05)
    return clip


def is_under_way(clip):
    return clip.status == "running" and clip.progress > 0


def crash_the_clip_process(service):
    (process,) = (one for one in service.processes() if one.nice() == 19 and one.status() != psutil.STATUS_ZOMBIE)
    process.send_signal(signal.SIGSEGV)


def test_an_upload_is_captioned_served_and_deleted_without_trace(service):
    client, data, seen = Client(service.url, TOKEN), service.log.parent / "data", []
    clip = client.caption_clip(MAN, length="medium", reference="order 7731 <é>", on_progress=seen.append)
    assert clip.summary.startswith("A man is") and clip.events[-1].end_s == clip.duration_s == pytest.approx(
        4, abs=0.05
    )
    assert (clip.status, clip.progress, clip.source, clip.length) == ("done", 1, MAN.name, "medium")
    assert [one.progress for one in seen] == sorted(one.progress for one in seen) and seen[-1].progress > 0
    assert [one.id for one in client.clips("done", "order 7731 <é>")] == [clip.id]

    with httpx.Client(base_url=f"{service.url}/v1/clips/{clip.id}/", headers=BEARER) as http:
        for kind in ("vtt", "srt"):
            cues = pysubs2.SSAFile.from_string(http.get(f"captions.{kind}").text)
            said = " ".join(cue.plaintext for cue in cues).split()
            assert (cues.format, said) == (kind, " ".join(event.text for event in clip.events).split())
        assert http.get("captions.json").json()["summary"] == clip.summary
        assert http.get("original", headers={"Range": "bytes=4-99"}).content == MAN.read_bytes()[4:100]
        exported = service.api().get("clips.jsonl", params={"reference": clip.reference}).text
        assert [CaptionedClip.model_validate_json(line) for line in exported.splitlines()] == [clip]
        assert http.post("cancel").status_code == 409
        client.delete(clip.id)
        assert {http.get(part).status_code for part in ("captions.vtt", "original")} == {404}
    stored = b"".join(path.read_bytes() for path in data.rglob("*") if path.is_file())
    assert b"order 7731" not in stored and clip.id.encode() not in stored and not (data / "uploads" / clip.id).exists()


def test_what_is_no_video_fails_its_own_job_and_a_playlist_leads_nowhere(service, tmp_path):
    client = Client(service.url, TOKEN)
    video = client.upload(MAN)
    files = {"notes.mp4": "Only notes.", "empty.mp4": "", "list.mp4": f"ffconcat version 1.0\nfile {video.id}\n"}
    for name, content in files.items():
        (tmp_path / name).write_text(content)
        with pytest.raises(ServiceError, match=f"{name} (cannot be opened|has no video)"):
            client.caption_clip(tmp_path / name)
    assert client.wait(video.id).events
    with pytest.raises(InputError, match="No such file"):
        client.upload(tmp_path / "missing.mp4")


@pytest.mark.slow
def test_jobs_outlast_a_killed_service_one_crash_and_a_cancelled_neighbour_but_not_two_crashes(tmp_path):
    with running_service(tmp_path, SEESAY_CLIP_PROCESSES="1") as service:
        client = Client(service.url, TOKEN)
        finished = client.caption_clip(MAN)
        crashing, cancelled, last = (client.upload(video).id for video in (BIKES, BIKES, MAN))
        until(client, crashing, is_under_way)
        os.kill(service.process.pid, signal.SIGKILL)
    with running_service(tmp_path, SEESAY_CLIP_PROCESSES="1") as service:
        client = Client(service.url, TOKEN)
        assert client.clip(finished.id) == finished
        for after in ("queued", "failed"):
            until(client, crashing, is_under_way)
            crash_the_clip_process(service)
            clip = until(client, crashing, lambda clip: clip.status != "running")
            assert clip.status == after
        assert "died 2 times" in clip.error
        until(client, cancelled, is_under_way)
        assert client.cancel(cancelled).status == "cancelled"
        assert client.wait(last).events == finished.events
        assert [clip.status for clip in client.clips()] == ["done", "cancelled", "failed", "done"]

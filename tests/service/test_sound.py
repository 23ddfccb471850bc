import itertools
from types import SimpleNamespace
from unittest.mock import Mock

import av
import numpy as np
import pytest

from benchmarks.rig.loopback import mediamtx, running
from benchmarks.rig.running import TOKEN
from benchmarks.rig.sounds import RECORDINGS, plain, recordings, silence, with_sound
from seesay.clips.transcript import Transcript
from seesay.facts import CaptionedVideo
from seesay.ingest.soundtrack import Soundtrack
from seesay_client import Client
from seesay_client.messages import Speech
from seesay_client.video import Video
from seesay_models.errors import ModelError
from seesay_models.events import SAMPLE_RATE
from tests.media import man_in_car, write_video
from tests.stand_ins import eventually

pytestmark = pytest.mark.needs(RECORDINGS)
SAID = "he might even have been made amiable himself"


@pytest.fixture
def talk(tmp_path):
    """The words start at 2.2 s."""
    sound = np.concatenate([silence(2), recordings("librivox")[4][0], silence(1)])
    return with_sound(write_video(tmp_path / "man.mp4", [man_in_car()] * 15), sound, tmp_path / "talk.mp4")


@pytest.mark.parametrize(
    ("name", "codec", "start_s"),
    [("a.mp4", "aac", 0), ("a.mkv", "libopus", 7), ("a.ts", "mp2", 1), ("a.mov", "pcm_mulaw", 0)],
)
def test_sound_is_on_the_frames_clock_in_any_container(tmp_path, name, codec, start_s):
    beep = np.concatenate([silence(1), np.sin(np.arange(SAMPLE_RATE, dtype=np.float32) / 4) / 2])
    pictures, loud_s = write_video(tmp_path / "man.mp4", [man_in_car()] * 15), []
    with Video(str(with_sound(pictures, beep, tmp_path / name, codec, start_s))) as video:
        soundtrack = Soundtrack(lambda t_s, samples: loud_s.extend(t_s + np.flatnonzero(samples > 0.3) / SAMPLE_RATE))
        video.on_sound = lambda packet: soundtrack.add_beside(video, packet)
        list(video.frames())
        soundtrack.flush()
    assert (loud_s[0], loud_s[-1]) == pytest.approx((start_s + 1, start_s + 2), abs=0.1)


@pytest.mark.parametrize(
    ("is_file", "stamps_s", "frames_s", "due_s"),
    [(True, (0, 1), (80, 80), (0, 1)), (False, (900, 930), (0, 30), (0, 30))],
)
def test_a_files_stamps_hold_between_sparse_frames_and_a_cameras_other_clock_does_not(
    is_file, stamps_s, frames_s, due_s
):
    starts_s = []
    soundtrack = Soundtrack(lambda t_s, _: starts_s.append(t_s))
    for stamp_s, frame_s in zip(stamps_s, frames_s, strict=True):
        frame = av.AudioFrame.from_ndarray(silence(1)[None], "flt", "mono")
        frame.sample_rate = SAMPLE_RATE
        video = SimpleNamespace(zero_s=0, read_s=frame_s, is_file=is_file)
        soundtrack.add_beside(video, Mock(pts=stamp_s, time_base=1, decode=Mock(return_value=[frame])))
    assert starts_s == pytest.approx(due_s)


def test_a_speech_model_that_cannot_be_had_is_named_in_the_result(models, talk):
    def missing():
        raise ModelError("It is not prepared.")

    offline = SimpleNamespace(options=models.options, hardware=models.hardware, whisper=missing)
    with Video(str(talk)) as video, Transcript(offline, video) as transcript:
        list(video.frames())
        captioned = transcript.added_to(CaptionedVideo(result := SimpleNamespace(warning=None), []))
    assert captioned.lacks_speech
    assert result.warning == "Speech was not transcribed. It is not prepared." and result.transcript == []


def test_an_upload_has_its_transcript_in_its_result_subtitles_and_search(service, talk):
    client = Client(service.url, TOKEN)
    clip = client.caption_clip(talk)
    try:
        (entry,) = clip.transcript
        assert plain(entry.text) == SAID and clip.language == "en" and entry.start_s == pytest.approx(2.2, abs=0.3)
        assert "amiable" in service.api().get(f"clips/{clip.id}/captions.vtt").text
        assert "amiable" not in service.api().get(f"clips/{clip.id}/captions.vtt?track=descriptions").text
        assert clip.id in [one.clip_id for one in client.utterances("amiable himself")]
    finally:
        client.delete(clip.id)


@pytest.mark.needs("mediamtx", "ffmpeg")
def test_only_a_camera_that_has_speech_set_is_transcribed_also_when_it_is_broadcast(service, talk, tmp_path):
    client, cameras = Client(service.url, TOKEN), {"heard": {"speech": True}, "aired": {"speech": True, "hls": True}}
    sending = ["-re", "-stream_loop", -1, "-i", talk, "-c:v", "copy", "-c:a", "libopus", "-rtsp_transport", "tcp"]
    with mediamtx(tmp_path) as media, running("ffmpeg", *sending, "-f", "rtsp", url := media.url("rtsp", "in")):
        for name, settings in (cameras | {"private": {}}).items():
            client.add_camera(name, url, **settings)
        try:
            for name in cameras:
                eventually(lambda name=name: list(client.utterances("even have been made", [name])))
            messages = itertools.islice(client.subscribe(["heard"], after=0), 1000)
            assert next(one for one in messages if isinstance(one, Speech)).language == "en"
            assert "even have been made" in plain(service.api().get("streams/aired/captions.vtt?track=speech").text)
        finally:
            for name in (*cameras, "private"):
                client.remove_stream(name)
    assert not list(client.utterances(streams=["private"]))

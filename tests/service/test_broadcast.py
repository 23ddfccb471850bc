import itertools
import json
import re
import subprocess
import time
from contextlib import ExitStack, suppress
from fractions import Fraction
from types import SimpleNamespace

import av
import httpx
import numpy as np
import pysubs2
import pytest
from playwright.sync_api import expect, sync_playwright
from websockets.sync.client import connect

from benchmarks.rig.loopback import PROGRAMS, mediamtx, program, running
from benchmarks.rig.running import TOKEN
from benchmarks.rig.viewer import WRAP_S, closed_captions, missing_frames, recording_rtmp, shown_times, watching_hls
from seesay.broadcast.timeline import Timeline
from seesay.ipc.links import Preview
from seesay_client import Client
from seesay_models.events import Captioned, Started
from seesay_models.picture import WHOLE_PICTURE, resize
from tests.media import jpeg, man_in_car, street, write_video
from tests.stand_ins import eventually, gateway, heard

HLS_JS = PROGRAMS / "node_modules/hls.js/dist/hls.min.js"
SOMEONE = re.compile(r"\b(person|man)\b")
PLAYER = """(url) => {
    const video = Object.assign(document.body.appendChild(document.createElement("video")), { muted: true });
    const hls = (window.hls = new Hls());
    hls.loadSource(url);
    hls.attachMedia(video);
    video.play();
    window.shown = () => [...video.textTracks].flatMap((one) => [...(one.mode === "showing" && one.activeCues || [])]);
}"""


def two_shots(folder, fps):
    """With B-frames, sound, and a key frame each second. The sound lies within the video, so a loop leaves no gap."""
    pictures = [resize(pixels, 480, 270) for pixels in (man_in_car(), street())]
    stills, path = write_video(folder / "stills.mp4", pictures, Fraction(1, 4)), folder / "programme.mp4"
    coding = ["-vf", f"fps={fps}", "-t", 8, "-preset", "superfast", "-bf", 2, "-g", fps, "-c:a", "aac"]
    tone = ["-itsoffset", 0.05, "-f", "lavfi", "-i", "sine=d=7.9"]
    with running("ffmpeg", "-i", stills, *tone, *coding, path) as encoding:
        assert encoding.wait() == 0
    return path


def on_air(path, url, *coding):
    kind = ["flv"] if url.startswith("rtmp") else ["rtsp", "-rtsp_transport", "tcp"]
    return running("ffmpeg", "-re", "-stream_loop", -1, "-i", path, "-c", "copy", *coding, "-f", *kind, url)


def sound_in(file):
    with suppress(av.FFmpegError), av.open(file) as container:
        return [track.codec_context.name for track in container.streams.audio]


def says(site, name, text):
    """As the worker would, of a shot that starts now, with speech over it."""
    now_s = eventually(lambda: name in site.service.hub.streams and site.service.hub.streams[name].now_s(1))
    site.report(name, Started(now_s, now_s, WHOLE_PICTURE, None), Captioned(now_s, now_s, text, 1))
    site.report(name, heard("Somebody speaks.", now_s))


@pytest.mark.needs("mediamtx", "ffmpeg", "chromium", HLS_JS)
def test_a_feed_plays_with_subtitles_everywhere_and_outlives_the_worker(service, tmp_path):
    client, api, restreamed = Client(service.url, TOKEN), service.api(), tmp_path / "restreamed.flv"
    token = api.post("tokens", json={"name": "viewer", "role": "play", "streams": ["show"]}).json()["token"]
    master = f"{service.url}/v1/streams/show/hls/master.m3u8?token={token}"
    list(client.push("show", [(WRAP_S - 10, jpeg(street()))]))
    with ExitStack() as parts:
        media = parts.enter_context(mediamtx(tmp_path))
        parts.enter_context(on_air(two_shots(tmp_path, 60), media.url("rtmp", "in")))
        client.add_camera("show", media.url("rtmp", "in"), hls=True, restream_url=media.url("rtmp", "out/hunter2"))
        parts.callback(client.remove_stream, "show")
        seen = parts.enter_context(watching_hls(master))
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=program("chromium"))
            ours, page = browser.new_page(), browser.new_page()
            ours.goto(f"{service.url}/overlay?stream=show&token={token}&color=ff0&position=top")
            parts.enter_context(recording_rtmp(media.url("rtmp", "out/hunter2"), restreamed))
            expect(ours.locator("#cue span").first).to_have_css("color", "rgb(255, 255, 0)", timeout=60_000)
            assert ours.evaluate("getComputedStyle(document.body).backgroundColor") == "rgba(0, 0, 0, 0)"
            ours.goto(f"{service.url}/player?stream=show&token={token}")
            page.goto(f"{service.url}/healthz")
            page.add_script_tag(path=HLS_JS)
            page.evaluate(PLAYER, master)
            page.wait_for_function("hls.subtitleTracks.length && hls.media.currentTime > 0", timeout=60_000)
            assert page.evaluate("[hls.subtitleTrack, hls.subtitleTracks[0].name]") == [-1, "Descriptions (automatic)"]
            page.evaluate("hls.subtitleTrack = 0")
            page.wait_for_function("hls.media.currentTime > 10 && /person|man/.test(shown()[0]?.text)", timeout=90_000)
            expect(ours.locator("#caption")).to_contain_text(SOMEONE, timeout=60_000)
        read = [program("ffmpeg"), "-v", "error", "-live_start_index", "0", "-i", master]
        subtitles = subprocess.run(
            [*read, "-map", "0:s", "-frames:s", "4", "-f", "srt", "-"], capture_output=True, timeout=60
        )
        assert any(SOMEONE.search(cue.plaintext) for cue in pysubs2.SSAFile.from_string(subtitles.stdout.decode()))

        service.worker().kill()
        killed_number, killed_s = max(seen.videos), shown_times(restreamed)[-1]
        eventually(lambda: max(seen.videos) > killed_number + 4 and shown_times(restreamed)[-1] > killed_s + 9)
        eventually(lambda: httpx.get(f"{service.url}/readyz").is_success)
        assert "hunter2" not in api.get("streams").text + service.log.read_text()
    frames = [(t_s, frame.to_ndarray(format="gray").mean()) for _, t_s, frame in seen.frames()]
    assert frames[0][0] < WRAP_S < frames[-1][0] and not seen.breaks
    for times_s in ([t_s for t_s, _ in frames], shown_times(restreamed)):
        assert np.diff(times_s).max() < 2.5 / 60 and missing_frames(times_s, 60) <= len(times_s) / 480
    cuts_s = [t_s for (_, last), (t_s, level) in itertools.pairwise(frames) if abs(level - last) > 3 and t_s > WRAP_S]
    assert any(abs(start_s - cut_s) < 0.5 for start_s, _, _ in seen.cues() for cut_s in cuts_s)
    assert any(SOMEONE.search(text) for _, _, text in closed_captions(restreamed))
    with av.open(restreamed) as container:
        assert container.streams.video[0].codec_context.has_b_frames and next(container.decode(audio=0))
    afterwards = pysubs2.SSAFile.from_string(api.get("streams/show/captions.srt?period=last hour").text)
    assert any(SOMEONE.search(cue.plaintext) for cue in afterwards)


@pytest.mark.needs("mediamtx", "ffmpeg")
def test_a_feeds_own_captions_pass_untouched_unless_they_are_to_be_replaced(tmp_path):
    """The first stream's restream is the feed of the other two."""
    text = "Salt & <pepper> --> a café, with words for a second row."
    with ExitStack() as parts:
        media, site = (
            parts.enter_context(mediamtx(tmp_path)),
            parts.enter_context(gateway(tmp_path, blocked_words=["salt"])),
        )
        parts.enter_context(on_air(two_shots(tmp_path, 25), media.url("rtsp", "in")))
        for name, source, replaces in (("first", "in", False), ("kept", "first", False), ("replaced", "first", True)):
            addresses = {"url": media.url("rtsp", source), "restream_url": media.url("rtmp", name)}
            captions = {"delay_s": 2, "replace_captions": replaces, "restream_track": "descriptions"}
            site.api.put(f"streams/{name}", json=addresses | captions)
        for name in ("kept", "replaced"):
            parts.enter_context(recording_rtmp(media.url("rtmp", name), tmp_path / f"{name}.flv"))

        def aired():
            """Said anew each time, since a live cue that a busy machine makes late is dropped."""
            for name, words in (("first", text), ("kept", "Ours."), ("replaced", "Ours.")):
                says(site, name, words)
            time.sleep(5)
            read = [{cue[2] for cue in closed_captions(tmp_path / f"{name}.flv")} for name in ("kept", "replaced")]
            return all(read) and read

        assert eventually(aired) == [{"[...] & <pepper> --> a café, with words for a second row."}, {"Ours."}]
        problems = [site.get(f"streams/{name}")["camera"]["broadcast_problems"] for name in ("kept", "replaced")]
        assert "replace_captions" in problems[0][0] and problems[1] == []


@pytest.mark.needs("mediamtx", "ffmpeg")
def test_both_outputs_come_back_by_themselves_and_a_codec_that_cannot_be_carried_is_named(tmp_path):
    programme, far = two_shots(tmp_path, 25), tmp_path / "far"
    far.mkdir()
    with mediamtx(tmp_path) as media, gateway(tmp_path) as site:

        def problems():
            return " ".join(site.get("streams/show")["camera"]["broadcast_problems"])

        with mediamtx(far) as platform:
            outputs = {"hls": True, "delay_s": 1, "restream_url": platform.url("rtmps", "out/hunter2")}
            site.api.put("streams/show", json={"url": media.url("rtsp", "in")} | outputs)
            with on_air(
                programme, media.url("rtsp", "in"), "-an", "-c:v", "mjpeg", "-huffman", 0, "-vf", "scale=160:96"
            ):
                eventually(lambda: "mjpeg" in site.api.get("streams/show/hls/master.m3u8").text)
            with on_air(programme, media.url("rtsp", "in"), "-c:a", "pcm_mulaw", "-ar", 8000):
                eventually(lambda: "failed" in problems())
                assert "mp4a.40.2" in site.api.get("streams/show/hls/master.m3u8").text
                assert "hunter2" not in problems() and "mjpeg" not in problems()
        outputs["restream_url"] = platform.url("rtmp", "out")
        site.api.put("streams/show", json={"url": media.url("rtsp", "in")} | outputs)
        with on_air(programme, media.url("rtsp", "in"), "-c:a", "mp3", "-ar", 16_000):
            for turn in range(2):
                eventually(lambda: "failed" in problems())
                with (
                    mediamtx(far, ports=platform.ports),
                    recording_rtmp(platform.url("rtmp", "out"), far / f"{turn}.flv"),
                ):
                    eventually(lambda: not problems())
                    assert eventually(lambda turn=turn: sound_in(far / f"{turn}.flv")) == ["aac"]
            assert "#EXT-X-DISCONTINUITY\n" in site.api.get("streams/show/hls/video.m3u8").text


def test_the_overlays_socket_carries_the_track_that_it_is_asked_for(tmp_path):
    with gateway(tmp_path) as site, ExitStack() as parts:
        address = f"{site.url.replace('http', 'ws')}/v1/streams/show/cues?token={site.token('play', 'show')}"
        site.report("show", Preview(1.0, jpeg(street())))
        sockets = [parts.enter_context(connect(address + query)) for query in ("", "&track=descriptions")]
        eventually(lambda: len(site.service.feed._subscriptions.get("show", ())) == 2)
        says(site, "show", "Somebody waves.")
        lines = [json.loads(socket.recv(30))["lines"] for socket in sockets]
    assert lines == [["Somebody speaks."], ["Somebody waves."]]


def test_the_timeline_goes_on_evenly_through_jumps_and_wraps_with_sound_in_step():
    timeline, placed = Timeline(100.0), {"video": [], "audio": []}
    for number in range(150):
        source_s = number / 25 + (WRAP_S - 2, -2, 5000)[number // 50]
        for kind, lead_s in (("video", 0), ("audio", 0.01)):
            ticks = round(1000 * (source_s + lead_s))
            known = {
                "dts": ticks,
                "pts": ticks + 80,
                "duration": 40,
                "time_base": Fraction(1, 1000),
                "is_keyframe": True,
            }
            packet = SimpleNamespace(stream=SimpleNamespace(type=kind), **known)
            assert timeline.place(packet, number / 25)
            placed[kind].append(packet.pts / 90_000)
    assert placed["video"][0] > 100 and np.diff(placed["video"]) == pytest.approx(0.04, abs=0.002)
    assert np.subtract(placed["audio"], placed["video"]) == pytest.approx(0.01, abs=0.002)

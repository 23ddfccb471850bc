"""A broadcast's media, cut from files as fast as they can be read."""

import io
import itertools
import math
import re
import subprocess
from types import SimpleNamespace

import av
import m3u8
import numpy as np
import pysubs2
import pytest
from playwright.sync_api import expect, sync_playwright

from benchmarks.rig.loopback import ENCODERS, PROGRAMS, free_port, program, running
from benchmarks.rig.viewer import WRAP_S, closed_captions
from seesay.broadcast import sei
from seesay.broadcast.fmp4 import codecs_in
from seesay.broadcast.hls import Hls
from seesay.broadcast.restream import _Captions
from seesay.broadcast.segments import Segment, Segmenter, with_data
from seesay.broadcast.sender_reports import Retimer
from seesay.broadcast.timeline import Timeline
from seesay.subtitles import cea608
from seesay.subtitles.cues import Cue
from tests.stand_ins import gateway

pytestmark = pytest.mark.needs("ffmpeg")

HLS_JS = PROGRAMS / "node_modules/hls.js/dist/hls.min.js"
FPS = 10
NAMES = {
    "both": "Speech and descriptions (automatic)",
    "speech": "Speech (automatic)",
    "descriptions": "Descriptions (automatic)",
}
WITH_HLS_JS = """(url) => {
    const video = Object.assign(document.body.appendChild(document.createElement("video")), { muted: true });
    const hls = (window.hls = new Hls({ startPosition: 0 }));
    hls.on(Hls.Events.ERROR, (_, { details }) => (window.problem ??= details));
    hls.loadSource(url);
    hls.attachMedia(video);
    window.cues = () => [...[...video.textTracks].find((one) => one.mode === "showing")?.cues ?? []];
}"""
VOICE = """
    window.voiced = [];
    const voice = {
        speak: ({ text }) => (voice.speaking = true) && voiced.push(text),
        cancel: () => (voice.speaking = false) || voiced.push("stopped"),
    };
    Object.defineProperty(window, "speechSynthesis", { value: voice });
"""


def feed(path, length_s, *coding, codec="h264", size="160x96"):
    """With a tone, and a key frame every 2 s."""
    sources = ["-f", "lavfi", "-i", f"testsrc2=s={size}:r={FPS}", "-f", "lavfi", "-i", "sine", "-t", length_s]
    with running("ffmpeg", *sources, "-c:v", *ENCODERS[codec], "-g", 2 * FPS, "-c:a", "aac", *coding, path) as encoding:
        assert encoding.wait() == 0
    return path


def cut(path, timeline=None, is_lost=lambda packet, t_s: False, changed=lambda packet: packet):
    """As one connection."""
    segments, timeline = [], timeline or Timeline(None)
    timeline.reconnect()
    with av.open(path) as source:
        segmenter = Segmenter(source.streams.video[0], next(iter(source.streams.audio), None), segments.append)
        for packet in map(changed, filter(bytes, source.demux())):
            t_s = float(packet.pts * packet.time_base)
            if not is_lost(packet, t_s) and timeline.place(packet, t_s):
                segmenter.add(packet)
        segmenter.finish()
    return segments


def opened(segments):
    return av.open(io.BytesIO(segments[0].header + b"".join(one.data for one in segments)))


def sound_of(segments):
    """Each frame's time and loudness, once it is known that they are AAC and go end to end."""
    frames = list(opened(segments).decode(audio=0))
    assert opened(segments).streams.audio[0].profile == "LC" and set(np.diff([one.pts for one in frames])) == {1024}
    return np.transpose([(one.time - segments[0].start_s, abs(one.to_ndarray()).max()) for one in frames])


@pytest.mark.parametrize(
    ("name", "coding"),
    [
        ("g711.mkv", ["-c:a", "pcm_mulaw", "-ar", 8000]),
        *((f"{rate}.ts", ["-c:a", "mp3", "-ar", rate]) for rate in (8000, 16_000, 32_000)),
        ("surround.ts", ["-c:a", "ac3", "-ac", 6]),
        ("silent.flv", ["-an"]),
    ],
)
def test_any_sound_or_none_goes_out_as_aac_in_step(tmp_path, name, coding):
    beep = ["-af", "volume=0:enable='not(between(t,2,3))'"]
    times_s, levels = sound_of(cut(feed(tmp_path / name, 5, *beep, *coding)))
    assert times_s[0] == pytest.approx(0, abs=0.03) and times_s[-1] > 4.7
    loud_s = times_s[levels > 0.02]
    assert [*loud_s[:1], *loud_s[-1:]] == pytest.approx([] if "-an" in coding else [2, 3], abs=0.1)


@pytest.mark.parametrize("name", ["adts.ts", "raw.flv"])
def test_aac_is_copied_and_a_gap_in_it_is_filled_with_silence(tmp_path, name):
    path = feed(tmp_path / name, 8)
    first_s = av.open(path).start_time / av.time_base
    segments = cut(path, is_lost=lambda packet, t_s: packet.stream.type == "audio" and 2 < t_s - first_s < 6)
    times_s, levels = sound_of(segments)
    assert times_s[levels < 0.001][[0, -1]] == pytest.approx([2, 6], abs=0.1)
    last = [bytes(one) for one in opened(segments).demux(audio=0) if one.size][-20:]
    sent = b"".join(map(bytes, av.open(path).demux(audio=0)))
    assert all(one in sent for one in last)


@pytest.mark.parametrize(
    ("codec", "named"), [("h264", r"avc1\.42c00a"), ("h265", r"hvc1\.1\.6\.L30\.90")], ids=["h264", "h265"]
)
def test_a_new_picture_size_gets_a_new_header_that_names_its_codecs(tmp_path, codec, named):
    parts = [
        feed(tmp_path / f"{size}.ts", 4, "-output_ts_offset", start_s, codec=codec, size=size).read_bytes()
        for size, start_s in (("160x96", 1), ("128x80", 5))
    ]
    segments = cut(io.BytesIO(b"".join(parts)))
    assert [one.follows_break for one in segments] == [True, False, True, False]
    assert re.fullmatch(rf"{named},mp4a\.40\.2", codecs_in(segments[0].header))
    assert opened(segments).streams.video[0].codec_tag == named[:4]
    widths = [frame.width for one in segments for frame in opened([one]).decode(video=0)]
    assert widths == [160] * 4 * FPS + [128] * 4 * FPS


@pytest.mark.parametrize("key_frames_s", [1, 2.5, 10])
def test_the_playlists_keep_to_rfc_8216_through_stalls_and_a_reconnect(tmp_path, key_frames_s):
    path, timeline = feed(tmp_path / "feed.flv", 40, "-g", round(key_frames_s * FPS), "-ar", 8000), Timeline(None)
    stalled = cut(path, timeline, lambda _, t_s: 11 < t_s < 13.5 or 21 < t_s < 29)
    whole, hls, known = cut(path, timeline), Hls(NAMES), {}
    assert len(list(opened(whole).decode(video=0))) == 40 * FPS
    assert sum(one.starts_with_key_frame for one in whole) == (4 if key_frames_s == 10 else len(whole))
    pictures = [picture for one in stalled for picture in opened([one]).demux(video=0) if picture.size]
    resumed = [later.is_keyframe for one, later in itertools.pairwise(pictures) if later.dts - one.dts > 90_000]
    assert resumed == [True, True]
    first_listed = 0
    for segment in stalled + whole:
        hls.hold(segment)
        hls.advance(segment.end_s, {})
        for name in ("video", *NAMES):
            playlist = m3u8.loads(hls.media(name, ""))
            assert playlist.target_duration == 3 and playlist.media_sequence >= first_listed
            first_listed, breaks = playlist.media_sequence, playlist.discontinuity_sequence
            assert (
                first_listed == min(known, default=first_listed) or sum(one.duration for one in playlist.segments) > 9
            )
            for number, part in enumerate(playlist.segments, first_listed):
                breaks += part.discontinuity
                stated = part.duration, part.discontinuity, breaks
                assert 0 < part.duration < 3.5 and known.setdefault(number, stated) == stated
                assert name != "video" or hls.file(name, int(re.search(r"\d+", part.init_section.uri)[0]), "mp4")
    assert breaks == {1: 2, 2.5: 3, 10: 3}[key_frames_s]
    for one, later in itertools.pairwise(stalled + whole):
        assert later.follows_break or later.start_s == one.end_s


def test_only_a_bounded_past_is_kept_and_without_speech_only_descriptions_are_offered():
    hls = Hls(["descriptions"])
    for number in range(200):
        hls.hold(Segment(2 * number, 2 * number + 2, number == 0, (64, 36), b"header", b"video"))
        hls.advance(2 * number - 3, {})
    assert len(hls.published) == 27 and hls.published[-1].video.end_s == 394
    (offered,) = m3u8.loads(hls.master("")).media
    assert (offered.name, offered.default, offered.autoselect) == (NAMES["descriptions"], "NO", "NO")


@pytest.mark.parametrize("step", [-1.3, -1, -0.4, 0, 0.3, 1, 2.5])
def test_a_step_at_a_sender_report_leaves_b_frames_in_order_and_is_made_up_slowly(step):
    places = [4 * (number // 4) + (3, 1, 0, 2)[number % 4] for number in range(600)]
    for reported, is_early in itertools.product(range(40, 44), (False, True)):
        retimer, retimed = Retimer(2, 45_000), []
        for number, place in enumerate(places):
            pts = round(3600 * (place + step * (number >= reported + is_early)))
            retimed += retimer.add(SimpleNamespace(pts=pts, has_sidedata=lambda _, has=number == reported: has))
        shown = [one.pts for _, one in sorted(zip(places, retimed, strict=True), key=lambda pair: pair[0])]
        assert abs(np.diff(shown) - 3600).max() < 3600 / 25 and shown[-1] == round(3600 * (599 + step))
        assert [one.dts for one in retimed[2:]] == shown[:-2]


def test_captions_after_the_slices_as_obs_sends_them_are_kept_and_found(tmp_path):
    unit = b"\x06\x04\x0b" + sei.A53 + b"OBS\x80"
    path = feed(tmp_path / "obs.flv", 2, "-an")
    segments = cut(path, changed=lambda plain: with_data(plain, bytes(plain) + len(unit).to_bytes(4) + unit))
    assert sum(sei.has_captions(bytes(one), 4) for one in opened(segments).demux(video=0)) == 2 * FPS


def test_replacing_captions_keeps_the_slices_and_other_messages():
    slices, other = b"\x00\x00\x00\x09\x65 picture", b"\x05\x04\x00\x00\x03\x01\x02"
    messages = b"\x06" + other + b"\x04\x0b" + sei.A53 + b"old\x80"
    picture = len(messages).to_bytes(4) + messages + slices
    replaced = sei.with_captions(picture, 4, [b"ab"], 1 / 30)
    assert sei.has_captions(picture, 4) and not sei.has_captions(slices, 4) and sei.has_captions(replaced, 4)
    assert replaced.endswith(slices) and other in replaced and b"old" not in replaced and replaced.count(sei.A53) == 1


def test_ffmpeg_decodes_every_accented_letter_that_cea_608_has(tmp_path):
    letters, layout = "".join([*cea608.BASIC, *cea608.TWO_BYTE]), cea608.layout_for([])
    texts = [letters[at : at + 12] for at in range(0, len(letters), 12)] + ["♪♪ Größe, Łódź, c'est ça."]
    captions = _Captions(replaces=True)
    for number, text in enumerate(texts, 1):
        captions.encoder.waiting.append(Cue(3000 * number, 3000 * number + 2000, (layout.airable(text),)))
    path = tmp_path / "captioned.mp4"
    with opened(cut(feed(tmp_path / "plain.flv", 3 * len(texts) + 3, "-an"))) as plain, av.open(path, "w") as output:
        track = output.add_stream_from_template(plain.streams.video[0])
        pictures = list(filter(bytes, plain.demux(video=0)))
        captions.expect(pictures, follows_break=True)
        for picture in pictures:
            packet = with_data(picture, captions.added_to(picture))
            packet.stream = track
            output.mux(packet)
    assert [text for _, _, text in closed_captions(path)] == [*texts[:-1], "♪♪ Größe, Lódz, c\u2019est ça."]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A stream for each codec, whose clock passes the 33-bit wrap in its second segment."""
    folder = tmp_path_factory.mktemp("players")
    with gateway(folder) as site:
        for codec in ("h264", "h265"):
            camera = {"url": f"rtmp://127.0.0.1:{free_port()}/in", "hls": True, "speech": True}
            site.api.put(f"streams/{codec}", json=camera)
        site.play, site.zero_s = site.token("play", "h264", "h265"), {}
        for codec in ("h264", "h265"):
            segments = cut(feed(folder / f"{codec}.mkv", 6, codec=codec), Timeline(WRAP_S - 3))
            site.zero_s[codec] = segments[0].start_s
            site.run(publish(site.service.broadcasts.by_stream[codec].hls, segments))
        yield site


def cues_from(zero_s):
    def cue(start_s, end_s, *lines):
        return Cue(round(1000 * (zero_s + start_s)), round(1000 * (zero_s + end_s)), lines)

    said = cue(3.5, 5, "Voilà, <b>fish</b> & chips.")
    return {
        "both": [cue(0.5, 3, "[A cook lifts", "a basket.]"), said],
        "speech": [said],
        "descriptions": [cue(0.5, 3, "A cook lifts", "a basket."), cue(4, 5.5, "Steam rises.")],
    }


async def publish(hls, segments):
    for segment in segments:
        hls.hold(segment)
    hls.advance(math.inf, cues_from(segments[0].start_s))


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"))


@pytest.mark.parametrize("codec", ["h264", "h265"])
def test_ffmpeg_reads_the_picture_the_sound_and_all_three_tracks(site, codec):
    master = f"{site.url}/v1/streams/{codec}/hls/master.m3u8?token={site.play}"

    def read(*output):
        command = [program("ffmpeg"), "-v", "error", "-copyts", "-live_start_index", "0", "-m3u8_hold_counters", "1"]
        # On a kept connection, it would take the playlist's end for that of the segment that it is reading.
        command += ["-http_persistent", "0"]
        # It leaves out the cues from before the point up to which it has probed.
        command += ["-analyzeduration", "1", "-i", master, *output, "-"]
        return subprocess.run(command, capture_output=True, text=True, timeout=60, check=True).stdout

    frames = read("-map", "0:v", "-map", "0:a", "-fps_mode", "passthrough", "-f", "framecrc")
    assert frames.count("\n0,") == 6 * FPS and frames.count("\n1,") > 250
    for number, cues in enumerate(cues_from(site.zero_s[codec]).values()):
        subtitles = pysubs2.SSAFile.from_string(read("-map", f"0:s:{number}", "-f", "webvtt"))
        assert {(one.start, one.end) for one in subtitles} == {cue[:2] for cue in cues}


@pytest.mark.needs("chromium", HLS_JS)
@pytest.mark.parametrize("codec", ["h264", "h265"])
def test_hls_js_reads_all_three_tracks_in_step_if_the_browser_has_the_codec(site, browser, codec):
    master = f"{site.url}/v1/streams/{codec}/hls/master.m3u8?token={site.play}"
    page, codecs = browser.new_page(), m3u8.loads(site.api.get(master).text).playlists[0].stream_info.codecs
    page.goto(f"{site.url}/healthz")
    page.add_script_tag(path=HLS_JS)
    page.evaluate(WITH_HLS_JS, master)
    if codec == "h265" and not page.evaluate("MediaSource.isTypeSupported", f'video/mp4; codecs="{codecs}"'):
        page.wait_for_function("window.problem === 'manifestIncompatibleCodecsError'")
        page.goto(f"{site.url}/player?stream={codec}&token={site.play}")
        expect(page.get_by_role("alert")).to_have_text("This browser cannot play H.265 video.", timeout=30_000)
        return
    page.wait_for_function("hls.media.readyState > 2 && hls.subtitleTrack === 0")
    assert page.evaluate("hls.subtitleTracks.map((one) => one.name)") == list(NAMES.values())
    for number, cues in enumerate(cues_from(0).values()):
        page.evaluate(f"hls.subtitleTrack = {number}")
        texts = "cues().map((one) => one.getCueAsHTML().textContent).join()"
        page.wait_for_function(f"(texts) => {texts} === texts", arg=",".join("\n".join(one.lines) for one in cues))
        starts_ms = page.evaluate("cues().map((one) => 1000 * one.startTime)")
        assert starts_ms == pytest.approx([one.start_ms for one in cues], abs=50)


@pytest.mark.needs("chromium")
def test_the_player_page_shows_the_chosen_track_and_speaks_descriptions_only_in_gaps(site, browser):
    page, zero_s = browser.new_page(), site.zero_s["h264"]
    caption, choice = page.locator("#caption"), page.get_by_label("Subtitles")

    def go_to(t_s):
        page.evaluate("(t_s) => { video.currentTime = t_s }", zero_s + t_s)

    page.add_init_script(VOICE)
    # The video's clock then moves only when it is told to.
    page.add_init_script("addEventListener('loadstart', ({ target }) => (target.playbackRate = 0), true)")
    page.goto(f"{site.url}/player?stream=h264&token={site.play}")
    page.wait_for_function("() => !video.paused && video.videoWidth === 160 && video.readyState > 2")
    go_to(1)
    expect(caption).to_have_text("[A cook lifts a basket.]", timeout=30_000)
    expect(choice.locator("option")).to_have_text([*NAMES.values(), "Off"])
    assert page.evaluate("voiced") == []
    page.get_by_label("Speak descriptions").check()
    page.wait_for_function("() => voiced.length")
    go_to(4.5)
    expect(caption).to_have_text("Voilà, <b>fish</b> & chips.", timeout=30_000)
    choice.select_option("descriptions")
    expect(caption).to_have_text("Steam rises.", timeout=30_000)
    assert page.evaluate("voiced") == ["A cook lifts a basket.", "stopped"]

    page.goto(f"{site.url}/player?stream=h264&token=wrong")
    expect(page.get_by_role("alert")).to_contain_text("token", timeout=30_000)

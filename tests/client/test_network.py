import itertools
import re
import socket
import threading
from base64 import b64decode
from dataclasses import replace
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tenacity import retry, stop_after_delay, wait_fixed

from benchmarks.rig.loopback import HOST, camera, free_port, mediamtx, receiver, running
from seesay_client.address import parse_address
from seesay_client.frames import InputError
from seesay_client.login import LoginRefused
from seesay_client.network import Remote
from seesay_client.video import Video
from seesay_models.runtime.samples import sample_video
from tests.media import jpeg, street

VIDEO = sample_video("carphone_pristine.mp4")
PASSWORD = "p@ss w/rd#?%+é&"
needs_cameras = pytest.mark.needs("mediamtx", "ffmpeg")


def frames_at(url, **settings):
    with Video(Remote(parse_address(url), **settings)) as video:
        return list(itertools.islice(video.live_frames(), 5))


frames_once_up = retry(stop=stop_after_delay(30), wait=wait_fixed(0.2), reraise=True)(frames_at)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with (
        mediamtx(tmp_path_factory.mktemp("media"), https=True, locked=("admin", PASSWORD)) as media,
        camera(VIDEO, media.url("rtsp", "h264")),
        camera(VIDEO, media.url("rtsp", "locked"), "h265"),
    ):
        frames_once_up(media.url("rtsp", "h264"))
        yield media


@needs_cameras
@pytest.mark.parametrize(
    ("scheme", "path", "transport"),
    [
        *itertools.product(["rtsp"], ["h264", "locked"], ["tcp", "udp"]),
        ("rtsps", "h264", "tcp"),
        ("rtmp", "h264", "tcp"),
        ("rtmps", "h264", "tcp"),
        ("https", "locked/index.m3u8", "tcp"),
    ],
)
def test_each_protocol_gives_timed_pictures(server, monkeypatch, scheme, path, transport):
    monkeypatch.setenv("SSL_CERT_FILE", str(server.authority))
    frames = frames_once_up(server.url(scheme, path, f"admin:{PASSWORD}@" * ("locked" in path)), transport=transport)
    assert [frame.pixels.shape[0] for frame in frames] == [144] * 5 and frames[-1].pixels.std() > 20
    assert frames[-1].t_s - frames[-2].t_s == pytest.approx(1 / 15, abs=0.01)


@pytest.mark.needs("ffmpeg")
def test_mjpeg_is_timed_on_arrival():
    url = f"http://{HOST}:{free_port()}/video"
    with running("ffmpeg", "-re", "-stream_loop", -1, "-i", VIDEO, "-r", 3, "-f", "mpjpeg", "-listen", 1, url):
        assert frames_once_up(url)[-1].t_s > 4 / 15


@needs_cameras
@pytest.mark.parametrize(("scheme", "path"), [("rtsps", "h264"), ("rtmps", "h264"), ("https", "h264/index.m3u8")])
def test_tls_is_verified_unless_the_stream_opts_out(server, scheme, path):
    assert frames_once_up(server.url(scheme, path), verify_tls=False)
    with pytest.raises(InputError, match="certificate"):
        frames_at(server.url(scheme, path))


@needs_cameras
def test_h265_that_is_joined_between_key_frames_gives_no_grey_picture(server):
    for _ in range(2):
        frames = frames_once_up(server.url("rtsp", "locked", f"admin:{PASSWORD}@"))
        assert min(frame.pixels.std() for frame in frames) > 40


@needs_cameras
def test_a_wrong_password_is_named_and_not_shown(server):
    with pytest.raises(LoginRefused) as refusal:
        frames_at(server.url("rtsp", "locked?key=hunter3", "admin:hunter2@"))
    assert "hunter" not in str(refusal.value)


@needs_cameras
def test_a_playlist_leads_to_no_local_file_or_unverified_server(server):
    for target, reason in ((f"file://{VIDEO}", "HTTP"), (server.url("https", "h264/index.m3u8"), "certificate")):
        playlist = f"#EXTM3U\n#EXT-X-TARGETDURATION:4\n#EXTINF:4,\n{target}\n#EXT-X-ENDLIST\n".encode()
        with receiver(lambda _, body=playlist: (200, body)) as site, pytest.raises(InputError, match=reason):
            frames_at(f"{site.url}/live.m3u8")


def test_neither_a_redirect_nor_a_concat_file_leads_to_a_local_file():
    for answer in (
        (302, b"", {"Location": f"file://{VIDEO}"}),
        (200, f"ffconcat version 1.0\nfile {VIDEO}\n".encode()),
    ):
        with receiver(lambda _, answer=answer: answer) as site, pytest.raises(InputError):
            frames_at(f"{site.url}/live")


def test_an_mjpeg_camera_that_asks_for_a_digest_gets_one_and_never_the_password():
    part = b"--x\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%s\r\n" % (
        len(jpeg(street())),
        jpeg(street()),
    )

    def answer(request):
        if request.headers.get("authorization", "").startswith("Digest"):
            return 200, part * 5
        return 401, b"", {"WWW-Authenticate": 'Digest realm="camera", nonce="1", qop="auth"'}

    with receiver(answer) as site:
        assert frames_at(site.url.replace("//", "//admin:secret@"))[0].pixels.shape == (360, 640, 3)
    assert "authorization" not in site.requests[0].headers


def test_an_rtsp_camera_is_sent_the_password_as_it_is():
    password, heard = "a:b" + "".join(map(chr, range(32, 48))) + "@[\\]^`{|}~门", []

    def refuse(listener):
        with listener.accept()[0] as connection:
            listener.close()
            while request := connection.recv(4096).decode():
                heard.extend(re.findall(r"Basic (\S+)", request))
                sequence = re.search(r"CSeq: \d+", request)[0]
                connection.sendall(
                    f'RTSP/1.0 401 No\r\n{sequence}\r\nWWW-Authenticate: Basic realm="a"\r\n\r\n'.encode()
                )

    with socket.create_server((HOST, 0)) as listener:
        threading.Thread(target=refuse, args=[listener], daemon=True).start()
        address = parse_address(f"rtsp://{HOST}:{listener.getsockname()[1]}/live")
        with pytest.raises(LoginRefused):
            Video(Remote(replace(address, username="me@home", password=password)))
    assert b64decode(heard[0]).decode() == f"me@home:{password}"


@given(st.text(min_size=1))
def test_an_escaped_password_may_hold_anything(password):
    address = parse_address(f"rtsp://admin:{quote(password, '')}@cam.local:554/a@b?c=d")
    assert (address.password, address.public, address.path) == (password, "rtsp://cam.local:554", "/a@b?c=d")


@pytest.mark.parametrize(
    "password", ["p@ss", "12/34", "a#b?c", "100%", "p@ss/word", "a:b@c:d", "50%25 off", "[x]", "P@ss.w0rd#1", "pa%ABc"]
)
def test_a_password_is_understood_unescaped(password):
    address = parse_address(f" RTSP://admin:{password}@10.0.0.5/live\n")
    assert (address.username, address.password, address.public) == ("admin", password, "rtsp://10.0.0.5")


@pytest.mark.parametrize(
    "text",
    [
        "/etc/passwd",
        "file:///etc/passwd",
        "concat:a|b",
        "rtsp://",
        "http://a.b:99999/",
        "rtsp://u:p@a.b/c@d.e/",
        "srt://a",
        "rtsp://u:p@cam/live?user=me@a.b",
        "rtsp://admin:1234/ab@10.0.0.5:/live",
    ],
)
def test_what_is_no_camera_or_could_be_two_is_refused(text):
    with pytest.raises(InputError):
        parse_address(text)

"""Logging in to a camera, and reaching it whatever proxy is set."""

import itertools
import os
import socket
import ssl
import subprocess
from dataclasses import replace

import pytest
import trustme

from benchmarks.rig.loopback import HOST, receiver
from seesay_client.address import parse_address
from seesay_client.frames import InputError
from seesay_client.login import LoginRefused
from seesay_client.network import Remote
from seesay_client.video import Video
from tests.client.mock_cameras import (
    PASSWORD,
    USER,
    digest,
    is_right,
    read_head,
    rtmp_server_with_login,
    rtsp_camera,
    tcp_server,
)
from tests.media import jpeg, street

BASIC, NTLM = 'Basic realm="a"', "NTLM"
OFFERS = [
    [digest("SHA-256")],
    [digest("MD5"), digest("SHA-256")],
    [digest("SHA-256"), digest("MD5")],
    [digest("SHA-256", ', stale="FALSE"'), BASIC],
    [digest("SHA-512-256")],
    [digest("SHA3-256"), digest("md5")],
]


def sizes_at(url, username=USER, password=PASSWORD, **settings):
    with Video(Remote(replace(parse_address(url), username=username, password=password), **settings)) as video:
        return [frame.pixels.shape[:2] for frame in itertools.islice(video.frames(), 1)]


def web_camera(challenges):
    def answer(request):
        if challenges is None:
            return 403, b""
        if challenges and not is_right(request.headers.get("authorization", ""), "GET", request.path):
            return 401, b"", {"WWW-Authenticate": ", ".join(challenges)}
        if request.path == "/moved":
            return 302, b"", {"Location": "/live?a=b"}
        return 200, b"--x\r\nContent-Type: image/jpeg\r\n\r\n%b\r\n" % jpeg(street()) * 3

    return receiver(answer)


@pytest.mark.parametrize("challenges", OFFERS)
def test_an_rtsp_camera_is_logged_in_to_whichever_digests_it_offers(challenges):
    with rtsp_camera(challenges) as camera:
        assert sizes_at(camera.url) == [(48, 64)]
    assert all(login.startswith("Digest") for login in camera.logins)


def test_sha_256_works_over_udp_and_the_session_is_ended():
    with rtsp_camera([digest("SHA-256")]) as camera:
        assert sizes_at(camera.url, transport="udp") == [(48, 64)]
    assert camera.methods[-1] == "TEARDOWN"


def test_a_long_rtsp_password_is_sent_whole():
    with rtsp_camera([digest("MD5")], password="门" * 40) as camera:
        assert sizes_at(camera.url, password="门" * 40) == [(48, 64)]


@pytest.mark.parametrize("challenges", [*OFFERS, [BASIC, digest("MD5")]])
def test_a_web_camera_is_logged_in_to_whichever_digests_it_offers(challenges):
    with web_camera(challenges) as camera:
        assert sizes_at(f"{camera.url}/moved") == [(360, 640)]
    assert not any("Basic" in request.headers.get("authorization", "") for request in camera.requests)


@pytest.mark.parametrize("challenge", [BASIC, digest("MD5"), digest("SHA-256")])
def test_a_wrong_password_is_tried_once(challenge):
    with rtsp_camera([challenge]) as rtsp, web_camera([challenge]) as web:
        for camera in (rtsp, web):
            with pytest.raises(LoginRefused, match="refused the user name and password"):
                sizes_at(camera.url, password="wrong")
    assert len(rtsp.logins) == sum("authorization" in request.headers for request in web.requests) == 1


@pytest.mark.parametrize("camera_with", [rtsp_camera, web_camera])
@pytest.mark.parametrize(
    ("challenges", "login", "problem"),
    [
        ([digest("MD5")], ("", ""), "asks for a user name and password, and none is set"),
        ([NTLM], (USER, PASSWORD), "not sent. Set the camera's authentication to Digest"),
        ([digest("SHA3-256")], (USER, PASSWORD), "not sent. Set the camera's authentication to Digest"),
        (None, (USER, PASSWORD), "forbids access, and asks for no login"),
    ],
)
def test_a_password_that_was_not_sent_is_not_said_to_be_refused(camera_with, challenges, login, problem):
    with camera_with(challenges) as camera, pytest.raises(InputError, match=problem):
        sizes_at(camera.url, *login)


def test_a_user_name_need_not_be_ascii():
    with web_camera([digest("MD5")]) as camera, pytest.raises(LoginRefused):
        sizes_at(camera.url, username="门")
    assert 'username="门"' in camera.requests[-1].headers["authorization"].encode("latin-1").decode()


def test_another_server_gets_no_password_and_is_not_said_to_refuse_it():
    with (
        web_camera([BASIC]) as other,
        receiver(lambda _: (302, b"", {"Location": other.url})) as camera,
        pytest.raises(InputError, match="leads to another server, which answered 401"),
    ):
        sizes_at(camera.url)
    assert ["authorization" in request.headers for request in other.requests] == [False]


@pytest.mark.parametrize("login", [("admin", "p@ss"), ("me@home", "50%40 é:")])
def test_an_rtmp_login_arrives_as_it_is(login):
    with rtmp_server_with_login(*login) as server, pytest.raises(InputError):
        sizes_at(f"rtmp://{server.host}/live/a", *login)
    assert server.verdicts == [True]


@pytest.mark.parametrize("password", ["p/ss", "p" * 50])
def test_an_rtmp_login_that_cannot_be_sent_is_named(password):
    with rtmp_server_with_login(USER, password) as server, pytest.raises(InputError, match="not sent: for RTMP"):
        sizes_at(f"rtmp://{server.host}/live/a", password=password)
    assert not server.verdicts


@pytest.fixture
def tls(tmp_path, monkeypatch):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert(HOST).configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "authority.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "authority.pem"))
    return context


@pytest.mark.parametrize(
    "variables",
    [
        {"HTTP_PROXY": "http://{}"},
        {"http_proxy": "http://{}"},
        {"ALL_PROXY": f"socks5://{HOST}:1"},
        {"NO_PROXY": "localhost,fd00::/8"},
    ],
)
def test_cameras_are_reached_directly_whatever_proxy_is_set(monkeypatch, tls, variables):
    with receiver(lambda _: (403, b"")) as proxy, web_camera([]) as web, rtsp_camera([digest("MD5")], tls=tls) as rtsp:
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        for name, value in variables.items():
            monkeypatch.setenv(name, value.format(proxy.url.removeprefix("http://")))
        assert sizes_at(web.url) + sizes_at(rtsp.url) == [(360, 640), (48, 64)]
        with rtmp_server_with_login(USER, "plain", tls) as rtmp, pytest.raises(InputError):
            sizes_at(f"rtmps://{rtmp.host}/live/a", password="plain")
    assert rtmp.verdicts == [True] and not proxy.requests
    assert subprocess.check_output(["printenv", name], text=True).strip() == os.environ[name]


def test_sha_256_works_over_tls(tls):
    with rtsp_camera([digest("SHA-256")], tls=tls) as camera:
        assert sizes_at(camera.url) == [(48, 64)]


def test_a_certificate_is_verified_before_a_long_login_is_sent(monkeypatch, tls):
    monkeypatch.delenv("SSL_CERT_FILE")
    with rtsp_camera([BASIC], "p" * 200, tls) as camera:
        with pytest.raises(InputError, match="certificate"):
            sizes_at(camera.url, password="p" * 200)
        assert not camera.logins
        assert sizes_at(camera.url, password="p" * 200, verify_tls=False) == [(48, 64)]


def test_a_web_camera_that_asks_for_a_login_without_naming_its_kind_gets_basic():
    def answer(request):
        is_admitted = is_right(request.headers.get("authorization", ""), "GET", request.path)
        return (200, jpeg(street())) if is_admitted else (401, b"")

    with receiver(answer) as camera:
        assert sizes_at(camera.url)


def test_a_redirect_from_https_to_http_gets_no_password(tls):
    in_the_clear = []

    def serve(peer, incoming):
        if peer.recv(1, socket.MSG_PEEK) == b"G":
            in_the_clear.append(read_head(incoming).lower())
            return peer.sendall(f"HTTP/1.0 401 No\r\nWWW-Authenticate: {BASIC}\r\n\r\n".encode())
        with tls.wrap_socket(peer.dup(), server_side=True) as secure, secure.makefile("rb") as decrypted:
            read_head(decrypted)
            return secure.sendall(f"HTTP/1.0 302 Found\r\nLocation: http://{host}/\r\n\r\n".encode())

    with tcp_server(serve) as host, pytest.raises(InputError, match=r"401|refused"):
        sizes_at(f"https://{host}/")
    assert ["authorization" in head for head in in_the_clear] == [False]

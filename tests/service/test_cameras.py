"""Real cameras, models and a broker, through the whole service."""

import json
import socket
import ssl
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import httpx
import pytest
import trustme

from benchmarks.rig.loopback import HOST, camera, free_port, mediamtx, mosquitto
from benchmarks.rig.running import TOKEN, running_service
from seesay_client import Caption, Client, EventEnd, ServiceError
from seesay_models.runtime.samples import sample_video
from tests.client.mock_cameras import rtmp_server_with_login, rtsp_camera
from tests.media import FPS, jpeg, man_in_car, noisy, street, write_video
from tests.service.test_outputs import listener
from tests.stand_ins import eventually, gateway

MAN = sample_video("carphone_pristine.mp4")
PASSWORD = "hunter2 @/#?%"


@pytest.mark.needs("mediamtx", "mosquitto", "ffmpeg")
def test_cameras_come_back_report_their_faults_and_survive_a_restart(tmp_path):
    port, still = free_port(), write_video(tmp_path / "still.mp4", [street()[:180, :320]])
    with ExitStack() as parts:
        media = parts.enter_context(mediamtx(tmp_path, locked=("admin", PASSWORD)))
        silent = parts.enter_context(socket.create_server((HOST, 0)))
        parts.enter_context(mosquitto(tmp_path, port))
        home = parts.enter_context(listener(port))
        parts.enter_context(camera(still, media.url("rtsp", "still")))
        (tmp_path / "seesay.toml").write_text(f'[cameras.stuck]\nurl = "{media.url("rtmp", "still?key=hunter3")}"\n')
        variables = {"SEESAY_CONFIG": str(tmp_path / "seesay.toml"), "SEESAY_MQTT_URL": f"mqtt://{HOST}:{port}"}

        def stream(name):
            return service.api().get(f"streams/{name}").json()

        def next_caption():
            return next(one for one in Client(service.url, TOKEN).subscribe(["door"]) if isinstance(one, Caption))

        with running_service(tmp_path, SEESAY_LOG_FORMAT="json", **variables) as service:
            client = Client(service.url, TOKEN)
            client.add_camera("door", media.url("rtsp", "locked", f"admin:{PASSWORD}@"), transport="udp")
            client.add_camera("wrong", media.url("rtsp", "locked"), username="admin", password="hunter4")
            client.add_camera("silent", f"rtsp://{HOST}:{silent.getsockname()[1]}/hunter5")
            with camera(MAN, media.url("rtsp", "locked"), "h265"):
                first = next_caption()
            eventually(
                lambda: (
                    stream("door")["state"] == "offline" and service.api().get("events?stream=door").json()["events"]
                )
            )
            with camera(MAN, media.url("rtsp", "locked"), "h265"):
                assert next_caption().start_s > first.t_s
            eventually(lambda: stream("stuck")["state"] == "frozen")
            assert "password" in stream("wrong")["problem"] and "no video" in stream("silent")["problem"]
            assert service.api().delete("streams/stuck").status_code == 409
            with pytest.raises(ServiceError, match="stream_in_use"):
                list(client.push("silent", [(0, jpeg(street()))] * 100))
            metrics = service.api().get(f"{service.url}/metrics").text
            for name in ('frames_analysed_total{stream="door"}', "caption_age_seconds_count", 'stage="decoder_vision"'):
                assert name in metrics
            client.remove_stream("wrong")
            assert "hunter" not in service.api().get("streams").text + service.log.read_text()
            assert any(
                json.loads(line).get("state") == "frozen"
                for line in service.log.read_text().splitlines()
                if "{" in line
            )
            service.process.kill()
        eventually(lambda: home.latest("seesay/status") == b"offline")

        with running_service(tmp_path) as service, camera(MAN, media.url("rtsp", "locked"), "h265"):
            assert [one["name"] for one in service.api().get("streams").json()["streams"]] == ["door", "silent"]
            assert next_caption().start_s > first.t_s
    assert "Traceback" not in service.log.read_text()


def test_a_correction_words_a_similar_event_on_its_own_stream_alone(service):
    client, taught = Client(service.url, TOKEN), "The director is on his way."

    def final_of(stream, pixels):
        images = [(number / FPS, jpeg(picture)) for number, picture in enumerate(noisy([pixels] * 3))]
        return next(one for one in list(client.push(stream, images)) if isinstance(one, EventEnd))

    first = final_of("taught", man_in_car())
    assert (
        httpx.get(f"{service.url}/v1/events/{first.event_id}/picture", headers=service.api().headers).content[:2]
        == b"\xff\xd8"
    )
    client.correct(first.event_id, taught)
    assert final_of("taught", man_in_car()[10:, 20:]).text == taught
    assert taught not in (final_of("taught", street()).text, final_of("untaught", man_in_car()).text)


def test_cameras_count_towards_the_limit_and_take_no_pushed_streams_name(tmp_path):
    nowhere = {"url": f"rtsp://{HOST}:{free_port()}/live"}
    with gateway(tmp_path, max_streams=2) as site:
        site.event("pushed", "A cat is sitting.")
        assert [site.api.put(f"streams/{name}", json=nowhere).status_code for name in ("pushed", "a", "a", "b")] == [
            409,
            200,
            200,
            409,
        ]
        assert [site.api.delete("streams/a").status_code for _ in range(2)] == [204, 404]


def test_overlapping_changes_to_one_camera_all_return(tmp_path):
    with gateway(tmp_path) as site, ThreadPoolExecutor(3) as pool:
        for turn in range(12):
            bodies = [{"url": f"rtsp://{HOST}:1/{turn}-{other}"} for other in range(2)]
            changes = [pool.submit(site.api.put, "streams/a", json=body) for body in bodies]
            changes.append(pool.submit(site.api.delete, "streams/a"))
            assert {change.result().status_code for change in changes} <= {200, 204, 404}


def test_a_player_is_told_why_a_camera_has_no_video(tmp_path, monkeypatch):
    monkeypatch.setattr("seesay.routes.hls.FIRST_SEGMENT_WAIT_S", 0)
    with gateway(tmp_path) as site:
        site.api.put("streams/a", json={"url": f"rtsp://{HOST}:1/a", "hls": True})
        eventually(lambda: "Connection refused" in site.api.get("streams/a/hls/master.m3u8").text)
        assert site.api.get("streams/a/hls/master.m3u8").status_code == 409


def test_a_change_keeps_the_secrets_that_it_does_not_name_but_takes_no_password_to_another_host(tmp_path):
    whole = {"url": f"rtsp://{HOST}:1/a", "password": "hunter2", "restream_url": f"rtmp://{HOST}:1/key"}
    with gateway(tmp_path) as site:

        def changed(**changes):
            site.api.patch("streams/a", json=changes).raise_for_status()
            return site.service.cameras.settings["a"].with_secrets()

        assert site.api.patch("streams/a", json={}).status_code == 404
        site.api.put("streams/a", json=whole)
        assert changed(delay_s=6).items() >= (whole | {"delay_s": 6}).items()
        assert changed(url=f"rtsp://{HOST}:1/b", restream_url=None)["password"] == "hunter2"
        assert site.get("streams/a")["camera"]["restream"] is None
        assert changed(url=f"rtsp://{HOST}:2/b")["password"] == "hunter2"
        assert changed(url="rtsp://localhost:2/b", password=None)["password"] is None
        assert site.api.patch("streams/a", json={"delay": 1}).json()["detail"].startswith("delay:")


def test_a_restream_goes_direct_with_its_password_as_it_is(tmp_path, monkeypatch):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    trustme.CA().issue_cert(HOST).configure_cert(tls)
    with gateway(tmp_path) as site, rtsp_camera([]) as feed, rtmp_server_with_login("me", "p@ss", tls) as server:
        monkeypatch.setenv("http_proxy", f"http://{HOST}:1")
        restream = {"restream_url": f"rtmps://me:p%40ss@{server.host}/live/key", "restream_verify_tls": False}
        site.api.put("streams/a", json={"url": feed.url, "delay_s": 0} | restream)
        assert eventually(lambda: server.verdicts)[0]
        eventually(lambda: "password right?" in str(site.get("streams/a")["camera"]["broadcast_problems"]))

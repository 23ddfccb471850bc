import json
import sqlite3
from contextlib import closing

import httpx
import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from benchmarks.rig.loopback import free_port
from benchmarks.rig.running import TOKEN
from tests.stand_ins import JPEG, eventually, gateway, heard

VIEW_READS = {
    "utterances",
    "activity",
    "report",
    "streams",
    "captions",
    "events",
    "digest",
    "memory",
    "alerts",
    "whoami",
    "metrics",
}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with gateway(tmp_path_factory.mktemp("access"), allowed_origins=["http://mine.test"]) as running:
        running.api.post("rules", json={"phrase": "a person"})
        for stream in ("vault", "door"):
            event = running.event(stream, f"A person is at the {stream}.")
            running.api.patch(f"events/{event['event_id']}", json={"text": f"A guard is at the {stream}."})
            running.report(stream, heard(f"Open the {stream}."))
        running.tokens = {role: running.token(role, "door") for role in ("view", "push")}
        running.tokens["clips"] = running.token("clips")
        yield running


def socket_to(site, path, **options):
    return connect(f"{site.url.replace('http', 'ws')}/v1/{path}", **options)


@pytest.mark.parametrize("role", ["view", "push", "clips"])
def test_a_role_is_refused_on_every_route_but_its_own(site, role):
    api = site.api_with(site.tokens[role])
    for path, methods in httpx.get(f"{site.url}/openapi.json").json()["paths"].items():
        part = path.removeprefix("/v1").split("/")[1].partition(".")[0]
        for method in methods if path.startswith(("/v1", "/metrics")) else ():
            is_own = part in (role, "whoami") or (role == "view" and method == "get" and part in VIEW_READS)
            with api.stream(
                method,
                site.url + path.format(name="door", id="a", clip_id="a", kind="csv", playlist="master", number=1),
            ) as answer:
                assert (answer.status_code != 403) == is_own, (method, path)


def test_a_view_token_learns_nothing_of_another_stream(site):
    api = site.api_with(site.tokens["view"])
    lists = ["streams", "events", "events?q=a room", "events.csv", "events.jsonl", "digest", "memory", "alerts"]
    lists += ["utterances", "utterances?q=open", "utterances.csv", "utterances.jsonl"]
    for path in (*lists, f"{site.url}/metrics"):
        assert "vault" in site.api.get(path).text and "door" in api.get(path).text and "vault" not in api.get(path).text
    for path in (
        "streams/vault",
        "streams/vault/picture",
        "streams/vault/hls/master.m3u8",
        "streams/vault/hls/video/1.m4s",
        "streams/vault/captions.vtt",
        *(f"{one.partition('?')[0]}?stream=vault" for one in lists[1:]),
    ):
        assert api.get(path).status_code == 403
    for stream, status in (("vault", 404), ("door", 200)):
        (alert,), (entry,) = site.get("alerts", stream=stream)["alerts"], site.get("memory", stream=stream)["entries"]
        for path in (f"events/{alert['event_id']}", f"alerts/{alert['alert_id']}", f"memory/{entry['id']}"):
            assert api.get(f"{path}/picture").status_code == status
        assert api.get(f"events/{alert['event_id']}").status_code == status
    with socket_to(site, f"captions?after=0&token={site.tokens['view']}") as socket:
        replayed = [json.loads(socket.recv(10)) for _ in range(4)]
    assert [one["type"] for one in replayed] == ["event.start", "alert", "event.end", "event.update"]
    assert {one["stream"] for one in replayed} == {"door"}


def test_only_a_limited_token_stands_in_an_address_and_only_from_an_allowed_page(site):
    picture = f"{site.url}/v1/events/{site.get('events', stream='door')['events'][0]['event_id']}/picture?token="
    assert httpx.get(picture + site.tokens["view"]).content == JPEG
    assert {httpx.get(picture + token).status_code for token in (TOKEN, site.tokens["clips"], "")} == {401}
    with socket_to(site, f"captions?token={site.tokens['view']}", origin="http://mine.test"):
        pass
    for path, origin in (
        ("captions", "http://other.test"),
        ("captions?stream=vault", None),
        ("streams/vault/cues", None),
        ("streams/door/frames", None),
    ):
        with pytest.raises(InvalidStatus, match="403"):
            socket_to(site, f"{path}{'&' if '?' in path else '?'}token={site.tokens['view']}", origin=origin).close()
    with pytest.raises(InvalidStatus, match="403"):
        socket_to(site, f"streams/vault/frames?token={site.tokens['push']}").close()


def test_a_token_is_stored_hashed_outlives_a_restart_and_loses_all_when_revoked(tmp_path):
    with gateway(tmp_path) as site:
        view, push = site.token("view", "door"), site.token("push", "door")
        assert view not in site.api.get("tokens").text
    assert not any(view.encode() in path.read_bytes() for path in tmp_path.glob("seesay.db*"))
    with (
        gateway(tmp_path) as site,
        socket_to(site, f"captions?token={view}") as subscription,
        socket_to(site, f"streams/door/frames?token={push}") as frames,
    ):
        cookies = httpx.post(f"{site.url}/sign-in", json={"secret": view}).cookies
        assert httpx.get(f"{site.url}/v1/whoami", cookies=cookies).json()["streams"] == ["door"]
        assert [site.api.delete(f"tokens/{name}").status_code for name in ("view", "push", "view")] == [204, 204, 404]
        site.event("door", "A secret.")
        for socket in (subscription, frames):
            messages = list(socket)
            assert json.loads(messages[-1])["code"] == "revoked" and "A secret" not in str(messages)
        assert httpx.get(f"{site.url}/v1/whoami", cookies=cookies).status_code == 401
        assert site.api_with(view).get("events").status_code == 401


def test_a_refusal_never_repeats_what_was_sent_and_a_stranger_cannot_send_much(site):
    for body in (
        {"url": "file:///hunter2"},
        {"url": "rtsp://a:hunter2@b/", "transport": "hunter2"},
        {"password": "hunter2"},
    ):
        answer = site.api.put("streams/new", json=body)
        assert answer.status_code == 422 and "hunter2" not in answer.text
    assert httpx.post(f"{site.url}/sign-in", json={"secret": "x" * 2**20}).status_code == 413


def test_a_play_token_follows_its_streams_cues_and_hls_and_nothing_else(site):
    token = site.token("play", "door")
    api, event = site.api_with(token), site.get("events", stream="door")["events"][0]
    for path, methods in httpx.get(f"{site.url}/openapi.json").json()["paths"].items():
        names = {"id": event["event_id"], "clip_id": "a", "kind": "vtt", "playlist": "master", "number": 1}
        for method in methods if path.startswith(("/v1", "/metrics")) else ():
            with api.stream(method, site.url + path.format(name="door", **names)) as answer:
                assert answer.status_code == (404 if "/hls/" in path else 403), (method, path)
    assert api.get("streams/vault/hls/master.m3u8").status_code == 403
    assert httpx.post(f"{site.url}/sign-in", json={"secret": token}).status_code == 403
    for in_address in (token, site.tokens["view"]):
        with socket_to(site, f"streams/door/cues?token={in_address}", origin=site.url):
            assert httpx.get(f"{site.url}/v1/streams/door/hls/master.m3u8?token={in_address}").status_code == 404
    for path, origin in (
        ("captions", None),
        ("streams/door/frames", None),
        ("streams/vault/cues", None),
        ("streams/door/cues", "http://127.0.0.1:1"),
    ):
        with pytest.raises(InvalidStatus, match="403"):
            socket_to(site, f"{path}?token={token}", origin=origin).close()


def test_an_audience_and_subscribers_take_none_of_each_others_places(tmp_path):
    with gateway(tmp_path, max_subscribers=1) as site:
        play, view = site.token("play", "door"), site.token("view", "door")
        audience, subscriber = f"streams/door/cues?token={play}", f"captions?token={view}"
        for first, second in ((audience, subscriber), (subscriber, audience)):
            with socket_to(site, first), socket_to(site, second):
                for path in (audience, subscriber, f"streams/door/cues?token={view}"):
                    with pytest.raises(InvalidStatus, match="429"):
                        socket_to(site, path).close()
            eventually(lambda: site.service.seats_taken.total() == 0)


def test_an_audience_is_not_told_why_there_is_no_video(tmp_path, monkeypatch):
    monkeypatch.setattr("seesay.routes.hls.FIRST_SEGMENT_WAIT_S", 0.1)
    with gateway(tmp_path) as site:
        site.api.put("streams/show", json={"url": f"rtmp://127.0.0.1:{free_port()}/in", "hls": True})
        audience, master = site.api_with(site.token("play", "show")), "streams/show/hls/master.m3u8"
        eventually(lambda: "127.0.0.1" in site.api.get(master).text)
        assert audience.get(master).json() == {"detail": "The stream show has no video yet."}
        site.service.broadcasts.by_stream["show"].problems["video"] = "rtmp://127.0.0.1 sends mjpeg."
        assert audience.get(master).json() == {"detail": "The video of the stream show cannot be played."}


def test_a_deleted_stream_leaves_every_token_at_once_and_for_good(tmp_path):
    with gateway(tmp_path) as site:
        site.event("door", "The old door.")
        both, push = site.token("view", "door", "yard"), site.token("push", "door")
        one = site.api.post("tokens", json={"name": "one", "role": "view", "streams": ["door"]}).json()["token"]
        cookies = httpx.post(f"{site.url}/sign-in", json={"secret": both}).cookies
        with (
            socket_to(site, f"captions?token={both}") as wide,
            socket_to(site, f"captions?token={both}&stream=door") as narrow,
            socket_to(site, f"captions?token={one}") as only,
        ):
            assert site.api.delete("streams/door").status_code == 204
            site.event("door", "A secret.")
            site.event("yard", "The yard.")
            heard = []
            while "The yard." not in str(heard):
                heard.append(json.loads(wide.recv(10)))
            assert "A secret" not in str(heard) and [one["type"] for one in heard].count("stream.removed") == 1
            for socket in (narrow, only):
                *_, removed, last = map(json.loads, socket)
                assert (removed["type"], last["code"]) == ("stream.removed", "revoked")
        assert httpx.get(f"{site.url}/v1/streams/door/picture", cookies=cookies).status_code == 403
        assert site.api_with(one).get("events").status_code == 401
    with gateway(tmp_path) as site:
        assert [(token["name"], token["streams"]) for token in site.get("tokens")["tokens"]] == [("view", ["yard"])]
        assert {event["stream"] for event in site.api_with(both).get("events").json()["events"]} == {"yard"}
        assert {site.api_with(token).get("whoami").status_code for token in (one, push)} == {401}


def test_a_camera_that_leaves_the_config_file_leaves_its_tokens_until_it_is_back_there(tmp_path):
    cameras = {"door": {"url": f"rtsp://127.0.0.1:{free_port()}/"}}
    with gateway(tmp_path, cameras=cameras) as site:
        token = site.token("view", "door")
    for _ in range(2):
        with gateway(tmp_path) as site:
            site.event("door", "Another door.")
            for path in ("events", "events?stream=door", "streams/door/picture", f"{site.url}/metrics"):
                assert site.api_with(token).get(path).status_code == 403
    with gateway(tmp_path, cameras=cameras) as site:
        assert site.api_with(token).get("streams/door").status_code == 200


def test_a_damaged_database_is_named(tmp_path):
    with gateway(tmp_path) as site:
        with closing(sqlite3.connect(tmp_path / "seesay.db", isolation_level=None)) as database:
            database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            (page,) = database.execute("SELECT rootpage FROM sqlite_schema WHERE name = 'corrections'").fetchone()
            (page_bytes,) = database.execute("PRAGMA page_size").fetchone()
            with (tmp_path / "seesay.db").open("r+b") as file:
                file.seek((page - 1) * page_bytes)
                file.write(b"\xff" * page_bytes)
            database.execute("INSERT INTO facts VALUES ('a change', 'empties the caches')")
        answer = site.api.get("memory")
        assert answer.status_code == 500 and "damaged: database disk image is malformed" in answer.text
        assert "restore a backup" in answer.json()["detail"]

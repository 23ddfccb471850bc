import json

import httpx
import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from benchmarks.running import TOKEN
from tests.stand_ins import JPEG, gateway

VIEW_READS = {"streams", "captions", "events", "digest", "memory", "alerts", "whoami", "metrics"}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with gateway(tmp_path_factory.mktemp("access"), allowed_origins=["http://mine.test"]) as running:
        running.api.post("rules", json={"phrase": "a person"})
        for stream in ("vault", "door"):
            event = running.event(stream, f"A person is at the {stream}.")
            running.api.patch(f"events/{event['event_id']}", json={"text": f"A guard is at the {stream}."})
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
    for path in (*lists, f"{site.url}/metrics"):
        assert "vault" in site.api.get(path).text and "door" in api.get(path).text and "vault" not in api.get(path).text
    for path in (
        "streams/vault",
        "streams/vault/picture",
        "streams/vault/hls/master.m3u8",
        "streams/vault/hls/1.ts",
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

import asyncio
import json
import stat
import subprocess
import sys
import time

import httpx
import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from benchmarks.rig.running import TOKEN, running_service
from seesay_client import AsyncClient, Caption, Client, EventEnd, EventStart, InputError, ServiceError, Status
from seesay_models.runtime.samples import sample_video
from tests.media import is_of_the_man, jpeg, man_in_car, street

BEARER = {"Authorization": f"Bearer {TOKEN}"}


def socket_to(service, path, headers=BEARER):
    return connect(service.url.replace("http", "ws") + path, additional_headers=headers, open_timeout=60)


def get(service, path, **query):
    return httpx.get(service.url + path, params=query, headers=BEARER)


def until(socket, kind):
    deadline = time.monotonic() + 60
    while (message := json.loads(socket.recv(deadline - time.monotonic())))["type"] != kind:
        pass
    return message


def of(kind, messages):
    return [message for message in messages if isinstance(message, kind)]


def read_sse(service, count, headers, **query):
    with httpx.stream("GET", f"{service.url}/v1/captions", params=query, headers=BEARER | headers) as response:
        fields = (line.split(": ", 1) for line in response.iter_lines() if line.startswith(("id", "data")))
        events = [dict([next(fields), next(fields)]) for _ in range(count)]
    return [(int(event["id"]), json.loads(event["data"])) for event in events]


@pytest.fixture(scope="module")
def pushed(service):
    return list(Client(service.url, TOKEN).caption(sample_video("carphone_pristine.mp4"), "car"))


def test_a_real_video_is_captioned_while_it_plays(pushed):
    numbered = of(EventStart | Caption | EventEnd, pushed)
    assert [type(message) for message in (numbered[0], numbered[1], numbered[-1])] == [
        EventStart,
        Caption,
        EventEnd,
    ]
    assert [message.seq for message in numbered] == sorted({message.seq for message in numbered})
    assert {message.event_id for message in of(EventStart, pushed)} == {end.event_id for end in of(EventEnd, pushed)}
    final = numbered[-1]
    assert is_of_the_man(final.text) and final.text.endswith(".") and 0 < final.confidence <= 1
    assert final.end_s == pytest.approx(4, abs=0.3)
    assert (final.end_time - final.start_time).total_seconds() == pytest.approx(final.end_s - final.start_s, abs=1e-3)
    assert max(status.fps for status in of(Status, pushed)) > 0
    assert of(Status, pushed)[-1].state == "offline"


def test_history_holds_the_final_captions(service, pushed):
    events = get(service, "/v1/events", stream="car").json()["events"]
    assert [EventEnd(**event) for event in events] == of(EventEnd, pushed)[::-1]
    assert get(service, "/v1/events", stream="car", q="someone in a vehicle").json()["events"]
    assert get(service, "/v1/events", stream="car", q="a giraffe at a waterhole").json()["events"] == []
    assert get(service, "/v1/events", stream="car", since="2999-01-01T00:00:00Z").json()["events"] == []
    assert get(service, "/v1/events", since="yesterday").status_code == 422


def test_websocket_and_sse_resume_alike(service, pushed):
    start, final = of(EventStart | EventEnd, pushed)[:2]
    assert next(Client(service.url, TOKEN).subscribe(["car"], after=0)) == start
    assert [seq for seq, _ in read_sse(service, 2, {}, stream="car", after=0)] == [start.seq, final.seq]
    assert read_sse(service, 1, {"Last-Event-ID": str(start.seq)}, stream="car", after=0) == [
        (final.seq, final.model_dump(mode="json"))
    ]


def test_a_program_that_leaves_a_subscription_half_read_exits_quietly(service, pushed):
    program = f"""
from seesay_client import Client
for message in Client({service.url!r}, {TOKEN!r}).subscribe(after=0):
    break
held = Client({service.url!r}, {TOKEN!r}).subscribe(after=0)
print(next(held).type)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=30)
    assert (done.stdout, done.stderr) == ("event.start\n", "")


def caption_of_the_man(socket):
    """A caption that only says who is there may come ahead of the decoder's."""
    first = until(socket, "caption")
    caption = until(socket, "caption") if first["text"] == "A person is in view." else first
    assert is_of_the_man(caption["text"])
    return caption


def test_broken_input_gets_an_error_and_the_stream_goes_on(service):
    with socket_to(service, "/v1/streams/broken/frames") as socket:
        for bad in (
            "{",
            "[]",
            '{"type": "dance"}',
            '{"type": "frame", "t_s": -1}',
            '{"type": "frame", "t_s": NaN}',
        ):
            socket.send(bad)
            assert until(socket, "error")["code"] == "bad_message"
        for bad in (b"", b"not an image"):
            socket.send(bad)
            assert until(socket, "error")["code"] == "bad_image"
        socket.send(jpeg(man_in_car()))
        assert caption_of_the_man(socket)["confidence"] > 0
        socket.send('{"type": "end"}')
        assert [message["type"] for message in map(json.loads, socket)].count("event.end") == 1
        assert socket.close_code == 1000


def test_the_clock_goes_on_across_a_reconnect_and_history_is_paged(service):
    client, image = Client(service.url, TOKEN), jpeg(street())
    first, second = (of(EventEnd, client.push("again", [(t_s, image), (t_s + 1, image)]))[0] for t_s in (100, 0))
    assert (first.start_s, first.end_s) == (100, 101)
    assert first.end_s < second.start_s < second.end_s < 103
    page = get(service, "/v1/events", stream="again", limit=1).json()
    last_page = get(service, "/v1/events", stream="again", limit=1, before=page["next_before"]).json()
    assert [page["events"][0]["seq"], last_page["events"][0]["seq"]] == [second.seq, first.seq]
    assert last_page["next_before"] is None


def test_a_subscriber_hears_the_final_of_a_stream_that_just_hangs_up(service):
    with socket_to(service, "/v1/captions?stream=rude") as subscriber:
        with socket_to(service, "/v1/streams/rude/frames") as socket:
            socket.send(jpeg(man_in_car()))
            start = until(socket, "event.start")
            assert get(service, "/v1/streams/rude/picture").content == jpeg(man_in_car())
        assert until(subscriber, "event.end")["event_id"] == start["event_id"]


def test_a_stream_has_one_source_at_a_time(service):
    with socket_to(service, "/v1/streams/taken/frames"):
        assert "taken" in [stream["name"] for stream in get(service, "/v1/streams").json()["streams"]]
        with socket_to(service, "/v1/streams/taken/frames") as second:
            assert until(second, "error")["code"] == "stream_in_use"


def test_everything_under_v1_needs_the_token(service):
    assert [httpx.get(service.url + path).status_code for path in ("/healthz", "/readyz")] == [200, 200]
    paths = httpx.get(f"{service.url}/openapi.json").json()["paths"]
    routes = [(method, path) for path, methods in paths.items() if path.startswith("/v1") for method in methods]
    assert len(routes) >= 12
    for method, path in routes:
        address = service.url + path.format(name="a", id="a", clip_id="a", kind="vtt", playlist="master", number=1)
        for headers in ({}, {"Authorization": "Bearer wrong"}):
            assert httpx.request(method, address, headers=headers).status_code == 401
    for path in ("/v1/captions", "/v1/streams/a/frames"):
        with pytest.raises(InvalidStatus, match="401"):
            socket_to(service, path, {})


def test_another_sites_page_cannot_use_the_cookie(service):
    cookie = {
        "Cookie": httpx.post(f"{service.url}/sign-in", json={"secret": TOKEN}).headers["set-cookie"].split(";")[0]
    }

    def status(**headers):
        return httpx.get(f"{service.url}/v1/streams", headers=cookie | headers).status_code

    assert (status(), status(Origin=service.url)) == (200, 200)
    assert status(Origin="http://127.0.0.1:1") == status(**{"Sec-Fetch-Site": "same-site"}) == 403
    with pytest.raises(InvalidStatus, match="403"):
        socket_to(service, "/v1/captions", cookie | {"Origin": "http://127.0.0.1:1"})


def test_the_clients_name_what_went_wrong(service):
    with pytest.raises(ServiceError, match="401"):
        next(Client(service.url, "wrong").subscribe())
    with pytest.raises(InputError, match=r"missing\.mp4"):
        list(Client(service.url, TOKEN).caption("missing.mp4"))
    with pytest.raises(ServiceError, match="stream's name"):
        asyncio.run(anext(AsyncClient(service.url, TOKEN).caption(sample_video(), "<b>")))


def test_it_listens_on_loopback_and_its_data_is_owner_only(service):
    assert service.url.startswith("http://127.0.0.1:")
    assert stat.S_IMODE((service.log.parent / "data").stat().st_mode) == 0o700
    assert TOKEN not in service.log.read_text()
    assert "decoder " in service.log.read_text()


def test_open_events_are_ended_when_the_worker_or_the_service_dies(tmp_path):
    def open_event(socket):
        socket.send(jpeg(man_in_car()))
        return caption_of_the_man(socket)

    def assert_ends(final, caption):
        assert (final["event_id"], final["text"]) == (caption["event_id"], caption["text"])
        assert final["seq"] > caption["seq"]

    offline = {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path / "no-cache")}
    with (
        running_service(tmp_path, **offline) as service,
        socket_to(service, "/v1/streams/a/frames") as socket,
    ):
        caption = open_event(socket)
        service.worker().kill()
        assert_ends(until(socket, "event.end"), caption)
        caption = open_event(socket)
        service.process.kill()
    with running_service(tmp_path) as service, socket_to(service, "/v1/streams/a/frames") as socket:
        assert_ends(get(service, "/v1/events").json()["events"][0], caption)
        caption, children = open_event(socket), service.processes()[1:]
        service.process.terminate()
        assert_ends(until(socket, "event.end"), caption)
        service.process.wait(30)
    assert "Traceback" not in service.log.read_text()
    time.sleep(1)
    assert not [child for child in children if child.is_running() and child.status() != "zombie"]

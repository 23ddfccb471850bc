"""Tags, objects, counts, named zones and key frames, from the worker's reports to wherever they are given out."""

import csv
import io
import json

from benchmarks.faults.limits import socket_to
from benchmarks.rig.running import TOKEN
from seesay.ipc.links import PushedImage
from seesay.settings import load_settings
from seesay_client import Client
from seesay_models.events import Analysed, Captioned, Ended, Started
from seesay_models.picture import WHOLE_PICTURE, Region
from seesay_models.records import Facts, FrameRecord, Tracked
from seesay_models.zones import Zone
from tests.stand_ins import eventually, gateway, vector_of

FACTS = Facts(
    {"fall": 0.9, "down": 0.8}, (Tracked(7, "person", Region(0.1, 0.2, 0.3, 0.4), ("=porch",)),), {"person": 3}
)
GIVEN = {
    "tags": [{"name": "fall", "score": 0.9}, {"name": "down", "score": 0.8}],
    "objects": [
        {"track_id": 7, "name": "person", "box": {"x": 0.1, "y": 0.2, "w": 0.3, "h": 0.4}, "zones": ["=porch"]}
    ],
    "counts": {"person": 3},
}
TRIANGLE = [[0, 0.5], [1, 0.5], [0.5, 1]]


def facts_in(fields):
    return {name: fields[name] for name in GIVEN}


def heard_until_the_end(subscriber):
    heard = {}
    while "event.end" not in heard:
        message = json.loads(subscriber.recv(30))
        heard[message["type"]] = message
    return heard


def test_messages_history_and_exports_carry_the_facts(tmp_path):
    with gateway(tmp_path) as site, socket_to(site, "captions?after=0") as subscriber:
        site.api.post("rules", json={"phrase": "someone fell"})
        path = f"events/{site.event('door', 'A person fell.', facts=FACTS)['event_id']}"
        live = heard_until_the_end(subscriber)
    with gateway(tmp_path) as site, socket_to(site, "captions?after=0") as subscriber:
        replayed = heard_until_the_end(subscriber)
        (row,) = csv.DictReader(io.StringIO(site.api.get("events.csv").content.decode("utf-8-sig")))
        given = [
            *(live[kind] for kind in ("caption", "alert", "event.end")),
            *(replayed[kind] for kind in ("alert", "event.end")),
            site.get(path),
            site.get("events", q="a fall")["events"][0],
            site.get("alerts")["alerts"][0],
            site.get("events.jsonl"),
            {name: json.loads(row[name]) for name in GIVEN},
            next(Client(site.url, TOKEN).events()).model_dump(),
        ]
    assert [facts_in(fields) for fields in given] == [GIVEN] * len(given)


def test_an_event_that_is_cut_off_keeps_its_last_captions_facts_and_its_place_in_the_digest(tmp_path):
    fall = Started(9, 0.0, WHOLE_PICTURE, None), Captioned(9, 1.0, "A person fell.", 0.9, "person fall", FACTS)

    async def lose_worker():
        site.service.hub.streams["hall"].abandon_events()
        await site.service.feed.flush()

    with gateway(tmp_path) as site:
        for stream in ("hall", "yard"):
            site.event(stream, "A person is walking.", start_s=-60)
            site.report(stream, *fall)
        site.run(lose_worker())
        site.service.hub.streams.clear()
    with gateway(tmp_path) as site:
        eventually(lambda: len(site.get("events")["events"]) == 4)
        assert [facts_in(event) for event in site.get("events", limit=2)["events"]] == [GIVEN] * 2
        assert [one["happenings"][0]["text"] for one in site.get("digest")["streams"]] == ["A person fell."] * 2


def test_the_key_frame_is_the_one_that_the_caption_tells_of_even_if_the_event_before_analysed_it(tmp_path):
    def analysed(number, t_s):
        return Analysed(number, FrameRecord(t_s, vector_of("a room"), 100.0, jpeg=f"at {t_s}".encode()))

    with gateway(tmp_path) as site:
        site.report("hall", Started(0, 0, WHOLE_PICTURE, None, b"first"), *(analysed(0, t_s) for t_s in range(5)))
        site.report("hall", Started(1, 3, WHOLE_PICTURE, None, b"first"), analysed(1, 5))
        site.report("hall", Ended(0, 0, 3, WHOLE_PICTURE, "A person is walking.", 1, key_s=1))
        site.report("hall", Ended(1, 3, 6, WHOLE_PICTURE, "A person fell.", 1, key_s=4))
        pictures = [site.api.get(f"events/{one['event_id']}/picture").content for one in site.get("events")["events"]]
    assert pictures == [b"at 4", b"at 1"]


def test_named_zones_are_kept_and_reach_the_worker(tmp_path):
    zones = [{"mode": "label", "points": TRIANGLE, "name": " front\ndoor"}, {"mode": "watch", "points": TRIANGLE}]
    with gateway(tmp_path) as site:
        site.api.put("streams/door/zones", json={"zones": zones}).raise_for_status()
        for name in (None, " ", "x" * 41):
            assert site.api.put("streams/door/zones", json={"zones": [zones[0] | {"name": name}]}).status_code == 422
    with gateway(tmp_path) as site, socket_to(site, "streams/door/frames") as camera:
        assert [zone["name"] for zone in eventually(lambda: site.api.get("streams/door").json().get("zones"))] == [
            "front door",
            None,
        ]
        camera.send(b"an image")
        (worker,) = site.service.workers.working
        (pushed,) = eventually(lambda: [order for order in worker.orders if isinstance(order, PushedImage)])
    points = tuple(map(tuple, TRIANGLE))
    assert pushed.zones == (Zone("label", points, "front door"), Zone("watch", points))


def test_the_config_file_names_a_zone(tmp_path):
    config = tmp_path / "seesay.toml"
    zone = f'{{mode = "label", name = "drive", points = {TRIANGLE}}}'
    config.write_text(f'[cameras.door]\nurl = "rtsp://127.0.0.1:1/door"\nzones = [{zone}]')
    (drawn,) = load_settings(config).cameras["door"].zones
    assert drawn.zone() == Zone("label", tuple(map(tuple, TRIANGLE)), "drive")

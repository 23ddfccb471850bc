import asyncio
import csv
import io
import json
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from websockets.sync.client import connect

from benchmarks.rig.running import TOKEN
from seesay.facts import SeenInClip
from seesay.history.periods import period_of
from seesay.history.retention import Retention
from seesay.store import vectors
from seesay_client import Client
from seesay_client.clips import TimedCaption, VideoResult
from seesay_models.events import Started
from seesay_models.picture import WHOLE_PICTURE
from seesay_models.records import FrameRecord
from tests.stand_ins import JPEG, gateway, vector_of

DAY_S = 24 * 3600


@pytest.fixture
def site(tmp_path, monkeypatch):
    monkeypatch.setattr(vectors, "BLOCK_ROWS", 2)
    monkeypatch.setattr("seesay.clips.queue.ClipQueue.run", lambda *_: asyncio.sleep(0))
    with gateway(tmp_path) as running:
        yield running


def texts(site, **query):
    return [event["text"] for event in site.get("events", **query)["events"]]


def finished_clip(site, text, shows):
    clip = site.api.post("clips", files={"file": ("a.mp4", b"video")}).json()
    caption = TimedCaption(start_s=1, end_s=2, text=text, confidence=1, score=1, counts={"animal": 1})
    known = {"source": "a.mp4", "duration_s": 2, "version": "", "model": "", "objects": [], "chapters": []}
    result = VideoResult(**known, summary=text, events=[caption]).model_dump_json()
    seen = SeenInClip(caption, [FrameRecord(1, vector_of(shows), 100, jpeg=JPEG)])
    site.service.store.jobs.finish(clip["id"], "done", result, seen=[seen])
    return clip["id"]


def test_search_is_by_meaning_and_by_words_within_cameras_and_times(site):
    site.event("door", "A person is standing.", shows="a courier")
    site.event("door", "A person is carrying a box.", start_s=-DAY_S)
    site.event("yard", "Two people carried boxes.")
    site.event("yard", "A person is lying on the floor.")
    assert texts(site, q="a courier") == ["A person is standing."]
    assert set(texts(site, q="Someone CARRYING a parcel")) == {
        "A person is carrying a box.",
        "Two people carried boxes.",
    }
    assert (
        texts(site, q="box", stream="yard") == texts(site, q="box", period="last hour") == ["Two people carried boxes."]
    )
    assert texts(site, q="someone has fallen") == ["A person is lying on the floor."]
    assert texts(site, q="a courier", stream="yard") == texts(site, q='" OR * NEAR(') == texts(site, q="...") == []
    first = site.get("events", q="box", limit=1)
    assert site.get("events", q="box", limit=1, offset=first["next_offset"])["events"] != first["events"]
    assert len(list(Client(site.url, TOKEN).events("box", since=datetime.now(UTC) - timedelta(days=2)))) == 2


def test_a_clip_is_found_until_it_is_deleted_and_never_by_a_view_token(site):
    clip_id = finished_clip(site, "A dog is running.", "a beach")
    (found,) = site.get("events", q="a beach")["events"]
    assert (found["clip_id"], found["start_s"]) == (clip_id, 1) and texts(site, q="dogs") == [found["text"]]
    assert found["counts"] == site.get(f"clips/{clip_id}")["events"][0]["counts"] == {"animal": 1}
    assert texts(site) == texts(site, q="dog", origin="cameras") == []
    viewer, picture = site.api_with(site.token("view", "door")), f"events/{found['event_id']}/picture"
    assert viewer.get("events?q=dog&origin=clips").json()["events"] == [] and viewer.get(picture).status_code == 404
    assert site.api.get(picture).content == JPEG
    site.api.delete(f"clips/{clip_id}")
    assert texts(site, q="a beach") == texts(site, q="dog") == [] and site.api.get(picture).status_code == 404


def test_origin_chooses_what_is_listed_and_exported_without_a_query(site):
    finished_clip(site, "First clip.", "a beach")
    site.event("door", "On camera.")
    clip_id = finished_clip(site, "Second clip.", "a beach")
    assert texts(site) == texts(site, origin="cameras") == ["On camera."]
    assert texts(site, origin="all") == ["Second clip.", "On camera.", "First clip."]
    first = site.get("events", origin="clips", limit=1)
    assert first["events"][0]["clip_id"] == clip_id
    assert texts(site, origin="clips", before=first["next_before"]) == ["First clip."]
    lines = site.api.get("events.jsonl?origin=clips").text.splitlines()
    assert [json.loads(line)["text"] for line in lines] == ["First clip.", "Second clip."]
    rows = csv.DictReader(io.StringIO(site.api.get("events.csv?origin=clips").content.decode("utf-8-sig")))
    assert [(row["source"], row["start_s"]) for row in rows] == [("a.mp4", "1.0")] * 2
    viewer = site.api_with(site.token("view", "door"))
    for path in ("events", "events.jsonl", "events.csv"):
        assert not any("clip." in viewer.get(path, params={"origin": origin}).text for origin in ("clips", "all"))


def test_vectors_corrections_and_an_interrupted_events_picture_survive_a_restart(tmp_path):
    with gateway(tmp_path) as site:
        event = site.event("door", "A person is walking.", shows="a courier")
        Client(site.url, TOKEN).correct(event["event_id"], "The post\nis here.")
        site.report("yard", Started(9, 0.0, WHOLE_PICTURE, None, b"first picture"))
        site.service.hub.streams.clear()
    with gateway(tmp_path) as site:
        assert texts(site, q="a courier") == texts(site, q="post") == ["The post is here."]
        assert texts(site, q="walking") == []
        (interrupted,) = site.get("events", stream="yard")["events"]
        assert site.api.get(f"events/{interrupted['event_id']}/picture").content == b"first picture"
        assert site.event("door", "A person is walking.", shows="a courier")["text"] == "The post is here."
        assert site.event("door", "A person is lying.", "a courier", "person lying")["text"] == "A person is lying."
        (entry,) = site.get("memory")["entries"]
        site.api.delete(f"memory/{entry['id']}")
        assert site.event("door", "A person is walking.", shows="a courier")["text"] == "A person is walking."


def test_the_newest_correction_of_alike_events_wins(site):
    for text in ("First.", "Second."):
        event = site.event("door", "A person is walking.")
        for wording in ("A slip.", text):
            site.api.patch(f"events/{event['event_id']}", json={"text": wording})
    assert [entry["text"] for entry in site.get("memory")["entries"]] == ["Second.", "First."]
    later = site.event("door", "A person is walking.")
    assert (later["text"], later["worded_by"]) == ("Second.", "memory")


def test_retention_removes_the_oldest_camera_events_and_nothing_else(site):
    site.api.post("rules", json={"phrase": "a cat"})
    old = site.event("door", "A cat is sitting.", start_s=-40 * DAY_S)
    site.api.patch(f"events/{old['event_id']}", json={"text": "Tom is sitting."})
    clip_id, history = finished_clip(site, "A dog is running.", "a beach"), site.service.store.history
    for text in ("One.", "Two.", "Three."):
        site.event("yard", text)
    site.run(Retention(30, 10**9).apply(site.service.store))
    assert texts(site) == ["Three.", "Two.", "One."] and site.get("alerts")["alerts"] == []
    assert site.api.get(f"events/{old['event_id']}/picture").status_code == 404
    site.run(Retention(30, history.size()[1] - 1).apply(site.service.store))
    assert texts(site) == texts(site, q="a room") == ["Three.", "Two."]
    site.run(Retention(1e-9, 1).apply(site.service.store))
    (entry,) = site.get("memory")["entries"]
    assert texts(site) == [] and site.api.get(f"memory/{entry['id']}/picture").status_code == 404
    assert (entry["text"], entry["is_in_use"]) == ("Tom is sitting.", True)
    assert texts(site, q="a beach") == [site.get(f"clips/{clip_id}")["summary"]]
    with connect(f"{site.url.replace('http', 'ws')}/v1/captions?after=1&token={site.token('view', 'door')}") as socket:
        assert json.loads(socket.recv(10))["code"] == "unknown_seq"


def test_exports_hold_every_event_in_order_and_no_formula(site, monkeypatch):
    monkeypatch.setattr("seesay.store.history.PAGE", 2)
    said = ['=HYPERLINK("x")', 'Grüße, "门".', "Last."]
    for text in said:
        site.event("door", text)
    assert [json.loads(line)["text"] for line in site.api.get("events.jsonl").text.splitlines()] == said
    rows = csv.DictReader(io.StringIO(site.api.get("events.csv").content.decode("utf-8-sig")))
    assert [row["text"] for row in rows] == [f"'{said[0]}", *said[1:]]


def test_a_digest_puts_alerts_and_rare_events_first_and_counts_the_rest(site):
    site.api.post("rules", json={"phrase": "a person lying down"})
    for text in ("A person in a red top is walking.", "A person is walking.", "A person is walking."):
        site.event("door", text)
    site.event("door", "A person is lying on the floor.", topic="person down")
    site.event("door", "A car is driving.", topic="vehicle driving", start_s=-3 * DAY_S)
    lines = site.get("digest", period="last hour", time_zone="Asia/Tokyo")["text"].splitlines()
    assert [line.partition(": ")[2] for line in lines] == [
        "4 events.",
        "Alert for “a person lying down”.",
        "A person is lying on the floor.",
        "A person is walking. And 2 more like it.",
    ]
    assert site.api.get("digest?time_zone=../etc").status_code == 422


@pytest.mark.parametrize(("hour", "length_h"), [(9, 11), (1, 7)])
def test_last_night_follows_the_clocks(hour, length_h):
    zone = ZoneInfo("America/New_York")
    since, until = period_of("last night", datetime(2026, 3, 8, hour, tzinfo=zone).astimezone(UTC), zone)
    assert (since.hour, since.day, until.timestamp() - since.timestamp()) == (18, 7, length_h * 3600)


def test_a_corrected_fall_still_heads_the_digest(tmp_path):
    with gateway(tmp_path) as site:
        site.event("door", "A person left.", topic="person left")
        fall = site.event("door", "A person is lying on the floor.", topic="person down")
        site.api.patch(f"events/{fall['event_id']}", json={"text": "The porter has slipped."})
        assert site.get("digest")["streams"][0]["happenings"][0]["text"] == "The porter has slipped."


def test_a_time_may_be_typed_with_its_plus_and_a_mistyped_stream_has_no_subtitles(tmp_path):
    with gateway(tmp_path) as site:
        site.event("door", "A cat is sitting.")
        assert "A cat" in site.api.get("streams/door/captions.srt?until=2999-01-01T00:00:00+01:00").text
        assert site.api.get("streams/dorr/captions.srt").status_code == 404

"""What is given out of an event: its times, and its text when it was cut off."""

import json
import re
import sqlite3
from contextlib import closing
from datetime import UTC, datetime

from benchmarks.faults.limits import socket_to
from seesay.store.log import Entry
from seesay.store.store import Store
from seesay.subtitles.cues import Cuer
from seesay.subtitles.lines import Layout
from seesay_client.messages import EventEnd, EventStart
from seesay_models.events import Analysed, Started
from seesay_models.picture import WHOLE_PICTURE
from seesay_models.records import FrameRecord
from tests.stand_ins import eventually, gateway, vector_of

NOT_EXAMINED = "This event was not examined."
START = {
    "stream": "door",
    "event_id": "e",
    "start_s": 0,
    "start_time": datetime.now(UTC),
    "region": WHOLE_PICTURE._asdict(),
    "continues": None,
}


def test_an_event_that_the_worker_left_says_so_and_is_neither_reworded_nor_alerted_nor_subtitled(tmp_path):
    with gateway(tmp_path) as site:
        taught = site.event("door", "A cat is sitting.", topic="")
        site.api.patch(f"events/{taught['event_id']}", json={"text": "A dog is sitting."}).raise_for_status()
        for phrase in ("a dog", "an event", "examined"):
            site.api.post("rules", json={"phrase": phrase}).raise_for_status()
        site.report(
            "door", Started(9, 20, WHOLE_PICTURE, None), Analysed(9, FrameRecord(20, vector_of("a room"), 100.0, {}))
        )

        async def lose_worker():
            site.service.hub.streams["door"].abandon_events()
            await site.service.feed.flush()

        site.run(lose_worker())
        final = site.get("events")["events"][0]
        assert (final["text"], final["confidence"], final["worded_by"]) == (NOT_EXAMINED, 0, "seesay")
        assert site.get("alerts")["alerts"] == []
        subtitles = site.api.get("streams/door/captions.srt").text
        assert "A dog" in subtitles and "examined" not in subtitles
        assert final["examined"] is False
        (told,) = site.get("digest")["streams"]
        assert (told["unexamined"]["text"], told["unexamined"]["count"]) == (NOT_EXAMINED, 1)
        assert [one["text"] for one in told["happenings"]] == ["A dog is sitting."]


def test_an_event_that_a_killed_service_left_says_so(tmp_path):
    with closing(Store(tmp_path / "seesay.db")) as store:
        store.log.commit([Entry(EventStart(**START, seq=1))])
    with gateway(tmp_path) as site:
        (final,) = eventually(lambda: site.get("events")["events"])
    assert (final["text"], final["confidence"], final["examined"]) == (NOT_EXAMINED, 0, False)


def test_an_event_that_was_not_examined_does_not_go_on_air():
    cuer = Cuer(Layout(()))
    cuer.hear(EventEnd(**START, seq=2, end_s=4, end_time=START["start_time"], text=NOT_EXAMINED, confidence=0))
    assert cuer.advance(5, 10) == []


def times_in(text):
    return set(re.findall(r'"\w+_s": ?([^,}]+)', text))


def test_times_are_given_to_the_millisecond(tmp_path):
    with gateway(tmp_path) as site, socket_to(site, "captions") as subscriber:
        site.api.post("rules", json={"phrase": "a cat"})
        site.event("door", "A cat is sitting.", start_s=3.0999999999999996)
        heard = ""
        while '"event.end"' not in heard:
            heard += subscriber.recv(30)
        assert '"alert"' in heard and times_in(heard) == {"3.1", "4.1"}


def test_times_that_were_stored_in_full_are_given_rounded_and_stay_as_they_are(tmp_path):
    with gateway(tmp_path) as site:
        site.api.post("rules", json={"phrase": "a cat"})
        site.event("door", "A cat is sitting.")
    with closing(sqlite3.connect(tmp_path / "seesay.db")) as store:
        with store:
            store.execute("UPDATE events SET start_s = ?, latest_s = ?", (1 / 3, 2 / 3))
            store.execute("UPDATE alerts SET t_s = ?", (1 / 3,))
        with gateway(tmp_path) as site, socket_to(site, "captions?after=0") as subscriber:
            given = [json.dumps(site.get("events")), site.api.get("events.jsonl").raise_for_status().text]
            given.append("".join(subscriber.recv(30) for _ in range(3)))
            assert [times_in(text) for text in given] == [{"0.333", "0.667"}] * 3
            assert site.get("alerts")["alerts"][0]["t_s"] == 0.333
        assert store.execute("SELECT start_s, latest_s FROM events").fetchall() == [(1 / 3, 2 / 3)]

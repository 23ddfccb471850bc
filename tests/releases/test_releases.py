"""Each archive here is a data folder as that release wrote it, made by record.py."""

import base64
import hashlib
import json
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import pytest

from seesay_models.options import EMBEDDER
from seesay_models.records import Facts
from tests.stand_ins import eventually, gateway, vector_of

FOR_EVER = {"keep_events_days": 36_500, "keep_originals_hours": 36_500 * 24}
# The last two are views of search indexes, whose own tables are compared.
NOT_COMPARED = {"alembic_version", "moment_words", "utterance_words"}


def rows_in(folder):
    with closing(sqlite3.connect(f"file:{folder}/seesay.db?mode=ro", uri=True)) as store:
        store.row_factory = sqlite3.Row
        names = {row["name"] for row in store.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}
        return {name: [dict(row) for row in store.execute(f"SELECT * FROM {name}")] for name in names - NOT_COMPARED}


def as_far_as(old, new):
    """What is new, less the fields that were added since."""
    if isinstance(old, dict):
        return {name: as_far_as(old[name], new[name]) for name in old}
    return [as_far_as(*pair) for pair in zip(old, new, strict=True)] if isinstance(old, list) else new


def to_the_millisecond(reply):
    if isinstance(reply, dict):
        return {name: round(one, 3) if name.endswith("_s") else to_the_millisecond(one) for name, one in reply.items()}
    return list(map(to_the_millisecond, reply)) if isinstance(reply, list) else reply


@pytest.mark.parametrize("archive", sorted(Path(__file__).parent.glob("*.tar.gz")), ids=lambda path: path.name)
def test_a_released_data_folder_opens_with_nothing_changed_or_lost(tmp_path, archive, monkeypatch):
    with tarfile.open(archive) as packed:
        packed.extractall(tmp_path, filter="data")
    folder, expected = tmp_path / "data", json.loads((tmp_path / "expected.json").read_text())
    stored, replies = rows_in(folder), to_the_millisecond(expected["replies"])
    assert all(stored[table] for table in ("events", "alerts", "corrections", "clips", "cameras", "rules", "tokens"))
    monkeypatch.setattr("seesay.store.outbox.Outbox.next_due", lambda *_: None)
    with gateway(folder, **FOR_EVER) as site:
        assert as_far_as(replies, {path: site.get(path) for path in replies}) == replies
        for path, digest in expected["sha256"].items():
            assert hashlib.sha256(site.api.get(path).content).hexdigest() == digest
        as_role = {role: site.api_with(token) for role, token in expected["tokens"].items()}
        assert all(api.get("whoami").json()["role"] == role for role, api in as_role.items())
        assert as_role["view"].get("events?q=café").json()["events"][0]["text"] == "A ball rolls past the café."
        assert as_role["clips"].get("clips?reference=balls").json()["clips"][0]["status"] == "done"
        logins = [camera.remote().address.password for _, camera in sorted(site.service.cameras.settings.items())]
        assert logins == ["Haus€2024", "p@ss"]
    assert as_far_as(stored, rows_in(folder)) == stored


@pytest.fixture
def released(tmp_path, monkeypatch):
    """The folder of the last release that had gists, one vector for a rule, and no facts."""
    with tarfile.open(Path(__file__).with_name("88636ae.tar.gz")) as packed:
        packed.extractall(tmp_path, filter="data")
    monkeypatch.setattr("seesay.store.outbox.Outbox.next_due", lambda *_: None)
    return tmp_path / "data"


def test_old_events_have_empty_facts_and_old_rules_fire(released):
    with gateway(released, **FOR_EVER) as site:
        clips = [site.get(f"clips/{clip['id']}") for clip in site.get("clips", status="done")["clips"]]
        old = site.get("events", origin="all")["events"] + site.get("alerts")["alerts"] + clips[0]["events"]
        assert [(one["tags"], one["objects"], one["counts"]) for one in old] == [([], [], {})] * len(old)
        assert site.api.post("rules/try", json={"phrase": "a test pattern", "cooldown_s": 0}).json()["fired"] == 2
        site.event("claimed", "There is a ball.")
        eventually(
            lambda: site.event("pictured", "It rolls.", "a ball") and site.get("alerts", stream="pictured")["alerts"]
        )
        assert [alert["phrase"] for alert in site.get("alerts", stream="claimed")["alerts"]] == ["a ball"]


def test_old_events_that_ended_with_no_caption_count_as_not_examined(released):
    with closing(sqlite3.connect(released / "seesay.db")) as store, store:
        (cut_off,) = store.execute("SELECT min(event_id) FROM events WHERE end_seq IS NOT NULL").fetchone()
        store.execute("UPDATE events SET text = '' WHERE event_id = ?", (cut_off,))
    with gateway(released, **FOR_EVER) as site:
        assert [one["event_id"] for one in site.get("events")["events"] if not one["examined"]] == [cut_off]


def test_a_trial_on_old_records_adds_up_the_phrases_that_shared_a_probability(released):
    shares = {"a person walking past cars": 0.4, "a person looking into a car": 0.3, "a dog running": 0.3}
    vector = base64.b64encode(vector_of("a yard").astype("<f2").tobytes()).decode()
    with closing(sqlite3.connect(released / "seesay.db")) as store, store:
        records = json.dumps([[0, vector, 100, shares, "a person kneeling", 0.6]])
        store.execute("UPDATE pictures SET sights = ? WHERE id = (SELECT min(event_id) FROM events)", (records,))
    with gateway(released, **FOR_EVER) as site:
        phrases = ("a person", "someone kneeling", "a dog")
        trials = [site.api.post("rules/try", json={"phrase": phrase}).json()["events"] for phrase in phrases]
    assert [[event["score"] for event in events] for events in trials] == [[0.7], [0.6], []]


def test_old_corrections_word_what_they_were_made_on_and_hide_no_other_incident(released):
    tags = {"person fall": ["fall", "down"], "person down": ["down"], "fire": ["fire"]}
    topics = [*tags, "person lying", "person walking", "person cycling", "vehicle driving", "scene"]
    site_sentence = "a forklift lifting a pallet"
    corrections = [
        ("person lying", "A person is lying on a bed.", "Grandpa is taking a nap in bed.", ["person lying"]),
        ("person lying", "A person is lying down.", "Grandpa is resting.", ["person lying"]),
        ("person lying", "A person is lying on the floor.", "Grandpa is in bed.", ["person lying"]),
        ("person lying", "A person is lying on the floor.", "Ann is doing yoga.", ["person down"]),
        ("person lying", "A person was walking and is now lying on the floor.", "Ann is hurt.", ["person fall"]),
        ("person came", "A person walked into view.", "Ann is home.", ["person walking"]),
        ("person riding", "A person is riding a bicycle.", "The post is here.", ["person cycling"]),
        ("vehicle passed", "A car drove through the picture.", "Traffic.", ["vehicle driving", site_sentence]),
        ("vehicle lifting", "A forklift is lifting a pallet.", "Loading.", ["vehicle driving", site_sentence]),
        ("scene", "A fire is burning.", "The stove is lit.", ["fire"]),
        ("scene", "The room is empty.", "All is quiet.", ["scene"]),
    ]
    with closing(sqlite3.connect(released / "seesay.db")) as store, store:
        for number, (gist, original_text, text, _) in enumerate(corrections):
            store.execute(
                "INSERT INTO corrections"
                " (id, event_id, stream, gist, original_text, text, embedder, created_time, vector)"
                " VALUES (?1, ?1, ?1, ?2, ?3, ?4, ?5, 0, ?6)",
                (str(number), gist, original_text, text, EMBEDDER, vector_of("a room").astype("<f2").tobytes()),
            )
    with gateway(released, **FOR_EVER) as site:
        for number, (_, _, text, worded) in enumerate(corrections):
            events = {
                topic: site.event(str(number), "Seen.", topic=topic, facts=Facts(dict.fromkeys(tags.get(topic, ()), 1)))
                for topic in (*topics, site_sentence)
            }
            assert [topic for topic, event in events.items() if event["text"] == text] == worded, text


def test_old_falls_are_no_longer_filed_under_a_nap(released):
    texts = ["A person is lying on a bed.", *["A person is lying on the floor in a room."] * 3]
    with closing(sqlite3.connect(released / "seesay.db")) as store, store:
        change = "UPDATE events SET stream = 'room', gist = 'person lying', worded_by = 'seesay', updated_text = NULL"
        store.executemany(f"{change}, text = ?2 WHERE rowid = ?1", enumerate(texts, 1))
    with gateway(released, **FOR_EVER) as site:
        (room,) = site.get("digest", stream="room")["streams"]
    assert [(one["text"], one["count"]) for one in room["happenings"]] == [(texts[1], 3), (texts[0], 1)]

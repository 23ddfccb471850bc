"""Speech in the feed, in history and in rules, with the worker played by the test."""

import asyncio
import json

import numpy as np
import pytest
from websockets.sync.client import connect

from benchmarks.rig.running import TOKEN
from seesay.history.retention import Retention
from seesay.ipc.links import Preview
from seesay.store.spoken_words import moments_of
from seesay_client import Client, Speech, Spoken
from seesay_client.clips import VideoResult
from seesay_models.events import Failed, Heard, Word
from seesay_models.picture import pixels_of
from tests.media import jpeg
from tests.stand_ins import gateway, heard

DAY_S = 24 * 3600
AS_ADMIN = {"Authorization": f"Bearer {TOKEN}"}


@pytest.fixture
def site(tmp_path, monkeypatch):
    monkeypatch.setattr("seesay.clips.queue.ClipQueue.run", lambda *_: asyncio.sleep(0))
    with gateway(tmp_path) as running:
        yield running


def feed_of(site, query=""):
    return connect(f"{site.url.replace('http', 'ws')}/v1/captions?{query}", additional_headers=AS_ADMIN)


def speech_on(socket, count):
    messages = (json.loads(text) for text in iter(lambda: socket.recv(10), None))
    spoken = (message for message in messages if message["type"] == "speech")
    return [next(spoken) for _ in range(count)]


def said(site, path="utterances", **query):
    return [one["text"] for one in site.get(path, **query)["utterances"]]


def transcribed_clip(site, *lines):
    clip = site.api.post("clips", files={"file": ("talk.mp4", b"video")}).json()
    known = {"source": "talk.mp4", "duration_s": 99, "version": "", "model": "", "objects": [], "chapters": []}
    transcript = [Spoken(start_s=start_s, end_s=start_s + 2, text=text) for start_s, text in lines]
    result = VideoResult(**known, summary="A talk.", events=[], transcript=transcript, language="en")
    site.service.store.jobs.finish(clip["id"], "done", result.model_dump_json())
    return clip["id"]


def test_speech_is_numbered_by_utterance_and_replayed_as_it_was_sent(site):
    with feed_of(site, "after=0") as socket:
        site.report("desk", heard(""), heard("Your mouse", 1, ends=False), heard("", ends=False))
        site.report("desk", heard("doesn't work.", 2, ends=False), heard(""), heard("Try", 9, ends=False), Failed("x"))
        live = speech_on(socket, 5)
    assert [(one["text"], one["start_s"], one["end_s"], one["ends_utterance"]) for one in live] == [
        ("Your mouse", 1, 1.9, False),
        ("doesn't work.", 2, 2.9, False),
        ("", 2.9, 2.9, True),
        ("Try", 9, 9.4, False),
        ("", 9.4, 9.4, True),
    ]
    ids = [one["event_id"] for one in live]
    assert ids == [ids[0]] * 3 + [ids[3]] * 2 and ids[0] != ids[3]
    with feed_of(site, f"after={live[0]['seq']}") as socket:
        assert speech_on(socket, 4) == live[1:]


def test_an_utterance_that_the_service_did_not_live_to_end_is_ended_at_the_next_start(tmp_path, monkeypatch):
    with monkeypatch.context() as crash:
        crash.setattr("seesay.streams.stream.LiveStream.abandon_events", lambda _: None)
        with gateway(tmp_path) as site:
            site.report("desk", heard("As I was", 7, ends=False))
            assert said(site) == []
    with gateway(tmp_path) as site:
        messages = Client(site.url, TOKEN).subscribe(after=0)
        first, last = next(messages), next(messages)
        messages.close()
        assert isinstance(last, Speech) and (last.event_id, last.ends_utterance) == (first.event_id, True)
        assert said(site, q="was") == ["As I was"] and site.service.store.log.last_s("desk") == 8.4


def test_history_lists_and_exports_whole_utterances(site, monkeypatch):
    monkeypatch.setattr("seesay.store.transcripts.PAGE", 2)
    site.report("desk", heard("Long ago.", -DAY_S), heard("Good", ends=False))
    site.report("door", heard("=1+1"))
    site.report("desk", heard("morning.", 0.5), heard("Not ended", 5, ends=False))
    first = site.get("utterances", limit=2)
    assert [one["text"] for one in first["utterances"]] == ["Good morning.", "=1+1"]
    assert said(site, before=first["next_before"]) == ["Long ago."]
    assert said(site, stream="desk", period="last hour") == ["Good morning."] and said(site, tag="fall") == []
    exported = [json.loads(line) for line in site.api.get("utterances.jsonl").text.splitlines()]
    assert [one["text"] for one in exported] == ["Long ago.", "=1+1", "Good morning."]
    assert [(word["start_s"], word["text"]) for word in exported[2]["words"]] == [(0, " Good"), (0.5, " morning.")]
    assert site.api.get("utterances.csv?stream=door").text.splitlines()[1].split(",")[3:5] == ["'=1+1", "en"]
    assert [one.text for one in Client(site.url, TOKEN).utterances(streams=["door"])] == ["=1+1"]


@pytest.mark.parametrize(
    ("phrase", "parts", "moments"),
    [
        ("HELP, me", (" Help", " me!", " helpful", " me", " help...", " me"), [0, 4]),
        ("I can", (" I", " can\u2019t"), []),
        ("cant", (" I", " can", "'t"), [1]),
        ("aide", (" À", " l'aide"), [1]),
        ("cafe strasse", (" Café", " Straße"), [0]),
        ("помогите", (" Эй,", " Помогите!"), [1]),
        ("救命", ("快来", "人救", "命啊"), [1]),
        ("मदद", (" मेरी", " मदद", " मददगार"), [1]),
        ("मर", (" मेरी",), []),
    ],
)
def test_whole_words_are_found_in_any_script(phrase, parts, moments):
    timed = [Spoken(start_s=at, end_s=at + 1, text=text) for at, text in enumerate(parts)]
    assert list(moments_of(phrase, timed)) == moments


def test_search_finds_the_moment_in_cameras_and_clips_and_keeps_it_apart_from_events(site):
    event = site.event("desk", "A person is holding a mouse.")
    site.report("desk", heard("So your", 1, ends=False), heard("mouse doesn't work.", 2), heard("Mouse, your turn", 9))
    site.report("gate", Heard((Word(3, 4, "请开"), Word(4, 5, "门吧")), "zh", ends_utterance=True))
    clip_id = transcribed_clip(site, (0, "Hello."), (20, "Take"), (22, "out your"), (24, "mouse."))
    found = site.get("events", q="your mouse")
    assert [(one["clip_id"], one["found_s"]) for one in found["utterances"]] == [
        (clip_id, 22),
        (None, 1.5),
        (None, 9.5),
    ]
    assert [one["event_id"] for one in site.get("events", q="mouse")["events"]] == [event["event_id"]]
    assert said(site, "events", q='"your mouse"', origin="cameras") == ["So your mouse doesn't work."]
    assert said(site, q="开门") == ["请开门吧"] and said(site, q="门开") == said(site, q='" * (') == []
    assert said(site, q="mouse", offset=site.get("events", q="mouse", limit=2)["next_offset"]) == [
        "So your mouse doesn't work."
    ]
    viewer = site.api_with(site.token("view", "gate"))
    assert viewer.get("events?q=mouse").json()["utterances"] == []
    assert {viewer.get(f"utterances/{one['event_id']}").status_code for one in found["utterances"]} == {404}
    site.api.delete(f"clips/{clip_id}")
    assert said(site, q="take") == said(site, q="hello") == []


def test_retention_erases_utterances_by_age_and_in_turn_with_events_by_size(site, tmp_path):
    store = site.service.store
    site.api.post("rules", json={"phrase": "someone says swordfish", "cooldown_s": 0})
    site.report("desk", heard("Old swordfish", -40 * DAY_S), heard("First swordfish"))
    site.event("desk", "A cat is sitting.")
    site.report("desk", heard("Last", 5))
    transcribed_clip(site, (0, "Kept."))
    site.run(Retention(30, 10**9).apply(store))
    assert said(site) == ["Last", "First swordfish"] and len(site.get("alerts")["alerts"]) == 1
    site.run(Retention(30, store.history.size()[1] - 1).apply(store))
    assert said(site) == ["Last"] and site.get("alerts")["alerts"] == [] and site.get("events")["events"]
    store.database.erase_deleted()
    stored = b"".join(path.read_bytes() for path in tmp_path.glob("seesay.db*"))
    assert b"Last" in stored and b"Old swordfish" not in stored and b"First" not in stored
    with feed_of(site, "after=0") as socket:
        assert json.loads(socket.recv(10))["code"] == "unknown_seq" and speech_on(socket, 1)[0]["text"] == "Last"
    site.run(Retention(30, 1).apply(store))
    assert said(site) == [] and said(site, q="kept") == ["Kept."]


def test_a_phrase_about_speech_keeps_its_words_as_they_are(site):
    def understand(phrase, **fields):
        return site.api.post("rules/understand", json={"phrase": phrase, **fields})

    for phrase, words in {
        'someone says "help"': "help",
        "When anybody shouts “No, stop!”": "No, stop!",
        "a person says 'don't move or else'": "don't move or else",
        'the words "three people at 5 pm for 2 minutes" are said': "three people at 5 pm for 2 minutes",
        "someone says the camera is offline": "the camera is offline",
    }.items():
        rule = understand(phrase).json()
        assert (rule["spoken"], rule["looks_for"], rule["min_duration_s"], rule["min_count"]) == (True, words, 0, 1)
        assert site.api.post("rules/understand", json=rule).json() == rule
    assert understand("no", spoken=True).json()["understood"] == (
        "Fires when “no” is said, on a camera that has speech on."
    )
    assert not any(understand(one).json()["spoken"] for one in ('a sign that says "stop"', "someone shouting at a dog"))
    for refusal, advice in (
        (understand('someone says "help" or "fire"'), "one rule for each"),
        (understand('someone says "help" at night'), "`hours`"),
        (understand("?!", spoken=True), "Give the words"),
        (understand('someone says "help"', min_count=2), "takes only"),
    ):
        assert refusal.status_code == 422 and advice in refusal.json()["detail"]


def test_a_spoken_rule_fires_once_an_utterance_never_on_pictures_and_as_its_trial_says(site):
    rule = {"phrase": "a cat", "spoken": True, "streams": ["desk"], "cooldown_s": 20}
    rule_id, picture_rule_id = (site.api.post("rules", json=one).json()["id"] for one in (rule, {"phrase": "a cat"}))
    site.report("yard", heard("a cat"))
    site.report("desk", heard("a catalogue"), heard("a", 2), heard("cat", 3), heard("Oh, A", 9.5, ends=False))
    site.report("desk", heard("cat!", 10.5, ends=False))
    (alert,) = site.get("alerts")["alerts"]
    assert (alert["rule_id"], alert["t_s"], alert["text"]) == (rule_id, 10, "Oh, A cat!")
    site.report("desk", heard("a cat", 31), heard("a cat", 32), heard("a cat", 50, ends=False), heard("a cat", 53))
    assert site.get(f"utterances/{alert['event_id']}")["text"] == "Oh, A cat! a cat"
    site.event("desk", "A cat is sitting.", shows="a cat", start_s=100)
    fired = [(one["rule_id"], one["t_s"]) for one in site.get("alerts")["alerts"]]
    assert fired == [(picture_rule_id, 100), (rule_id, 53), (rule_id, 32), (rule_id, 10)]
    trial = site.api.post("rules/try", json=rule).json()
    assert (trial["tried"], trial["events"], [one["found_s"] for one in trial["utterances"]]) == (6, [], [53, 32, 10])


def test_a_spoken_alert_has_the_newest_picture_with_its_zones_hidden(site):
    stripes = np.zeros((360, 640, 3), np.uint8)
    stripes[:, np.arange(640) % 16 < 8] = 255
    left = {"mode": "ignore", "points": [[0, 0], [0.5, 0], [0.5, 1], [0, 1]]}
    site.api.put("streams/desk/zones", json={"zones": [left]})
    site.api.post("rules", json={"phrase": 'someone says "help"'})
    site.event("desk", "A cat is sitting.")
    site.report("desk", Preview(5, jpeg(stripes)), heard("Help!", 4))
    picture = pixels_of(site.api.get(f"alerts/{site.get('alerts')['alerts'][0]['alert_id']}/picture").content)
    assert picture[:, :300].std() < 20 and picture[:, 340:].std() > 100

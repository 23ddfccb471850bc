"""Speech in the feed and in history, with the worker played by the test."""

import json

import pytest
from websockets.sync.client import connect

from benchmarks.running import TOKEN
from seesay_models.events import Failed
from tests.stand_ins import gateway, heard

AS_ADMIN = {"Authorization": f"Bearer {TOKEN}"}


@pytest.fixture
def site(tmp_path):
    with gateway(tmp_path) as running:
        yield running


def feed_of(site, query=""):
    return connect(f"{site.url.replace('http', 'ws')}/v1/captions?{query}", additional_headers=AS_ADMIN)


def speech_on(socket, count):
    messages = (json.loads(text) for text in iter(lambda: socket.recv(10), None))
    spoken = (message for message in messages if message["type"] == "speech")
    return [next(spoken) for _ in range(count)]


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

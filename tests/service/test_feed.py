import asyncio
import json
from contextlib import closing

import numpy as np
import pytest
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.config import Config
from alembic.migration import MigrationContext
from sqlalchemy import create_engine

from seesay.alerts.alerter import Alerter
from seesay.history.search import load_index, search
from seesay.history.teaching import Teaching
from seesay.outputs.metrics import Metrics
from seesay.store.scope import Scope
from seesay.store.store import Store
from seesay.store.tables import Table
from seesay.streams import feed as feed_module
from seesay.streams.feed import Feed
from seesay.streams.readers import Readers
from seesay.streams.stream import LiveStream
from seesay_models.events import Captioned, Ended, Session, Started
from seesay_models.picture import WHOLE_PICTURE, Region

REPORTS = [
    ("door", Started(0, 0.0, WHOLE_PICTURE, None)),
    ("door", Captioned(0, 0.5, "Old.", 0.5)),
    ("door", Captioned(0, 1.0, "Latest.", 0.5)),
    ("yard", Started(0, 0.0, Region(0, 0, 0.5, 0.5), None)),
    ("yard", Captioned(0, 0.5, "Replaced.", 0.5)),
    ("yard", Started(1, 30.0, WHOLE_PICTURE, 0)),
    ("yard", Ended(0, 0.0, 30.0, WHOLE_PICTURE, "A 100% final.", 0.7)),
]


@pytest.fixture
def store(tmp_path):
    with closing(Store(tmp_path / "seesay.db")) as opened:
        yield opened


def announce_then_follow(store, streams=(), after=None):
    """What a subscriber hears live, and what one who comes later is replayed."""

    async def collect(messages):
        return [message async for message in messages]

    async def scenario():
        feed = Feed(store.log)
        running = asyncio.create_task(feed.run())
        live = asyncio.create_task(collect(feed.follow((), None)))
        await asyncio.sleep(0)
        readers = Readers(feed, Teaching(store, feed), Alerter(store, feed, None), Metrics())
        sources = {name: LiveStream(Session(name), readers, None) for name in ("door", "yard")}
        for name, report in REPORTS:
            sources[name].receive(report)
        await feed.flush()
        late = asyncio.create_task(collect(feed.follow(streams, after)))
        await asyncio.sleep(0)
        feed.end_subscriptions()
        heard = await live, await late
        running.cancel()
        return heard

    return asyncio.run(scenario())


def test_the_migrations_build_todays_schema(store, tmp_path):
    with create_engine(f"sqlite:///{tmp_path}/seesay.db").connect() as connection:
        without_fts = {
            "include_name": lambda name, *_: not (name or "").startswith(("moment_words", "utterance_words"))
        }
        assert compare_metadata(MigrationContext.configure(connection, opts=without_fts), Table.metadata) == []


def test_resuming_replays_starts_and_finals_as_they_were_then_each_latest_caption(store, monkeypatch):
    monkeypatch.setattr(feed_module, "REPLAY_PAGE", 2)
    live, replayed = announce_then_follow(store, after=0)
    assert [message.seq for message in live] == [1, 2, 3, 4, 5, 6, 7]
    assert replayed == [live[seq - 1] for seq in (1, 4, 6, 7, 3)]
    assert live[5].continues == live[3].event_id


def test_resuming_keeps_to_its_streams_and_its_place(store):
    assert [message.seq for message in announce_then_follow(store, ["yard"], 4)[1]] == [6, 7]


def test_a_seq_that_history_does_not_hold_is_an_error(store):
    assert [message.code for message in announce_then_follow(store, after=99)[1]] == ["unknown_seq"]


def test_a_new_feed_goes_on_counting_and_each_clock_goes_on(store):
    announce_then_follow(store)
    assert announce_then_follow(store)[0][0].seq == 8
    assert (store.log.last_s("door"), store.log.last_s("yard"), store.log.last_s("roof")) == (1, 30, None)


def test_a_subscriber_that_does_not_read_is_cut_off_and_told(store, monkeypatch):
    monkeypatch.setattr(feed_module, "MOST_UNREAD", 3)
    live, _ = announce_then_follow(store)
    assert [message.type for message in live] == ["event.start", "caption", "caption", "error"]


def test_events_stored_before_there_was_search_are_found_by_their_words(tmp_path):
    config = Config()
    config.set_main_option("script_location", "seesay.store:migrations")
    with create_engine(f"sqlite:///{tmp_path}/old.db").begin() as connection:
        config.attributes["connection"] = connection
        command.upgrade(config, "0002")
        region = json.dumps(WHOLE_PICTURE._asdict())
        row = ("e", "door", None, 1, None, 2, 0.0, 1.0, 10**15, 10**15, region, region, "A dog barks.", 0.5)
        connection.exec_driver_sql(f"INSERT INTO events VALUES ({', '.join('?' * len(row))})", row)
    with closing(Store(tmp_path / "old.db")) as store:
        asyncio.run(load_index(store.moments))
        found = search(store.moments, "dogs", np.ones(768, np.float32), Scope(), "all", slice(5))
    assert [event.text for event in found] == ["A dog barks."]

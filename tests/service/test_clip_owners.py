from hashlib import sha256
from unittest.mock import AsyncMock

import pytest
from alembic import command
from alembic.config import Config
from sqlalchemy import create_engine

from tests.stand_ins import gateway

ROUTES = [("GET", ""), ("GET", "/captions.vtt"), ("GET", "/original"), ("POST", "/cancel"), ("DELETE", "")]


@pytest.fixture(autouse=True)
def no_job_runs(monkeypatch):
    for loop in ("run", "screen"):
        monkeypatch.setattr(f"seesay.clips.queue.ClipQueue.{loop}", AsyncMock())


def uploader(site, name):
    return site.api_with(site.api.post("tokens", json={"name": name, "role": "clips"}).json()["token"])


def upload(api, content=b"video"):
    return api.post("clips", files={"file": content}, headers={"Idempotency-Key": "key"}).json().get("id")


def listed(api):
    return [clip["id"] for clip in api.get("clips").json()["clips"]]


def answers(api, clip_id):
    return [api.request(method, f"clips/{clip_id}{part}").status_code for method, part in ROUTES]


def test_a_clips_token_has_only_its_own_clips_and_keys(tmp_path):
    with gateway(tmp_path) as site:
        first, second = uploader(site, "first"), uploader(site, "second")
        ids = [upload(first), upload(second), upload(site.api, b"another")]
        assert len({*ids} - {None}) == 3 and upload(first) == ids[0]
        assert [listed(first), listed(second), listed(site.api)] == [ids[:1], ids[1:2], ids[::-1]]
        assert answers(second, ids[0]) == answers(second, ids[2]) == [404] * 5
        assert answers(second, ids[1]) == [200, 409, 200, 200, 204]

        site.api.delete("tokens/first")
        namesake = uploader(site, "first")
        assert listed(namesake) == [] and answers(namesake, ids[0]) == [404] * 5 and upload(namesake) != ids[0]
        assert answers(site.api, ids[0]) == [200, 409, 200, 200, 204]


def test_clips_from_before_owners_stay_open_to_the_tokens_of_their_time(tmp_path):
    config, engine = Config(), create_engine(f"sqlite:///{tmp_path / 'seesay.db'}")
    config.set_main_option("script_location", "seesay.store:migrations")
    with engine.begin() as config.attributes["connection"]:
        command.upgrade(config, "0003")
        run = config.attributes["connection"].exec_driver_sql
        run("INSERT INTO tokens VALUES ('old', ?, 'clips', '[]', 0)", (sha256(b"old").hexdigest(),))
        run(
            "INSERT INTO clips (id, source, status, crashes, length, idempotency_key, sha256, created_time)"
            " VALUES ('a', 'a.mp4', 'failed', 0, 'short', 'key', ?, 0)",
            (sha256(b"video").hexdigest(),),
        )
    engine.dispose()
    with gateway(tmp_path) as site:
        old, new = site.api_with("old"), uploader(site, "new")
        assert [listed(api) for api in (old, site.api, new)] == [["a"], ["a"], []]
        assert upload(old) == upload(site.api) == "a" != upload(new)
        assert answers(new, "a") == [404] * 5 and listed(old) == ["a"]

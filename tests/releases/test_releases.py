"""Each archive here is a data folder as that release wrote it, made by record.py."""

import hashlib
import json
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import pytest

from tests.stand_ins import gateway

FOR_EVER = {"keep_events_days": 36_500, "keep_originals_hours": 36_500 * 24}
# The second is a view of the search index, whose own tables are compared.
NOT_COMPARED = {"alembic_version", "moment_words"}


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

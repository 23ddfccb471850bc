import asyncio
import shutil
import sqlite3
import tarfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from sqlalchemy.exc import DatabaseError

from benchmarks.rig.running import start_service, stop
from seesay.app import server
from seesay.errors import SetupError
from seesay.settings import Settings
from seesay.store.tables import Event
from tests.service.test_cli import seesay
from tests.stand_ins import JPEG, eventually, gateway, heard


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr("seesay.clips.queue.ClipQueue.run", lambda *_: asyncio.sleep(0))
    (tmp_path / "data").mkdir()
    return tmp_path / "data"


def tear(folder, table):
    """As when a copy takes a page before it is written."""
    with closing(sqlite3.connect(folder / "seesay.db")) as store:
        ((page,),) = store.execute("SELECT rootpage FROM sqlite_master WHERE name = ?", [table])
    with (folder / "seesay.db").open("r+b") as file:
        file.seek(4096 * (page - 1))
        file.write(bytes(4096))


def test_a_backup_under_steady_writes_restores_all_that_came_before_it(tmp_path, folder):
    backup, has_ended = tmp_path / "backup.tar", threading.Event()
    (folder / "admin-token").write_text("generated\n")
    with gateway(folder) as site, ThreadPoolExecutor(1) as pool:

        def write():
            while not has_ended.is_set():
                site.event("yard", "A dog is running.")

        first = site.event("door", "A cat is sitting.")
        site.report("door", heard("Good morning."))
        clip = site.api.post("clips", files={"file": ("a.mp4", b"video")}).json()
        writing = pool.submit(write)
        done = seesay("backup", backup, "--data-dir", folder)
        has_ended.set()
        writing.result()
    assert done.returncode == 0 and backup.stat().st_mode & 0o777 == 0o600
    assert sorted(path.name for path in tmp_path.iterdir()) == ["backup.tar", "data"]
    with tarfile.open(backup) as archive:
        assert {member.mode for member in archive} == {0o600}
        archive.extractall(restored := tmp_path / "restored", filter="data")
    assert (restored / "admin-token").read_text() == "generated\n"
    with gateway(restored) as site:
        assert site.get("events", stream="door")["events"] == [first] and site.get("events", q="dog")["events"]
        assert [one["text"] for one in site.get("utterances", q="morning")["utterances"]] == ["Good morning."]
        assert site.api.get(f"events/{first['event_id']}/picture").content == JPEG
        assert site.api.get(f"clips/{clip['id']}/original").content == b"video"


def test_a_backup_replaces_neither_the_store_nor_a_good_backup_with_a_damaged_one(tmp_path, folder):
    (backup := tmp_path / "backup.tar").write_text("yesterday's")
    assert "holds no Seesay data" in seesay("backup", backup, "--data-dir", folder).stderr
    with gateway(folder) as site:
        site.event("door", "A cat is sitting.")
    assert "outside the data folder" in seesay("backup", folder / "seesay.db", "--data-dir", folder).stderr
    tear(folder, "moments")
    done = seesay("backup", backup, "--data-dir", folder)
    assert done.returncode == 1 and "is damaged" in done.stderr and backup.read_text() == "yesterday's"


@pytest.mark.parametrize("table", ["moment_words_data", "utterance_words_data", "pictures", "ix_events_history"])
def test_damage_in_a_copy_of_a_running_service_is_named_at_its_start(tmp_path, folder, table):
    with gateway(folder) as site:
        site.event("door", "A cat is sitting.")
        copy = shutil.copytree(folder, tmp_path / "copy")
    tear(copy, table)
    for _ in range(2):
        with pytest.raises(SetupError, match=r"seesay\.db is damaged .* `seesay backup`"):
            server._store(Settings(data_dir=copy))


def test_only_a_start_that_checks_the_store_says_so(tmp_path, folder, caplog):
    caplog.set_level("INFO", "seesay")
    with gateway(folder):
        copy = shutil.copytree(folder, tmp_path / "copy")
    for one, is_checked in ((folder, False), (copy, True)):
        server._store(Settings(data_dir=one)).close()
        assert ("checked for damage" in caplog.text) == is_checked


def test_a_service_that_is_terminated_closes_its_store(tmp_path):
    process = start_service(tmp_path)
    try:
        eventually(lambda: "Listening" in (tmp_path / "service.log").read_text())
    finally:
        stop(process)
    tear(tmp_path / "data", "pictures")
    server._store(Settings(data_dir=tmp_path / "data")).close()


def test_a_store_that_was_closed_is_not_read_through_until_it_has_shown_damage(folder):
    with gateway(folder) as site:
        site.event("door", "A cat is sitting.")
    tear(folder, "events")
    with closing(server._store(Settings(data_dir=folder))) as store, pytest.raises(DatabaseError):
        store.all(Event)
    with pytest.raises(SetupError, match="is damaged"):
        server._store(Settings(data_dir=folder))

"""The routes and the store, with a queue that runs no job."""

import shutil
import time
from contextlib import closing, contextmanager
from datetime import timedelta
from types import SimpleNamespace

import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient

from seesay.clips.queue import ClipQueue
from seesay.routes.access.tokens import Access
from seesay.routes.clips import clip_routes
from seesay.settings import Settings
from seesay.store.store import Store
from seesay.store.videos import Videos

MB = 10**6


@contextmanager
def gateway(folder, **settings):
    with closing(Store(folder / "seesay.db")) as store:
        app, queue = (
            FastAPI(),
            ClipQueue(
                Settings(data_dir=folder, **settings),
                store.jobs,
                Videos(folder / "videos", store.database, timedelta(1), 1),
            ),
        )
        app.include_router(clip_routes(queue))
        app.state.service = SimpleNamespace(access=Access("admin", [], store))
        with TestClient(app, headers={"Authorization": "Bearer admin"}) as http:
            yield http, queue


def upload(http, content=b"video", name="a.mp4", key=None, **fields):
    return http.post(
        "/clips", files={"file": (name, content)}, data=fields, headers={"Idempotency-Key": key} if key else {}
    )


def kept(folder):
    return sorted(path.name for path in (folder / "uploads").iterdir())


@pytest.mark.parametrize(
    ("name", "shown"), [("Grüße 门.mp4",) * 2, ("../../seesay.db", "seesay.db"), ("a; b=c.mp4",) * 2]
)
def test_a_file_is_stored_whole_under_a_name_of_ours(tmp_path, name, shown):
    content = bytes(range(256)) * 4000 + b"\r\n--"
    with gateway(tmp_path) as (http, _):
        answer = upload(http, content, name, length="long", top="3", reference="")
        clip = answer.json()
        assert answer.status_code == 202 and http.get(f"/clips/{clip['id']}").json() == clip
        assert (clip["source"], clip["status"], clip["length"], clip["top"]) == (shown, "queued", "long", 3)
        assert (tmp_path / "uploads" / clip["id"]).read_bytes() == content
        assert http.get(f"/clips/{clip['id']}/captions.vtt").status_code == 409


def test_a_wrong_form_is_named_and_leaves_nothing(tmp_path):
    cut_short = b'--b\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\n' + b"x" * 5000
    with gateway(tmp_path, max_upload_bytes=MB) as (http, _):
        for answer, status, cause in [
            (upload(http, length="huge"), 422, "length"),
            (upload(http, top="0"), 422, "top"),
            (upload(http, lenght="long"), 422, "lenght"),
            (upload(http, reference="x" * (MB // 2)), 413, "Apart from the file"),
            (upload(http, bytes(MB + 1)), 413, "1,000,000 bytes"),
            (http.post("/clips", content=b"video"), 422, "multipart"),
            (http.post("/clips", files=[("file", b"one"), ("file", b"two")]), 422, "one `file`"),
            (
                http.post("/clips", content=cut_short, headers={"Content-Type": "multipart/form-data; boundary=b"}),
                422,
                "whole",
            ),
        ]:
            assert answer.status_code == status and cause in answer.json()["detail"]
        assert http.get("/clips").json()["clips"] == kept(tmp_path) == []


def test_a_full_queue_asks_for_patience_but_answers_a_repeat(tmp_path):
    with gateway(tmp_path, max_queued_clips=1) as (http, _):
        first = upload(http, key="k").json()["id"]
        refused = upload(http)
        assert refused.status_code == 429 and int(refused.headers["Retry-After"]) > 0
        assert upload(http, key="k").json()["id"] == first
        assert upload(http, b"another", key="k").status_code == upload(http, key="k", top="1").status_code == 422
        assert kept(tmp_path) == [first]
        assert http.post(f"/clips/{first}/cancel").json()["status"] == "cancelled"
        assert upload(http).status_code == 202


def test_a_finished_clips_original_makes_room_and_a_waiting_ones_does_not(tmp_path):
    with gateway(tmp_path, upload_quota_bytes=2.5 * MB) as (http, _):
        first, second = (upload(http, bytes(MB)).json()["id"] for _ in range(2))
        refused = upload(http, bytes(MB))
        assert refused.status_code == 429 and "Retry-After" in refused.headers
        http.post(f"/clips/{first}/cancel")
        assert upload(http, bytes(MB), length="huge").status_code == 422 and first in kept(tmp_path)
        third = upload(http, bytes(MB)).json()["id"]
        assert kept(tmp_path) == sorted([second, third])
        assert http.get(f"/clips/{first}/original").status_code == 410
        assert not http.get(f"/clips/{first}").json()["has_original"]


def test_uploads_leave_room_on_the_disk(tmp_path, monkeypatch):
    monkeypatch.setattr("seesay.clips.originals.LEFT_FREE_BYTES", shutil.disk_usage(tmp_path).free + 100 * MB)
    with gateway(tmp_path) as (http, _):
        assert upload(http).status_code == 507 and kept(tmp_path) == []


def test_old_and_orphaned_originals_are_removed(tmp_path):
    with gateway(tmp_path) as (http, queue):
        finished, waiting = (upload(http).json()["id"] for _ in range(2))
        http.post(f"/clips/{finished}/cancel")
        queue.originals.remove_expired()
        assert len(kept(tmp_path)) == 2
    (tmp_path / "uploads/half-uploaded").touch()
    time.sleep(0.01)
    with gateway(tmp_path, keep_originals_hours=1e-6) as (http, queue):
        queue.originals.remove_expired()
        assert kept(tmp_path) == [waiting]


def test_the_list_is_paged_by_status(tmp_path):
    with gateway(tmp_path) as (http, _):
        ids = [upload(http).json()["id"] for _ in range(6)]
        http.post(f"/clips/{ids.pop(3)}/cancel")
        listed, query = [], {"status": "queued", "limit": 2}
        while (page := http.get("/clips", params=query).json())["next_before"]:
            listed, query = listed + page["clips"], query | {"before": page["next_before"]}
        assert [clip["id"] for clip in listed + page["clips"]] == ids[::-1]
        assert http.get("/clips", params={"status": "lost"}).status_code == 422

import json
import os
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from unittest.mock import AsyncMock

from benchmarks.rig.running import TOKEN
from seesay_client import Client
from tests.stand_ins import gateway

QUEUED = {"id": "1", "source": "a", "status": "queued", "progress": 0, "length": "short", "has_original": True}
QUEUED |= dict.fromkeys(("error", "top", "reference")) | {"created_time": "2027-01-01T00:00:00Z"}


def test_an_upload_is_sent_again_whole_and_under_one_key_after_a_full_queue_and_a_lost_answer(tmp_path):
    answers, received = [429, None, 202], []

    class Service(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            received.append((self.headers["Idempotency-Key"], b"all of the video" in body))
            if status := answers.pop(0):
                self.send_response(status)
                self.send_header("Retry-After", "0")
                self.end_headers()
                self.wfile.write(json.dumps(QUEUED).encode())

    (tmp_path / "a.mp4").write_text("all of the video")
    with HTTPServer(("127.0.0.1", 0), Service) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        clip = Client(f"http://127.0.0.1:{server.server_port}", "token").upload(tmp_path / "a.mp4")
        server.shutdown()
    assert clip.status == "queued" and received == [(received[0][0], True)] * 3


def test_any_file_name_is_an_idempotency_key(tmp_path, monkeypatch):
    for loop in ("run", "screen"):
        monkeypatch.setattr(f"seesay.clips.queue.ClipQueue.{loop}", AsyncMock())
    names = ["a b.mp4", " a.mp4", "a\n.mp4", "café.mp4", "门" * 80, os.fsdecode(b"caf\xe9.mp4")]
    with gateway(tmp_path) as site:
        client = Client(site.url, TOKEN)
        for name in names:
            (tmp_path / name).write_text("video")
        ids = [client.upload(tmp_path / name, idempotency_key=name).id for name in names * 2]
        by_hand = site.api.post("clips", files={"file": (names[0], b"video")}, headers={"Idempotency-Key": names[0]})
    assert ids == list(dict.fromkeys(ids)) * 2 and len(set(ids)) == len(names) and by_hand.json()["id"] == ids[0]

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

from seesay_client import Client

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

"""MediaMTX, Mosquitto, nginx, a web server and ffmpeg as a camera, started on loopback for benchmarks and tests."""

import getpass
import hashlib
import json
import os
import shutil
import socket
import subprocess
import sys
import threading
from base64 import b64encode
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from email import message_from_bytes, policy
from email.message import EmailMessage
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import trustme
from aiosmtpd.controller import Controller
from tenacity import retry, stop_after_delay, wait_fixed

HOST = "127.0.0.1"
# Where `make programs` puts them.
PROGRAMS = Path(sys.prefix) / "programs"
ENCODERS = {
    "h264": ["libx264", "-preset", "ultrafast", "-tune", "zerolatency"],
    "h265": ["libx265", "-preset", "ultrafast", "-tune", "zerolatency", "-x265-params", "log-level=error"],
    "mjpeg": ["mjpeg", "-pix_fmt", "yuvj420p", "-huffman", "default", "-force_duplicated_matrix", "1", "-q:v", "5"],
}


def program(name: str) -> str | None:
    return shutil.which(name, path=os.pathsep.join([str(PROGRAMS / "bin"), str(PROGRAMS / "sbin"), os.environ["PATH"]]))


def isolate() -> None:
    """Runs this program again in a network namespace that has only loopback, unless it is in one."""
    if not os.environ.get("IS_ISOLATED"):
        alone = ["--net", "--map-root-user", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
        environment = os.environ | {"IS_ISOLATED": "1"}
        os.execvpe("unshare", ["unshare", *alone, sys.executable, *sys.orig_argv[1:]], environment)


def free_port() -> int:
    """An even one, as RTP needs."""
    while True:
        with socket.create_server((HOST, 0)) as probe:
            port: int = probe.getsockname()[1] // 2 * 2
        with suppress(OSError), socket.create_server((HOST, port)):
            return port


@contextmanager
def running(name: str, *arguments: object, folder: Path | None = None) -> Iterator[subprocess.Popen[bytes]]:
    path = program(name)
    if path is None:
        raise RuntimeError(f"{name} is not installed.")
    with (folder / f"{name}.log" if folder else Path(os.devnull)).open("ab") as log:
        command = [path, *map(str, arguments)]
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, cwd=folder)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


@retry(stop=stop_after_delay(20), wait=wait_fixed(0.05), reraise=True)
def wait_for_port(port: int) -> None:
    socket.create_connection((HOST, port)).close()


@dataclass(frozen=True)
class MediaServer:
    ports: dict[str, int]
    authority: Path
    """The certificate that signed the server's."""

    def url(self, scheme: str, path: str, userinfo: str = "") -> str:
        return f"{scheme}://{userinfo}{HOST}:{self.ports[scheme]}/{path}"


@contextmanager
def mediamtx(
    folder: Path, *, https: bool = False, locked: tuple[str, str] | None = None, ports: dict[str, int] | None = None
) -> Iterator[MediaServer]:
    """Anyone reads a path that does not begin with an l. The path `locked` takes that user name and password."""
    hls = "https" if https else "http"
    ports = ports or {name: free_port() for name in ("rtsp", "rtsps", "rtmp", "rtmps", hls, "rtp", "srtp")}
    authority = trustme.CA()
    authority.cert_pem.write_to_path(folder / "authority.pem")
    authority.issue_cert(HOST).private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
    users = [{"user": "any", "permissions": [{"action": "publish"}, {"action": "read", "path": "~^[^l]"}]}]
    if locked:
        hashed = "sha256:" + b64encode(hashlib.sha256(locked[1].encode()).digest()).decode()
        users.append({"user": locked[0], "pass": hashed, "permissions": [{"action": "read", "path": "locked"}]})
    ports_by_key = {name: ports[name] for name in ports.keys() - {hls}} | {
        "hls": ports[hls],
        "rtcp": ports["rtp"] + 1,
        "srtcp": ports["srtp"] + 1,
    }
    config = {
        **{f"{name}Address": f"{HOST}:{port}" for name, port in ports_by_key.items()},
        **{f"{name}Server{part}": "server.pem" for name in ("rtsp", "rtmp", "hls") for part in ("Key", "Cert")},
        "webrtc": False,
        "srt": False,
        "rtspTransports": ["tcp", "udp"],
        "rtspEncryption": "optional",
        "rtmpEncryption": "optional",
        "hlsEncryption": https,
        "authInternalUsers": users,
        "paths": {"all_others": {}},
    }
    (folder / "mediamtx.yml").write_text(json.dumps(config))
    with running("mediamtx", "mediamtx.yml", folder=folder):
        wait_for_port(ports[hls])
        yield MediaServer(ports, folder / "authority.pem")


def camera(video: Path | str, url: str, codec: str = "h264", fps: int = 15) -> AbstractContextManager:
    """Plays a file over and over to an RTSP address, with a key frame each second, until the block ends."""
    source = ["-re", "-stream_loop", -1, "-i", video, "-an", "-r", fps, "-g", fps, "-pix_fmt", "yuv420p"]
    return running("ffmpeg", *source, "-c:v", *ENCODERS[codec], "-f", "rtsp", "-rtsp_transport", "tcp", url)


@contextmanager
def mosquitto(folder: Path, port: int) -> Iterator[None]:
    (folder / "mosquitto.conf").write_text(f"listener {port} {HOST}\nallow_anonymous true\nuser {getpass.getuser()}\n")
    with running("mosquitto", "-c", "mosquitto.conf", folder=folder):
        wait_for_port(port)
        yield


@contextmanager
def mailbox(port: int) -> Iterator[list[EmailMessage]]:
    class Handler:
        async def handle_DATA(self, server, session, envelope):
            mails.append(message_from_bytes(envelope.content, policy=policy.default))
            return "250 OK"

    mails, server = [], Controller(Handler(), HOST, port, server_hostname="localhost")
    server.start()
    try:
        yield mails
    finally:
        server.stop()


@contextmanager
def nginx(folder: Path, locations: str, *, https: bool = True) -> Iterator[int]:
    """Yields its port. It is a single process, so that none outlives the block."""
    port, kinds = free_port(), ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    trustme.CA().issue_cert(HOST).private_key_and_cert_chain_pem.write_to_path(folder / "nginx.pem")
    (folder / "nginx.conf").write_text(f"""
        daemon off; master_process off; pid nginx.pid; events {{}}
        http {{
            access_log off; {" ".join(f"{kind}_temp_path {kind};" for kind in kinds)}
            server {{
                listen {HOST}:{port} {"ssl" * https}; ssl_certificate nginx.pem; ssl_certificate_key nginx.pem;
                {locations}
            }}
        }}""")
    with running("nginx", "-p", folder, "-c", "nginx.conf", "-e", "stderr", folder=folder):
        wait_for_port(port)
        yield port


@contextmanager
def receiver(answer: Callable[..., tuple], port: int = 0) -> Iterator[SimpleNamespace]:
    """A web server. `answer` is given each request, and returns a status, a body and, if it likes, headers."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.body = self.rfile.read(int(self.headers.get("content-length", 0)))
            requests.append(self)
            status, body, *headers = answer(self)
            with suppress(OSError):
                self.send_response(status)
                for name, value in {"Content-Type": "text/html", "Content-Length": len(body), **dict(*headers)}.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(body)

        do_POST = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer((HOST, port), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield SimpleNamespace(url=f"http://{HOST}:{server.server_port}", requests=requests)
        finally:
            server.shutdown()

"""Cameras that behave in ways that MediaMTX does not."""

import hashlib
import re
import socket
import socketserver
import struct
import threading
import time
from base64 import b64encode
from contextlib import contextmanager, suppress
from functools import cache
from types import SimpleNamespace
from urllib.request import parse_http_list, parse_keqv_list

import av

from benchmarks.rig.loopback import HOST
from tests.media import street

USER, PASSWORD = "admin", "p@ss w/rd"
MOST_FRAMES = 100


@contextmanager
def tcp_server(serve, tls=None):
    """`serve` is given each connection, and a file that reads it. Yields the host and port."""

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            with suppress(OSError):
                peer = tls.wrap_socket(self.request, server_side=True) if tls else self.request
                with peer, peer.makefile("rb") as incoming:
                    serve(peer, incoming)

    with socketserver.ThreadingTCPServer((HOST, 0), Handler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"{HOST}:{server.server_address[1]}"
        finally:
            server.shutdown()


def read_head(incoming):
    return b"".join(iter(lambda: incoming.readline().lstrip(b"\r\n"), b"")).decode()


def digest(algorithm, more=', qop="auth"'):
    return f'Digest realm="IP Camera, 1", nonce="n-{algorithm}", algorithm={algorithm}{more}'


def is_right(authorization, method, uri, password=PASSWORD):
    scheme, _, rest = authorization.partition(" ")
    if scheme != "Digest":
        return rest == b64encode(f"{USER}:{password}".encode()).decode()
    given = parse_keqv_list(parse_http_list(rest))
    name = {"MD5": "md5", "SHA-256": "sha256", "SHA-512-256": "sha512_256"}[given["algorithm"].upper()]

    def hashed(text):
        return hashlib.new(name, text.encode()).hexdigest()

    protection = f"{given['nc']}:{given['cnonce']}:auth:" if "qop" in given else ""
    secret, request = hashed(f"{USER}:IP Camera, 1:{password}"), hashed(f"{method}:{uri}")
    return given["response"] == hashed(f"{secret}:n-{given['algorithm']}:{protection}{request}")


@cache
def _h264_units():
    encoder = av.CodecContext.create("libx264", "w")
    encoder.width, encoder.height, encoder.pix_fmt = 64, 48, "yuv420p"
    frame = av.VideoFrame.from_ndarray(street(), "rgb24").reformat(64, 48, "yuv420p")
    return re.split(b"\0?\0\0\1", b"".join(map(bytes, encoder.encode(frame) + encoder.encode(None))))[1:]


def _play(send):
    with suppress(OSError):
        for number in range(MOST_FRAMES):
            for index, unit in enumerate(units := _h264_units()):
                kind = 96 | 128 * (unit is units[-1])
                send(struct.pack(">BBHII", 128, kind, number * len(units) + index, number * 6000, 1) + unit)
            time.sleep(0.02)


@contextmanager
def rtsp_camera(challenges, password=PASSWORD, tls=None):
    """It sends 64x48 H.264. With `challenges` None it forbids everything, and with none it asks for no login."""
    camera = SimpleNamespace(logins=[], methods=[])
    description = "v=0\r\ns=a\r\nm=video 0 RTP/AVP 96\r\na=rtpmap:96 H264/90000\r\na=control:track1\r\n"

    def serve(peer, incoming):
        writing, udp_port = threading.Lock(), None

        def write(data):
            with writing:
                peer.sendall(data)

        def send(packet):
            if udp_port:
                return udp.sendto(packet, (HOST, int(udp_port[1])))
            return write(struct.pack(">cBH", b"$", 0, len(packet)) + packet)

        with socket.socket(type=socket.SOCK_DGRAM) as udp:
            udp.bind((HOST, 0))
            while first := incoming.read(1):
                if first == b"$":
                    incoming.read(int.from_bytes(incoming.read(3)[1:]))
                    continue
                head = first.decode() + read_head(incoming)
                (method, uri, _), headers = head.split(maxsplit=2), dict(re.findall(r"\n([\w-]+): (.*)\r", head))
                login, status, lines, body = headers.get("Authorization", ""), "200 OK", ["Session: 1"], ""
                camera.logins += [login] * bool(login)
                camera.methods.append(method)
                if challenges is None or not uri.startswith(camera.url):
                    status = "403 Forbidden"
                elif challenges and method != "OPTIONS" and not is_right(login, method, uri, password):
                    status, lines = "401 Unauthorized", [f"WWW-Authenticate: {one}" for one in challenges]
                elif method == "DESCRIBE":
                    lines, body = [f"Content-Length: {len(description)}"], description
                elif method == "SETUP":
                    udp_port = re.search(r"client_port=(\d+)", headers["Transport"])
                    ports = f";server_port={udp.getsockname()[1]}-{udp.getsockname()[1]}" * bool(udp_port)
                    lines.append(f"Transport: {headers['Transport']}{ports}")
                write("\r\n".join([f"RTSP/1.0 {status}", f"CSeq: {headers['CSeq']}", *lines, "", body]).encode())
                if (method, status) == ("PLAY", "200 OK"):
                    threading.Thread(target=_play, args=[send], daemon=True).start()

    with tcp_server(serve, tls) as host:
        camera.url = f"rtsp{'s' * bool(tls)}://{host}/live"
        yield camera


@contextmanager
def rtmp_server_with_login(user, password, tls=None):
    """It asks for Adobe's login, as Wowza does, notes whether each answer is right, and then hangs up."""
    server = SimpleNamespace(verdicts=[])

    def hashed(text):
        return b64encode(hashlib.md5(text.encode()).digest()).decode()

    def string(text):
        return struct.pack(">H", len(text)) + text.encode()

    def serve(peer, incoming):
        incoming.read(1537)
        peer.sendall(b"\3" + bytes(2 * 1536))
        incoming.read(1536)
        connect = b""
        while b"connect" not in connect:
            size, connect = int.from_bytes(incoming.read(12)[4:7]), b""
            if not size:
                return
            while len(connect) < size:  # in chunks of 128 bytes, with a byte between them
                incoming.read(bool(connect))
                connect += incoming.read(min(128, size - len(connect)))
        if answer := re.search(rb"user=([^&]*)&challenge=(\w+)&response=([^&]+)", connect):
            name, challenge, response = (part.decode() for part in answer.groups())
            server.verdicts.append(
                (name, response) == (user, hashed(hashed(f"{user}salt{password}") + f"o{challenge}"))
            )
            reason = "authmod=adobe ?reason=authfailed"
        elif name := re.search(rb"user=([!-~]+)", connect):
            reason = f"authmod=adobe ?reason=needauth&user={name[1].decode()}&salt=salt&opaque=o"
        else:
            reason = "code=403 need auth; authmod=adobe "
        error = b"\2%b\0%b\5\3%b\2%b\0\0\x09" % (
            string("_error"),
            struct.pack(">d", 1),
            string("description"),
            string(reason),
        )
        peer.sendall(b"\3\0\0\0" + len(error).to_bytes(3) + b"\x14\0\0\0\0" + error)
        incoming.read()

    with tcp_server(serve, tls) as server.host:
        yield server

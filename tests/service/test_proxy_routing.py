import json
import os
import select
import socket
import struct
import threading
from contextlib import contextmanager, suppress
from socketserver import StreamRequestHandler, ThreadingTCPServer
from urllib.parse import urlsplit

import httpx
import huggingface_hub
import pytest

from benchmarks.rig.loopback import HOST, free_port, mosquitto, receiver
from benchmarks.rig.running import TOKEN
from seesay_client.client import Client
from seesay_client.errors import ServiceError
from seesay_client.proxy_routing import proxy_for, tidy_proxy_variables
from tests.stand_ins import eventually, gateway

OUTSIDE = "outside.test"
RANGES = "localhost,fd00::/8,[::1],10.0.0.0/8"


@pytest.fixture(autouse=True)
def environment(monkeypatch):
    """It names no proxy, and no name is looked up: only a proxy knows where OUTSIDE is."""
    look_up = socket.getaddrinfo

    def only_loopback(host, *arguments, **options):
        if host not in (HOST, HOST.encode()):
            raise socket.gaierror(f"{host} is unknown.")
        return look_up(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", only_loopback)
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)

    def set_variables(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)

    return set_variables


@contextmanager
def socks_proxy():
    """RFC 1928, by name and without a login. Every name leads to loopback."""
    asked = []

    class Handler(StreamRequestHandler):
        def handle(self):
            read, near = self.rfile.read, self.connection
            read(read(2)[1])
            near.sendall(b"\5\0")
            name, (port,) = read(read(5)[4]).decode(), struct.unpack("!H", read(2))
            asked.append((name, port))
            with suppress(OSError), socket.create_connection((HOST, port)) as far:
                near.sendall(b"\5\0\0\1" + bytes(6))
                while (ready := select.select([near, far], [], [], 30)[0]) and (data := ready[0].recv(2**16)):
                    (far if ready[0] is near else near).sendall(data)

    with ThreadingTCPServer((HOST, 0), Handler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"{HOST}:{server.server_address[1]}", asked
        finally:
            server.shutdown()


def from_outside(url):
    return url.replace(HOST, OUTSIDE)


@pytest.fixture(autouse=True)
def direct_api(monkeypatch):
    def api_with(site, token):
        return httpx.Client(base_url=f"{site.url}/v1/", headers={"Authorization": f"Bearer {token}"}, trust_env=False)

    monkeypatch.setattr("tests.stand_ins.Gateway.api_with", api_with)


@pytest.mark.needs("mosquitto")
@pytest.mark.parametrize("scheme", ["socks5", "socks"])
def test_outputs_reach_the_outside_through_socks_and_loopback_directly(tmp_path, environment, scheme):
    wording = json.dumps({"choices": [{"message": {"content": "Eine Katze sitzt."}}]}).encode()
    with (
        socks_proxy() as (proxy, asked),
        mosquitto(tmp_path, port := free_port()),
        receiver(lambda _: (204, b"")) as near,
        receiver(lambda _: (204, b"")) as far,
        receiver(lambda _: (200, wording)) as model,
    ):
        environment(ALL_PROXY=f"{scheme}://{proxy}/", NO_PROXY=RANGES)
        settings = {"rewriter_url": from_outside(model.url), "rewriter_model": "large"}
        with gateway(tmp_path, mqtt_url=f"mqtt://{HOST}:{port}", **settings) as site:
            for url in (near.url, from_outside(far.url)):
                site.api.post("webhooks", json={"url": url})
            site.api.post("rules", json={"phrase": "a cat"})
            path = f"events/{site.event('door', 'A cat is sitting.')['event_id']}"
            eventually(lambda: near.requests and far.requests and site.get(path)["text"] == "Eine Katze sitzt.")
            eventually(lambda: site.get("service")["mqtt_problem"] is None)
    assert set(asked) == {(OUTSIDE, urlsplit(one.url).port) for one in (far, model)}


def test_an_http_proxy_is_used_for_the_outside_alone(tmp_path, environment):
    with receiver(lambda _: (204, b"")) as proxy, receiver(lambda _: (204, b"")) as near:
        environment(HTTP_PROXY=proxy.url)
        with gateway(tmp_path) as site:
            for url in (near.url, f"http://{OUTSIDE}/hook"):
                site.api.post("webhooks", json={"url": url})
            site.api.post("rules", json={"phrase": "a cat"})
            site.event("door", "A cat is sitting.")
            eventually(lambda: len(proxy.requests + near.requests) == 2)
    assert [one.path for one in proxy.requests] == [f"http://{OUTSIDE}/hook"]


def test_a_proxy_that_cannot_be_used_is_named_and_fails_only_what_needs_it(tmp_path, environment):
    environment(ALL_PROXY=f"socks4://me:hunter2@{HOST}:{free_port()}")
    problem = "ALL_PROXY is not the address of an HTTP or SOCKS5 proxy."
    with gateway(tmp_path) as site:
        site.api.post("webhooks", json={"url": f"http://{OUTSIDE}/hook"})
        site.api.post("rules", json={"phrase": "a cat"})
        site.event("door", "A cat is sitting.")
        assert eventually(lambda: site.get("webhooks")["webhooks"][0]["problem"]) == problem
        assert next(Client(site.url, TOKEN).events()).text == "A cat is sitting."
        far = Client(from_outside(site.url), TOKEN)
        for messages in (far.events, far.subscribe):
            with pytest.raises(ServiceError, match=problem):
                next(messages())


@pytest.mark.parametrize("is_outside", [False, True])
def test_the_clients_requests_and_sockets_take_the_same_way(tmp_path, environment, is_outside):
    with socks_proxy() as (proxy, asked), gateway(tmp_path) as site:
        site.event("door", "A cat is sitting.")
        environment(ALL_PROXY=f"socks5://{proxy}", NO_PROXY=RANGES)
        client = Client(from_outside(site.url) if is_outside else site.url, TOKEN)
        assert [event.text for event in client.events()] == ["A cat is sitting."]
        assert next(client.subscribe(after=0)).stream == "door"
    assert asked == [(OUTSIDE, urlsplit(site.url).port)] * 2 * is_outside


@pytest.mark.parametrize("is_tidied", [False, True])
@pytest.mark.parametrize(
    ("no_proxy", "direct", "proxied"),
    [
        ("", "127.0.0.2", "192.0.2.1"),
        ("", "[::1]:8000", "[2001:db8::1]"),
        ("", "localhost:8000", "localhost.test"),
        ("localhost, fd00::/8", "[fd12::1]:8123", "[2001:db8::1]"),
        ("192.0.2.1/25,,nonsense/99", "192.0.2.7", "192.0.2.200"),
        ("[2001:db8::1]", "[2001:db8::1]:80", "[2001:db8::2]"),
        ("*.home.test", "hub.home.test", "myhome.test"),
        ("Hub.test:8123", "hub.test:8123", "hub.test:8124"),
        ("http://hub.test", "hub.test", "other.test"),
    ],
)
def test_no_proxy_takes_names_addresses_and_ranges(environment, is_tidied, no_proxy, direct, proxied):
    environment(http_proxy="proxy.test:3128", no_proxy=no_proxy)
    if is_tidied:
        tidy_proxy_variables()
    assert (proxy_for(f"http://{direct}/"), proxy_for(f"http://{proxied}/")) == (None, "http://proxy.test:3128")


def test_the_hubs_client_works_with_tidied_variables(environment):
    with socks_proxy() as (proxy, asked), receiver(lambda _: (200, b'{"id": "some/model"}')) as hub:
        environment(ALL_PROXY=f"socks://{proxy}/", NO_PROXY=RANGES)
        tidy_proxy_variables()
        httpx.Client().close()  # which older versions of the hub's library use
        huggingface_hub.close_session()
        try:
            assert huggingface_hub.get_session().get(from_outside(hub.url)).json() == {"id": "some/model"}
        finally:
            huggingface_hub.close_session()
    assert asked == [(OUTSIDE, urlsplit(hub.url).port)]

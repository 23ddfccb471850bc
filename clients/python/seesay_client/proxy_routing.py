"""Which proxy the environment asks for. httpx and websockets each read it differently, and neither knows ranges."""

import os
import re
import ssl
from contextlib import suppress
from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network
from urllib.request import getproxies, proxy_bypass, proxy_bypass_environment  # type: ignore[attr-defined]

import httpx
from socksio import SOCKSError

SOCKS_PORT = 1080
LOOPBACK_NETWORKS = ("127.0.0.0/8", "::1")


class UnusableProxy(httpx.ProxyError):
    """Its message leaves out the proxy's address, which may hold a password."""


def proxy_for(address: httpx.URL | str) -> str | None:
    url, proxies = httpx.URL(address), getproxies()
    scheme = url.scheme if url.scheme in proxies else "all"
    if scheme not in proxies or _is_direct(url, proxies.get("no", "")):
        return None
    with suppress(httpx.InvalidURL):
        proxy = httpx.URL(_in_full(proxies[scheme]))
        if proxy.host and proxy.scheme in ("http", "https"):
            return str(proxy)
        if proxy.host and proxy.scheme in ("socks5", "socks5h"):
            return str(proxy.copy_with(scheme="socks5h", port=proxy.port or SOCKS_PORT))
    raise UnusableProxy(f"{scheme.upper()}_PROXY is not the address of an HTTP or SOCKS5 proxy.")


class ProxyTransport(httpx.AsyncBaseTransport):
    """Chooses for each request, so that a proxy that cannot be used fails only those that need it."""

    def __init__(self, tls: ssl.SSLContext | None = None) -> None:
        self._transports: dict[str | None, httpx.AsyncHTTPTransport] = {}
        self._tls = tls or httpx.create_ssl_context()

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        proxy = proxy_for(request.url)
        if proxy not in self._transports:
            self._transports[proxy] = httpx.AsyncHTTPTransport(verify=self._tls, proxy=proxy)
        try:
            return await self._transports[proxy].handle_async_request(request)
        except SOCKSError as error:
            raise httpx.ProxyError("The proxy does not answer as SOCKS5 does.") from error

    async def aclose(self) -> None:
        for transport in self._transports.values():
            await transport.aclose()


def tidy_proxy_variables() -> None:
    """Respells them, with the same meaning, for libraries that make an httpx client of their own."""
    for name, value in list(os.environ.items()):
        if name.lower() == "no_proxy":
            os.environ[name] = ",".join(map(_as_httpx_reads, value.split(",")))
        elif name.lower() in ("http_proxy", "https_proxy", "all_proxy") and value:
            os.environ[name] = _in_full(value)


def _in_full(proxy: str) -> str:
    """GNOME's settings write socks://."""
    return re.sub("^socks://", "socks5h://", proxy) if "://" in proxy else f"http://{proxy}"


def _as_httpx_reads(entry: str) -> str:
    network = _network(entry)
    is_misread = isinstance(network, IPv6Network) and re.search(r"[/\[]", entry)
    return f"all://[{network.network_address}]/{network.prefixlen}" if network and is_misread else entry


def _is_direct(url: httpx.URL, no_proxy: str) -> bool:
    entries = no_proxy.split(",")
    with suppress(ValueError):
        address = ip_address(url.host)
        if any(network and address in network for network in map(_network, [*LOOPBACK_NETWORKS, *entries])):
            return True
    names = ",".join(_bare(entry).lstrip("*") for entry in [*entries, "localhost"])
    is_named = proxy_bypass_environment(url.netloc.decode(), {"no": names})
    # The last knows the exceptions in the system's settings on macOS and Windows.
    return bool(is_named or "*" in map(_bare, entries) or proxy_bypass(url.host))


def _network(entry: str) -> IPv4Network | IPv6Network | None:
    with suppress(ValueError):
        return ip_network(re.sub(r"\[(.*)\](?!:)", r"\1", _bare(entry)), strict=False)
    return None


def _bare(entry: str) -> str:
    return entry.strip().lower().rpartition("://")[2]

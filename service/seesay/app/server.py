"""Starts the service, and stops it without losing a final caption."""

import asyncio
import gc
import resource
import socket
import sqlite3
from contextlib import ExitStack, closing, nullcontext, suppress
from typing import Any

import uvicorn
from alembic.util import CommandError
from sqlalchemy.exc import DatabaseError

from seesay.app.logs import start_logging
from seesay.app.service import Service
from seesay.errors import SetupError
from seesay.ipc.supervisor import kill_children
from seesay.routes.api import create_app
from seesay.settings import Settings
from seesay.store.data_folder import TOKEN_FILE, claimed, generated_token
from seesay.store.database import DATABASE_FILE
from seesay.store.store import Store

MAX_MESSAGE_BYTES = 16 * 2**20
LAST_MESSAGES_S = 0.2
UNREAD_S = 60.0
COLLECTED_AFTER_OBJECTS = 20_000


class Server(uvicorn.Server):
    def __init__(self, service: Service) -> None:
        self._service = service
        super().__init__(
            uvicorn.Config(
                create_app(service),
                log_config=None,
                access_log=False,
                lifespan="off",
                ws_max_size=MAX_MESSAGE_BYTES,
                ws_per_message_deflate=False,
                ws_ping_interval=5,
                ws_ping_timeout=20,
                timeout_graceful_shutdown=3,
            )
        )

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        await self._service.stop_streams()
        await asyncio.sleep(LAST_MESSAGES_S)
        await super().shutdown(sockets)


def serve(settings: Settings, plays_demo: bool = False) -> None:
    start_logging(settings.log_format)
    allow_many_sockets()
    with claimed(settings.data_dir), listen(settings.host, settings.port) as listener:
        try:
            asyncio.run(_run(settings, listener, _store(settings), plays_demo))
        except* SetupError as failures:
            raise _first(failures) from None


async def _run(settings: Settings, listener: socket.socket, store: Store, plays_demo: bool) -> None:
    token = settings.token.get_secret_value() if settings.token else generated_token(settings.data_dir)
    service = Service(settings, store, token)
    server = Server(service)
    service.notifiers.page_address = service.notifiers.page_address or _address(listener)
    # A full collection would walk all that was imported, and hold up every stream's messages meanwhile.
    gc.freeze()
    gc.set_threshold(COLLECTED_AFTER_OBJECTS)

    async def announce() -> None:
        address = _address(listener)
        print(service.retention, f"Listening on {address}. Loading the models.", sep="\n", flush=True)
        await service.workers.ready.wait()
        print(*service.workers.placements, sep="\n")
        if not settings.token:
            print(f"The admin token is in {settings.data_dir / TOKEN_FILE}")
        link = f"{address}/#sign-in={service.access.sign_in_code}"
        print(f"Ready. This link signs a browser in, once: {link}", flush=True)

    # Signals stay with the server until the children are gone and the store is closed; it raises them again after that.
    with server.capture_signals(), closing(store), ExitStack() as afterwards:
        afterwards.callback(kill_children)
        server.capture_signals = nullcontext  # type: ignore[method-assign,assignment]
        async with asyncio.TaskGroup() as tasks:
            background = [tasks.create_task(service.run(plays_demo)), tasks.create_task(announce())]
            await server.serve([listener])
            for task in background:
                task.cancel()


def _store(settings: Settings) -> Store:
    path = settings.data_dir / DATABASE_FILE
    try:
        return Store(path, settings.embedder)
    except DatabaseError as error:
        raise SetupError(f"{path} cannot be used: {error.orig}.") from None
    except sqlite3.Error as error:
        raise SetupError(f"{path} cannot be used: {error}.") from None
    except CommandError:
        raise SetupError(f"{path} was written by a newer Seesay.") from None


def allow_many_sockets() -> None:
    """A shell's usual 1,024 files would run out before `max_subscribers`."""
    with suppress(ValueError):  # macOS takes no unlimited number
        resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)


def listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise SetupError(f"Cannot listen on {host}, port {port}: {error.strerror}") from None
    # Connections inherit it. Without it, each answer's last bytes wait 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if hasattr(socket, "TCP_USER_TIMEOUT"):  # a peer that takes nothing would hold its place and its buffers for ever
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, round(1000 * UNREAD_S))
    return listener


def _address(listener: socket.socket) -> str:
    host, port, *_ = listener.getsockname()
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def _first(failure: Any) -> BaseException:
    return _first(failure.exceptions[0]) if isinstance(failure, BaseExceptionGroup) else failure

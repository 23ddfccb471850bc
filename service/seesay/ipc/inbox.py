"""The socket on which child processes report, in a folder of its own."""

import asyncio
import pickle
import tempfile
from collections.abc import Callable

import zmq
import zmq.asyncio

from seesay.ipc.links import Links
from seesay_models.events import Session

Listener = Callable[[Session | None, object], None]

# More than this in a row would keep everything else waiting.
MOST_AT_ONCE = 64


class Inbox:
    def __init__(self, lanes: int = 1) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="seesay-")
        self.links, self._context = Links(self._folder.name, lanes), zmq.asyncio.Context()
        self._reports = self.socket("reports", zmq.PULL)

    def socket(self, name: str, kind: int, most_unsent: int = 1000) -> zmq.asyncio.Socket:
        socket = self._context.socket(kind)
        socket.sndhwm = most_unsent
        socket.bind(self.links.address(name))
        return socket

    async def run(self, listener: Listener) -> None:
        """Until it is cancelled, which closes its sockets."""
        waiting: zmq.Socket = zmq.Socket.shadow(self._reports.underlying)  # it is read without a future for each
        try:
            while True:
                await self._reports.poll()
                for _ in range(MOST_AT_ONCE):
                    try:
                        data = waiting.recv(zmq.NOBLOCK)
                    except zmq.Again:
                        break
                    listener(*pickle.loads(data))
                await asyncio.sleep(0)
        finally:
            self._context.destroy(linger=0)
            self._folder.cleanup()

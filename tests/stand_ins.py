"""A real gateway whose worker is played by the test."""

import asyncio
import itertools
import json
import threading
import zlib
from contextlib import closing, contextmanager, suppress
from unittest.mock import patch

import httpx
import numpy as np
from tenacity import retry, retry_if_result, stop_after_delay, wait_fixed

from benchmarks.rig.loopback import HOST
from benchmarks.rig.running import TOKEN
from seesay.app.server import Server, listen
from seesay.app.service import Service
from seesay.ipc.links import Embed, Embedded, WorkerReady
from seesay.settings import Settings
from seesay.store.store import Store
from seesay.streams.stream import LiveStream
from seesay.workers.local import LocalWorker
from seesay_models.events import Analysed, Captioned, Close, Closed, Ended, Heard, Progress, Session, Started, Word
from seesay_models.picture import WHOLE_PICTURE
from seesay_models.records import Facts, FrameRecord
from seesay_models.text.phrases import phrase_of

JPEG = b"\xff\xd8 key frame"
LOGIT_SCALE = 112


@retry(retry=retry_if_result(lambda found: not found), stop=stop_after_delay(40), wait=wait_fixed(0.05))
def eventually(condition):
    return condition()


def vector_of(phrase):
    vector = np.random.default_rng(zlib.crc32(phrase.encode())).standard_normal(768).astype(np.float32)
    return vector / np.linalg.norm(vector)


def analysed(number, t_s, text, jpeg=JPEG):
    """What a worker sends before that caption."""
    return Analysed(
        number, FrameRecord(t_s, vector_of("a room"), 100.0, {phrase_of(text): 0.9}, text, 0.9, jpeg, Facts())
    )


def heard(text, start_s=0.0, *, ends=True, language="en"):
    """Each word takes half a second."""
    words = (Word(start_s + at / 2, start_s + at / 2 + 0.4, f" {word}") for at, word in enumerate(text.split()))
    return Heard(tuple(words), language, ends)


def reply(content, finish_reason="stop", **others):
    """As a larger model's server gives it."""
    choice = {"message": {"content": content, **others}, "finish_reason": finish_reason}
    return 200, json.dumps({"choices": [choice]}).encode()


class _Worker(LocalWorker):
    async def run(self, listener):
        self.listener, self.orders = listener, []
        listener(None, WorkerReady(["a stand-in"]))
        await self._inbox.run(listener)

    async def send(self, order):
        self.orders.append(order)
        if isinstance(order, Close):
            self.listener(order.session, Closed())
        elif isinstance(order, Embed):
            self.listener(None, Embedded(order.number, LOGIT_SCALE * vector_of(order.phrase)))


class Gateway:
    def __init__(self, service, loop, port):
        self.service, self._loop, self.url = service, loop, f"http://{HOST}:{port}"
        self.api, self._numbers = self.api_with(TOKEN), itertools.count()

    def api_with(self, token):
        return httpx.Client(base_url=f"{self.url}/v1/", headers={"Authorization": f"Bearer {token}"}, timeout=30)

    def token(self, role, *streams):
        return self.api.post("tokens", json={"name": role, "role": role, "streams": streams}).json()["token"]

    def run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(30)

    def report(self, stream, *reports):
        async def receive():
            hub, workers = self.service.hub, self.service.workers
            live = hub.streams.setdefault(stream, LiveStream(Session(stream), hub._readers, None, hub.zones))
            # Or the hub's next tick would move the stream to a worker, and end its open events.
            await workers.ready.wait()
            live.worker = live.worker or workers.working[0]
            for report in reports:
                live.receive(report)
            await self.service.feed.flush()

        self.run(receive())

    def event(self, stream, text, shows="a room", topic="person walking", start_s=0.0, claims=None, facts=None):
        """Returns it as history has it. Its picture is one that the phrase `shows` fits perfectly."""
        number = next(self._numbers)
        claims, facts = claims or {phrase_of(text): 0.9}, facts or Facts()
        self.report(
            stream,
            Progress(1, 0, False),
            Started(number, start_s, WHOLE_PICTURE, None, b"first picture"),
            Analysed(number, FrameRecord(start_s, vector_of(shows), 100.0, claims, text, 0.9, JPEG, facts)),
            Captioned(number, start_s, text, 0.9, topic, facts),
            Ended(number, start_s, start_s + 1, WHOLE_PICTURE, text, 0.9, topic, facts),
        )
        return self.get("events", stream=stream, limit=1)["events"][0]

    def unexamined_event(self, stream, start_s=0.0):
        """As an overloaded worker reports it."""
        number = next(self._numbers)
        self.report(
            stream,
            Started(number, start_s, WHOLE_PICTURE, None, JPEG),
            Ended(number, start_s, start_s + 1, WHOLE_PICTURE, "", 0.0, examined=False),
        )
        return self.get("events", stream=stream, limit=1)["events"][0]

    def get(self, path, **query):
        return self.api.get(path, params=query).raise_for_status().json()


@contextmanager
def gateway(folder, **settings):
    async def serve():
        running = asyncio.create_task(service.run())
        await server.serve([listener])
        running.cancel()
        with suppress(asyncio.CancelledError):
            await running

    with (
        closing(Store(folder / "seesay.db")) as store,
        listen(HOST, 0) as listener,
        closing(asyncio.new_event_loop()) as loop,
        patch("seesay.workers.pool.LocalWorker", _Worker),
    ):
        service = Service(Settings(data_dir=folder, **settings), store, TOKEN)
        server = Server(service)
        thread = threading.Thread(target=loop.run_until_complete, args=[serve()], daemon=True)
        thread.start()
        try:
            eventually(lambda: server.started)
            yield Gateway(service, loop, listener.getsockname()[1])
        finally:
            server.should_exit = True
            thread.join(60)

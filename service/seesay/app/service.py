"""The gateway's parts, put together."""

import asyncio
from collections import Counter
from functools import partial

from seesay.alerts.alerter import Alerter
from seesay.alerts.opinions import SecondOpinions
from seesay.broadcast.broadcast import Broadcasts
from seesay.clips.queue import ClipQueue
from seesay.history.retention import Retention
from seesay.history.search import load_index
from seesay.history.teaching import Teaching
from seesay.ingest.processes import play_video
from seesay.outputs.metrics import Metrics
from seesay.outputs.mqtt import Mqtt
from seesay.outputs.webhooks import Webhooks
from seesay.rewriter.live import LiveRewriter
from seesay.routes.access.tokens import Access
from seesay.settings import Settings
from seesay.store.outbox import MQTT
from seesay.store.store import Store
from seesay.streams.cameras import Cameras
from seesay.streams.feed import Feed
from seesay.streams.hub import Hub
from seesay.streams.pulling import beside_worker
from seesay.streams.readers import Readers
from seesay.workers.pool import Pool
from seesay_models.verifier import use_weights

DEMO_STREAM = "demo"


class Service:
    def __init__(self, settings: Settings, store: Store, admin_token: str) -> None:
        use_weights(settings.verifier_weights)
        self.settings, self.store = settings, store
        self.access = Access(admin_token, settings.allowed_origins, store)
        self.feed, self.metrics = Feed(store.log), Metrics()
        self.workers = Pool(settings)
        self.teaching = Teaching(store, self.feed)
        self.alerter = Alerter(store, self.feed, self.workers.embed)
        self.rewriter = None
        if settings.rewriter_url:
            self.rewriter = LiveRewriter(
                settings, self._context_of, self.teaching.reword, self.alerter.hear_larger_model
            )
            self.alerter.opinions = SecondOpinions(self.rewriter.denies_of)
        readers = Readers(self.feed, self.teaching, self.alerter, self.metrics, self.rewriter)
        self.hub = Hub(store, self.workers, readers, settings.max_streams)
        self.broadcasts = Broadcasts(self.hub, settings.blocked_words)
        self.cameras = Cameras(settings, store, self.hub, self.broadcasts)
        self.access.follow_config(self.cameras.in_config, self.cameras.left_config)
        self.clips = ClipQueue(settings, store.jobs, self.rewriter)
        self.webhooks = Webhooks(store, self.feed)
        self.mqtt = Mqtt(settings, store, self.feed) if settings.mqtt_url else None
        store.outbox.set_mqtt(self.mqtt is not None)
        self.retention = Retention(settings.keep_events_days, settings.history_bytes)
        self.is_indexed = asyncio.Event()
        self.seats_taken: Counter[str] = Counter()
        self.metrics.follow_queue("feed", self.feed.count_pending)
        self.metrics.follow_queue("clips", store.jobs.count_unfinished)
        self.metrics.follow_queue("webhooks", lambda: sum(n for to, n in store.outbox.waiting().items() if to != MQTT))
        if self.mqtt:
            self.metrics.follow_queue("mqtt", lambda: store.outbox.waiting().get(MQTT, 0))
        if self.rewriter:
            self.metrics.follow_queue("rewriter", self.rewriter.server.turns.count_waiting)

    async def run(self, plays_demo: bool = False) -> None:
        """Runs until cancelled. Raises SetupError, in a group, if the models cannot be loaded."""
        async with asyncio.TaskGroup() as tasks:
            for output in (self.webhooks, self.mqtt, self.rewriter):
                if output:
                    tasks.create_task(output.run())
            tasks.create_task(self.feed.run())
            tasks.create_task(self.hub.run(self._make_uploads_give_way))
            tasks.create_task(self._keep_history())
            tasks.create_task(self.clips.run(self.workers.ready))
            tasks.create_task(self.clips.screen())
            tasks.create_task(self.clips.expire_originals())
            self.cameras.start()
            await self.workers.ready.wait()
            if plays_demo and DEMO_STREAM not in self.hub.pulled:
                tasks.create_task(self.hub.pull(DEMO_STREAM, partial(beside_worker, self.hub, play_video, None)))
            await self.alerter.embed_anew()

    async def stop_streams(self) -> None:
        self.feed.is_stopping = True
        if self.alerter.opinions:
            self.alerter.opinions.stop_waiting()
            await self.feed.flush()
        await self.hub.stop_streams()
        await self.cameras.stop()
        self.feed.end_subscriptions()

    def _context_of(self, stream: str) -> str:
        return self.cameras.contexts.get(stream, "")

    async def _keep_history(self) -> None:
        await load_index(self.store.moments)
        self.is_indexed.set()
        await self.retention.run(self.store.history)

    def _make_uploads_give_way(self) -> None:
        states = (stream.health.status.state for stream in self.hub.streams.values())
        self.clips.streams_are_behind.value = "behind" in states

"""The gateway's parts, put together."""

import asyncio
from collections import Counter
from datetime import timedelta
from functools import partial

from seesay.alerts.alerter import Alerter
from seesay.alerts.opinions import SecondOpinions
from seesay.alerts.watch import Watch
from seesay.broadcast.broadcast import Broadcasts
from seesay.clips.queue import ClipQueue
from seesay.history.activity import Arrivals
from seesay.history.retention import Retention
from seesay.history.search import load_index
from seesay.history.teaching import Teaching
from seesay.ingest.processes import play_video
from seesay.outputs.metrics import Metrics
from seesay.outputs.mqtt import Mqtt
from seesay.outputs.notifiers import Notifiers
from seesay.outputs.webhooks import Webhooks
from seesay.replay.recorder import Recorder
from seesay.rewriter.live import LiveRewriter
from seesay.routes.access.tokens import Access
from seesay.settings import Settings
from seesay.store.data_folder import VIDEOS_FOLDER
from seesay.store.outbox import MQTT
from seesay.store.store import Store
from seesay.store.videos import Videos
from seesay.streams.cameras import Cameras
from seesay.streams.feed import Feed
from seesay.streams.hub import Hub
from seesay.streams.pulling import beside_worker
from seesay.streams.readers import Readers
from seesay.streams.utterances import ending, extend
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
        keep_video = timedelta(days=settings.keep_video_days)
        self.videos = Videos(settings.data_dir / VIDEOS_FOLDER, store.database, keep_video, settings.video_bytes)
        self.recorder, self.arrivals = Recorder(self.videos, self.feed), Arrivals(store)
        recorder = self.recorder if settings.keeps_video else None
        readers = Readers(self.feed, self.teaching, self.alerter, self.metrics, self.rewriter, recorder, self.arrivals)
        self.hub = Hub(store, self.workers, readers, settings.max_streams)
        self.watch = Watch(self.hub, self.alerter.raise_alert)
        self.broadcasts = Broadcasts(self.hub, settings.blocked_words)
        self.cameras = Cameras(settings, store, self.hub, self.broadcasts)
        self.access.follow_config(self.cameras.in_config, self.cameras.left_config)
        self.clips = ClipQueue(settings, store.jobs, self.videos, self.rewriter)
        self.webhooks = Webhooks(store, self.feed)
        self.notifiers = Notifiers(store, self.feed, (settings.public_url or "").rstrip("/"))
        self.mqtt = Mqtt(settings, store, self.feed) if settings.mqtt_url else None
        store.outbox.set_mqtt(self.mqtt is not None)
        self.retention = Retention(
            settings.keep_events_days, settings.history_bytes, settings.keep_video_days, settings.video_bytes
        )
        self.is_indexed = asyncio.Event()
        self.seats_taken: Counter[str] = Counter()
        self.metrics.follow_queue("feed", self.feed.count_pending)
        self.metrics.follow_queue("clips", store.jobs.count_unfinished)
        self.metrics.follow_queue("webhooks", self.webhooks.count_waiting)
        self.metrics.follow_queue("notifiers", self.notifiers.count_waiting)
        self.metrics.follow_queue("videos", self.recorder.count_waiting)
        if self.mqtt:
            self.metrics.follow_queue("mqtt", lambda: store.outbox.waiting().get(MQTT, 0))
        if self.rewriter:
            self.metrics.follow_queue("rewriter", self.rewriter.server.turns.count_waiting)

    async def run(self, plays_demo: bool = False) -> None:
        """Runs until cancelled. Raises SetupError, in a group, if the models cannot be loaded."""
        for cut_off in self.store.transcripts.unended():
            self.feed.publish(extend(cut_off, ending(cut_off), self.feed.next_seq()))
        async with asyncio.TaskGroup() as tasks:
            for output in (self.webhooks, self.notifiers, self.mqtt, self.rewriter, self.recorder, self.arrivals):
                if output:
                    tasks.create_task(output.run())
            tasks.create_task(self.feed.run())
            tasks.create_task(self.hub.run(self._tick))
            tasks.create_task(self._keep_history())
            tasks.create_task(self.clips.run(self.workers))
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
        await asyncio.gather(self.arrivals.write(), self.recorder.finish())

    def _context_of(self, stream: str) -> str:
        return self.cameras.contexts.get(stream, "")

    async def _keep_history(self) -> None:
        await load_index(self.store.moments)
        self.is_indexed.set()
        await self.retention.run(self.store, self.videos)

    def _tick(self) -> None:
        # A camera is not offline because Seesay is starting or stopping.
        is_watching = self.workers.ready.is_set() and not self.feed.is_stopping
        self.watch.check(self.alerter.watched_rules if is_watching else ())
        states = (stream.health.status.state for stream in self.hub.streams.values())
        (self.clips.streams_keep_up.clear if "behind" in states else self.clips.streams_keep_up.set)()

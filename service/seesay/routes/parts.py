"""The parts of a running service that the routes answer from."""

import asyncio
from collections import Counter
from typing import Protocol

from seesay.alerts.alerter import Alerter
from seesay.broadcast.broadcast import Broadcasts
from seesay.clips.queue import ClipQueue
from seesay.history.retention import Retention
from seesay.history.teaching import Teaching
from seesay.outputs.metrics import Metrics
from seesay.outputs.mqtt import Mqtt
from seesay.outputs.notifiers import Notifiers
from seesay.outputs.webhooks import Webhooks
from seesay.replay.recorder import Recorder
from seesay.rewriter.live import LiveRewriter
from seesay.routes.access.tokens import Access
from seesay.settings import Settings
from seesay.store.store import Store
from seesay.store.videos import Videos
from seesay.streams.cameras import Cameras
from seesay.streams.feed import Feed
from seesay.streams.hub import Hub
from seesay.workers.pool import Pool


class Parts(Protocol):
    settings: Settings
    store: Store
    access: Access
    feed: Feed
    workers: Pool
    hub: Hub
    cameras: Cameras
    broadcasts: Broadcasts
    alerter: Alerter
    teaching: Teaching
    retention: Retention
    clips: ClipQueue
    metrics: Metrics
    webhooks: Webhooks
    notifiers: Notifiers
    videos: Videos
    recorder: Recorder
    mqtt: Mqtt | None
    rewriter: LiveRewriter | None
    is_indexed: asyncio.Event
    seats_taken: Counter[str]

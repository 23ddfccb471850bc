"""Prometheus metrics."""

from collections.abc import Callable, Collection, Iterator
from typing import Any

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    Metric,
    ProcessCollector,
    disable_created_metrics,
    generate_latest,
)

from seesay.ipc.links import Laps
from seesay_client.messages import Status
from seesay_models.events import Progress

STAGE_BUCKETS_S = (0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2, 5)
AGE_BUCKETS_S = (0.1, 0.25, 0.5, 0.75, 1, 1.5, 2, 3, 5, 10)
FIRST_CAPTION_BUCKETS_S = (0.25, 0.5, 0.75, 1, 1.5, 2, 3, 5, 10, 15, 30, 60)


class Metrics:
    def __init__(self) -> None:
        self._registry = registry = CollectorRegistry()
        disable_created_metrics()
        ProcessCollector(registry=registry)
        by_stream: dict[str, Any] = {"labelnames": ["stream"], "namespace": "seesay", "registry": registry}
        self._frames = Counter("frames_analysed", "Frames analysed.", **by_stream)
        self._dropped = Counter("frames_dropped", "Frames dropped for lack of time.", **by_stream)
        self._waiting = Gauge("decode_points_waiting", "Decode points that are due.", **by_stream)
        self._up = Gauge("stream_up", "1 while a stream is live or behind.", **by_stream)
        self._age = Histogram("caption_age_seconds", "From a frame to its caption.", buckets=AGE_BUCKETS_S, **by_stream)
        self._first_caption = Histogram(
            "first_caption_seconds", "From a change to its first caption.", buckets=FIRST_CAPTION_BUCKETS_S, **by_stream
        )
        self._unexamined = Counter("events_unexamined", "Events that ended with no caption.", **by_stream)
        self._with_unexamined: set[str] = set()
        self._stages = Histogram(
            "seesay_stage_seconds", "One run of a stage.", ["stage"], registry=registry, buckets=STAGE_BUCKETS_S
        )
        self._queues = Gauge("seesay_queue_depth", "What is waiting.", ["queue"], registry=registry)
        self._entries: dict[object, int] = {}
        fullest = Gauge("seesay_memory_entries", "In the fullest worker's memory bank.", registry=registry)
        fullest.set_function(lambda: max(list(self._entries.values()), default=0))

    def follow_queue(self, name: str, depth: Callable[[], float]) -> None:
        self._queues.labels(name).set_function(depth)

    def note_progress(self, stream: str, progress: Progress) -> None:
        self._frames.labels(stream).inc(progress.analysed)
        self._dropped.labels(stream).inc(progress.dropped)
        self._waiting.labels(stream).set(progress.waiting)
        self._unexamined.labels(stream)  # Prometheus sees no increase in a series that begins at 1

    def note_status(self, status: Status) -> None:
        self._up.labels(status.stream).set(status.state in ("live", "behind"))

    def note_caption(self, stream: str, age_s: float) -> None:
        self._age.labels(stream).observe(max(0, age_s))

    def note_first_caption(self, stream: str, late_s: float) -> None:
        self._first_caption.labels(stream).observe(max(0, late_s))

    def note_unexamined(self, stream: str) -> None:
        self._with_unexamined.add(stream)
        self._unexamined.labels(stream).inc()

    def note_laps(self, worker: object, report: Laps) -> None:
        self._entries[worker] = report.memory_entries
        for stage, took_s in report.laps:
            self._stages.labels(stage).observe(took_s)

    def forget(self, stream: str) -> None:
        for metric in (self._frames, self._dropped, self._waiting, self._up, self._age, self._first_caption):
            metric.remove(stream)
        # Or those that end as their stream closes would never be scraped.
        if stream not in self._with_unexamined:
            self._unexamined.remove(stream)

    def text(self, streams: Collection[str]) -> bytes:
        """Of the named streams, or of all if none is named."""
        return generate_latest(_Within(self._registry, streams) if streams else self._registry)


class _Within:
    def __init__(self, registry: CollectorRegistry, streams: Collection[str]) -> None:
        self._registry, self._shown = registry, {None, *streams}

    def collect(self) -> Iterator[Metric]:
        for metric in self._registry.collect():
            metric.samples = [sample for sample in metric.samples if sample.labels.get("stream") in self._shown]
            yield metric

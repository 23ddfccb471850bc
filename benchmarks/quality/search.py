"""Scores search on the msrvtt clips, and times it with a million events stored."""

import asyncio
import tempfile
import time
import uuid
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
from sqlalchemy import insert

from benchmarks.quality.summaries import HALVES, captioned
from benchmarks.rig.cache import Answers, RememberingModels
from benchmarks.rig.footage import frames_of, items_of, machine, parser_with_data
from benchmarks.rig.running import running_service
from seesay.alerts.alerter import Alerter
from seesay.clips.recorded import seen_in
from seesay.history.search import search
from seesay.history.teaching import Teaching
from seesay.outputs.metrics import Metrics
from seesay.store.moments import tokens_of
from seesay.store.scope import Scope
from seesay.store.store import Store
from seesay.store.tables import Event, Job, Moment, Stream
from seesay.streams.feed import Feed
from seesay.streams.readers import Readers
from seesay.streams.stream import LiveStream
from seesay_models.events import Output, Session
from seesay_models.live.unpaced import caption_unpaced
from seesay_models.memory.seed import SHIPPED_VECTORS, seed_entries
from seesay_models.models import Models
from seesay_models.options import ModelOptions
from seesay_models.picture import WHOLE_PICTURE, Picture
from seesay_models.text.phrases import sentence_of
from seesay_models.text.words import as_phrase

TOP, CAMERAS, DAYS, BATCH, REPEATS = 5, 16, 30, 20_000, 40
# Surveillance captions are mostly the same few, which is the hard case for a search by words.
USUAL_SHARE, USUAL_ENTRIES = 0.7, 60
QUERIES = ("a person", "a person walking", "someone carrying a box", "a dog in the garden", "a giraffe walking")


async def _as_stream(store: Store, name: str, outputs: list[Output]) -> None:
    feed = Feed(store.log)
    stream = LiveStream(
        Session(name), Readers(feed, Teaching(store, feed), Alerter(store, feed, None), Metrics()), None
    )
    running = asyncio.create_task(feed.run())
    for output in outputs:
        stream.receive(output)
    await feed.flush()
    running.cancel()


def recall(items: list[dict], models: Models, store: Store, live: int, references: int) -> None:
    """The last `live` clips come in through the live pipeline, and the others as uploads."""
    uploaded = len(items) - live
    for item in items[:uploaded]:
        name = item["id"]
        store.jobs.add(Job(id=name, source=name, length="short", sha256="", created_time=datetime.now(UTC)))
        store.jobs.finish(name, "done", seen=seen_in(captioned(item["video"], models)))
    for item in items[uploaded:]:
        outputs = caption_unpaced(models, (Picture(*frame) for frame in frames_of(item["video"])), records=True)
        asyncio.run(_as_stream(store, item["id"], outputs))

    def is_found(item: dict, query: str) -> bool:
        found = search(store.moments, query, models.embedder.phrase(as_phrase(query)), Scope(), "all", slice(TOP))
        return item["id"] in [event.stream or event.clip_id for event in found]

    shares = np.array([np.mean([is_found(item, query) for query in item["captions"][-references:]]) for item in items])
    for name, part in {"all": slice(None), "live": slice(uploaded, None)}.items():
        if len(own := shares[part]):
            print(f"In the top {TOP}, {name} ({len(own)} clips): {own.mean():.1%} ± {own.std() / len(own) ** 0.5:.1%}")


def _fill(store: Store, count: int, now: datetime) -> None:
    """Straight into the tables, with the seed bank's sentences and their vectors, blurred. There are no pictures."""
    random, entries, vectors = np.random.default_rng(0), seed_entries(), np.load(SHIPPED_VECTORS)["vectors"]
    texts, region = [sentence_of(entry.phrase) for entry in entries], WHOLE_PICTURE._asdict()
    for first in range(0, count, BATCH):
        kinds = random.integers(np.where(random.random(BATCH) < USUAL_SHARE, USUAL_ENTRIES, len(entries)))
        blurred = vectors[kinds] + 0.01 * random.standard_normal((BATCH, vectors.shape[1]), np.float32)
        events, moments = [], []
        for number, kind, vector in zip(range(first + 1, count + 1), kinds, blurred, strict=False):
            start, stream = now - timedelta(days=(DAYS - 1) * (1 - number / count)), f"camera-{number % CAMERAS}"
            both = {
                "event_id": uuid.uuid4().hex,
                "stream": stream,
                "start_time": start,
                "end_time": start + timedelta(seconds=5),
            }
            seqs = {"start_seq": 2 * number - 1, "end_seq": 2 * number, "start_s": 0, "latest_s": 5}
            events.append(
                both | seqs | {"start_region": region, "region": region, "text": texts[kind], "confidence": 1}
            )
            moments.append(
                both
                | {
                    "words": tokens_of(texts[kind], stream),
                    "embedder": store.embedder,
                    "best_logit": 0,
                    "vector": vector,
                }
            )
        with store.database.writing() as session:
            session.execute(insert(Event.__table__), events)
            session.execute(insert(Moment.__table__), moments)
    store.put(Stream(name="camera-0", last_s=0, last_seq=2 * count))


def speed(folder: Path, count: int) -> None:
    now = datetime.now(UTC)
    (folder / "data").mkdir()
    with closing(Store(folder / "data/seesay.db")) as store:
        _fill(store, count, now)
    night = {
        "since": (now - timedelta(days=DAYS - 2)).isoformat(),
        "until": (now - timedelta(days=DAYS - 2.5)).isoformat(),
    }
    scopes = {
        "All": {},
        "One camera": {"stream": "camera-3"},
        "Eight cameras": {"stream": [f"camera-{number}" for number in range(8)]},
        "Twelve hours, four weeks ago": night,
        "Eight cameras then": night | {"stream": [f"camera-{number}" for number in range(8)]},
        "A period with no event": {"since": (now + timedelta(days=1)).isoformat()},
    }
    started = time.monotonic()
    with running_service(folder) as service, service.api() as api:

        def took_ms(path: str, **query: object) -> float:
            return api.get(path, params=query, timeout=300).raise_for_status().elapsed.total_seconds() * 1000

        for query in QUERIES:
            took_ms("events", q=query)  # after this, the worker has its vector at hand
        print(
            f"{count:,} events. Ready in {service.ready_s:.0f} s, and to search in {time.monotonic() - started:.0f} s"
        )
        print("| Scope | A page of history, p95 | Search, p95 |")
        for name, scope in scopes.items():
            pages = [took_ms("events", **scope) for _ in range(REPEATS)]
            searches = [took_ms("events", q=QUERIES[turn % len(QUERIES)], **scope) for turn in range(REPEATS)]
            print(f"| {name} | {np.percentile(pages, 95):.0f} ms | {np.percentile(searches, 95):.0f} ms |", flush=True)
        fresh_ms = np.median([took_ms("events", q=f"a person with {bags} bags") for bags in range(9)])
        print(f"A search with a new query, median: {fresh_ms:.0f} ms")
        for path in ("digest", "events.csv"):
            print(f"Twelve hours' {path}: {took_ms(path, **night):.0f} ms")
        print(f"The gateway's memory: {service.processes()[0].memory_info().rss / 1e9:.2f} GB")


def main() -> None:
    parser = parser_with_data(__doc__)
    parser.add_argument("--parts", nargs="+", choices=["recall", "speed"], default=["recall", "speed"])
    parser.add_argument("--clips", type=int, help="only this many, from the start of the test half")
    parser.add_argument("--live", type=int, default=0, help="how many clips come in as streams, not as uploads")
    parser.add_argument("--references", type=int, default=5, help="how many of each clip's captions are queries")
    parser.add_argument("--events", type=int, default=1_000_000)
    parser.add_argument("--output", type=Path, default=Path("benchmark-results"), help="for the cache")
    arguments = parser.parse_args()
    print(machine())
    with tempfile.TemporaryDirectory() as folder:
        if "recall" in arguments.parts:
            models = RememberingModels(Models(ModelOptions()), Answers(arguments.output / "cache")).models
            with closing(Store(Path(folder) / "recall.db")) as store:
                items = items_of(arguments.data, "msrvtt")
                items = items[HALVES["test"]][: arguments.clips] if arguments.clips else items
                recall(items, models, store, arguments.live, arguments.references)
        if "speed" in arguments.parts:
            speed(Path(folder), arguments.events)


if __name__ == "__main__":
    main()

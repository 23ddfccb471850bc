"""Workers as Ray actors. Each runs a local worker on its node, and Ray places and restarts it."""

import asyncio
import logging
import os
import pickle
import uuid
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any

import ray
from ray.exceptions import ActorDiedError, RayError

from seesay.errors import SetupError
from seesay.ipc.clips import ClipProcess, LocalClipProcess, Target
from seesay.ipc.inbox import Listener
from seesay.ipc.links import Order, Pull, WorkerFailed, WorkerLost
from seesay.ipc.waiting import is_set_within
from seesay.settings import Settings
from seesay.workers.local import Ingest, LocalWorker
from seesay.workers.remote_clips import HostedClipProcess, RemoteClipProcess
from seesay_client.proxy_routing import tidy_proxy_variables
from seesay_models.events import Session
from seesay_models.options import ModelOptions, default_lanes

CPUS_A_WORKER = 2
SURVEY_S = 5
# An actor answers at least every second. Ray itself takes a minute to give up a node that has lost power.
HEARTBEAT_S, SILENT_S = 1, 10
SEND_WAIT_S = 2
MOST_CALLS = 10_000


class Actor:
    def __init__(self, options: dict[str, Any], workers_a_gpu: int) -> None:
        tidy_proxy_variables()
        if own_folder := os.environ.get("SEESAY_MODELS_DIR"):
            options = options | {"models_dir": own_folder}
        self._options = ModelOptions(**options)
        self._lanes = default_lanes(workers_a_gpu) if self._options.device == "cuda" else 1
        self._worker: LocalWorker | None = None
        self._reports: list[tuple[Session | None, object]] = []
        self._has_reports = asyncio.Event()
        self._clips: dict[str, HostedClipProcess] = {}

    async def reports(self) -> bytes:
        """Pickled, or Ray would keep a whole batch in its store for as long as one vector of it is in use."""
        if self._worker is None:
            self._worker = LocalWorker(self._options, self._lanes)
            self._running = asyncio.create_task(self._worker.run(self._note))
            self._running.add_done_callback(lambda _: os._exit(1))
        await is_set_within(self._has_reports, HEARTBEAT_S)
        self._has_reports.clear()
        reports, self._reports = self._reports, []
        return pickle.dumps(reports)

    async def send(self, order: Order) -> None:
        if self._worker:
            await self._worker.send(order)

    async def pull(self, ingest: Ingest, pull: Pull) -> int | None:
        return await self._worker.pull(ingest, pull) if self._worker else None

    async def start_clips(self, key: str, target: Target) -> None:
        self._clips[key] = HostedClipProcess(LocalClipProcess(target, self._options))

    async def call_clips(self, key: str, method: str, *arguments: object) -> object:
        return await getattr(self._clips[key], method)(*arguments)

    async def close_clips(self, key: str) -> None:
        if process := self._clips.pop(key, None):
            await process.aclose()

    def _note(self, session: Session | None, report: object) -> None:
        self._reports.append((session, report))
        self._has_reports.set()


class RayWorker:
    """The gateway's end."""

    def __init__(self, options: dict[str, Any], workers_a_gpu: int, **resources: float) -> None:
        kind: Any = ray.remote(Actor)
        self._actor = kind.options(
            max_restarts=-1, max_concurrency=MOST_CALLS, scheduling_strategy="SPREAD", **resources
        ).remote(options, workers_a_gpu)

    async def run(self, listener: Listener) -> None:
        patience_s = None  # it may wait for a node for as long as it likes
        while True:
            try:
                async with asyncio.timeout(patience_s):
                    reports = pickle.loads(await self._actor.reports.remote())
            except ActorDiedError as error:
                if error.actor_init_failed:
                    return listener(None, WorkerFailed(f"A Ray node cannot run Seesay: {error}"))
            except TimeoutError:
                ray.kill(self._actor, no_restart=False)
            except RayError:
                pass
            else:
                patience_s = SILENT_S
                for session, report in reports:
                    listener(session, report)
                continue
            if patience_s:
                listener(None, WorkerLost())
            patience_s = None
            await asyncio.sleep(HEARTBEAT_S)

    async def send(self, order: Order) -> None:
        with suppress(RayError, TimeoutError):
            async with asyncio.timeout(SEND_WAIT_S):
                await self._actor.send.remote(order)

    async def pull(self, ingest: Ingest, pull: Pull) -> int | None:
        pulling = self._actor.pull.remote(ingest, pull)
        try:
            return await pulling
        except RayError:
            return None
        finally:
            ray.cancel(pulling)

    async def start_clips(self, target: Target) -> ClipProcess:
        """Waits until Ray has placed the actor."""
        key = uuid.uuid4().hex
        while True:
            try:
                await self._actor.start_clips.remote(key, target)
            except ActorDiedError as error:
                raise ChildProcessError(f"a Ray node cannot run Seesay: {error}") from None
            except RayError:  # it is being restarted
                await asyncio.sleep(HEARTBEAT_S)
            else:
                return RemoteClipProcess(self._actor, key)


async def ray_workers(settings: Settings) -> AsyncIterator[list[RayWorker]]:
    """Those that the cluster has room for, and more as it grows. Where it has GPUs, only they are used."""
    try:
        await asyncio.to_thread(ray.init, settings.ray_address, logging_level=logging.WARNING)
    except Exception as error:
        raise SetupError(f"The Ray cluster at {settings.ray_address} cannot be joined: {error}") from None
    threads = settings.threads or CPUS_A_WORKER
    # What was not set is left to each node, whose models folder may be elsewhere.
    options = settings.model_dump(include=set(ModelOptions.model_fields), exclude_unset=True)
    options |= {"threads": threads, "briefs_server": bool(settings.rewriter_url)}
    started = {"cuda": 0, "cpu": 0}
    try:
        while True:
            nodes = [node["Resources"] for node in await asyncio.to_thread(ray.nodes) if node["Alive"]]
            gpus = 0 if settings.device == "cpu" else sum(int(node.get("GPU", 0)) for node in nodes)
            if gpus or settings.device == "cuda":
                device, room, resources = "cuda", gpus * settings.workers, {"num_gpus": _share_of_gpu(settings.workers)}
            else:
                device, resources = "cpu", {"num_cpus": threads}
                room = sum(int(node.get("CPU", 0) // threads) for node in nodes)
            own = options | {"device": device}
            yield [RayWorker(own, settings.workers, **resources) for _ in range(started[device], room)]
            started[device] = max(started[device], room)
            await asyncio.sleep(SURVEY_S)
    finally:
        ray.shutdown()


def _share_of_gpu(workers: int) -> float:
    """Ray counts in ten-thousandths."""
    return 10_000 // workers / 10_000

"""The worker process: the models and every stream's events. Its per-frame lanes are processes of its own."""

import os
import threading
from collections.abc import Callable
from functools import lru_cache, partial
from typing import TYPE_CHECKING

import zmq

from seesay.ingest.arrivals import arrivals_at
from seesay.ipc.links import Embedded, Laps, Links, WorkerFailed, WorkerReady
from seesay_models.errors import ModelError
from seesay_models.events import Session
from seesay_models.options import ModelOptions
from seesay_models.runtime.parent import follow_parent
from seesay_models.runtime.stopwatch import collect_laps

if TYPE_CHECKING:
    from seesay_models.live.hearing import Hearing
    from seesay_models.live.runner import LiveRunner
    from seesay_models.models import Models

LAPS_INTERVAL_MS = 1000
CACHED_PHRASES = 256


def run_worker(links: Links, options: ModelOptions) -> None:
    follow_parent()
    # Imported here, so that the gateway can name this function without loading torch.
    from seesay_models.live.hearing import Hearing
    from seesay_models.live.processes import lane_processes
    from seesay_models.live.runner import LiveRunner
    from seesay_models.models import Models

    context: zmq.Context = zmq.Context.instance()
    sending = threading.Lock()
    reports = context.socket(zmq.PUSH)
    reports.connect(links.address("reports"))

    def report(session: Session | None, content: object) -> None:
        with sending:
            reports.send_pyobj((session, content))

    try:
        models = Models(options)
    except ModelError as error:
        report(None, WorkerFailed(str(error)))
        context.destroy()  # waits until the report is sent
        return
    hearing = Hearing(models, report)
    runner = LiveRunner(models, hearing.pass_on)
    sources = [partial(arrivals_at, links.address(f"pictures-{lane}")) for lane in range(links.lanes)]
    # A lane's streams cannot go on without it, so its death is the worker's.
    with lane_processes(models.lane_spec, sources, links.address("lanes"), runner.receive, runner.stop, models.warm_up):
        collect_laps()  # the warm-up's
        threading.Thread(target=_answer, args=(links, models, runner, partial(report, None)), daemon=True).start()
        threading.Thread(target=_hear, args=(links, hearing, runner), daemon=True).start()
        report(None, WorkerReady(models.placements()))
        runner.run()


def _hear(links: Links, hearing: "Hearing", runner: "LiveRunner") -> None:
    sounds: zmq.Socket = zmq.Context.instance().socket(zmq.PULL)
    sounds.connect(links.address("sounds"))
    try:
        while True:
            hearing.receive(sounds.recv_pyobj())
    finally:
        runner.stop()


def _answer(links: Links, models: "Models", runner: "LiveRunner", report: Callable[[object], None]) -> None:
    """Beside the pipeline, so that a search does not wait for a caption."""
    models.hardware.limit_library_threads()
    phrases: zmq.Socket = zmq.Context.instance().socket(zmq.PULL)
    phrases.connect(links.address("phrases"))
    embed = lru_cache(CACHED_PHRASES)(lambda phrase: models.embedder.new_phrases([phrase])[0])
    try:
        while True:
            if phrases.poll(LAPS_INTERVAL_MS):
                asked = phrases.recv_pyobj()
                report(Embedded(asked.number, embed(asked.phrase)))
            if runner.is_stuck:  # as when a GPU hangs: a new process is the only way on
                os._exit(1)
            if laps := collect_laps():
                report(Laps(laps, len(models.bank)))
    finally:
        runner.stop()

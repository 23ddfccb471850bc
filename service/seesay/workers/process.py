"""The worker process: the models, and every stream's state."""

import os
import threading

import zmq

from seesay.ipc.links import (
    QUEUED_FRAMES,
    Close,
    DecodedPicture,
    Embedded,
    Laps,
    Links,
    WorkerFailed,
    WorkerReady,
    follow_parent,
)
from seesay_models.errors import ModelError
from seesay_models.events import Session
from seesay_models.options import ModelOptions
from seesay_models.stopwatch import collect_laps

LAPS_INTERVAL_MS = 1000


def run_worker(links: Links, options: ModelOptions) -> None:
    follow_parent()
    # Imported here, so that the gateway can name this function without loading torch.
    from seesay_models.live import LiveRunner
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
    models.warm_up()
    runner = LiveRunner(models, report)

    def receive() -> None:
        pictures = context.socket(zmq.PULL)
        pictures.rcvhwm = QUEUED_FRAMES
        pictures.bind(links.address("pictures"))
        report(None, WorkerReady(models.placements()))
        try:
            while True:
                match pictures.recv_pyobj():
                    case DecodedPicture(session, picture, dropped_before):
                        runner.push(session, picture, dropped_before)
                    case Close(session):
                        runner.close(session)
        finally:
            runner.stop()

    def answer() -> None:
        """Beside the decoder, so that a search does not wait for a caption."""
        models.hardware.limit_library_threads()
        phrases = context.socket(zmq.PULL)
        phrases.connect(links.address("phrases"))
        try:
            while True:
                if phrases.poll(LAPS_INTERVAL_MS):
                    asked = phrases.recv_pyobj()
                    report(None, Embedded(asked.number, models.embedder.phrase(asked.phrase)))
                if runner.is_stuck:  # as when a GPU hangs: a new process is the only way on
                    os._exit(1)
                if laps := collect_laps():
                    report(None, Laps(laps, len(models.bank)))
        finally:
            runner.stop()

    collect_laps()  # the warm-up's
    for listener in (receive, answer):
        threading.Thread(target=listener, daemon=True).start()
    runner.run()

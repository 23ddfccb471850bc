"""Lanes in processes of their own, so that they share no interpreter with the models, and can use many cores."""

import itertools
import multiprocessing
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from multiprocessing.connection import wait

import cv2
import zmq
from threadpoolctl import threadpool_limits

from seesay_models.boundaries.decode_points import DecodePoint
from seesay_models.boundaries.loading import LaneNetworks
from seesay_models.boundaries.networks import LaneSpec
from seesay_models.events import Close, DecodedPicture, Session
from seesay_models.live.lanes import LaneReport, Lanes
from seesay_models.runtime.parent import follow_parent
from seesay_models.runtime.stopwatch import add_laps, collect_laps

Source = Callable[[], Iterator[Sequence[DecodedPicture | Close]]]
"""Runs in a lane's process. It yields all that has come since it last did, and at least every second."""

QUEUED_REPORTS = 64
LAPS_INTERVAL_S = 1.0
POLL_MS = 200
# About 10 s. Polls are counted, and not seconds, so a machine that has slept loses no lane.
SILENT_POLLS = 50
# The thread that takes in reports would otherwise wait 5 ms for the interpreter at each.
SWITCH_INTERVAL_S = 0.0005


@contextmanager
def lane_processes(
    spec: LaneSpec,
    sources: Sequence[Source],
    address: str,
    receive: Callable[[Session, LaneReport], None],
    on_loss: Callable[[], None],
    meanwhile: Callable[[], object] = tuple,
) -> Iterator[None]:
    """One for each source, and all are ready on entry. `address` is one that only this user can reach."""
    sys.setswitchinterval(SWITCH_INTERVAL_S)
    context, is_over = multiprocessing.get_context("spawn"), threading.Event()
    processes = [context.Process(target=_run_lanes, args=(spec, *numbered, address)) for numbered in enumerate(sources)]
    reports: zmq.Socket = zmq.Context.instance().socket(zmq.PULL)
    reports.rcvhwm, reports.rcvtimeo = QUEUED_REPORTS, POLL_MS
    ready = threading.Semaphore(0)

    def listen() -> None:
        heard_at: dict[int, int] = {}
        try:
            for poll in itertools.count():
                is_silent = poll - min(heard_at.values(), default=poll) > SILENT_POLLS
                if is_over.is_set() or is_silent or wait([one.sentinel for one in processes], 0):
                    break
                for lane, session, report in _received(reports):
                    heard_at[lane] = poll
                    if session is not None:
                        receive(session, report)
                    elif report is None:
                        ready.release()
                    else:
                        add_laps(report)
        finally:
            ready.release(len(processes))
            if not is_over.is_set():
                on_loss()

    reports.bind(address)
    for process in processes:
        process.start()
    listener = threading.Thread(target=listen, daemon=True)
    listener.start()
    try:
        meanwhile()
        for _ in processes:
            ready.acquire()
        yield
    finally:
        is_over.set()
        listener.join()
        reports.close(linger=0)
        for process in processes:
            process.kill()
            process.join()


def _received(reports: zmq.Socket) -> Iterator[tuple]:
    """For a moment."""
    until = time.monotonic() + POLL_MS / 1000
    try:
        while time.monotonic() < until:
            yield reports.recv_pyobj()
    except zmq.Again:
        return


def _run_lanes(spec: LaneSpec, lane: int, source: Source, address: str) -> None:
    follow_parent()
    cv2.setNumThreads(1)
    threadpool_limits(1)
    reports: zmq.Socket = zmq.Context.instance().socket(zmq.PUSH)
    reports.sndhwm = QUEUED_REPORTS
    reports.connect(address)

    def report(session: Session, content: LaneReport) -> None:
        if isinstance(content, DecodePoint):
            _ = content.seen.jpeg  # made here, where there are cores for it
        reports.send_pyobj((lane, session, content))

    lanes, lapped_at = Lanes(LaneNetworks(spec), report), time.monotonic()
    reports.send_pyobj((lane, None, None))
    for arrivals in source():
        lanes.step(arrivals)
        if time.monotonic() - lapped_at >= LAPS_INTERVAL_S:
            lapped_at = time.monotonic()
            reports.send_pyobj((lane, None, collect_laps()))

"""The processes that read clips, apart from all else so that no file can crash or delay a stream or another file."""

import math
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from multiprocessing.connection import Connection
from typing import TYPE_CHECKING

import psutil

from seesay.ipc.clips import ClipOrder, Done, ModelsLoaded
from seesay_client.frames import InputError
from seesay_client.video import Video
from seesay_models.errors import ModelError
from seesay_models.options import ModelOptions
from seesay_models.runtime.parent import follow_parent

if TYPE_CHECKING:
    from seesay_models.models import Models

LOWEST_PRIORITY = 19
REPORT_INTERVAL_S = 0.25
# A clip leaves cores idle between its networks' runs, which other clips fill. They share the weights.
MOST_PROCESSES, PROCESS_BYTES = 4, 2 * 10**9


def screen_uploads(gateway: Connection) -> None:
    """Only opens each, which takes no model and no time."""
    follow_parent()
    for order in _orders(gateway):
        try:
            with _opened(order):
                gateway.send(Done(0.0, waits=False))
        except InputError as error:
            gateway.send(error)


def caption_uploads(gateway: Connection, options: ModelOptions) -> None:
    """Loads the models before it takes a job."""
    _take_only_idle_cores()
    follow_parent()
    models = _loaded(gateway, options)
    _caption_each(gateway, lambda: models)


def caption_files(parent: Connection, options: ModelOptions) -> None:
    """A file that cannot be opened fails before the models load."""
    follow_parent()
    try:
        _caption_each(parent, cache(partial(_loaded, parent, options)))
    except ModelError as error:
        parent.send(error)
    except Exception as error:
        parent.send(RuntimeError(f"{type(error).__name__}: {error}"))


def _loaded(parent: Connection, options: ModelOptions) -> "Models":
    # Imported here, so that the gateway can name these functions without loading torch.
    from seesay_models.models import Models

    try:
        models = Models(options)
    except ModelError:
        raise
    except Exception as error:  # or each file of a batch would be blamed in turn
        raise ModelError(f"The models cannot be loaded: {error!r}") from error
    room = 1 + psutil.virtual_memory().available // PROCESS_BYTES
    suitable = min(models.hardware.threads, MOST_PROCESSES, room) if models.hardware.device.type == "cpu" else 1
    parent.send(ModelsLoaded(models.placements(), options.clip_processes or suitable))
    return models


def _caption_each(parent: Connection, models: Callable[[], "Models"]) -> None:
    reported_at = -math.inf

    def report(share: float) -> None:
        nonlocal reported_at
        if time.monotonic() - reported_at >= REPORT_INTERVAL_S:
            parent.send(done := Done(share, waits=models().hardware.device.type != "cpu"))
            if done.waits:
                parent.recv()
            reported_at = time.monotonic()

    for order in _orders(parent):
        try:
            with _opened(order) as video:
                from seesay.clips.recorded import caption_as_live, caption_video

                caption = caption_as_live if order.is_live else caption_video
                parent.send(caption(models(), video, order.request, report))
        except InputError as error:
            parent.send(error)


def _orders(parent: Connection) -> Iterator[ClipOrder]:
    with suppress(EOFError, ConnectionError):  # it has died
        while True:
            yield parent.recv()


@contextmanager
def _opened(order: ClipOrder) -> Iterator[Video]:
    if order.is_own:
        with Video(str(order.path), order.source) as video:
            yield video
        return
    try:
        file = order.path.open("rb")
    except FileNotFoundError:
        raise InputError(f"{order.source} is gone from the data folder.") from None
    with file, Video(file, order.source) as video:
        yield video


def _take_only_idle_cores() -> None:
    """Threads that start later inherit it."""
    os.nice(LOWEST_PRIORITY)
    if hasattr(os, "sched_setscheduler"):
        with suppress(OSError):  # some sandboxes have no such policy
            os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))

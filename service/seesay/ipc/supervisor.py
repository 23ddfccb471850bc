"""Keeps a child process running."""

import asyncio
import logging
import multiprocessing
import threading
import time
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import suppress
from ctypes import c_uint

import psutil

from seesay.ipc.waiting import is_set_within

log = logging.getLogger(__name__)

RESTART_DELAY_S = 1.0
CHECK_S, SILENT_CHECKS = 1.0, 10
SPAWNING = multiprocessing.get_context("spawn")


class Child:
    """A process, watched from outside: one that is suspended, or hangs holding the GIL, cannot say so itself."""

    def __init__(self, target: Callable[..., None], *arguments: object) -> None:
        self._pulse = multiprocessing.RawValue(c_uint, 0)
        self.process = SPAWNING.Process(target=_run_with_pulse, args=(self._pulse, target, *arguments))
        self.process.start()

    async def wait_for(self, source: int) -> None:
        """Until that file can be read, as it can once the process is dead. One that shows no life is killed."""
        loop, readable = asyncio.get_running_loop(), asyncio.Event()
        # Checks are counted, and not seconds, so a machine that has slept loses no process.
        signs: deque[object] = deque(maxlen=SILENT_CHECKS)
        loop.add_reader(source, readable.set)
        try:
            while not await is_set_within(readable, CHECK_S):
                signs.append(self._sign_of_life())
                if signs.count(signs[0]) == SILENT_CHECKS:
                    log.error("A process is suspended or stuck, and is killed.", extra={"pid": self.process.pid})
                    self.process.kill()
        finally:
            loop.remove_reader(source)

    def _sign_of_life(self) -> object:
        """A long call into a library can stop the pulse, but takes processor time."""
        with suppress(psutil.Error, OSError):
            return self._pulse.value, psutil.Process(self.process.pid).cpu_times()
        return self._pulse.value


def _run_with_pulse(pulse: c_uint, target: Callable[..., None], *arguments: object) -> None:
    def beat() -> None:
        while True:
            pulse.value += 1
            time.sleep(CHECK_S)

    threading.Thread(target=beat, daemon=True).start()
    target(*arguments)


async def run_child(target: Callable[..., None], *arguments: object) -> int | None:
    """Returns its exit status. Cancelling kills it."""
    child = Child(target, *arguments)
    process = child.process
    try:
        await child.wait_for(process.sentinel)
    finally:
        process.kill()
        process.join()
        status = process.exitcode
        process.close()  # a cancellation's traceback would hold its pipes until the next full collection
    return status


def kill_children() -> None:
    """Python waits at its exit for any that are left, and they wait for it."""
    for process in multiprocessing.active_children():
        process.kill()


async def supervise(job: str, run: Callable[[], Awaitable[int | None]], on_exit: Callable[[], object] = tuple) -> None:
    """Runs until cancelled."""
    while True:
        try:
            status: int | str | None = await run()
        except OSError as error:  # there may be memory or file handles for it later
            status = error.strerror
        # The pause also lets the child's last reports arrive.
        await asyncio.sleep(RESTART_DELAY_S)
        on_exit()
        log.warning("A process exited, and is restarted.", extra={"job": job, "status": status})

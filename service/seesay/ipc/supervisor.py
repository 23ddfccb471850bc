"""Keeps a child process running."""

import asyncio
import logging
import multiprocessing
import sys
import threading
import time
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import suppress
from ctypes import c_uint
from multiprocessing.context import ForkContext, ForkServerContext, SpawnContext

import psutil

from seesay.ipc.waiting import is_set_within

log = logging.getLogger(__name__)

RESTART_DELAY_S = 1.0
CHECK_S, SILENT_CHECKS = 1.0, 10
SPAWNING = multiprocessing.get_context("spawn")
# Of a core. A thread that only waits for the GIL takes about a hundredth.
WORKING_SHARE = 0.03

Context = SpawnContext | ForkServerContext | ForkContext


def sharing_memory(modules: list[str]) -> Context:
    """Its processes are forked from one that has imported these. Only Linux's libraries are safe to fork."""
    if sys.platform != "linux":
        return SPAWNING
    multiprocessing.set_forkserver_preload(modules)
    return multiprocessing.get_context("forkserver")


class Child:
    """A process, watched from outside: one that is suspended, or hangs holding the GIL, cannot say so itself."""

    def __init__(self, target: Callable[..., None], *arguments: object, context: Context = SPAWNING) -> None:
        self._pulse = multiprocessing.RawValue(c_uint, 0)
        self.process = context.Process(target=_run_with_pulse, args=(self._pulse, target, *arguments))
        self.process.start()
        self._watched: psutil.Process | None = None
        with suppress(psutil.Error):
            self._watched = psutil.Process(self.process.pid)

    def kill(self) -> None:
        """Also if the server that forked it has died, which makes `process` take it for dead."""
        with suppress(psutil.Error):
            if self._watched:
                self._watched.kill()

    async def wait_for(self, source: int) -> None:
        """Until that file can be read, as it can once the process is dead. One that shows no life is killed."""
        loop, readable = asyncio.get_running_loop(), asyncio.Event()
        # Checks are counted, and not seconds, so a machine that has slept loses no process.
        signs: deque[tuple[int, float]] = deque(maxlen=SILENT_CHECKS)
        loop.add_reader(source, readable.set)
        try:
            while not await is_set_within(readable, CHECK_S):
                signs.append(self._sign_of_life())
                (first_pulse, first_s), (pulse, worked_s) = signs[0], signs[-1]
                is_working = pulse != first_pulse or worked_s - first_s > WORKING_SHARE * SILENT_CHECKS * CHECK_S
                if len(signs) == SILENT_CHECKS and not is_working:
                    log.error("A process is suspended or stuck, and is killed.", extra={"pid": self.process.pid})
                    self.kill()
        finally:
            loop.remove_reader(source)

    def _sign_of_life(self) -> tuple[int, float]:
        """A long call into a library can stop the pulse, but takes processor time."""
        with suppress(psutil.Error, OSError):
            if self._watched:
                return self._pulse.value, sum(self._watched.cpu_times()[:2])
        return self._pulse.value, 0.0


def _run_with_pulse(pulse: c_uint, target: Callable[..., None], *arguments: object) -> None:
    def beat() -> None:
        while True:
            pulse.value += 1
            time.sleep(CHECK_S)

    threading.Thread(target=beat, daemon=True).start()
    target(*arguments)


async def run_child(target: Callable[..., None], *arguments: object, context: Context = SPAWNING) -> int | None:
    """Returns its exit status. Cancelling kills it."""
    child = Child(target, *arguments, context=context)
    process = child.process
    try:
        await child.wait_for(process.sentinel)
    finally:
        child.kill()
        process.join()
        status = process.exitcode
        process.close()  # a cancellation's traceback would hold its pipes until the next full collection
    return status


def kill_children() -> None:
    """Python waits at its exit for any that are left, and they wait for it."""
    for process in multiprocessing.active_children():
        process.kill()
    # Left to itself, the server that forks them would outlive this process while it unloads its libraries.
    for child in psutil.Process().children():
        with suppress(psutil.Error):
            if "multiprocessing.forkserver" in " ".join(child.cmdline()):
                child.kill()
                child.wait()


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

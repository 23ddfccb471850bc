"""Keeps a child process running."""

import asyncio
import logging
import multiprocessing
from collections.abc import Awaitable, Callable

log = logging.getLogger(__name__)

RESTART_DELAY_S = 1.0


async def run_child(target: Callable[..., None], *arguments: object) -> int | None:
    """Returns its exit status. Cancelling kills it."""
    loop, exited = asyncio.get_running_loop(), asyncio.Event()
    process = multiprocessing.get_context("spawn").Process(target=target, args=arguments)
    process.start()
    loop.add_reader(process.sentinel, exited.set)
    try:
        await exited.wait()
    finally:
        loop.remove_reader(process.sentinel)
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

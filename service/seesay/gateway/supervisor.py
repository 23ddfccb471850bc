"""Keeps a child process running."""

import asyncio
import logging
import multiprocessing
from collections.abc import Callable
from typing import Any

log = logging.getLogger(__name__)

RESTART_DELAY_S = 1.0


async def supervise(
    target: Callable[..., None],
    arguments: Callable[[], tuple[Any, ...]],
    on_exit: Callable[[], None] | None = None,
) -> None:
    """Runs until cancelled, and then kills the child."""
    loop = asyncio.get_running_loop()
    while True:
        process = multiprocessing.get_context("spawn").Process(target=target, args=arguments())
        process.start()
        exited = asyncio.Event()
        loop.add_reader(process.sentinel, exited.set)
        try:
            await exited.wait()
        finally:
            loop.remove_reader(process.sentinel)
            process.kill()
            process.join()
        # The pause also lets the child's last reports arrive.
        await asyncio.sleep(RESTART_DELAY_S)
        if on_exit:
            on_exit()
        log.warning("A process exited, and is restarted.", extra={"job": target.__name__, "status": process.exitcode})

"""Removes the oldest camera events, with their pictures and alerts. Clips and corrections' wordings stay."""

import asyncio
import logging
from dataclasses import dataclass
from datetime import timedelta

from pydantic import ByteSize
from sqlalchemy.exc import OperationalError

from seesay.store.history import HistoryStore
from seesay.store.wall_clock import trusted_now

log = logging.getLogger(__name__)

CHECK_S = 60


@dataclass(frozen=True)
class Retention:
    days: float
    size_bytes: int

    def __str__(self) -> str:
        size = ByteSize(self.size_bytes).human_readable(decimal=True, separator=" ").replace(".0 ", " ")
        return (
            f"Camera events and their pictures are removed after {self.days:g} days, or sooner when they take over"
            f" {size}. Clip results and the wording of corrections are kept until you delete them."
        )

    async def apply(self, history: HistoryStore) -> None:
        ended_before = trusted_now() - timedelta(days=self.days)
        while await asyncio.to_thread(history.remove_oldest, ended_before, 0):
            pass
        excess_bytes = (await asyncio.to_thread(history.size))[1] - self.size_bytes
        while excess_bytes > 0 and (
            freed := await asyncio.to_thread(history.remove_oldest, ended_before, excess_bytes)
        ):
            excess_bytes -= freed
        await asyncio.to_thread(history.remove_orphaned_pictures)

    async def run(self, history: HistoryStore) -> None:
        while True:
            try:
                await self.apply(history)
            except OperationalError as error:
                log.error("Old events cannot be removed.", extra={"reason": str(error.orig)})
            await asyncio.sleep(CHECK_S)

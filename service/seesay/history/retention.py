"""Removes the cameras' oldest events and utterances, with their pictures and alerts. Clips and taught wordings stay."""

import asyncio
import logging
from dataclasses import dataclass
from datetime import timedelta

from pydantic import ByteSize
from sqlalchemy.exc import OperationalError

from seesay.store.store import Store
from seesay.store.videos import Videos
from seesay.store.wall_clock import trusted_now

log = logging.getLogger(__name__)

CHECK_S = 60


@dataclass(frozen=True)
class Retention:
    days: float
    size_bytes: int
    video_days: float = 0
    video_bytes: int = 0

    def __str__(self) -> str:
        size, video_size = (
            ByteSize(one).human_readable(decimal=True, separator=" ").replace(".0 ", " ")
            for one in (self.size_bytes, self.video_bytes)
        )
        video = f"Their video goes after {self.video_days:g} days or past {video_size}, and first if the disk is short."
        return (
            f"Camera events, their pictures and transcripts are removed after {self.days:g} days, or sooner when they"
            f" take over {size}. {video if self.video_days and self.video_bytes else 'No video is kept.'}"
            " Clip results and the wording of corrections are kept until you delete them."
        )

    async def apply(self, store: Store) -> None:
        history, ended_before = store.history, trusted_now() - timedelta(days=self.days)
        while await asyncio.to_thread(history.remove_oldest, ended_before, 0):
            pass
        excess_bytes = (await asyncio.to_thread(history.size))[1] - self.size_bytes
        while excess_bytes > 0 and (
            freed := await asyncio.to_thread(history.remove_oldest, ended_before, excess_bytes)
        ):
            excess_bytes -= freed
        await asyncio.to_thread(history.remove_orphans, ended_before)
        await asyncio.to_thread(store.activity.remove_before, ended_before)

    async def run(self, store: Store, videos: Videos) -> None:
        while True:
            try:
                await asyncio.to_thread(videos.give_way)
                await self.apply(store)
                await asyncio.to_thread(videos.remove_expired)
            except (OperationalError, OSError) as error:
                log.error("Old events cannot be removed.", extra={"reason": str(getattr(error, "orig", error))})
            await asyncio.sleep(CHECK_S)

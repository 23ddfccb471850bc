"""Who may ask the server next."""

import asyncio
import itertools
from enum import IntEnum

MOST_WAITING = 32


class Urgency(IntEnum):
    USUAL = 0
    UNUSUAL = 1
    AWAITED = 2
    """An upload or a digest. It is never passed over."""
    INCIDENT = 3
    OPINION = 4


class Turns:
    """A semaphore that serves the most urgent first, and among those the oldest."""

    def __init__(self, most_at_once: int) -> None:
        self._free, self._numbers = most_at_once, itertools.count()
        self._waiting: dict[asyncio.Future[bool], tuple[Urgency, int]] = {}
        self._pause: asyncio.TimerHandle | None = None

    def count_waiting(self) -> int:
        return len(self._waiting)

    async def take(self, urgency: Urgency) -> bool:
        """False if too many wait, and this is the least urgent and oldest of them."""
        turn = asyncio.get_running_loop().create_future()
        self._waiting[turn] = urgency, next(self._numbers)
        self._hand_out()
        if len(live := [one for one, (own, _) in self._waiting.items() if own != Urgency.AWAITED]) > MOST_WAITING:
            self._settle(min(live, key=self._waiting.__getitem__), is_granted=False)
        try:
            return await asyncio.shield(turn)
        except asyncio.CancelledError:
            if not self._waiting.pop(turn, None) and turn.result():
                self.give_back()
            raise

    def give_back(self) -> None:
        self._free += 1
        self._hand_out()

    def pause(self, seconds: float) -> None:
        loop = asyncio.get_running_loop()
        until = max(loop.time() + seconds, self._pause.when() if self._pause else 0)
        if self._pause:
            self._pause.cancel()
        self._pause = loop.call_at(until, self._resume)

    def _resume(self) -> None:
        self._pause = None
        self._hand_out()

    def _hand_out(self) -> None:
        while self._free and self._waiting and not self._pause:
            self._free -= 1
            self._settle(max(self._waiting, key=lambda one: self._waiting[one][0]), is_granted=True)

    def _settle(self, turn: asyncio.Future[bool], *, is_granted: bool) -> None:
        del self._waiting[turn]
        turn.set_result(is_granted)

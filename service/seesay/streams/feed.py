"""One ordered feed of messages: numbered, committed, then announced."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import AsyncIterator, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from sqlalchemy.exc import OperationalError

from seesay.errors import Refused
from seesay.store.log import Entry, EventLog, Numbered
from seesay_client.messages import Error, Message

log = logging.getLogger(__name__)

MOST_UNREAD = 10_000
REPLAY_PAGE, MOST_COMMITTED = 500, 2000
COMMIT_RETRY_S = 1.0
# Messages that wait for the disk. With their pictures, they take about 150 MB.
MOST_HELD = 10_000


class Subscription:
    def __init__(self) -> None:
        self._unread: asyncio.Queue[Message | None] = asyncio.Queue()
        self.has_ended = False

    def deliver(self, message: Message) -> None:
        if self.has_ended:
            return
        self._unread.put_nowait(message)
        if self._unread.qsize() >= MOST_UNREAD:
            advice = "Too many messages were left unread. Subscribe again with `after`."
            self._unread.put_nowait(Error(stream=None, code="too_slow", message=advice))
            self.end()

    def end(self) -> None:
        self.has_ended = True
        self._unread.put_nowait(None)

    def take_unread(self) -> list[Message]:
        return [message for _ in range(self._unread.qsize()) if (message := self._unread.get_nowait())]

    async def __aiter__(self) -> AsyncIterator[Message]:
        while message := await self._unread.get():
            yield message


class Feed:
    def __init__(self, event_log: EventLog) -> None:
        self._log = event_log
        self._committer = ThreadPoolExecutor(1)  # slow searches and digests can fill the shared pool
        self._announced_seq = self._issued_seq = event_log.last_seq()
        self._pending: asyncio.Queue[Message | Entry | asyncio.Event] = asyncio.Queue()
        self._subscriptions: defaultdict[str | None, set[Subscription]] = defaultdict(set)
        self.problem: str | None = None
        """Why nothing can be stored, and so announced."""
        self.is_stopping = self._has_given_up = self._has_ended = False
        self._awaited: set[asyncio.Event] = set()

    def next_seq(self) -> int:
        self._issued_seq += 1
        return self._issued_seq

    def publish(self, item: Message | Entry) -> None:
        if isinstance(item, Numbered):
            self._pending.put_nowait(Entry(item))
        elif self.problem and not isinstance(item, Entry):
            self._announce(item)
        else:
            self._pending.put_nowait(item)

    @property
    def takes_events(self) -> bool:
        return not self.problem or self.count_pending() < MOST_HELD

    def check_storing(self) -> None:
        """For a request that would otherwise wait for the disk."""
        if self.problem:
            raise Refused(507, self.problem)

    def count_pending(self) -> int:
        return self._pending.qsize()

    async def flush(self) -> None:
        """Returns when all that was published before has been announced, or never will be."""
        if not self._has_ended:
            self._awaited.add(reached := asyncio.Event())
            self._pending.put_nowait(reached)
            await reached.wait()

    async def run(self) -> None:
        try:
            while True:
                batch = [await self._pending.get()]
                batch += [self._pending.get_nowait() for _ in range(min(self._pending.qsize(), MOST_COMMITTED))]
                await self._pass_on(batch)
        finally:  # or a service that has failed would wait for ever for its streams to close
            self._has_ended = True
            for reached in self._awaited:
                reached.set()

    async def _pass_on(self, batch: list[Message | Entry | asyncio.Event]) -> None:
        numbered = [item for item in batch if isinstance(item, Entry)]
        if is_stored := bool(numbered) and await self._commit(numbered):
            self._announced_seq = numbered[-1].message.seq
        for item in batch:
            if isinstance(item, asyncio.Event):
                self._awaited.discard(item)
                item.set()
            elif not isinstance(item, Entry):
                self._announce(item)
            elif is_stored:
                self._announce(item.message)

    def _announce(self, message: Message) -> None:
        for name in {message.stream, None}:
            for subscription in self._subscriptions.get(name, ()):
                subscription.deliver(message)

    async def _commit(self, entries: list[Entry]) -> bool:
        """Tries until it can, or the service stops. What follows something that was given up is given up too."""
        while not self._has_given_up:
            try:
                await asyncio.get_running_loop().run_in_executor(self._committer, self._log.commit, entries)
            except OperationalError as error:
                self._note(f"Events cannot be stored ({error.orig}), and are held back until they can.")
                self._has_given_up = self.is_stopping
                await asyncio.sleep(COMMIT_RETRY_S)
            else:
                self._note(None)
                return True
        log.error("Messages that could not be stored are given up.", extra={"count": len(entries)})
        return False

    def _note(self, problem: str | None) -> None:
        if problem != self.problem:
            log.log(logging.ERROR if problem else logging.INFO, problem or "Events are stored again.")
        self.problem = problem

    def end_subscriptions(self) -> None:
        for subscription in set().union(*self._subscriptions.values()):
            subscription.end()

    @contextmanager
    def subscription(self, streams: Collection[str]) -> Iterator[Subscription]:
        """To the named streams, or to all if none is named."""
        subscription = Subscription()
        names: set[str | None] = {*streams} or {None}
        for name in names:
            self._subscriptions[name].add(subscription)
        try:
            yield subscription
        finally:
            for name in names:
                self._subscriptions[name].discard(subscription)
                if not self._subscriptions[name]:
                    del self._subscriptions[name]

    async def follow(self, streams: Collection[str], after: int | None) -> AsyncIterator[Message]:
        with self.subscription(streams) as live:
            if after is not None:
                async for message in self._replay(streams, after, self._announced_seq):
                    yield message
            async for message in live:
                yield message

    async def follow_always(self) -> AsyncIterator[Message]:
        """For the service's own outputs, which go on until they are cancelled."""
        while True:
            async for message in self.follow((), None):
                yield message

    async def _replay(self, streams: Collection[str], after: int, up_to: int) -> AsyncIterator[Message]:
        if after > up_to:
            reason = f"History does not hold seq {after}: its last is {up_to}. New messages follow."
            yield Error(stream=None, code="unknown_seq", message=reason)
            return
        if after < (removed_seq := await asyncio.to_thread(self._log.removed_seq)):
            reason = f"History no longer holds events up to seq {removed_seq}. What is left follows."
            yield Error(stream=None, code="unknown_seq", message=reason)
        reached = after
        while page := await asyncio.to_thread(self._log.lasting, streams, reached, up_to, REPLAY_PAGE):
            for message in page:
                yield message
            reached = page[-1].seq
        for row in await asyncio.to_thread(self._log.open_events, streams):
            if after < (row.caption_seq or 0) <= up_to:
                yield row.caption_message()

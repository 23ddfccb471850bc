"""The gateway's part in passing a feed on: it hands segments and cues to HLS and to the restream's process."""

import asyncio
import logging
import time
from collections.abc import Sequence
from contextlib import closing, suppress

import zmq

from seesay.broadcast.hls import Hls
from seesay.broadcast.restream import Arrived, Destination, inbox_of, restream
from seesay.broadcast.segments import Segment
from seesay.gateway.feed import Feed
from seesay.gateway.stream import LiveStream
from seesay.gateway.supervisor import supervise
from seesay.links import BroadcastProblem, Links
from seesay.subtitles import cea608
from seesay.subtitles.cues import Cue
from seesay.subtitles.lines import Layout
from seesay.subtitles.live import live_cues

log = logging.getLogger(__name__)

MOST_UNSENT = 32


class Broadcast:
    def __init__(
        self, feed: Feed, blocked_words: Sequence[str], delay_s: float, hls: Hls | None, destination: Destination | None
    ) -> None:
        self.hls, self.problems = hls, dict[str, str]()
        self._feed, self._blocked_words, self._delay_s, self._destination = feed, blocked_words, delay_s, destination
        self._restream: zmq.Socket | None = None

    async def run(self, stream: LiveStream, links: Links) -> None:
        """Until it is cancelled."""
        stream.on_other_report = lambda report: self._receive(stream, report)
        async with asyncio.TaskGroup() as tasks:
            if self.hls:
                tasks.create_task(self._feed_hls(stream, self.hls))
            if self._destination:
                tasks.create_task(self._feed_restream(stream, links))
                tasks.create_task(supervise(restream, lambda: (links, stream.session, self._destination)))

    async def _feed_hls(self, stream: LiveStream, hls: Hls) -> None:
        try:
            layout = Layout(self._blocked_words)
            async for settled_s, cues in live_cues(self._feed, stream.name, lambda: stream, layout, self._delay_s):
                hls.advance(settled_s or 0, cues)
        finally:
            hls.end_connection()

    async def _feed_restream(self, stream: LiveStream, links: Links) -> None:
        layout, delay_s = cea608.layout_for(self._blocked_words), max(0, self._delay_s - cea608.LOADING_S)
        context: zmq.Context = zmq.Context()
        with context, closing(context.socket(zmq.PUSH)) as self._restream:
            self._restream.sndhwm, self._restream.linger = MOST_UNSENT, 0
            self._restream.bind(inbox_of(links, stream.session))
            async for _, cues in live_cues(self._feed, stream.name, lambda: stream, layout, delay_s):
                for cue in cues:
                    self._offer(cue)

    def _receive(self, stream: LiveStream, report: object) -> None:
        match report:
            case Segment():
                stream.note_time(report.end_s)
                if self.hls:
                    self.hls.hold(report)
                self._offer(Arrived(report, time.monotonic()))
            case BroadcastProblem(part, problem) if problem != self.problems.get(part):
                self.problems.pop(part, None)
                if problem:
                    self.problems[part] = problem
                    stream.complain("broadcast", problem)
                    log.warning("A broadcast has a problem.", extra={"stream": stream.name, "problem": problem})

    def _offer(self, item: Arrived | Cue) -> None:
        if self._restream and not self._restream.closed:
            with suppress(zmq.Again):
                self._restream.send_pyobj(item, zmq.NOBLOCK)

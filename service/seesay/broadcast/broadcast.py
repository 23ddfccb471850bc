"""The gateway's part in passing a feed on: it hands segments and cues to HLS and to the restream's process.

The feed is read on the gateway's own host, so that no worker's fate touches it. Its frames reach a worker as JPEGs.
"""

import asyncio
import logging
import time
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial

import zmq

from seesay.broadcast.hls import Hls
from seesay.broadcast.programme import pull_programme
from seesay.broadcast.restream import Arrived, Destination, inbox_of, restream
from seesay.broadcast.segments import Segment
from seesay.camera_settings import CameraSettings
from seesay.fields import Track
from seesay.ipc.inbox import Inbox
from seesay.ipc.links import BroadcastProblem, Links, Outlet, Preview
from seesay.ipc.supervisor import run_child, supervise
from seesay.streams.hub import Hub, Puller
from seesay.streams.stream import LiveStream
from seesay.subtitles import cea608
from seesay.subtitles.cues import Cue
from seesay.subtitles.lines import Layout
from seesay.subtitles.live import live_cues
from seesay_client.network import Remote
from seesay_models.events import Session, Sound

log = logging.getLogger(__name__)

MOST_UNSENT, MOST_FRAMES = 32, 4


class Broadcast:
    def __init__(
        self, hub: Hub, blocked_words: Sequence[str], delay_s: float, hls: Hls | None, destination: Destination | None
    ) -> None:
        self.hls, self.problems = hls, dict[str, str]()
        self._hub, self._blocked_words, self._delay_s, self._destination = hub, blocked_words, delay_s, destination
        self._restream: zmq.Socket | None = None
        self._frames: asyncio.Queue[Preview] = asyncio.Queue(MOST_FRAMES)
        self._sounds: asyncio.Queue[Sound] = asyncio.Queue(MOST_UNSENT)

    async def run(self, remote: Remote, stream: LiveStream) -> None:
        """Until it is cancelled."""
        inbox, session = Inbox(), stream.session

        async def ingest() -> int | None:
            return await run_child(
                pull_programme,
                Outlet(inbox.links, None),
                self._hub.pull_for(stream, remote, stream.clock.last_s, session),
            )

        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(inbox.run(lambda _, report: self._receive(stream, report)))
            tasks.create_task(supervise("ingest", ingest))
            tasks.create_task(self._feed_worker(stream))
            tasks.create_task(self._pass_sound_on(stream))
            if self.hls:
                tasks.create_task(self._feed_hls(stream, self.hls))
            if self._destination:
                tasks.create_task(self._feed_restream(stream, inbox.links, session, self._destination.track))
                play = partial(run_child, restream, inbox.links, session, self._destination)
                tasks.create_task(supervise("restream", play))

    async def _feed_worker(self, stream: LiveStream) -> None:
        while frame := await self._frames.get():
            await self._hub.forward(stream, frame.t_s, frame.jpeg, frame.key_frame)

    async def _pass_sound_on(self, stream: LiveStream) -> None:
        while sound := await self._sounds.get():
            if stream.worker:
                await stream.worker.send(replace(sound, session=stream.session))

    async def _feed_hls(self, stream: LiveStream, hls: Hls) -> None:
        try:
            layout = Layout(self._blocked_words)
            async for settled_s, cues in live_cues(self._hub.feed, stream.name, lambda: stream, layout, self._delay_s):
                hls.advance(settled_s or 0, cues)
        finally:
            hls.end_connection()

    async def _feed_restream(self, stream: LiveStream, links: Links, session: Session, track: Track) -> None:
        layout, delay_s = cea608.layout_for(self._blocked_words), max(0, self._delay_s - cea608.LOADING_S)
        context: zmq.Context = zmq.Context()
        with context, closing(context.socket(zmq.PUSH)) as self._restream:
            self._restream.sndhwm, self._restream.linger = MOST_UNSENT, 0
            self._restream.bind(inbox_of(links, session))
            async for _, cues in live_cues(self._hub.feed, stream.name, lambda: stream, layout, delay_s):
                for cue in cues[track]:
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
            case Sound():
                if self._sounds.full():
                    self._sounds.get_nowait()
                self._sounds.put_nowait(report)
            case Preview():
                stream.receive(report)
                if self._frames.full():
                    self._frames.get_nowait()
                    stream.health.note_dropped()
                self._frames.put_nowait(report)
            case _:
                stream.receive(report)

    def _offer(self, item: Arrived | Cue) -> None:
        if self._restream and not self._restream.closed:
            with suppress(zmq.Again):
                self._restream.send_pyobj(item, zmq.NOBLOCK)


class Broadcasts:
    def __init__(self, hub: Hub, blocked_words: Sequence[str]) -> None:
        self.by_stream: dict[str, Broadcast] = {}
        self._hub, self._blocked_words = hub, blocked_words

    def open(self, name: str, camera: CameraSettings) -> Puller:
        earlier, remote = self.by_stream.get(name), camera.restream_remote()
        tracks: list[Track] = ["both", "speech", "descriptions"] if camera.speech else ["descriptions"]
        hls = ((earlier and earlier.hls) or Hls(tracks)) if camera.hls else None  # players keep their place
        if hls:
            hls.tracks = tracks
        destination = None
        if remote:
            destination = Destination(remote, camera.delay_s, camera.restream_track, camera.replace_captions)
        self.by_stream[name] = broadcast = Broadcast(self._hub, self._blocked_words, camera.delay_s, hls, destination)
        return partial(broadcast.run, camera.remote())

    def forget(self, name: str) -> None:
        self.by_stream.pop(name, None)

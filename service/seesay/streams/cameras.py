"""Keeps each camera's ingest process running, and its settings stored."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Protocol

from seesay.camera_settings import CameraSettings, DrawnZone
from seesay.errors import Refused, SetupError
from seesay.ingest.processes import pull_camera
from seesay.settings import Settings
from seesay.store.log import stream_row
from seesay.store.store import Store
from seesay.store.tables import Camera, Stream
from seesay.streams.hub import Hub, Puller, StreamRefused
from seesay.streams.pulling import beside_worker
from seesay_client.messages import StreamRemoved
from seesay_models.zones import masking

log = logging.getLogger(__name__)


class Broadcaster(Protocol):
    def open(self, name: str, camera: CameraSettings) -> Puller:
        """What reads a camera whose feed is also passed on."""

    def forget(self, name: str) -> None: ...


class Cameras:
    def __init__(self, settings: Settings, store: Store, hub: Hub, broadcasts: Broadcaster) -> None:
        self._store, self._hub, self._broadcasts, self._max_streams = store, hub, broadcasts, settings.max_streams
        self.in_config = settings.cameras
        self.contexts = {row.name: row.context for row in store.all(Stream) if row.context}
        self.settings: dict[str, CameraSettings] = {}
        self.left_config: list[str] = []
        for row in store.all(Camera):
            if row.settings:
                self.settings[row.name] = CameraSettings(**row.settings)
            elif row.name not in self.in_config:
                self._forget(row.name, keeps_notes=True)  # it may be just this start that lacks the config file
                self.left_config.append(row.name)
        self.settings |= self.in_config
        if len(self.settings) > self._max_streams:
            raise SetupError(f"There are {len(self.settings)} cameras, and max_streams is {self._max_streams}.")
        for name, camera in self.in_config.items():
            self._keep(name, camera.zones, camera.context, Camera(name=name, settings={}))
        self.zones = {row.name: [DrawnZone(**zone) for zone in row.zones] for row in store.all(Stream) if row.zones}
        hub.zones = {name: tuple(zone.zone() for zone in zones) for name, zones in self.zones.items()}
        hub.pulled.update(self.settings)
        self._pulling: dict[str, asyncio.Task[None]] = {}
        self._changing = asyncio.Lock()

    def start(self) -> None:
        for name in self.settings:
            self._pull(name)

    async def stop(self) -> None:
        await asyncio.gather(*map(self._stop, list(self._pulling)))

    async def put(self, name: str, camera: CameraSettings) -> None:
        async with self._changing:
            self._check_is_not_in_config(name)
            is_new, earlier = name not in self.settings, self.settings.get(name)
            if is_new and name in self._hub.streams:
                raise Refused(409, f"Frames are being pushed to the stream {name}.")
            try:
                if is_new:
                    self._hub.check_room(name)
            except StreamRefused as refusal:
                raise Refused(409, str(refusal)) from None
            self._hub.pulled.add(name)
            try:
                row = Camera(name=name, settings=camera.with_secrets())
                await asyncio.to_thread(self._keep, name, camera.zones, camera.context, row)
                self.settings[name] = camera
            finally:
                self._hub.pulled.intersection_update(self.settings)
            has_new_zones = camera.zones is not None and self._use_zones(name, camera.zones)
            if has_new_zones or earlier is None or earlier.with_secrets() != camera.with_secrets():
                await self._stop(name)
                self._pull(name)
            log.info("A camera was set.", extra={"stream": name, "address": camera.remote().address.public})

    async def put_zones(self, name: str, zones: list[DrawnZone]) -> None:
        async with self._changing:
            if name in self.in_config and self.in_config[name].zones is not None:
                self._check_is_not_in_config(name)
            await asyncio.to_thread(self._keep, name, zones)
            was_masked = bool(masking(self._hub.zones.get(name, ())))
            if self._use_zones(name, zones) and name in self.settings and self._reads_zones(name, was_masked):
                await self._stop(name)
                self._pull(name)

    async def put_context(self, name: str, context: str) -> None:
        async with self._changing:
            if name in self.in_config and self.in_config[name].context is not None:
                self._check_is_not_in_config(name)
            await asyncio.to_thread(self._keep, name, None, context)

    async def delete(self, name: str, withdraw_access: Callable[[str], Awaitable[None]]) -> None:
        """Its events and corrections stay."""
        self._hub.feed.check_storing()
        async with self._changing:
            self._check_is_not_in_config(name)
            row = await asyncio.to_thread(self._store.get, Stream, name)
            if not (row and row.is_listed) and name not in self._hub.streams:
                raise Refused(404, f"There is no stream named {name}.")
            await self._stop(name)
            if pushed := self._hub.streams.get(name):
                await self._hub.close(pushed)
            await withdraw_access(name)  # first, or a crash could free the name and leave it in the tokens
            await asyncio.to_thread(self._forget, name)
            self.settings.pop(name, None)
            self._broadcasts.forget(name)
            self._hub.pulled.discard(name)
            self._use_zones(name, [])
            self._hub.feed.publish(StreamRemoved(stream=name))
            log.info("A stream was deleted.", extra={"stream": name})

    def _reads_zones(self, name: str, was_masked: bool) -> bool:
        """A broadcast is interrupted only if its packets may no longer be recorded as they are."""
        camera = self.settings[name]
        return not camera.is_broadcast or (camera.record and not was_masked and bool(masking(self._hub.zones[name])))

    def _check_is_not_in_config(self, name: str) -> None:
        if name in self.in_config:
            raise Refused(409, f"The camera {name} is set in the config file. Change it there, and restart.")

    def _use_zones(self, name: str, zones: list[DrawnZone]) -> bool:
        """Whether they are new."""
        are_new, self.zones[name] = zones != self.zones.get(name, []), zones
        self._hub.zones[name] = tuple(zone.zone() for zone in zones)
        return are_new

    def _pull(self, name: str) -> None:
        camera = self.settings[name]
        (self._hub.unrecorded.discard if camera.record else self._hub.unrecorded.add)(name)
        self._hub.spoken_languages.pop(name, None)
        self._hub.spoken_languages |= {name: camera.speech_language} if camera.speech else {}
        if camera.is_broadcast:
            puller = self._broadcasts.open(name, camera)
        else:
            self._broadcasts.forget(name)
            puller = partial(beside_worker, self._hub, pull_camera, camera.remote())
        self._pulling[name] = asyncio.create_task(self._hub.pull(name, puller))

    async def _stop(self, name: str) -> None:
        if task := self._pulling.pop(name, None):
            task.cancel()
            await asyncio.wait([task])

    def _keep(
        self, name: str, zones: list[DrawnZone] | None, context: str | None = None, camera: Camera | None = None
    ) -> None:
        with self._store.database.writing() as session:
            row = stream_row(session, name)
            row.is_listed = True
            if zones is not None:
                row.zones = [zone.model_dump() for zone in zones]
            if context is not None:
                row.context = context
            if camera:
                session.merge(camera)
        if context is not None:
            self.contexts[name] = context

    def _forget(self, name: str, *, keeps_notes: bool = False) -> None:
        self._store.delete(Camera, Camera.name == name)
        with self._store.database.writing() as session:
            row = stream_row(session, name)
            row.is_listed = False
            if not keeps_notes:
                row.zones, row.context = [], ""
                self.contexts.pop(name, None)

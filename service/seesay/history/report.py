"""Chosen events as one HTML file that needs nothing else."""

from base64 import b64encode
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime, tzinfo
from pathlib import Path

import jinja2

from seesay.store.store import Store
from seesay.store.tables import Picture
from seesay.store.videos import Videos
from seesay_client.history import PastEvent

# A multiple of three, so that the pieces' base64 can be joined.
PIECE_BYTES = 3 * 2**18
TEMPLATE = jinja2.Template(Path(__file__).with_name("report.html").read_text("utf-8"), autoescape=True)


def report(events: Sequence[PastEvent], store: Store, videos: Videos, zone: tzinfo | None) -> Iterator[str]:
    def picture_of(event: PastEvent) -> str:
        return b64encode(picture.jpeg).decode() if (picture := store.get(Picture, event.event_id)) else ""

    def video_of(event: PastEvent) -> Iterator[str]:
        with suppress(FileNotFoundError), videos.path(event.event_id).open("rb") as file:
            while piece := file.read(PIECE_BYTES):
                yield b64encode(piece).decode()

    return TEMPLATE.generate(
        events=sorted(events, key=lambda event: event.start_time),
        now=datetime.now(UTC),
        clock=lambda time: f"{time.astimezone(zone):%Y-%m-%d %H:%M:%S %Z}",
        picture_of=picture_of,
        video_of=video_of,
    )

"""The schema as it is today. Every change to it needs a migration."""

from datetime import UTC, datetime, timedelta
from typing import ClassVar

from sqlalchemy import JSON, BigInteger, Dialect, Index, String, TypeDecorator, text
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

from seesay_client.clips import Clip, ClipRequest, ClipStatus, Length
from seesay_client.messages import Caption, EventEnd, EventStart

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MICROSECOND = timedelta(microseconds=1)


class Instant(TypeDecorator[datetime]):
    """Microseconds since 1970: SQLite's own dates forget their time zone."""

    impl = BigInteger
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> int | None:
        return None if value is None else (value - EPOCH) // MICROSECOND

    def process_result_value(self, value: int | None, dialect: Dialect) -> datetime | None:
        return None if value is None else EPOCH + value * MICROSECOND


class Table(DeclarativeBase):
    type_annotation_map: ClassVar = {datetime: Instant, dict[str, float]: JSON}


class Event(Table):
    """An event is open until it has an `end_seq`; until then, `text` is its latest interim caption."""

    __tablename__ = "events"
    __table_args__ = (Index("ix_events_stream_end_seq", "stream", "end_seq"),)

    event_id: Mapped[str] = mapped_column(primary_key=True)
    stream: Mapped[str]
    continues: Mapped[str | None]
    start_seq: Mapped[int] = mapped_column(index=True)
    caption_seq: Mapped[int | None]
    end_seq: Mapped[int | None] = mapped_column(index=True)
    start_s: Mapped[float]
    latest_s: Mapped[float]
    """The latest caption's `t_s`, then the event's `end_s`."""
    start_time: Mapped[datetime] = mapped_column(index=True)
    end_time: Mapped[datetime | None]
    start_region: Mapped[dict[str, float]]
    region: Mapped[dict[str, float]]
    text: Mapped[str]
    confidence: Mapped[float]

    def start_message(self) -> EventStart:
        return EventStart.model_validate(vars(self) | {"seq": self.start_seq, "region": self.start_region})

    def caption_message(self) -> Caption:
        return Caption.model_validate(vars(self) | {"seq": self.caption_seq, "t_s": self.latest_s})

    def end_message(self) -> EventEnd:
        return EventEnd.model_validate(vars(self) | {"seq": self.end_seq, "end_s": self.latest_s})


class Stream(Table):
    __tablename__ = "streams"

    name: Mapped[str] = mapped_column(primary_key=True)
    last_s: Mapped[float]
    """The latest time announced, from which the stream's clock goes on after a restart."""
    last_seq: Mapped[int]


class Job(Table):
    """An uploaded clip."""

    __tablename__ = "clips"
    __table_args__ = (
        Index("ix_clips_originals", "finished_time", "original_bytes", sqlite_where=text("original_bytes IS NOT NULL")),
        {"sqlite_autoincrement": True},
    )

    number: Mapped[int] = mapped_column(primary_key=True)
    id: Mapped[str] = mapped_column(unique=True)
    source: Mapped[str]
    status: Mapped[ClipStatus] = mapped_column(String, index=True, default="queued")
    error: Mapped[str | None]
    crashes: Mapped[int] = mapped_column(default=0)
    length: Mapped[str]
    top: Mapped[int | None]
    reference: Mapped[str | None] = mapped_column(index=True)
    idempotency_key: Mapped[str | None] = mapped_column(unique=True)
    sha256: Mapped[str]
    original_bytes: Mapped[int | None] = mapped_column(BigInteger)
    """None once the uploaded file is gone."""
    created_time: Mapped[datetime]
    finished_time: Mapped[datetime | None]
    result: Mapped[str | None] = mapped_column(deferred=True)
    """A VideoResult as JSON."""

    @property
    def request(self) -> ClipRequest:
        return ClipRequest(length=Length(self.length), top=self.top, reference=self.reference)

    def clip(self, progress: float) -> Clip:
        return Clip.model_validate(vars(self) | {"progress": progress, "has_original": self.original_bytes is not None})

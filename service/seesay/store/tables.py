"""The schema as it is today. Every change to it needs a migration."""

from datetime import UTC, datetime, timedelta
from typing import Any, ClassVar

import numpy as np
from sqlalchemy import JSON, BigInteger, Dialect, Index, LargeBinary, String, TypeDecorator, text
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

from seesay_client.clips import CaptionedClip, Clip, ClipRequest, ClipStatus, Length, VideoResult
from seesay_client.history import PastEvent, Utterance
from seesay_client.messages import Alert, Caption, EventEnd, EventStart, EventUpdate, Speech
from seesay_models.memory.incidents import incidents_in
from seesay_models.records import Vector

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MICROSECOND = timedelta(microseconds=1)
# The owners of clips, other than a clips token. Nobody's were stored before owners were.
ADMINS, NOBODY = "admin", ""


class Instant(TypeDecorator[datetime]):
    """Microseconds since 1970: SQLite's own dates forget their time zone."""

    impl = BigInteger
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> int | None:
        return None if value is None else (value - EPOCH) // MICROSECOND

    def process_result_value(self, value: int | None, dialect: Dialect) -> datetime | None:
        return None if value is None else EPOCH + value * MICROSECOND


class Halves(TypeDecorator[Vector]):
    """A vector in 16-bit floats."""

    impl = LargeBinary
    cache_ok = True

    def process_bind_param(self, value: Vector | None, dialect: Dialect) -> bytes | None:
        return None if value is None else value.astype("<f2").tobytes()

    def process_result_value(self, value: bytes | None, dialect: Dialect) -> Vector | None:
        return None if value is None else np.frombuffer(value, "<f2").astype(np.float32)

    def compare_values(self, x: Any, y: Any) -> bool:
        return x is y


class Table(DeclarativeBase):
    type_annotation_map: ClassVar = {datetime: Instant, dict[str, float]: JSON, dict[str, Any]: JSON, list[Any]: JSON}


class Event(Table):
    """An event is open until it has an `end_seq`; until then, `text` is its latest interim caption."""

    __tablename__ = "events"
    # They hold the times too, so that a period is found without reading the events outside it.
    __table_args__ = (
        Index("ix_events_history", "end_seq", "start_time", "end_time", "size_bytes"),
        Index("ix_events_stream_history", "stream", "end_seq", "start_time", "end_time"),
    )

    event_id: Mapped[str] = mapped_column(primary_key=True)
    stream: Mapped[str]
    continues: Mapped[str | None]
    start_seq: Mapped[int] = mapped_column(index=True)
    caption_seq: Mapped[int | None]
    end_seq: Mapped[int | None]
    start_s: Mapped[float]
    latest_s: Mapped[float]
    """The latest caption's `t_s`, then the event's `end_s`."""
    start_time: Mapped[datetime]
    end_time: Mapped[datetime | None]
    start_region: Mapped[dict[str, float]]
    region: Mapped[dict[str, float]]
    text: Mapped[str]
    confidence: Mapped[float]
    own_text: Mapped[str | None]
    """Seesay's words, where `text` is a taught wording."""
    topic: Mapped[str] = mapped_column("gist", server_default="")
    facts: Mapped[dict[str, Any]] = mapped_column(server_default="{}")
    """`tags`, `objects` and `counts`, as messages have them."""
    examined: Mapped[bool] = mapped_column(server_default="1")
    worded_by: Mapped[str] = mapped_column(server_default="seesay")
    update_seq: Mapped[int | None] = mapped_column(index=True)
    updated_text: Mapped[str | None]
    updated_tags: Mapped[list[Any] | None]
    updated_topic: Mapped[str | None]
    """That of an incident which only a larger model has told."""
    size_bytes: Mapped[int] = mapped_column(server_default="0")
    """With all that is kept for it."""

    @property
    def original_text(self) -> str:
        return self.own_text or self.text

    @property
    def incidents(self) -> frozenset[str]:
        return incidents_in(self.topic, (tag["name"] for tag in self.facts.get("tags", ())))

    def start_message(self) -> EventStart:
        return EventStart.model_validate(vars(self) | {"seq": self.start_seq, "region": self.start_region})

    def caption_message(self) -> Caption:
        return Caption.model_validate(vars(self) | self.facts | {"seq": self.caption_seq, "t_s": self.latest_s})

    def end_message(self) -> EventEnd:
        return EventEnd.model_validate(vars(self) | self.facts | {"seq": self.end_seq, "end_s": self.latest_s})

    def update_message(self) -> EventUpdate:
        return EventUpdate.model_validate(
            vars(self) | {"seq": self.update_seq, "text": self.updated_text, "tags": self.updated_tags}
        )

    def past(self, score: float | None = None) -> PastEvent:
        wording: dict[str, Any] = {
            "text": self.updated_text or self.text,
            "original_text": self.original_text,
            "score": score,
        }
        wording |= {} if self.updated_tags is None else {"tags": self.updated_tags}
        return PastEvent.model_validate(
            vars(self) | self.facts | {"seq": self.end_seq, "end_s": self.latest_s} | wording
        )


class Picture(Table):
    """The key frame of an event, an alert or a correction, under the same id."""

    __tablename__ = "pictures"

    id: Mapped[str] = mapped_column(primary_key=True)
    stream: Mapped[str | None]
    """None in a clip."""
    records: Mapped[list[Any] | None] = mapped_column("sights", deferred=True)
    """An event's, for trying rules."""
    jpeg: Mapped[bytes] = mapped_column(deferred=True)
    boxes: Mapped[list[Any] | None] = mapped_column(deferred=True)
    """An event's captions and objects by time, to draw over its video."""


class Video(Table):
    __tablename__ = "videos"

    event_id: Mapped[str] = mapped_column(primary_key=True)
    start_s: Mapped[float]
    size_bytes: Mapped[int]
    created_time: Mapped[datetime] = mapped_column(index=True)


class StoredArrival(Table):
    __tablename__ = "arrivals"

    number: Mapped[int] = mapped_column(primary_key=True)
    stream: Mapped[str]
    time: Mapped[datetime] = mapped_column(index=True)
    kind: Mapped[str]
    zone: Mapped[str]
    """Empty for the whole view."""


class Moment(Table):
    """An event of a stream or of a clip, as search knows it. Triggers copy `words` to the FTS5 table `moment_words`."""

    __tablename__ = "moments"
    __table_args__ = ({"sqlite_autoincrement": True},)

    number: Mapped[int] = mapped_column(primary_key=True)
    event_id: Mapped[str] = mapped_column(unique=True)
    stream: Mapped[str | None]
    clip_id: Mapped[str | None] = mapped_column(index=True)
    start_time: Mapped[datetime]
    end_time: Mapped[datetime]
    words: Mapped[str]
    labels: Mapped[str] = mapped_column(server_default="")
    """Its tags, objects and zones, as a Scope looks for them."""
    in_clip: Mapped[dict[str, Any] | None]
    """The fields of a ClipEvent."""
    embedder: Mapped[str]
    best_logit: Mapped[float]
    vector: Mapped[Vector | None] = mapped_column(Halves)


class _Spoken:
    start_s: Mapped[float]
    end_s: Mapped[float]
    start_time: Mapped[datetime]
    text: Mapped[str]
    language: Mapped[str]
    words: Mapped[list[Any]]


class StoredSpeech(_Spoken, Table):
    """A message, for a subscriber who resumes."""

    __tablename__ = "speech"

    seq: Mapped[int] = mapped_column(primary_key=True)
    event_id: Mapped[str] = mapped_column(index=True)
    stream: Mapped[str]
    ends_utterance: Mapped[bool]

    def message(self) -> Speech:
        return Speech.model_validate(vars(self))


class StoredUtterance(_Spoken, Table):
    """Of a clip, or of a stream, where it is open until it has an `end_seq`."""

    __tablename__ = "utterances"
    __table_args__ = (
        Index("ix_utterances_history", "end_seq", "start_time", "end_time", "size_bytes"),
        Index("ix_utterances_stream_history", "stream", "end_seq", "start_time", "end_time"),
        {"sqlite_autoincrement": True},
    )

    number: Mapped[int] = mapped_column(primary_key=True)
    event_id: Mapped[str] = mapped_column(unique=True)
    stream: Mapped[str | None]
    clip_id: Mapped[str | None] = mapped_column(index=True)
    source: Mapped[str | None]
    end_seq: Mapped[int | None]
    end_time: Mapped[datetime]
    size_bytes: Mapped[int] = mapped_column(default=0)
    """With its messages and alerts."""
    tokens: Mapped[str] = mapped_column(default="")
    """Its words' checksums in order, once it has ended. Triggers copy them to the FTS5 table `utterance_words`."""

    def utterance(self) -> Utterance:
        return Utterance.model_validate(vars(self) | {"seq": self.end_seq})


class FiredAlert(Table):
    __tablename__ = "alerts"
    __table_args__ = (Index("ix_alerts_stream_seq", "stream", "seq"),)

    seq: Mapped[int] = mapped_column(primary_key=True)
    alert_id: Mapped[str]
    event_id: Mapped[str] = mapped_column(index=True)
    stream: Mapped[str]
    rule_id: Mapped[str]
    phrase: Mapped[str]
    text: Mapped[str]
    score: Mapped[float]
    t_s: Mapped[float]
    time: Mapped[datetime]
    facts: Mapped[dict[str, Any]] = mapped_column(server_default="{}")

    def message(self) -> Alert:
        return Alert.model_validate(vars(self) | self.facts)


class StoredRule(Table):
    __tablename__ = "rules"

    id: Mapped[str] = mapped_column(primary_key=True)
    settings: Mapped[dict[str, Any]]
    embedder: Mapped[str]
    vector: Mapped[Vector] = mapped_column(Halves)
    plain_vector: Mapped[Vector | None] = mapped_column(Halves)
    """Of the phrase without its action."""


class StoredCorrection(Table):
    """It holds all that it needs, and so outlives its event."""

    __tablename__ = "corrections"

    id: Mapped[str] = mapped_column(primary_key=True)
    event_id: Mapped[str] = mapped_column(unique=True)
    stream: Mapped[str] = mapped_column(index=True)
    text: Mapped[str]
    original_text: Mapped[str]
    created_time: Mapped[datetime]
    topic: Mapped[str] = mapped_column("gist")
    incidents: Mapped[list[Any]] = mapped_column(server_default="[]")
    """Like `topic`, of the event that it was made on."""
    embedder: Mapped[str]
    vector: Mapped[Vector | None] = mapped_column(Halves)


class Stream(Table):
    __tablename__ = "streams"

    name: Mapped[str] = mapped_column(primary_key=True)
    last_s: Mapped[float]
    """The latest time announced, from which the stream's clock goes on after a restart."""
    last_seq: Mapped[int]
    is_listed: Mapped[bool] = mapped_column(server_default="1")
    """False once it is deleted. The row stays, for its clock and its `seq`."""
    zones: Mapped[list[Any]] = mapped_column(server_default="[]")
    context: Mapped[str] = mapped_column(server_default="")


class Camera(Table):
    __tablename__ = "cameras"

    name: Mapped[str] = mapped_column(primary_key=True)
    settings: Mapped[dict[str, Any]]
    """With its secrets. Empty for a camera of the config file."""


class Token(Table):
    __tablename__ = "tokens"

    name: Mapped[str] = mapped_column(primary_key=True)
    sha256: Mapped[str]
    role: Mapped[str]
    streams: Mapped[list[Any]]
    created_time: Mapped[datetime]
    has_unowned_clips: Mapped[bool] = mapped_column(server_default="0")
    """It is as old as they are, and may have uploaded them."""
    set_aside: Mapped[list[Any]] = mapped_column(server_default="[]")
    """Its streams that have left the config file. It covers them again only if they come back there."""


class SignIn(Table):
    """A browser that is signed in."""

    __tablename__ = "sign_ins"

    sha256: Mapped[str] = mapped_column(primary_key=True)
    """Of its cookie."""
    token_name: Mapped[str | None]
    """None for the service's own admin token."""
    admin_hash: Mapped[str]
    """Of the admin token at the time."""
    origin: Mapped[str]
    """Of the only page that may use it."""
    expiry_time: Mapped[datetime]


class Webhook(Table):
    __tablename__ = "webhooks"

    id: Mapped[str] = mapped_column(primary_key=True)
    url: Mapped[str]
    secret: Mapped[str]
    types: Mapped[list[Any]]
    is_gone: Mapped[bool] = mapped_column(server_default="0")
    """It has answered 410, and is sent nothing more."""
    name: Mapped[str | None]
    headers: Mapped[dict[str, Any]] = mapped_column(server_default="{}")


class Notifier(Table):
    __tablename__ = "notifiers"

    id: Mapped[str] = mapped_column(primary_key=True)
    name: Mapped[str]
    url: Mapped[str]
    service: Mapped[str]


class Delivery(Table):
    """What a webhook, a notifier or the MQTT broker has still to be told."""

    __tablename__ = "deliveries"
    __table_args__ = (Index("ix_deliveries_due", "webhook_id", "due_time"),)

    id: Mapped[str] = mapped_column(primary_key=True)
    webhook_id: Mapped[str]
    body: Mapped[str]
    created_time: Mapped[datetime]
    due_time: Mapped[datetime]
    tries: Mapped[int]


class Fact(Table):
    """`service_id`, and `removed_seq`: the last that retention has removed."""

    __tablename__ = "facts"

    name: Mapped[str] = mapped_column(primary_key=True)
    value: Mapped[str]


class Job(Table):
    """An uploaded clip."""

    __tablename__ = "clips"
    __table_args__ = (
        Index("ix_clips_originals", "finished_time", "original_bytes", sqlite_where=text("original_bytes IS NOT NULL")),
        Index("ix_clips_keys", "idempotency_key", "owner", unique=True),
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
    idempotency_key: Mapped[str | None]
    owner: Mapped[str] = mapped_column(index=True, default=ADMINS, server_default=NOBODY)
    """A clips token's `sha256`, which no later token of its name has."""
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

    def with_result(self, clip: Clip) -> Clip:
        return CaptionedClip(**vars(VideoResult.model_validate_json(self.result)) | vars(clip)) if self.result else clip

"""Cameras, key frames, search, corrections, alerts, tokens and webhooks."""

import sqlalchemy as sa
from alembic import op

from seesay.store.moments import tokens_of

revision = "0003"
down_revision = "0002"


def _required(kind: type, *names: str) -> list[sa.Column]:
    return [sa.Column(name, kind, nullable=False) for name in names]


def upgrade() -> None:
    _extend_events()
    _add_search()
    op.create_table(
        "pictures",
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("stream", sa.String),
        sa.Column("sights", sa.JSON),
        *_required(sa.LargeBinary, "jpeg"),
    )
    op.create_table(
        "alerts",
        sa.Column("seq", sa.Integer, primary_key=True),
        sa.Column("event_id", sa.String, nullable=False, index=True),
        *_required(sa.String, "alert_id", "stream", "rule_id", "phrase", "text"),
        *_required(sa.Double, "score", "t_s"),
        *_required(sa.BigInteger, "time"),
        sa.Index("ix_alerts_stream_seq", "stream", "seq"),
    )
    op.create_table(
        "rules",
        sa.Column("id", sa.String, primary_key=True),
        *_required(sa.JSON, "settings"),
        *_required(sa.String, "embedder"),
        *_required(sa.LargeBinary, "vector"),
    )
    op.create_table(
        "corrections",
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("event_id", sa.String, nullable=False, unique=True),
        sa.Column("stream", sa.String, nullable=False, index=True),
        *_required(sa.String, "text", "original_text", "gist", "embedder"),
        *_required(sa.BigInteger, "created_time"),
        sa.Column("vector", sa.LargeBinary),
    )
    op.create_table("cameras", sa.Column("name", sa.String, primary_key=True), *_required(sa.JSON, "settings"))
    op.create_table(
        "tokens",
        sa.Column("name", sa.String, primary_key=True),
        *_required(sa.String, "sha256", "role"),
        *_required(sa.JSON, "streams"),
        *_required(sa.BigInteger, "created_time"),
    )
    op.create_table(
        "webhooks",
        sa.Column("id", sa.String, primary_key=True),
        *_required(sa.String, "url", "secret"),
        *_required(sa.JSON, "types"),
    )
    op.create_table(
        "deliveries",
        sa.Column("id", sa.String, primary_key=True),
        *_required(sa.String, "webhook_id", "body"),
        *_required(sa.BigInteger, "created_time", "due_time"),
        *_required(sa.Integer, "tries"),
        sa.Index("ix_deliveries_due", "webhook_id", "due_time"),
    )
    op.create_table("facts", sa.Column("name", sa.String, primary_key=True), *_required(sa.String, "value"))


def _extend_events() -> None:
    for column in (
        sa.Column("gist", sa.String, nullable=False, server_default=""),
        sa.Column("worded_by", sa.String, nullable=False, server_default="seesay"),
        sa.Column("update_seq", sa.Integer, index=True),
        sa.Column("updated_text", sa.String),
        sa.Column("size_bytes", sa.Integer, nullable=False, server_default="0"),
    ):
        op.add_column("events", column)
    for name in ("end_seq", "start_time", "stream_end_seq"):
        op.drop_index(f"ix_events_{name}")
    op.create_index("ix_events_history", "events", ["end_seq", "start_time", "end_time", "size_bytes"])
    op.create_index("ix_events_stream_history", "events", ["stream", "end_seq", "start_time", "end_time"])
    op.add_column("streams", sa.Column("is_listed", sa.Boolean, nullable=False, server_default="1"))
    op.add_column("streams", sa.Column("zones", sa.JSON, nullable=False, server_default="[]"))


def _add_search() -> None:
    moments = op.create_table(
        "moments",
        sa.Column("number", sa.Integer, primary_key=True),
        sa.Column("event_id", sa.String, nullable=False, unique=True),
        sa.Column("stream", sa.String),
        sa.Column("clip_id", sa.String, index=True),
        *_required(sa.BigInteger, "start_time", "end_time"),
        *_required(sa.String, "words", "embedder"),
        sa.Column("in_clip", sa.JSON),
        *_required(sa.Double, "best_logit"),
        sa.Column("vector", sa.LargeBinary),
        sqlite_autoincrement=True,
    )
    op.execute("CREATE VIRTUAL TABLE moment_words USING fts5(words, content='', detail=none, columnsize=0)")
    add = "INSERT INTO moment_words(rowid, words) VALUES (new.number, new.words);"
    remove = "INSERT INTO moment_words(moment_words, rowid, words) VALUES ('delete', old.number, old.words);"
    for change, steps in (("INSERT", add), ("DELETE", remove), ("UPDATE", remove + add)):
        op.execute(f"CREATE TRIGGER moments_{change.lower()} AFTER {change} ON moments BEGIN {steps} END")
    ended = "SELECT event_id, stream, start_time, end_time, text FROM events WHERE end_seq > 0 ORDER BY end_seq"
    rows = [
        {**row, "words": tokens_of(row["text"], row["stream"]), "embedder": "", "best_logit": 0.0}
        for row in op.get_bind().execute(sa.text(ended)).mappings()
    ]
    op.bulk_insert(moments, [{name: row[name] for name in row if name != "text"} for row in rows])

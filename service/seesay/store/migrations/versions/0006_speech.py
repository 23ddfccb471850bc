"""Speech messages, and utterances with their search index."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def _spoken() -> list[sa.Column]:
    return [
        *(sa.Column(name, sa.Double, nullable=False) for name in ("start_s", "end_s")),
        *(sa.Column(name, sa.String, nullable=False) for name in ("text", "language")),
        sa.Column("start_time", sa.BigInteger, nullable=False),
        sa.Column("words", sa.JSON, nullable=False),
    ]


def upgrade() -> None:
    op.create_table(
        "speech",
        sa.Column("seq", sa.Integer, primary_key=True),
        sa.Column("event_id", sa.String, nullable=False, index=True),
        sa.Column("stream", sa.String, nullable=False),
        sa.Column("ends_utterance", sa.Boolean, nullable=False),
        *_spoken(),
    )
    op.create_table(
        "utterances",
        sa.Column("number", sa.Integer, primary_key=True),
        sa.Column("event_id", sa.String, nullable=False, unique=True),
        sa.Column("stream", sa.String),
        sa.Column("clip_id", sa.String, index=True),
        sa.Column("source", sa.String),
        sa.Column("end_seq", sa.Integer),
        sa.Column("end_time", sa.BigInteger, nullable=False),
        sa.Column("size_bytes", sa.Integer, nullable=False),
        sa.Column("tokens", sa.String, nullable=False),
        *_spoken(),
        sa.Index("ix_utterances_history", "end_seq", "start_time", "end_time", "size_bytes"),
        sa.Index("ix_utterances_stream_history", "stream", "end_seq", "start_time", "end_time"),
        sqlite_autoincrement=True,
    )
    op.execute("CREATE VIRTUAL TABLE utterance_words USING fts5(tokens, content='', detail=none, columnsize=0)")
    add = "INSERT INTO utterance_words(rowid, tokens) VALUES (new.number, new.tokens);"
    remove = "INSERT INTO utterance_words(utterance_words, rowid, tokens) VALUES ('delete', old.number, old.tokens);"
    for change, steps in (("INSERT", add), ("DELETE", remove), ("UPDATE OF tokens", remove + add)):
        name = f"utterances_{change.split()[0].lower()}"
        op.execute(f"CREATE TRIGGER {name} AFTER {change} ON utterances BEGIN {steps} END")

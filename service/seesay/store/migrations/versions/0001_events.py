"""Events and their streams."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "events",
        sa.Column("event_id", sa.String, primary_key=True),
        sa.Column("stream", sa.String, nullable=False),
        sa.Column("continues", sa.String),
        sa.Column("start_seq", sa.Integer, nullable=False, index=True),
        sa.Column("caption_seq", sa.Integer),
        sa.Column("end_seq", sa.Integer, index=True),
        sa.Column("start_s", sa.Double, nullable=False),
        sa.Column("latest_s", sa.Double, nullable=False),
        sa.Column("start_time", sa.BigInteger, nullable=False, index=True),
        sa.Column("end_time", sa.BigInteger),
        sa.Column("start_region", sa.JSON, nullable=False),
        sa.Column("region", sa.JSON, nullable=False),
        sa.Column("text", sa.String, nullable=False),
        sa.Column("confidence", sa.Double, nullable=False),
        sa.Index("ix_events_stream_end_seq", "stream", "end_seq"),
    )
    op.create_table(
        "streams",
        sa.Column("name", sa.String, primary_key=True),
        sa.Column("last_s", sa.Double, nullable=False),
        sa.Column("last_seq", sa.Integer, nullable=False),
    )

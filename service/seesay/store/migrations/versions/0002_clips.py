"""Uploaded clips: their jobs and results."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "clips",
        sa.Column("number", sa.Integer, primary_key=True),
        sa.Column("id", sa.String, nullable=False, unique=True),
        sa.Column("source", sa.String, nullable=False),
        sa.Column("status", sa.String, nullable=False, index=True),
        sa.Column("error", sa.String),
        sa.Column("crashes", sa.Integer, nullable=False),
        sa.Column("length", sa.String, nullable=False),
        sa.Column("top", sa.Integer),
        sa.Column("reference", sa.String, index=True),
        sa.Column("idempotency_key", sa.String, unique=True),
        sa.Column("sha256", sa.String, nullable=False),
        sa.Column("original_bytes", sa.BigInteger),
        sa.Column("created_time", sa.BigInteger, nullable=False),
        sa.Column("finished_time", sa.BigInteger),
        sa.Column("result", sa.String),
        sqlite_autoincrement=True,
    )
    op.create_index(
        "ix_clips_originals",
        "clips",
        ["finished_time", "original_bytes"],
        sqlite_where=sa.text("original_bytes IS NOT NULL"),
    )

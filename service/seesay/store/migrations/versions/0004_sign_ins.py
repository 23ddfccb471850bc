"""Webhooks that are gone."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("webhooks", sa.Column("is_gone", sa.Boolean, nullable=False, server_default="0"))

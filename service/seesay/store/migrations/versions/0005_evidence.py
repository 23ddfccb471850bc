"""Videos, arrivals, notifiers, webhooks' names and headers, and what events are filtered by."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.create_table(
        "videos",
        sa.Column("event_id", sa.String, primary_key=True),
        sa.Column("start_s", sa.Double, nullable=False),
        sa.Column("size_bytes", sa.Integer, nullable=False),
        sa.Column("created_time", sa.BigInteger, nullable=False, index=True),
    )
    op.create_table(
        "arrivals",
        sa.Column("number", sa.Integer, primary_key=True),
        sa.Column("time", sa.BigInteger, nullable=False, index=True),
        *(sa.Column(name, sa.String, nullable=False) for name in ("stream", "kind", "zone")),
    )
    op.create_table(
        "notifiers",
        sa.Column("id", sa.String, primary_key=True),
        *(sa.Column(name, sa.String, nullable=False) for name in ("name", "url", "service")),
    )
    op.add_column("webhooks", sa.Column("name", sa.String))
    op.add_column("webhooks", sa.Column("headers", sa.JSON, nullable=False, server_default="{}"))
    op.add_column("pictures", sa.Column("boxes", sa.JSON))
    op.add_column("moments", sa.Column("labels", sa.String, nullable=False, server_default=""))

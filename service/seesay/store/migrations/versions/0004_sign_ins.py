"""Sign-ins, the owners of clips, streams that tokens have set aside, and webhooks that are gone."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("webhooks", sa.Column("is_gone", sa.Boolean, nullable=False, server_default="0"))
    op.create_table(
        "sign_ins",
        sa.Column("sha256", sa.String, primary_key=True),
        sa.Column("token_name", sa.String),
        sa.Column("admin_hash", sa.String, nullable=False),
        sa.Column("origin", sa.String, nullable=False),
        sa.Column("expiry_time", sa.BigInteger, nullable=False),
    )
    op.add_column("tokens", sa.Column("set_aside", sa.JSON, nullable=False, server_default="[]"))
    _add_owners()


def _add_owners() -> None:
    op.add_column("tokens", sa.Column("has_unowned_clips", sa.Boolean, nullable=False, server_default="0"))
    op.execute("UPDATE tokens SET has_unowned_clips = 1 WHERE role = 'clips'")
    # SQLite drops a constraint only by copying the table, and Alembic finds one only by a name.
    names = {"uq": "uq_%(table_name)s_%(column_0_name)s"}
    with op.batch_alter_table("clips", naming_convention=names, table_kwargs={"sqlite_autoincrement": True}) as clips:
        clips.add_column(sa.Column("owner", sa.String, nullable=False, server_default=""))
        clips.drop_constraint("uq_clips_idempotency_key", type_="unique")
    op.create_index("ix_clips_owner", "clips", ["owner"])
    op.create_index("ix_clips_keys", "clips", ["idempotency_key", "owner"], unique=True)

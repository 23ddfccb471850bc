"""Sign-ins, the owners of clips, streams that tokens set aside, gone webhooks, facts, unexamined events, contexts."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

# A gist, what its caption or a person's wording of it must say, and the topic that it becomes. The first to fit counts.
TOPICS = [
    ("person lying", r"\b(fell|fall|collaps|slipp)", "person fall"),
    ("person lying", r"\b(bed|sofa|couch|bench|table)\b", "person lying"),
    ("person lying", r"now lying (on the (floor|ground)|face down|on their back)", "person fall"),
    ("person lying", r"\b(floor|ground|face down|on their back)\b", "person down"),
    ("person falling", "", "person fall"),
    ("person (came|left|passed)", "", "person walking"),
    ("person (crouching|kneeling)", "", "person bending"),
    ("person riding", r"\b(motorcycle|motorbike|scooter)", "person motorcycling"),
    ("person riding", r"\b(bicycle|bike)", "person cycling"),
    ("person (carrying|holding)", r"\b(box|parcel|package)", "person parcel"),
    ("person climbing", r"\bstairs\b", "person stairs"),
    ("vehicle (came|left|passed|moving)", "", "vehicle driving"),
    ("animal (came|left|passed|walking|running)", "", "animal moving"),
    ("scene", r"\bfire is burning", "fire"),
    ("scene", r"\bsmoke is rising", "smoke"),
    ("", r"^(something moves |the picture is unclear)", "scene"),
]
INCIDENTS = {
    "person fall": ["down", "fall"],
    "person down": ["down"],
    "person fighting": ["fighting"],
    "fire": ["fire"],
    "smoke": ["smoke"],
}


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
    op.add_column("streams", sa.Column("context", sa.String, nullable=False, server_default=""))
    op.add_column("events", sa.Column("updated_tags", sa.JSON))
    op.add_column("events", sa.Column("updated_topic", sa.String))
    _add_owners()
    _add_facts()
    _mark_unexamined()
    _turn_gists_into_topics()


def _add_facts() -> None:
    for table in ("events", "alerts"):
        op.add_column(table, sa.Column("facts", sa.JSON, nullable=False, server_default="{}"))
    op.add_column("events", sa.Column("own_text", sa.String))
    op.add_column("rules", sa.Column("plain_vector", sa.LargeBinary))
    op.add_column("corrections", sa.Column("incidents", sa.JSON, nullable=False, server_default="[]"))


def _mark_unexamined() -> None:
    op.add_column("events", sa.Column("examined", sa.Boolean, nullable=False, server_default="1"))
    op.execute("UPDATE events SET examined = 0 WHERE text = '' AND end_seq IS NOT NULL")


def _turn_gists_into_topics() -> None:
    for name, other_wording in (("events", "updated_text"), ("corrections", "original_text")):
        table = sa.table(name, *(sa.column(one, sa.String) for one in ("gist", "text", other_wording)))
        gist, text, other = table.c
        words = sa.func.lower(text + " " + sa.func.coalesce(other, ""))
        fits = [(gist.regexp_match(f"^{old}$") & words.regexp_match(said), new) for old, said, new in TOPICS]
        is_affected = gist.regexp_match(f"^({'|'.join(old for old, _, _ in TOPICS)})$")
        op.execute(table.update().where(is_affected).values(gist=sa.case(*fits, else_=gist)))
    corrections = sa.table("corrections", sa.column("gist"), sa.column("incidents", sa.JSON))
    for topic, incidents in INCIDENTS.items():
        op.execute(corrections.update().where(corrections.c.gist == topic).values(incidents=incidents))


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

"""The first stored format."""

from alembic import op
from sqlalchemy import BigInteger, Column, Double, Integer, LargeBinary, Text

revision = "1"
down_revision = None


def upgrade() -> None:
    serial = BigInteger().with_variant(Integer, "sqlite")
    op.create_table(
        "runs",
        Column("number", serial, primary_key=True),
        Column("id", Text, nullable=False, unique=True),
        Column("request_id", Text, unique=True),
        *(Column(name, Text, nullable=False) for name in ("kind", "version", "origin", "state")),
        *(
            Column(name, Text)
            for name in ("label", "challenge", "summary", "error", "failure", "isolation", "progress")
        ),
        Column("created_at", Double, nullable=False),
        Column("expires_at", Double),
        Column("last_seq", Integer, nullable=False),
        Column("winner", Integer),
    )
    op.create_index("runs_by_state", "runs", ["state"])
    op.create_index("runs_by_expiry", "runs", ["expires_at"])
    for name in ("kind", "label", "challenge"):
        op.create_index(f"runs_by_{name}", "runs", [name, "number"])

    op.create_table(
        "events",
        Column("run_id", Text, primary_key=True),
        Column("seq", Integer, primary_key=True),
        Column("type", Text, nullable=False),
        Column("lane", Integer),
        Column("body", Text, nullable=False),
    )
    op.create_index("events_by_type", "events", ["run_id", "type", "seq"])

    op.create_table(
        "lanes",
        Column("run_id", Text, primary_key=True),
        Column("lane", Integer, primary_key=True),
        Column("verdict", Text),
        Column("status", Text, nullable=False),
    )
    op.create_table(
        "attempts",
        Column("run_id", Text, primary_key=True),
        Column("lane", Integer, primary_key=True),
        Column("number", Integer, nullable=False),
        Column("spent_usd", Double, nullable=False),
        Column("reserved_usd", Double, nullable=False),
    )
    op.create_table(
        "notes",
        Column("run_id", Text, primary_key=True),
        Column("name", Text, primary_key=True),
        Column("value", Text, nullable=False),
    )
    op.create_table(
        "parcels",
        Column("run_id", Text, primary_key=True),
        Column("digest", Text, primary_key=True),
        Column("repo_digest", Text, nullable=False),
        Column("files", LargeBinary),
    )
    op.create_index("parcels_by_repo", "parcels", ["repo_digest"])

    op.create_table("workers", Column("id", Text, primary_key=True), Column("seen_at", Double, nullable=False))
    op.create_table(
        "tickets",
        Column("number", serial, primary_key=True),
        Column("server", Text, nullable=False),
        Column("worker", Text, nullable=False),
    )

"""The tables as they are now. A change here needs a migration, and a stored sample of the format before it."""

from sqlalchemy import BigInteger, Column, Double, Index, Integer, LargeBinary, MetaData, Table, Text

FORMAT = "1"
"""The revision of the newest migration."""

metadata = MetaData()
Serial = BigInteger().with_variant(Integer, "sqlite")

runs = Table(
    "runs",
    metadata,
    Column("number", Serial, primary_key=True),
    Column("id", Text, nullable=False, unique=True),
    Column("request_id", Text, unique=True),
    Column("kind", Text, nullable=False),
    Column("label", Text),
    Column("challenge", Text),
    Column("version", Text, nullable=False),
    Column("origin", Text, nullable=False),  # the worker whose client started it
    Column("created_at", Double, nullable=False),
    Column("expires_at", Double),  # set on private runs, which are not in the history
    Column("last_seq", Integer, nullable=False),
    Column("state", Text, nullable=False),
    Column("summary", Text),
    Column("error", Text),
    Column("failure", Text),
    Column("winner", Integer),
    Column("isolation", Text),
    Column("progress", Text),
    Index("runs_by_state", "state"),
    Index("runs_by_kind", "kind", "number"),
    Index("runs_by_label", "label", "number"),
    Index("runs_by_challenge", "challenge", "number"),
    Index("runs_by_expiry", "expires_at"),
)

events = Table(
    "events",
    metadata,
    Column("run_id", Text, primary_key=True),
    Column("seq", Integer, primary_key=True),
    Column("type", Text, nullable=False),
    Column("lane", Integer),
    Column("body", Text, nullable=False),
    Index("events_by_type", "run_id", "type", "seq"),
)

lanes = Table(
    "lanes",
    metadata,
    Column("run_id", Text, primary_key=True),
    Column("lane", Integer, primary_key=True),
    Column("verdict", Text),
    Column("status", Text, nullable=False),
)

# The one attempt at each lane that may write. Lane 0 is the run's coordinator.
attempts = Table(
    "attempts",
    metadata,
    Column("run_id", Text, primary_key=True),
    Column("lane", Integer, primary_key=True),
    Column("number", Integer, nullable=False),
    Column("spent_usd", Double, nullable=False),
    Column("reserved_usd", Double, nullable=False),
)

# What a run needs to go on after a crash or on another machine: its request, its settings without keys, and
# its expected tests.
notes = Table(
    "notes",
    metadata,
    Column("run_id", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("value", Text, nullable=False),
)

# The challenges that a run uses. Only a shared database holds their files.
challenge_archives = Table(
    "parcels",
    metadata,
    Column("run_id", Text, primary_key=True),
    Column("digest", Text, primary_key=True),
    Column("repo_digest", Text, nullable=False),
    Column("files", LargeBinary),
    Index("parcels_by_repo", "repo_digest"),
)

workers = Table(
    "workers",
    metadata,
    Column("id", Text, primary_key=True),
    Column("seen_at", Double, nullable=False),
)

# The queue for each model server, across workers.
tickets = Table(
    "tickets",
    metadata,
    Column("number", Serial, primary_key=True),
    Column("server", Text, nullable=False),
    Column("worker", Text, nullable=False),
)

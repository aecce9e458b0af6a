"""The store's tables. A change here needs a new migration, and a new `FORMAT`."""

from datetime import UTC, datetime
from fractions import Fraction
from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    DateTime,
    Double,
    ForeignKey,
    Index,
    Integer,
    MetaData,
    Table,
    Text,
    TypeDecorator,
    UniqueConstraint,
    false,
)

from dpw_tasks.store.amounts import as_text

FORMAT = "0007"  # the newest migration
VERSION_TABLE = "dpw_version"


class Amount(TypeDecorator[Fraction]):
    """SQLite would round a NUMERIC to a float."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: Fraction | None, dialect: Any) -> str | None:
        return None if value is None else as_text(value)

    def process_result_value(self, value: str | None, dialect: Any) -> Fraction | None:
        return None if value is None else Fraction(value)


class Instant(TypeDecorator[datetime]):
    """SQLite drops the zone, so everything is kept in UTC."""

    impl = DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Any) -> datetime | None:
        return value and value.astimezone(UTC)

    def process_result_value(self, value: datetime | None, dialect: Any) -> datetime | None:
        return value and value.replace(tzinfo=value.tzinfo or UTC).astimezone(UTC)


class Words(TypeDecorator[str]):
    """Users' text. PostgreSQL refuses a NUL, and both databases a lone surrogate."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Any) -> str | None:
        return value and value.replace("\0", "\ufffd").encode(errors="replace").decode()


# Names start with dpw_, so that the store can share a database. Constraints are named for later migrations.
metadata = MetaData(
    naming_convention={
        "pk": "%(table_name)s_pk",
        "fk": "%(table_name)s_%(column_0_name)s_fk",
        "uq": "%(table_name)s_%(column_0_N_name)s_uq",
        "ix": "%(table_name)s_%(column_0_N_name)s_ix",
    }
)

# Each distinct set of a monitor's public settings, once.
settings = Table(
    "dpw_settings",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("body", JSON, nullable=False),
)

monitors = Table(
    "dpw_monitors",
    metadata,
    Column("name", Words, primary_key=True),
    Column("dataset", Words, nullable=False),
    Column("settings", ForeignKey(settings.c.digest), nullable=False),
    Column("last_run_at", Instant, nullable=False),
    Column("failure", Words),  # why the last run failed, if it did
    Column("config", Words),  # the file that it last ran from
    Column("source", Text, nullable=False, server_default=""),  # that it last read
    Column("targets", JSON(none_as_null=True)),  # the scheme or variable of each alert's URL
    Column("columns_seen", JSON),  # by source, the names that its table has had
)

# Where each source is kept, or was before it moved. See `store.sources`.
sources = Table(
    "dpw_sources",
    metadata,
    Column("place", Text, primary_key=True),
    Column("server", Text, primary_key=True),  # empty until the place is first read by this format
    Column("source", Text, nullable=False),
    Column("linked", Boolean, nullable=False),
)

window_files = Table(
    "dpw_window_files",
    metadata,
    Column("monitor", Words, primary_key=True),
    Column("source", Text, primary_key=True),
    Column("body", JSON, nullable=False),
)

datasets = Table(
    "dpw_datasets",
    metadata,
    Column("name", Words, primary_key=True),
    Column("cap", Amount, nullable=False),
    Column("protects", Text, nullable=False),  # row or person
    Column("hides_membership", Boolean),  # absent before format 0002, as `delta_cap` is
    Column("delta_cap", Amount),
    Column("accounting", Text, nullable=False, server_default="pure"),
    Column("per", Text),
)

# The row counts that the ledger last saw of a table's windows. See `store.moves`.
window_sizes = Table(
    "dpw_window_sizes",
    metadata,
    Column("dataset", Words, primary_key=True),
    Column("axis", Text, primary_key=True),
    Column("view", Text, primary_key=True),
    Column("reading", Text, nullable=False),
    Column("sizes", JSON, nullable=False),
    Column("labels", JSON, nullable=False),
)

# One row, which every copy of the store shares. See `store.journal`.
identity = Table("dpw_identity", metadata, Column("id", Text, primary_key=True))

# The right to draw noise once, for one window or one release: the key. Data with no window has none.
draws = Table(
    "dpw_draws",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("monitor", Words, nullable=False),
    Column("key", Text),
    Column("attempt", Integer, nullable=False),
    Column("row_count", BigInteger, nullable=False),
    Column("settings", ForeignKey(settings.c.digest), nullable=False),
    Column("source", Text, nullable=False, server_default=""),
    Column("of_frame", Boolean, nullable=False, server_default=false()),
    Column("files", Text),  # a digest of the versions of the files that it read
    Column("superseded", Text),  # why it no longer describes the window's rows
    UniqueConstraint("monitor", "key", "attempt", name="dpw_draws_monitor_subject_attempt_uq"),
)

# The ledger. Entries are only ever added, by one writer at a time, so ids are in the order of commits.
entries = Table(
    "dpw_ledger",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("made_at", Instant, nullable=False),
    Column("kind", Text, nullable=False),
    Column("dataset", ForeignKey(datasets.c.name), nullable=False),
    Column("monitor", Words),
    Column("window_label", Words),
    Column("draw", ForeignKey(draws.c.id)),
    Column("epsilon", Amount, nullable=False),
    Column("extent", JSON(none_as_null=True)),  # the rows that a charge falls on
    Column("cap", Amount, nullable=False),  # after this entry
    Column("spent", Amount, nullable=False),  # on the most-charged row, after this entry
    Column("who", Words, nullable=False),
    Column("reason", Words),
    Column("settings", ForeignKey(settings.c.digest)),
    Column("delta", Amount),  # absent when it is 0
    Column("delta_cap", Amount),  # after this entry
    Column("rho", Amount),  # under zCDP, what was charged. `epsilon` and `spent` are then rounded up from it
    Index(None, "dataset", "id"),
)

results = Table(
    "dpw_results",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("monitor", Words, nullable=False),
    Column("key", Text),
    Column("window_label", Words),
    Column("window_start", Double),  # seconds since 1970, or a number; absent for labels
    Column("status", Text, nullable=False),
    Column("audited_at", Instant, nullable=False),
    Column("draw", ForeignKey(draws.c.id), unique=True),  # absent when no noise was drawn
    Column("body", JSON, nullable=False),
    Column("remarks", JSON(none_as_null=True)),  # what became known later; a body is never rewritten
    Column("source", Text, nullable=False, server_default=""),
    Index("dpw_results_monitor_subject_ix", "monitor", "key"),
)

# Of a tested window, with `marks`; or of a reference, with the key of its `release`.
summaries = Table(
    "dpw_summaries",
    metadata,
    Column("draw", ForeignKey(draws.c.id), primary_key=True),
    Column("body", JSON, nullable=False),
    Column("marks", JSON(none_as_null=True)),
    Column("release", Text),
    Column("windows", JSON(none_as_null=True)),  # the label and rows of each that a reference was made from
)

# Windows' noised numbers of rows, under `hide_membership`.
counts = Table(
    "dpw_counts",
    metadata,
    Column("draw", ForeignKey(draws.c.id), primary_key=True),
    Column("key", Text, primary_key=True),
    Column("row_count", BigInteger, nullable=False),
    Column("noise", Double, nullable=False),  # the scale of its Laplace noise
)

# What `dpw init --discover` released.
discoveries = Table(
    "dpw_discoveries",
    metadata,
    Column("draw", ForeignKey(draws.c.id), primary_key=True),
    Column("body", JSON, nullable=False),
)

acceptances = Table(
    "dpw_acceptances",
    metadata,
    Column("entry", ForeignKey(entries.c.id), primary_key=True),
    Column("replaces", Text, nullable=False),  # a digest of the config's own reference
    Column("reference", JSON, nullable=False),
    Column("sources", JSON(none_as_null=True)),  # digests of the table that it holds for
    Column("row_count", BigInteger),  # of the window, when it was accepted
)

# What a draw left unspent, until a pooled look uses it.
reserves = Table(
    "dpw_reserves",
    metadata,
    Column("draw", ForeignKey(draws.c.id), primary_key=True),
    Column("epsilon", Amount, nullable=False),
    Column("terms", Text, nullable=False),
)

drifts = Table(
    "dpw_drifts",
    metadata,
    Column("monitor", Words, primary_key=True),
    Column("source", Text, primary_key=True),
    Column("body", JSON(none_as_null=True)),
)

# A target is a position in the monitor's `alerts`: its URL is not stored.
alarms = Table(
    "dpw_alarms",
    metadata,
    Column("monitor", Words, primary_key=True),
    Column("target", Integer, primary_key=True),
    Column("status", Text, primary_key=True),
    Column("raised_at", Instant, nullable=False),
    Column("notified_at", Instant),  # absent when the next occurrence is news
    Column("notice", JSON, nullable=False),
)

outbox = Table(
    "dpw_outbox",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("monitor", Words, nullable=False),
    Column("target", Integer, nullable=False),
    Column("notice", JSON, nullable=False),
    Column("quiet", Boolean, nullable=False),  # worth a line in a summary, but not a message of its own
    Column("queued_at", Instant, nullable=False),
    Column("attempts", Integer, nullable=False),
    Column("delivered_at", Instant),
    Index(None, "monitor", "delivered_at"),
)

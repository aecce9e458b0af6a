"""The first format."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

INSTANT = sa.DateTime(timezone=True)


def upgrade() -> None:
    op.create_table(
        "dpw_settings",
        sa.Column("digest", sa.Text, primary_key=True),
        sa.Column("body", sa.JSON, nullable=False),
    )
    op.create_table(
        "dpw_monitors",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("dataset", sa.Text, nullable=False),
        sa.Column("settings", sa.Text, sa.ForeignKey("dpw_settings.digest"), nullable=False),
        sa.Column("last_run_at", INSTANT, nullable=False),
        sa.Column("failure", sa.Text),
    )
    op.create_table(
        "dpw_datasets",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("cap", sa.Text, nullable=False),
        sa.Column("protects", sa.Text, nullable=False),
    )
    op.create_table(
        "dpw_draws",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("monitor", sa.Text, nullable=False),
        sa.Column("subject", sa.Text),
        sa.Column("attempt", sa.Integer, nullable=False),
        sa.Column("row_count", sa.BigInteger, nullable=False),
        sa.Column("settings", sa.Text, sa.ForeignKey("dpw_settings.digest"), nullable=False),
        sa.UniqueConstraint("monitor", "subject", "attempt"),
    )
    op.create_table(
        "dpw_ledger",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("made_at", INSTANT, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("dataset", sa.Text, sa.ForeignKey("dpw_datasets.name"), nullable=False),
        sa.Column("monitor", sa.Text),
        sa.Column("window_label", sa.Text),
        sa.Column("draw", sa.Integer, sa.ForeignKey("dpw_draws.id")),
        sa.Column("epsilon", sa.Text, nullable=False),
        sa.Column("extent", sa.JSON),
        sa.Column("cap", sa.Text, nullable=False),
        sa.Column("spent", sa.Text, nullable=False),
        sa.Column("who", sa.Text, nullable=False),
        sa.Column("reason", sa.Text),
        sa.Column("settings", sa.Text, sa.ForeignKey("dpw_settings.digest")),
    )
    op.create_index("dpw_ledger_dataset_id_ix", "dpw_ledger", ["dataset", "id"])
    op.create_table(
        "dpw_results",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("monitor", sa.Text, nullable=False),
        sa.Column("subject", sa.Text),
        sa.Column("window_label", sa.Text),
        sa.Column("window_start", sa.Double),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("audited_at", INSTANT, nullable=False),
        sa.Column("draw", sa.Integer, sa.ForeignKey("dpw_draws.id"), unique=True),
        sa.Column("body", sa.JSON, nullable=False),
    )
    op.create_index("dpw_results_monitor_subject_ix", "dpw_results", ["monitor", "subject"])
    op.create_table(
        "dpw_profiles",
        sa.Column("draw", sa.Integer, sa.ForeignKey("dpw_draws.id"), primary_key=True),
        sa.Column("windows", sa.JSON, nullable=False),
        sa.Column("body", sa.JSON, nullable=False),
    )
    op.create_table(
        "dpw_acceptances",
        sa.Column("entry", sa.Integer, sa.ForeignKey("dpw_ledger.id"), primary_key=True),
        sa.Column("replaces", sa.Text, nullable=False),
        sa.Column("reference", sa.JSON, nullable=False),
    )
    op.create_table(
        "dpw_alarms",
        sa.Column("monitor", sa.Text, primary_key=True),
        sa.Column("target", sa.Integer, primary_key=True),
        sa.Column("status", sa.Text, primary_key=True),
        sa.Column("raised_at", INSTANT, nullable=False),
        sa.Column("told_at", INSTANT),
        sa.Column("notice", sa.JSON, nullable=False),
    )
    op.create_table(
        "dpw_outbox",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("monitor", sa.Text, nullable=False),
        sa.Column("target", sa.Integer, nullable=False),
        sa.Column("notice", sa.JSON, nullable=False),
        sa.Column("quiet", sa.Boolean, nullable=False),
        sa.Column("queued_at", INSTANT, nullable=False),
        sa.Column("attempts", sa.Integer, nullable=False),
        sa.Column("delivered_at", INSTANT),
    )
    op.create_index("dpw_outbox_monitor_delivered_at_ix", "dpw_outbox", ["monitor", "delivered_at"])

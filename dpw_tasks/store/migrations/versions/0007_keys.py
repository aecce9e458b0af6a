"""Plainer names for two columns, and a record of each monitor's alert targets. No stored value changes."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    for table in ("dpw_draws", "dpw_results", "dpw_counts"):
        op.alter_column(table, "subject", new_column_name="key")
    op.alter_column("dpw_alarms", "told_at", new_column_name="notified_at")
    op.add_column("dpw_monitors", sa.Column("targets", sa.JSON))

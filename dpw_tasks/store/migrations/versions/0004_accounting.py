"""Datasets get an accounting and a period, and the store an identity. Open datasets stay pure."""

import uuid

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("dpw_datasets", sa.Column("accounting", sa.Text, nullable=False, server_default="pure"))
    op.add_column("dpw_datasets", sa.Column("per", sa.Text))
    op.add_column("dpw_ledger", sa.Column("rho", sa.Text))
    op.create_table(
        "dpw_window_sizes",
        sa.Column("dataset", sa.Text, primary_key=True),
        sa.Column("axis", sa.Text, primary_key=True),
        sa.Column("view", sa.Text, primary_key=True),
        sa.Column("reading", sa.Text, nullable=False),
        sa.Column("sizes", sa.JSON, nullable=False),
        sa.Column("labels", sa.JSON, nullable=False),
    )
    identity = op.create_table("dpw_identity", sa.Column("id", sa.Text, primary_key=True))
    op.bulk_insert(identity, [{"id": uuid.uuid4().hex}])

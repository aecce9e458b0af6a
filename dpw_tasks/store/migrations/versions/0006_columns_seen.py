"""A monitor keeps the names of its table's columns, so that it can tell of a new one."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("dpw_monitors", sa.Column("columns_seen", sa.JSON))

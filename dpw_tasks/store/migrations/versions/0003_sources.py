"""Results, draws and standing drifts belong to a source, which is worked out from their stored settings."""

import hashlib
import json
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    for name in ("dpw_monitors", "dpw_draws", "dpw_results"):
        op.add_column(name, sa.Column("source", sa.Text, nullable=False, server_default=""))
    op.add_column("dpw_draws", sa.Column("of_frame", sa.Boolean, nullable=False, server_default=sa.false()))
    op.add_column("dpw_draws", sa.Column("files", sa.Text))
    op.add_column("dpw_draws", sa.Column("superseded", sa.Text))
    op.create_table(
        "dpw_window_files",
        sa.Column("monitor", sa.Text, primary_key=True),
        sa.Column("source", sa.Text, primary_key=True),
        sa.Column("body", sa.JSON, nullable=False),
    )
    sources = op.create_table(
        "dpw_sources",
        sa.Column("place", sa.Text, primary_key=True),
        sa.Column("server", sa.Text, primary_key=True),
        sa.Column("source", sa.Text, nullable=False),
        sa.Column("linked", sa.Boolean, nullable=False),
    )
    # No server was recorded, so each place goes to the first server that it is read on.
    places = _assign_sources().items()
    op.bulk_insert(sources, [{"place": p, "server": "", "source": s, "linked": p != s} for p, s in places])
    _key_drifts_by_source()
    _reword_waiting_notices()


def _rows(query: str, *json_columns: str) -> list[Any]:
    return list(op.get_bind().execute(sa.text(query).columns(**dict.fromkeys(json_columns, sa.JSON))))


def _assign_sources() -> dict[str, str]:
    """Returns the source of each place: itself, or the place that it was linked to."""
    data = {row.digest: row.body["data"] for row in _rows("SELECT digest, body FROM dpw_settings", "body")}
    source_of: dict[str, str] = {}

    def place(dataset: str, settings: str) -> str:
        named = {key: value for key, value in data[settings].items() if key in ("path", "query", "sheet")}
        key = hashlib.sha256(json.dumps([dataset, named], sort_keys=True).encode()).hexdigest()[:32]
        source_of.setdefault(key, key)
        return key

    draws: dict[int, str] = {}
    axes: dict[tuple[str, str | None], str] = {}
    ledger = "SELECT kind, dataset, draw, settings, extent FROM dpw_ledger WHERE settings IS NOT NULL"
    for entry in _rows(f"{ledger} AND extent IS NOT NULL ORDER BY id", "extent"):
        here, axis = place(entry.dataset, entry.settings), (entry.dataset, entry.extent.get("axis"))
        if entry.kind == "link" and axis in axes:
            own, former = source_of[here], source_of[axes[axis]]
            source_of.update({key: former for key, source in source_of.items() if source == own})
        elif entry.draw is not None:
            draws.setdefault(entry.draw, here)  # a draw's first charge is to the monitor's own dataset
            axes[axis] = here
    monitors = {row.name: place(row.dataset, row.settings) for row in _rows("SELECT * FROM dpw_monitors")}
    for table, column, found in (("dpw_draws", "id", draws), ("dpw_monitors", "name", monitors)):
        if values := [{"source": source_of[here], "key": key} for key, here in found.items()]:
            op.get_bind().execute(
                sa.text(f"UPDATE {table} SET source = :source WHERE {column} = :key"), values
            )
    op.execute(
        "UPDATE dpw_results SET source = COALESCE("
        "(SELECT source FROM dpw_draws WHERE dpw_draws.id = dpw_results.draw), "
        "(SELECT source FROM dpw_monitors WHERE dpw_monitors.name = dpw_results.monitor), '')"
    )
    return source_of


def _reword_waiting_notices() -> None:
    """A window that had outgrown its result was `outdated`. It had not been tested, which is `refused`."""
    outbox = sa.table("dpw_outbox", sa.column("id"), sa.column("notice", sa.JSON))
    for row in _rows("SELECT id, notice FROM dpw_outbox WHERE delivered_at IS NULL", "notice"):
        if row.notice["status"] == "outdated":
            op.get_bind().execute(
                outbox.update().filter_by(id=row.id), {"notice": row.notice | {"status": "refused"}}
            )


def _key_drifts_by_source() -> None:
    query = "SELECT d.monitor, m.source, d.body FROM dpw_drifts d JOIN dpw_monitors m ON m.name = d.monitor"
    standing = [dict(row._mapping) for row in _rows(query, "body")]
    op.drop_table("dpw_drifts")
    drifts = op.create_table(
        "dpw_drifts",
        sa.Column("monitor", sa.Text, primary_key=True),
        sa.Column("source", sa.Text, primary_key=True),
        sa.Column("body", sa.JSON(none_as_null=True)),
    )
    op.bulk_insert(drifts, standing)

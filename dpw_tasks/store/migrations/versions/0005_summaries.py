"""Summaries replace profiles, and results and standing drifts of earlier formats take today's shape.

The digests and the grid are written out here, so that later changes to dpw cannot alter this migration.
"""

import hashlib
import json
import math
import re
from typing import Any

import numpy as np
import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

Json = dict[str, Any]
_NUMBER = re.compile(r"-?[\d,]*\.?\d+(?:e[-+]?\d+)?")


def upgrade() -> None:
    summaries = op.create_table(
        "dpw_summaries",
        sa.Column("draw", sa.Integer, sa.ForeignKey("dpw_draws.id"), primary_key=True),
        sa.Column("body", sa.JSON, nullable=False),
        sa.Column("marks", sa.JSON(none_as_null=True)),
        sa.Column("release", sa.Text),
        sa.Column("windows", sa.JSON(none_as_null=True)),
    )
    profiles = _rows(
        "SELECT p.draw, p.windows, p.row_counts, p.body, s.body AS settings FROM dpw_profiles p "
        "JOIN dpw_draws d ON d.id = p.draw JOIN dpw_settings s ON s.digest = d.settings",
        "windows", "row_counts", "body", "settings",
    )  # fmt: skip
    op.bulk_insert(summaries, [_release(profile) for profile in profiles])
    op.drop_table("dpw_profiles")
    _restate_drifts()
    _complete_results()
    _apply_acceptances()


def _rows(query: str, *json_columns: str, **times: Any) -> list[Any]:
    return list(
        op.get_bind().execute(sa.text(query).columns(**dict.fromkeys(json_columns, sa.JSON), **times))
    )


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]


def _release(profile: Any) -> Json:
    settings, body = profile.settings, profile.body
    reading = {
        key: value
        for key, value in settings["data"].items()
        if key not in ("path", "query", "max_age", "window")
    }
    windowing = {key: value for key, value in settings["data"].get("window", {}).items() if key != "delay"}
    reference = settings["reference"] | {"release": float(settings["reference"]["release"]["epsilon"])}

    def summarised(columns: Json, by: str | None) -> Json:
        declared = settings["columns"]
        return {
            name: _column(counted, body["rows"], declared[name], declared[by] if by else None)
            for name, counted in columns.items()
        }

    segments = {by: summarised(columns, by) for by, columns in body.get("segments", {}).items()}
    rows = profile.row_counts or [None] * len(profile.windows)
    return {
        "draw": profile.draw,
        "body": {"version": 1, "columns": summarised(body["columns"], None), "segments": segments},
        "release": _digest(["release", reference, reading, windowing]),
        "windows": list(zip(profile.windows, rows, strict=True)),
    }


def _column(counted: Json, rows: int, column: Json, by: Json | None) -> Json:
    """Rows outside the bounds were counted on the outermost nodes, so a line has no cells for them."""
    keys = ("bounds", "tail", "categories", "transform", "missing", "derive", "format")
    lines = np.reshape(counted["counts"], (len(by["categories"]) if by else 1, -1))
    found: Json = {
        "definition": _digest([each and {k: each[k] for k in keys if each.get(k)} for each in (column, by)]),
        "rows": rows,
        "counts": lines.tolist(),
        "variance": counted["noise_variance"],
        **{key: column[key] for key in ("transform", "measured_in") if key in column},
    }
    if not (column.get("bounds") or column.get("tail")):
        listed = column.get("categories")
        return found | {"categories": listed if isinstance(listed, list) else None, "verbatim": True}
    nodes = counted.get("nodes") or _spread_nodes(column, rows, lines.shape[1] - 2)
    filled = np.flatnonzero(lines.sum(axis=0)[:-2] > 3 * math.sqrt(len(lines) * counted["noise_variance"]))
    first, last = (max(filled[0] - 1, 0), min(filled[-1] + 1, len(nodes) - 1)) if len(filled) else (0, -1)
    return found | {"nodes": nodes, "bulk": [nodes[first], nodes[last]]}


def _spread_nodes(column: Json, rows: int, count: int) -> list[float]:
    """Format 0001 listed no nodes. They followed from the column's grid."""
    if bounds := column.get("bounds"):
        (low, high), clipped, anchor, bits = bounds, bounds, min(max(0.0, bounds[0]), bounds[1]), 7
    else:
        anchor, scale, c1, bits = *(column["tail"].get(key, 2.0) for key in ("center", "scale", "c1")), 6
        radius = max(math.log(200 * rows * c1), math.log(3) + math.log1p(4 * c1 * math.sqrt(rows)))
        low, high, clipped = (
            anchor - 64 * scale,
            anchor + 64 * scale,
            (anchor - scale * radius, anchor + scale * radius),
        )
    octave, step = np.divmod(np.arange((8 << bits) + 1), 1 << bits)
    distances = (2.0**octave * (1 + step / 2**bits) - 1) * max(high - anchor, anchor - low) / 255
    fine = np.unique(np.clip(anchor + np.concatenate([-distances, distances]), *clipped))
    place = np.linspace(0, 1, len(fine))
    if bounds:
        place = (place + 2 * (fine - fine[0]) / (fine[-1] - fine[0])) / 3
    return np.interp(np.linspace(0, 1, count), place, fine).tolist()


def _restate_drifts() -> None:
    """Format 0001 stored none: there, a drift stood until the next `ok`, or an acceptance."""
    stored = {(row.monitor, row.source): row.body for row in _rows("SELECT * FROM dpw_drifts", "body")}
    when = sa.DateTime(timezone=True)
    accepts = _rows("SELECT monitor, made_at FROM dpw_ledger WHERE kind = 'accept' ORDER BY id", made_at=when)
    accepted = {row.monitor: row.made_at for row in accepts}
    newest = "SELECT MAX(id) FROM dpw_results WHERE status IN ('ok', 'drift') GROUP BY monitor, source"
    for row in _rows(
        f"SELECT * FROM dpw_results WHERE status = 'drift' AND id IN ({newest})", "body", audited_at=when
    ):
        if accepted.get(row.monitor, row.audited_at) <= row.audited_at:
            began = {"first_window": row.window_label, "raised_at": row.body["audited_at"]}
            stored.setdefault((row.monitor, row.source), began | {"columns": row.body["drifted_columns"]})
    op.execute("DELETE FROM dpw_drifts")
    table = sa.table("dpw_drifts", sa.column("monitor"), sa.column("source"), sa.column("body", sa.JSON))
    settings = _rows("SELECT name, body FROM dpw_monitors JOIN dpw_settings ON digest = settings", "body")
    columns = {row.name: row.body["columns"] for row in settings}
    kept = [
        {"monitor": monitor, "source": source, "body": _drift(old, columns.get(monitor, {}))}
        for (monitor, source), old in stored.items()
        if old
    ]
    op.bulk_insert(table, kept)


def _drift(old: Json, columns: Json) -> Json:
    """What each change was is not known, so only verdicts can end it."""
    causes: list[Json] = [
        {
            "column": name,
            "names": [name],
            "aspect": "values",
            "limit": columns.get(name, {}).get("tolerance", 0),
        }
        for name in old["columns"]
    ]
    if old.get("values", True) and not causes:
        causes.append({})
    if old.get("volume"):
        causes.append({"aspect": "volume"})
    return {
        "first_window": old["first_window"],
        "raised_at": old["raised_at"],
        "pooled": old.get("pooled", False),
        "causes": [{"cause": cause, "first_window": old["first_window"]} for cause in causes],
    }


def _complete_results() -> None:
    """Format 0001's results have no readings. Their bars lack small categories, or are on a log scale."""
    query = (
        "SELECT r.id, r.body, s.body AS settings FROM dpw_results r JOIN dpw_draws d ON d.id = r.draw "
        "JOIN dpw_settings s ON s.digest = d.settings WHERE r.status = 'drift'"
    )
    table = sa.table("dpw_results", sa.column("id"), sa.column("body", sa.JSON))
    for row in _rows(query, "body", "settings"):
        if "readings" not in row.body:
            for change in (row.body.get("explanation") or {}).get("changes", []):
                if change.get("bars"):
                    change["bars"] = _whole_bars(
                        change["bars"], row.settings["columns"][change["columns"][0]]
                    )
            op.get_bind().execute(table.update().filter_by(id=row.id), {"body": row.body | {"readings": []}})


def _whole_bars(bars: list[Json], column: Json) -> list[Json]:
    def without_log(number: re.Match[str]) -> str:
        value = math.expm1(min(float(number[0].replace(",", "")), 700))
        return f"{float(f'{value:.3g}'):,.12g}"

    if column.get("transform"):
        return [bar | {"label": _NUMBER.sub(without_log, bar["label"])} for bar in bars]
    if left_out := len(set(column.get("categories") or ()) - {bar["label"] for bar in bars}):
        rest = {side: _rest([bar[side] for bar in bars]) for side in ("current", "reference")}
        return [*bars, {"label": f"all other rows ({left_out} more of the categories)", **rest}]
    return bars


def _rest(shares: list[Json]) -> Json:
    """Shares add up to 1. Their noise is independent and their sampling errors offset, so variances add."""
    value = 1 - sum(share["value"] for share in shares)
    half = math.hypot(*(max(each["high"] - each["value"], each["value"] - each["low"]) for each in shares))
    ends = {"low": value - half, "value": value, "high": value + half}
    return {name: min(max(end, 0), 1) for name, end in ends.items()}


def _apply_acceptances() -> None:
    """In format 0001, an acceptance changed its monitor's settings only at the next run."""
    since = (
        "FROM dpw_ledger e WHERE e.kind = 'accept' AND e.monitor = dpw_monitors.name "
        "AND e.made_at > dpw_monitors.last_run_at"
    )
    op.execute(
        f"UPDATE dpw_monitors SET settings = (SELECT e.settings {since} ORDER BY e.id DESC LIMIT 1) "
        f"WHERE EXISTS (SELECT 1 {since})"
    )

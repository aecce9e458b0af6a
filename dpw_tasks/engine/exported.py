"""`reference: {summary: FILE}`: another site's export, as a released reference.

Its counts cannot be counted again, and the monitor's own rows can. So each column is counted on the export's
bounds or categories, which compares the two as finely as the export allows.
"""

import math
from pathlib import Path
from typing import Any, NamedTuple

from dpw_tasks.analysis.sites.lines import added, common_nodes, lines_in, on_nodes, spike_in
from dpw_tasks.analysis.sites.matching import Meaning, meaning_of
from dpw_tasks.config import Column, Monitor
from dpw_tasks.config.base import fold
from dpw_tasks.errors import InputError
from dpw_tasks.export import Export, ExportedColumn, derivation, kind_of, read_export
from dpw_tasks.summary import ColumnSummary, Spike, Summary, definition_of


class Exported(NamedTuple):
    monitor: Monitor  # with the columns that the export has, on its cells
    summary: Summary
    notes: list[str]


def require_support(monitor: Monitor) -> None:
    refused = {
        "volume: an export does not say how many rows your windows usually have": monitor.volume,
        "segments: an export holds none": monitor.segments,
        "model: an export holds none": monitor.model,
        f"test.method: {monitor.test.method}, which needs rows": monitor.test.method != "omnibus",
    }
    if monitor.reference.summary and (problems := [why for why, used in refused.items() if used]):
        raise InputError(
            "\n  ".join(["reference.summary cannot go with these keys. Remove them:", *problems])
        )


def open_export(monitor: Monitor) -> Exported:
    """Raises InputError if the file is damaged, or cannot be compared with the monitor."""
    path = Path(monitor.reference.summary or "")
    export = read_export(path)
    names, columns, counted, left_out = {fold(name): name for name in export.columns}, {}, {}, list[str]()
    notes = []
    for name, own in monitor.columns.items():
        theirs = name if name in export.columns else names.get(fold(name))
        if theirs is None:
            left_out.append(f"{name} is not tested: {path.name} does not have it.")
        elif why := _obstacle(name, own, export, theirs, path.name):
            left_out.append(f"{name} is not tested: {why}.")
        else:
            spike = spike_in(export, theirs) if own.spike_tolerance is not None else None
            columns[name] = column = _on_their_cells(own, export.columns[theirs], spike is not None)
            counted[name] = _summary(column, export, theirs, spike)
            if column.spike_tolerance != own.spike_tolerance:
                notes.append(
                    f"{name}: spike_tolerance is not checked, since {path.name} was made without it."
                )
    if not columns:
        heading = f"reference.summary: {path} has no column in common with the monitor that can be compared."
        raise InputError("\n  ".join([heading, *left_out]))
    if bool(monitor.data.unit) != (export.promise.protects == "person"):
        notes.append(
            f"Only one of this monitor and {path.name} keeps one row for each person. That alone can look "
            "like drift."
        )
    return Exported(
        monitor.model_copy(update={"columns": columns}), Summary(columns=counted), left_out + notes
    )


def _written(column: Column) -> dict[str, Any]:
    return column.model_dump(mode="json", exclude_defaults=True)


def _obstacle(name: str, own: Column, export: Export, theirs: str, file: str) -> str | None:
    """Why a column cannot be tested. Different units are a mistake in the config, and raise InputError."""
    column = export.columns[theirs]
    kind = column.kind if {kind_of(own), column.kind} == {"categories", "buckets"} else kind_of(own)
    ours = Meaning(kind, own.transform, derivation(_written(own)), own.measured_in)
    if why := ours.mismatch("here", meaning_of(column), f"in {file}"):
        if (ours.kind, ours.derive) == (column.kind, column.derive):
            raise InputError(f"reference.summary: {name} cannot be compared, since {why}.")
        return why
    if column.categories and any(len(line.counts) - 3 < column.listed for line in lines_in(export, theirs)):
        return f"{file} holds its categories in groups, since they are too many for its rows"
    return None


def _on_their_cells(own: Column, theirs: ExportedColumn, with_spike: bool) -> Column:
    changed: dict[str, Any] = {} if with_spike else {"spike_tolerance": None}
    if theirs.bounds and theirs.bounds != own.declared_range:
        changed |= {"bounds": theirs.bounds, "tail": None}
    if theirs.kind in ("categories", "buckets"):
        listed = changed["categories"] = Column.model_validate(
            {"categories": theirs.categories or "any"}
        ).categories
        # The quality gate would refuse values that the config lists and the export does not.
        if theirs.categories and not set(map(fold, own.categories or ())) <= set(map(fold, listed or ())):
            changed["max_invalid"] = 1.0
    return own.model_copy(update=changed)


def _summary(column: Column, export: Export, name: str, spike: tuple[float, float] | None) -> ColumnSummary:
    """All of the export's windows as one."""
    lines = lines_in(export, name)
    nodes = None if column.categories else common_nodes(lines)
    whole = added(lines) if nodes is None else on_nodes(lines, nodes)
    rows = math.floor(whole.rows)
    return ColumnSummary(
        definition=definition_of(_written(column)),
        rows=rows,
        counts=[(whole.counts * rows / whole.rows).tolist()],
        variance=float(whole.noise.max()),
        noise="gaussian" if whole.gaussian else "laplace",
        nodes=None if nodes is None else nodes.tolist(),
        bulk=None if nodes is None else whole.bulk,
        spike=Spike(rows=spike[0] * rows, variance=spike[1] * rows**2) if spike else None,
        rounding_error=whole.rounding_error,
    )

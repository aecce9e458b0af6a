"""From a monitor's stored summaries to an export. It sees only released things, so it spends nothing."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from decimal import ROUND_UP
from fractions import Fraction
from typing import Any

from sqlalchemy import Connection, select

from dpw_tasks.analysis.counts import Counts
from dpw_tasks.config import Column, Monitor
from dpw_tasks.errors import InputError
from dpw_tasks.export import (
    VERSION,
    Export,
    ExportedColumn,
    ExportedWindow,
    Promise,
    Shares,
    SpikeShare,
    derivation,
    kind_of,
)
from dpw_tasks.labels import label_order
from dpw_tasks.store import Store, datasets, sources, summaries, tables
from dpw_tasks.store.amounts import rounded
from dpw_tasks.store.terms import PERIOD_NAMES
from dpw_tasks.summary import ColumnSummary, Summary

_STEPS_IN_A_DOUBLING = 4


@dataclass(frozen=True)
class _Stored:
    draw: int
    label: str | None
    summary: Summary
    settings: Mapping[str, Any]  # those that it was drawn under


def export_of(store: Store, monitor: Monitor, wanted: Callable[[str | None], bool] | None = None) -> Export:
    """Of the windows whose labels are `wanted`. A released reference of the table's own windows is one."""
    with store.reading() as db:
        source = sources.last_read(db, monitor.name)
        stored = _windows(db, monitor, source, wanted or (lambda _: True))
        labels = {each.label for each in stored}
        for each, made_from in reversed(_releases(db, monitor, source)):
            own = "path" not in each.settings["reference"]
            if own and labels.isdisjoint(made_from) and all(map(wanted or bool, made_from)):
                stored.append(each)
                labels.update(made_from)
        return _export(db, monitor, stored, "those windows" if wanted else "any window")


def export_of_reference(store: Store, monitor: Monitor) -> Export:
    """Of the reference that the monitor released last, such as a training set."""
    with store.reading() as db:
        newest = [each for each, _ in _releases(db, monitor, sources.last_read(db, monitor.name))[-1:]]
        dataset = newest[0].settings["reference"].get("dataset") if newest else None
        return _export(db, monitor, newest, "a released reference", dataset)


def _dataset_of(db: Connection, draw: int) -> str:
    """The one that it was first charged to. The config may name another by now."""
    charges = select(tables.entries.c.dataset).filter_by(draw=draw).order_by(tables.entries.c.id)
    return db.execute(charges.limit(1)).scalar_one()


def _settings(db: Connection, digests: set[str]) -> dict[str, Any]:
    query = select(tables.settings).where(tables.settings.c.digest.in_(digests))
    return {row.digest: row.body for row in db.execute(query)}


def _windows(
    db: Connection, monitor: Monitor, source: str, wanted: Callable[[str | None], bool]
) -> list[_Stored]:
    # A table with no windows is summarised anew in every run, and only its last summary is kept here.
    found = {
        each.label: each for each in summaries.windows_of(db, monitor.name, source) if wanted(each.label)
    }
    bodies = summaries.bodies(db, [each.draw for each in found.values()])
    settings = _settings(db, {each.settings for each in found.values()})
    return [
        _Stored(each.draw, label, bodies[each.draw], settings[each.settings]) for label, each in found.items()
    ]


def _releases(db: Connection, monitor: Monitor, source: str) -> list[tuple[_Stored, list[str]]]:
    """Each with the labels of the windows that it was made from. The newest is last."""
    query = (
        select(tables.summaries, tables.draws.c.settings)
        .join(tables.draws)
        .where(tables.draws.c.monitor == monitor.name, tables.draws.c.source == source)
        .where(tables.summaries.c.release.is_not(None))
    )
    rows, found = db.execute(query.order_by("draw")).all(), dict[str, tuple[_Stored, list[str]]]()
    settings = _settings(db, {row.settings for row in rows})
    for row in rows:  # a column that was added later has a release of its own
        earlier = found.pop(row.release)[0].summary.columns if row.release in found else {}
        summary = Summary(columns=earlier | Summary.model_validate(row.body).columns)
        made_from = [label for label, _ in row.windows if label]
        label = " to ".join(dict.fromkeys(made_from[:1] + made_from[-1:])) or None
        found[row.release] = _Stored(row.draw, label, summary, settings[row.settings]), made_from
    return list(found.values())


def _export(
    db: Connection, monitor: Monitor, stored: list[_Stored], of_what: str, dataset: str | None = None
) -> Export:
    if not monitor.columns:
        raise InputError(f"An export holds columns alone, and {monitor.name} watches only a model.")
    columns, counted = {}, {each.draw: dict[str, ColumnSummary]() for each in stored}
    for name, configured in monitor.columns.items():
        holding = [
            each
            for each in stored
            if name in each.summary.columns and name in each.settings.get("columns", ())
        ]
        if not holding:
            continue
        newest = max(holding, key=lambda each: each.draw)
        column = _described(newest.settings["columns"][name], configured)
        for each in holding:
            if _is_alike(each.summary.columns[name], newest.summary.columns[name], column):
                columns[name], counted[each.draw][name] = column, each.summary.columns[name]
    terms = datasets.terms(db, dataset or _dataset_of(db, stored[0].draw)) if columns else None
    if terms is None:
        raise InputError(
            f"The store holds no summary of {of_what} of {monitor.name}. A window gets one when `dpw run` or "
            "`dpw backfill` tests it. If that was done, check --store."
        )
    promise = {
        "protects": terms.neighbours.protects,
        "hides_membership": terms.neighbours.hides_membership,
        "epsilon": float(terms.cap),
        "delta": float(terms.delta_cap),
        "accounting": terms.measure.value,
        "per": PERIOD_NAMES.get(terms.per or ""),
    }
    in_order = sorted(stored, key=lambda each: label_order(each.label or ""))
    return Export(
        format="dpw export",
        version=VERSION,
        site=monitor.name,
        promise=Promise.model_validate(promise),
        columns=columns,
        windows=[_window(each.label, counted[each.draw]) for each in in_order if counted[each.draw]],
    )


def _described(declared: Mapping[str, Any], configured: Column) -> ExportedColumn:
    """Its cells as they were counted, with the tolerances that the config has today."""
    cells = {key: declared[key] for key in ("bounds", "tail", "categories") if declared.get(key)}
    column = Column.model_validate(cells or {"missing_tolerance": 0})
    return ExportedColumn(
        kind=kind_of(column),
        bounds=None if column.categories else column.declared_range,
        categories=list(column.categories or ()) if column.names_categories else None,
        measured_in=declared.get("measured_in"),
        transform=declared.get("transform"),
        derive=derivation(declared),
        tolerance=configured.tolerance,
        missing_tolerance=configured.allowed_missing_change,
        outside_tolerance=None if column.categories else configured.outside_tolerance,
    )


def _is_alike(counted: ColumnSummary, newest: ColumnSummary, column: ExportedColumn) -> bool:
    """Whether the column's description fits it. What dpw 0.1 released has cells that an export lacks."""
    nodes = counted.nodes
    whole = not nodes or (counted.counts_outside and (nodes[0], nodes[-1]) == column.bounds)
    same = (counted.definition, counted.measured_in) == (newest.definition, column.measured_in)
    return whole and same and not counted.verbatim


def _window(label: str | None, columns: Mapping[str, ColumnSummary]) -> ExportedWindow:
    """Like the report, an export gives no exact count of rows. Its counts are shares, for the same reason."""
    steps = math.floor(_STEPS_IN_A_DOUBLING * math.log2(min(each.rows for each in columns.values())))
    return ExportedWindow(
        label=label,
        rows_at_least=math.floor(2 ** (steps / _STEPS_IN_A_DOUBLING)),
        columns={name: _shares(counted) for name, counted in columns.items()},
    )


def _shares(counted: ColumnSummary) -> Shares:
    def deviation(variance: float) -> float:
        """Rounded up, since its exact value would give the rows away."""
        return float(rounded(Fraction(math.sqrt(variance) / counted.rows), 2, ROUND_UP))

    spike, nodes = counted.spike, counted.nodes
    return Shares(
        shares=(Counts.of(counted)[0].adjusted / counted.rows).round(7).tolist(),
        noise=counted.noise,
        noise_sd=deviation(counted.variance),
        nodes=nodes,
        bulk=(counted.bulk or (nodes[0], nodes[-1])) if nodes else None,
        spike=SpikeShare(share=round(spike.rows / counted.rows, 7), noise_sd=deviation(spike.variance))
        if spike
        else None,
    )

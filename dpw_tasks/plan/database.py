"""What a database is asked, and what leaves it. The config, the schema and the windows decide it."""

from collections.abc import Iterator
from datetime import UTC, datetime

import numpy as np
import polars as pl

from dpw_tasks.config import Monitor
from dpw_tasks.config.columns import stored_columns
from dpw_tasks.counting.counter import HistogramRequest
from dpw_tasks.counting.sql.statement import Statement
from dpw_tasks.counting.sql.support import groupings_of
from dpw_tasks.counting.windows.database import DatabaseWindows, sizes_query, when_rows_are_read
from dpw_tasks.counting.windows.placement import Placement, windowing_for
from dpw_tasks.engine.hooks import SILENT
from dpw_tasks.engine.inputs import Inputs, design_of, open_inputs
from dpw_tasks.errors import InputError, sealed
from dpw_tasks.plan.sizes import ASSUMED_ROWS
from dpw_tasks.sources.source import ReadRequest
from dpw_tasks.sources.sql import open_query, query_class
from dpw_tasks.sources.sql.query import Query, QueryFailed
from dpw_tasks.sources.sql.steps import NeedsRows
from dpw_tasks.sources.sql.unconnected import Unconnected
from dpw_tasks.sources.table import Table
from dpw_tasks.statistics.design import Design
from dpw_tasks.store import Store

Samples = list[tuple[tuple[int, ...], int]]  # the windows of each, and its rows


def what_leaves(table: Table, design: Design) -> list[str]:
    try:
        groupings = groupings_of(table, design.test.method, design.segments)
    except NeedsRows as why:
        return [f"Rows leave the database, and dpw counts them itself, because {why}."]
    lines = ["The database does the counting, and sends back counts. `dpw plan --sql` prints its queries."]
    inputs = [each for one in groupings for each in one.inputs]
    if by_value := dict.fromkeys(each.name for each in inputs if each.is_verbatim):
        lines.append(f"Each distinct value comes back, with its count, for: {', '.join(by_value)}.")
    with_text = (each.name for each in inputs if any(key.is_text for key in each.keys))
    if if_odd := dict.fromkeys(name for name in with_text if name not in by_value):
        lines.append(
            "Cells that are not plain, such as $1,200 or text that is not ASCII, come back as they are, "
            f"for: {', '.join(if_odd)}."
        )
    if design.strict and not design.nulls:
        rows = int(design.binning(10**9, [10**9]).for_database().slices[0])
        lines.append(
            f"A random sample of about {rows:,} rows a window also leaves it, with its numbers binned. The "
            "test of columns that have no tolerance needs rows. With a tolerance on every column, none leave."
        )
    [source] = table.sources
    assert isinstance(source, Query)
    return lines + [f"Rows are read instead if {case}." for case in when_rows_are_read(source)]


@sealed
def _why_unreachable(monitor: Monitor) -> str | None:
    try:
        open_query(ReadRequest(monitor.data, (), frozenset()))
    except QueryFailed:
        raise
    except InputError as error:
        return str(error)
    return None


def _assumed_table(monitor: Monitor) -> Table:
    data, uses = monitor.data, stored_columns(monitor.counted)
    if data.window:
        use = "times" if data.window.timed and not data.window.format else "numbers"
        uses[data.window.column] = {use if data.window.every else "text"}  # type: ignore[arg-type]
    if data.unit:
        uses.setdefault(data.unit.column, {"text"})
    types = {
        name: pl.Datetime() if "times" in own else pl.Float64() if "numbers" in own else pl.String()
        for name, own in uses.items()
    }
    request = ReadRequest(data, tuple(types), frozenset())
    if (like := query_class(data)).dialect is None:
        raise InputError("dpw has no counting query for this kind of database, so it reads its rows.")
    return Table(data, dict(monitor.counted), (Unconnected(request, like, types),))


def _example_window(monitor: Monitor) -> Placement:
    settings = monitor.data.window
    if settings is None:
        return Placement(None, (0,))
    windowing = windowing_for(settings)
    if settings.timed:
        return Placement(windowing, (windowing.keys(pl.Series([datetime.now(UTC)]), ".").item() - 1,))
    return Placement(windowing, windowing.listed[-1:] or (0 if settings.every else "LABEL",))


def _next_audit(inputs: Inputs) -> Samples:
    """The newest window, and its reference if that is counted with it."""
    samples: list[tuple[int, ...]] = [(index,) for index in inputs.auditable()[-1:]]
    if samples and inputs.reference.table is inputs.windowed and not inputs.design.released:
        samples += filter(None, [inputs.reference.windows_for(samples[0][0])])
    return [(windows, inputs.windowed.sample_rows(windows) or ASSUMED_ROWS) for windows in samples]


def _queries(
    table: Table, design: Design, placement: Placement, samples: Samples
) -> Iterator[tuple[str, str]]:
    """Each with its purpose. A window's label stands for its stored texts, which are not public."""
    [source], windowing, now = table.sources, placement.windowing, datetime.now(UTC)
    assert isinstance(source, Query)
    labels = [windowing.window(key, 0, now).label for key in placement.keys] if windowing else []
    database = DatabaseWindows(source, placement, {index: [label] for index, label in enumerate(labels)})
    yield "The rows in each window.", sizes_query(source, windowing, pretty=True)
    if table.data.unit:
        yield "The people in each window.", database.people_query(pretty=True)
    requests = []
    for windows, rows in samples:
        binning = design.binning(rows, [] if design.nulls else [rows]).for_database()
        parts = np.append(binning.slices, 0) if design.hides_membership else binning.slices
        requests.append(HistogramRequest(binning, windows, parts))
    purpose = "The counts for one audit. A run names its own windows here, and draws any key anew."
    yield purpose, Statement(table, database, requests).written(pretty=True)


def counting_sql(monitor: Monitor, store: Store, rows: int | None) -> tuple[str, str | None]:
    """The queries of the next audit, and why the columns' types had to be assumed. With `rows`, they are."""
    if monitor.data.url is None:
        raise InputError("--sql needs a monitor that reads a database, through data.url.")
    assumed = "With --rows, dpw does not connect." if rows else _why_unreachable(monitor)
    inputs = None if assumed else open_inputs(monitor, store, SILENT)
    table, design = (
        (inputs.windowed.table, inputs.design) if inputs else (_assumed_table(monitor), design_of(monitor))
    )
    try:
        groupings_of(table, design.test.method, design.segments)
    except NeedsRows as why:
        raise InputError(f"There is no counting query: dpw reads this table's rows, because {why}.") from None
    if inputs and (samples := _next_audit(inputs)):
        placement = inputs.windowed.placement
    else:
        placement, samples = _example_window(monitor), [((0,), rows or ASSUMED_ROWS)]
    queries = _queries(table, design, placement, samples)
    return "\n\n".join(f"-- {purpose}\n{query};" for purpose, query in queries), assumed

"""What a database groups rows by, for each monitored column and for its rules.

The engine bins plain numbers itself. For all else it sends a few groups, and the local parser reads one cell
of each. Every key of a row depends on that row alone, so a row adds one to one group of each column.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from sqlglot import exp

from dpw_tasks.config import Column, Rule
from dpw_tasks.config.columns import declared_as
from dpw_tasks.config.conditions import Condition
from dpw_tasks.config.model import SMALL_ERROR, ScoreByLabel
from dpw_tasks.config.rules import number_or_time
from dpw_tasks.counting.grid import NEAREST, OCTAVES, Grid, grid_of
from dpw_tasks.counting.kernels import FRACTION_BITS
from dpw_tasks.counting.sql import encodings
from dpw_tasks.counting.sql.keys import Encoding, Key
from dpw_tasks.sources.parse.batch import BatchReader, parse_rows
from dpw_tasks.sources.parse.stored import Stored
from dpw_tasks.sources.rows import Rows
from dpw_tasks.sources.sql.cells import StoredColumn
from dpw_tasks.sources.sql.dialects import Value, sql
from dpw_tasks.sources.sql.steps import NeedsRows, Steps, case
from dpw_tasks.sources.table import Table

FOR_THE_PARSER = -1  # in place of a cell
_DIFFERENCES = {
    "difference": ":a - :b",
    "absolute_difference": "ABS(:a - :b)",
    "squared_difference": "(:a - :b) * (:a - :b)",
    "log_error": f"CASE WHEN :a < :b THEN -1 ELSE 1 END * LN(1 + ABS(:a - :b) / {SMALL_ERROR:e})",
}
# LN(1 + x) loses the digits of a small x. At -1 and below, the result is lower than any bound.
_LOG1P = """CASE WHEN ABS(:x) < 1e-8 THEN :x WHEN :x <= -1 THEN -1e120
    ELSE LN(CASE WHEN :x > -1 THEN 1 + :x END) END"""


@dataclass(frozen=True, eq=False)
class Grouping:
    name: str
    columns: dict[str, Column]  # what the parser needs to read it
    inputs: tuple[Encoding, ...]
    cell: Key | None = None  # the engine's own choice of a cell

    @property
    def keys(self) -> list[Key]:
        return [*([self.cell] if self.cell else []), *(key for each in self.inputs for key in each.keys)]

    def parse(self, keys: Mapping[Key, pl.Series], table: Table) -> Rows:
        """A row for each group, from the keys of its inputs."""
        data = table.data
        cells = {each.name: each.decode(*(keys[key] for key in each.keys)) for each in self.inputs}
        return parse_rows(pl.DataFrame(cells), self.columns, ".", data.missing, data.window, typed=True)


def _node(steps: Steps, grid: Grid, value: exp.Column, fraction: Value) -> exp.Expr:
    """`kernels.nearby_nodes`, for a value that is not NULL. Comparisons find its octave."""
    if 0 < abs(grid.anchor) < 1e-100:
        raise NeedsRows("a column's range begins too close to zero for the database's arithmetic")
    offset = sql(":x - :anchor", x=value, anchor=float(grid.anchor)) if grid.anchor else value
    distance = steps.name("distance", sql("1 + ABS(:x) * :scale", x=offset, scale=float(grid.per_unit)))
    per_octave = 2**grid.octave_bits

    def within(octave: int) -> exp.Expr:
        slope, start = per_octave / 2**octave, (octave - 1) * per_octave
        return sql(":x * :slope + :start", x=distance, slope=slope, start=start)

    widest_first = range(OCTAVES - 1, 0, -1)
    nodes = case([(sql(":x >= :start", x=distance, start=2**o), within(o)) for o in widest_first], within(0))
    away = steps.dialect("positive_floor", x=sql(":nodes + :fraction", nodes=nodes, fraction=fraction))
    if grid.low < grid.anchor:
        away = sql("CASE WHEN :x < :at THEN -1 ELSE 1 END * :n", x=value, at=float(grid.anchor), n=away)
    outside = [
        (sql(":x < :low", x=value, low=float(grid.low)), 0),
        (sql(":x > :high", x=value, high=float(grid.high)), len(grid.nodes) - 1),
    ]
    return case(outside, sql(":anchor + :away", anchor=grid.middle + 1, away=away))


class Groupings:
    """Raises NeedsRows for what the engine cannot count."""

    def __init__(self, steps: Steps, table: Table) -> None:
        self._steps, self._table, self._columns = steps, table, table.columns

    def _settings(self, name: str, reader: Column) -> Stored:
        data = self._table.data
        batch = BatchReader(pl.DataFrame({name: []}), self._columns, ".", data.missing, data.window, True)
        return batch.stored(name, reader)

    def _stored(self, name: str, reader: Column) -> StoredColumn:
        return StoredColumn(self._steps, name, self._settings(name, reader).marks)

    def _for_parser(self, name: str, column: Column, inputs: Sequence[Encoding]) -> dict[str, Column]:
        """The column, and those that it is read from, whose settings apply. Their own rules are left out."""
        declared = ((each.name, declared_as(each.name, self._columns)) for each in inputs)
        return {key: own.model_copy(update={"expect": ()}) for key, own in declared if own} | {name: column}

    def of_column(self, name: str, at_random: bool, lists: int = 1) -> Grouping:
        """`lists` is how many lists of segments the column is counted by."""
        column = self._columns[name].model_copy(update={"expect": ()})
        if (inputs := self._few_valued(name, column)) is not None:
            return Grouping(name, self._for_parser(name, column, inputs), tuple(inputs))
        if column.categories:
            raise NeedsRows(f"{name} is a derived number, and is declared as categories")
        sources = [source for source, _ in column.derive.inputs] if column.derive else [name]
        stored = {source: self._stored(source, column) for source in sources}
        if lists > 1 and any(each.kind not in ("number", "boolean", "time") for each in stored.values()):
            # Cells left to the parser would be rounded afresh for each list, and rows that are read are not.
            raise NeedsRows(f"{name} is not stored as a number, and there are several segments columns")
        value, no_value = self._number(column, [stored[source] for source in sources])
        if column.transform:
            value = self._steps.name("logarithm", sql(_LOG1P, x=value))
        hint = f"rounding_{list(self._columns).index(name)}"
        fraction = self._steps.random(hint) if at_random else NEAREST / 2**FRACTION_BITS
        node = _node(self._steps, grid_of(column), value, fraction)
        cell = self._steps.name("cell", case([(sql(":x IS NULL", x=value), no_value)], node))
        is_left = sql(":x = :left", x=cell, left=FOR_THE_PARSER)
        is_sure = all(each.is_whole or each.kind in ("boolean", "time") for each in stored.values())
        inputs = (
            [] if is_sure else [encodings.verbatim(self._steps, each, is_left) for each in stored.values()]
        )
        return Grouping(name, self._for_parser(name, column, inputs), tuple(inputs), Key(cell.name))

    def _number(self, column: Column, inputs: Sequence[StoredColumn]) -> tuple[exp.Column, exp.Expr]:
        """A row's value, and its cell if that is NULL."""
        steps, missing, (first, second) = self._steps, len(grid_of(column).nodes), (inputs[0], inputs[-1])
        operation = column.derive.operation if column.derive else None
        is_null = exp.or_(*(sql(":x IS NULL", x=each.raw) for each in inputs))
        if operation == "days_between":
            start, end = (encodings.seconds(e, self._settings(e.name, column).zone) for e in (first, second))
            days = sql("(:end - :start) / 86400e0", start=start, end=end)
            return steps.name("days", days), case([(is_null, missing)], missing + 1)
        if operation == "length":
            if first.kind not in ("text", "untyped"):
                raise NeedsRows(f"{first.name} is not stored as text, and its length is watched")
            is_plain = encodings.is_plain_text(first, self._settings(first.name, column).typed)
            length = case([(is_plain, sql("CAST(LENGTH(:x) AS DOUBLE)", x=first.text))])
            return steps.name("length", length), case([(is_null, missing)], FOR_THE_PARSER)
        no_value = case([(exp.or_(*(each.lacks_number for each in inputs)), missing)], FOR_THE_PARSER)
        if operation is None:
            return first.number, no_value
        if operation not in _DIFFERENCES:
            raise NeedsRows(f"{operation} cannot be worked out in SQL")
        return steps.name("derived", sql(_DIFFERENCES[operation], a=first.number, b=second.number)), no_value

    def _few_valued(self, name: str, column: Column) -> list[Encoding] | None:
        """The inputs of a column that the parser reads from groups. None: the engine bins it."""
        steps, derive = self._steps, column.derive
        if derive is None:
            if not column.categories:
                return None
            stored = self._stored(name, column)
            if column.presence_only:
                typed = self._settings(name, column).typed
                return [encodings.presence(steps, stored, typed, bool(column.format))]
            return [encodings.verbatim(steps, stored)]
        inputs = [self._stored(source, column) for source, _ in derive.inputs]
        if derive.operation in ("hour", "weekday"):
            return [encodings.hour_of_week(steps, inputs[0], self._settings(inputs[0].name, column).zone)]
        if isinstance(derive, ScoreByLabel):
            return [self._among(inputs[0], derive.edges), encodings.verbatim(steps, inputs[1])]
        if not derive.gives_flags:
            return None
        if inputs[0].name == inputs[1].name:
            raise NeedsRows(f"{name} compares a column with itself")
        if centres := derive.of:
            return [encodings.among(steps, each, {at: at}) for each, at in zip(inputs, centres, strict=True)]
        label = encodings.verbatim(steps, inputs[1])
        if derive.threshold is None:
            return [encodings.verbatim(steps, inputs[0]), label]
        return [self._among(inputs[0], [derive.threshold]), label]

    def _among(self, stored: StoredColumn, numbers: Sequence[float]) -> Encoding:
        held = {held: number for number in numbers for held in stored.as_held([repr(number)])}
        return encodings.among(self._steps, stored, held)

    def of_rules(self, name: str) -> Grouping:
        column, tests = self._columns[name], dict[str, list[object]]()
        for rule in column.expect:
            for used, compared in _uses(name, rule):
                tests.setdefault(used, []).extend(compared)
        inputs = [self._for_rules(used, compared, name) for used, compared in tests.items()]
        return Grouping(name, self._for_parser(name, column, inputs), tuple(inputs))

    def _for_rules(self, used: str, compared: list[object], name: str) -> Encoding:
        column = self._columns.get(used)
        if column is None or column.derive:
            raise NeedsRows(f"a rule on {name} reads {used}, which is not a monitored column of the table")
        stored = self._stored(used, column)
        if column.categories and not column.presence_only:
            return encodings.verbatim(self._steps, stored)
        if column.presence_only and not compared:
            return (self._few_valued(used, column) or [])[0]
        numbers = [number for number in compared if isinstance(number, float) and np.isfinite(number)]
        if column.presence_only or len(numbers) < len(compared):
            raise NeedsRows(f"a rule on {name} needs each value of {used}")
        return self._among(stored, numbers)


def _uses(name: str, rule: Rule) -> Iterator[tuple[str, Sequence[object]]]:
    """Each column that a rule reads, with what it is compared with. None stands for anything else."""
    if rule.type.endswith("_null"):
        yield name, []
    elif rule.type.endswith("values_to_be_between"):
        yield name, [limit for limit in (rule.min_value, rule.max_value) if limit is not None]
    elif rule.type.endswith("_in_set"):
        yield name, list(map(number_or_time, rule.value_set or ()))
    else:
        yield from ((used, [None]) for used in (name, rule.column_B) if used)
    if rule.row_condition:
        yield from _condition_uses(rule.row_condition)


def _condition_uses(condition: Condition) -> Iterator[tuple[str, Sequence[object]]]:
    for part in condition.parts:
        yield from _condition_uses(part)
    if condition.other_column:
        yield from ((used, [None]) for used in condition.columns)
    elif condition.column:
        yield condition.column, list(map(number_or_time, condition.values))

"""The one statement that counts some samples, in every column, from one scan."""

import math
import secrets
from collections.abc import Sequence

from sqlglot import exp

from dpw_tasks.counting.counter import HistogramRequest
from dpw_tasks.counting.sql.columns import Grouping, Groupings
from dpw_tasks.counting.sql.keys import Key, packed
from dpw_tasks.counting.windows.database import DatabaseWindows
from dpw_tasks.sources.sql.dialects import Value, sql
from dpw_tasks.sources.sql.steps import Steps, by_range, case
from dpw_tasks.sources.table import Table


def keys_of(groupings: Sequence[Grouping]) -> tuple[Key, ...]:
    return tuple(sorted({key for grouping in groupings for key in grouping.keys}))


def _subsample_rate(request: HistogramRequest) -> float:
    """By Chernoff's bound, rows that are each taken with this chance are too few once in 10^12 times."""
    wanted = int(request.binning.slices[0])
    return (math.sqrt(14) + math.sqrt(14 + wanted)) ** 2 / max(request.binning.rows, 1)


class Statement:
    """Its rows are a sample's number, a part's number, a group's packed keys, and the group's rows.

    A part is one way to group the rows, and each row is in one group of it. The rows of the subsample come
    under the number after the last part's. The requests share no window, and differ only in their sizes.
    """

    def __init__(self, table: Table, database: DatabaseWindows, requests: Sequence[HistogramRequest]) -> None:
        self._steps, self._requests = Steps(database.source), requests
        samples = {window: number for number, request in enumerate(requests) for window in request.windows}
        self._sample = database.rows(self._steps, samples)
        self._in_subsample = self._resize() if requests[0].resized else self._draw_subsample()
        self._group(table)

    def _of_sample(self, values: Sequence[Value]) -> exp.Expr:
        return by_range(self._sample, list(enumerate(values)))

    def _draw_subsample(self) -> exp.Expr:
        rates = self._of_sample([_subsample_rate(request) for request in self._requests])
        return sql(":x < :rate", x=self._steps.random("subsample"), rate=rates)

    def _resize(self) -> exp.Expr:
        """Keep a uniform choice of as many rows as the binning has places. Only public sizes are written."""
        steps, binnings = self._steps, [request.binning for request in self._requests]
        order = steps.name("secret", steps.dialect("secret_order", secret=secrets.token_hex(16)))
        rank = sql(
            "ROW_NUMBER() OVER (PARTITION BY :sample ORDER BY :order)", sample=self._sample, order=order
        )
        place = steps.name("place", rank)
        steps.keep(sql(":x <= :rows", x=place, rows=self._of_sample([each.rows for each in binnings])))
        return sql(":x <= :rows", x=place, rows=self._of_sample([int(each.slices[0]) for each in binnings]))

    def _group(self, table: Table) -> None:
        """A column that is counted by segment needs no part of its own, since its segments add up to it."""
        binning, groupings = self._requests[0].binning, Groupings(self._steps, table)
        of = {name: groupings.of_column(name, name in binning.rounded_at_random) for name in binning.columns}
        pairs = {frozenset(pair): pair for pair in binning.segmented}.values()
        paired = {name for pair in pairs for name in pair}
        together = [*pairs, *((name,) for name in of if name not in paired)]
        self.cells = [tuple(of[name] for name in names) for names in together]
        self.rules = [groupings.of_rules(name) for name, column in table.columns.items() if column.expect]
        self.subsampled = tuple(of[name] for name in binning.subsampled)
        distinct = {keys_of(each) for each in (*self.cells, *((rules,) for rules in self.rules))}
        self.parts = sorted(distinct, key=lambda keys: (-len(keys), keys))

    def written(self, pretty: bool = False) -> str:
        dialect = self._steps.dialect
        keys = [packed(part, dialect) for part in self.parts]
        sets = [[key.column for key in part] for part in self.parts]
        if self.subsampled:
            row = case([(self._in_subsample, packed(keys_of(self.subsampled), dialect))])
            keys.append(self._steps.name("subsample", row))
            sets.append([keys[-1].copy()])
        if dialect.grouping_sets:
            return self._steps.written(self._in_grouping_sets(keys, sets), pretty=pretty)
        return self._steps.written(*self._cross_joined(keys), pretty=pretty)

    def _in_grouping_sets(self, keys: list[exp.Expr], sets: list[list[exp.Expr]]) -> exp.Select:
        """The sets are in order of size, so the first whose columns are all grouped is the row's own."""
        tests = [exp.and_(*(sql("GROUPING(:x) = 0", x=column) for column in each)) for each in sets]
        grouping = exp.GroupingSets(expressions=[exp.Tuple(expressions=each) for each in sets])
        select = exp.Select(
            expressions=[
                self._sample.as_("sample_number"),
                case(list(zip(tests, range(len(sets)), strict=True))).as_("part"),
                case([(test.copy(), key) for test, key in zip(tests, keys, strict=True)]).as_("group_keys"),
                sql("COUNT(*) AS n"),
            ],
            group=exp.Group(expressions=[self._sample.copy(), grouping]),
        )
        dialect = self._steps.dialect
        return select.where(dialect("few_groups", x=self._sample)) if dialect.few_groups else select

    def _cross_joined(self, keys: list[exp.Expr]) -> list[exp.Select]:
        """Each row is repeated once for each part, with that part's keys."""
        numbers = " UNION ALL ".join(f"SELECT {part} AS part" for part in range(len(keys)))
        key = by_range(exp.column("part", table="parts"), list(enumerate(keys)))
        repeated = exp.select(self._sample.as_("sample_number"), "parts.part", key.as_("group_keys"))
        repeated.join(f"({numbers}) AS parts", join_type="cross", copy=False)
        group = self._steps.dialect.group_keys(exp.column("group_keys"))
        counted = exp.select("sample_number", "part", "group_keys", "COUNT(*) AS n")
        return [repeated, counted.where("group_keys IS NOT NULL").group_by("sample_number", "part", *group)]

"""Windows and people, worked out inside a database. Only counts for each window come back."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sqlglot import exp

from dpw_tasks import limits
from dpw_tasks.counting.windows.database_keys import Spellings, keys_for
from dpw_tasks.counting.windows.placement import Placement, windowing_for
from dpw_tasks.counting.windows.scan import BatchCount, WindowScan
from dpw_tasks.counting.windows.windowing import Windowing
from dpw_tasks.sources.parse.cells import MISSING_MARKS
from dpw_tasks.sources.source import Source
from dpw_tasks.sources.sql.cells import StoredColumn
from dpw_tasks.sources.sql.dialects import Value, expression, sql
from dpw_tasks.sources.sql.query import Query
from dpw_tasks.sources.sql.steps import NeedsRows, Steps, by_range, case

# The counting query lists the texts of the windows that it wants, so their number is bounded.
MOST_TEXTS = limits.WINDOWS + 5_000
_BATCH_ROWS = 50_000
# An id that only the parser can match with its other spellings. No other id begins with the sign it gets.
_ODD_ID, _ODD_PERSON = "[^ -~]|^[ =+]| $|^-0|^-?[0-9]+[.,]0*$|^0[0-9]{18}[0-9]*$|^.{200}", "="


def _person(steps: Steps) -> tuple[exp.Column, bool]:
    """Each row's person as `units` tells them apart, or NULL; and whether it is a text."""
    data, dialect = steps.source.request.data, steps.dialect
    assert data.unit
    stored = StoredColumn(steps, data.unit.column)
    if stored.is_whole and not data.missing:
        return stored.raw, False
    if stored.kind in ("time", "boolean"):
        raise NeedsRows(f"the ids in {stored.name} are neither numbers nor text")
    marks = [dialect.literal(mark.lower()) for mark in (*MISSING_MARKS, *data.missing) if mark.isascii()]
    lowered = steps.name("id", dialect("lower", x=stored.text))
    unpadded = dialect("text", x=dialect("to_whole", x=lowered))
    branches: list[tuple[exp.Expr, Value]] = [
        (stored.matches(_ODD_ID), _ODD_PERSON),
        (lowered.isin(*marks), exp.null()),
        (stored.matches("^0[0-9]*$"), unpadded),
    ]
    person = steps.name("person", case(branches, sql("SUBSTRING(:x, 1, 200)", x=lowered)))
    return person, True


def check_windows(source: Query) -> None:
    """Raise NeedsRows if the database cannot tell the windows or the people apart."""
    data = source.request.data
    if data.window:
        keys_for(Steps(source), windowing_for(data.window))
    if data.unit:
        _person(Steps(source))


def when_rows_are_read(source: Query) -> Iterator[str]:
    """What the first pass may find that only the parser can deal with. Whether it did is not public."""
    window, unit = source.request.data.window, source.request.data.unit
    if window and keys_for(Steps(source), windowing_for(window)).are_texts:
        yield (
            f"{window.column} is spelt in over {MOST_TEXTS:,} ways"
            + ", as times stored as text can be" * window.timed
        )
    if unit and _person(Steps(source))[1]:
        yield f"an id in {unit.column} is very long, is not ASCII, has spaces around it, or is like 7.0 or +7"


def sizes_query(source: Query, windowing: Windowing | None, pretty: bool = False) -> str:
    """The rows of each group of the window column. No other column is read."""
    steps, count = Steps(source), sql("COUNT(*) AS n")
    if windowing is None:
        return steps.written(exp.select(sql("0 AS whole_table"), count), pretty=pretty)
    keys = keys_for(steps, windowing)
    group = steps.dialect.group_keys(keys.key) if keys.are_texts else [keys.key]
    select = exp.select(keys.key.copy(), count).group_by(*group)
    return steps.written(select.limit(MOST_TEXTS + 1) if keys.are_texts else select, pretty=pretty)


@dataclass(frozen=True, repr=False)
class People:
    """For each window."""

    rows: NDArray[np.int64]  # those that name a person
    seen: NDArray[np.int64]
    kept: NDArray[np.int64]  # within their `unit.max_windows`


@dataclass(frozen=True, repr=False)
class DatabaseWindows:
    source: Query
    placement: Placement
    spellings: Spellings = field(default_factory=dict)

    def _look_up(self, steps: Steps, hint: str, values: Mapping[int, int]) -> exp.Column:
        """Keep only the rows of these windows, and give each its window's value."""
        if self.placement.windowing is None:
            return steps.name(hint, expression(values[0]))
        keys = keys_for(steps, self.placement.windowing)
        found = steps.name(hint, exp.cast(keys.look_up(values, self.placement, self.spellings), "INT"))
        steps.keep(sql(":x IS NOT NULL", x=found))
        return found

    def rows(self, steps: Steps, samples: Mapping[int, int]) -> exp.Column:
        """Keep only the rows that count in these windows, and give each the number of its window's sample.

        Claim. With `unit`, a person has at most one row in a window, and rows in at most `max_windows`.
        ROW_NUMBER is 1 once for each person and window, and DENSE_RANK is at most k for k windows of a
        person. Both look at that person's rows alone, within one statement.
        Test: test_one_row_or_person_moves_the_counts_no_further_than_the_proofs_allow.
        """
        unit = self.source.request.data.unit
        if unit is None:
            return self._look_up(steps, "sample", samples)
        windows = range(max(samples) + 1) if unit.max_windows else samples
        window = self._look_up(steps, "window", {index: index for index in windows})
        person, is_text = _person(steps)
        steps.keep(sql(":x <> :odd" if is_text else ":x IS NOT NULL", x=person, odd=_ODD_PERSON))
        nth = sql("ROW_NUMBER() OVER (PARTITION BY :person, :window)", person=person, window=window)
        nth.set("order", exp.Order(expressions=[steps.random("row")]))  # `units` says why
        limits = [sql(":x = 1", x=steps.name("row_of_person", nth))]
        if unit.max_windows:
            rank = sql(
                "DENSE_RANK() OVER (PARTITION BY :person ORDER BY :window)", person=person, window=window
            )
            limits.append(sql(":x <= :most", x=steps.name("window_of_person", rank), most=unit.max_windows))
        of_window = [(index, samples.get(index, exp.null())) for index in sorted(windows)]
        sample = steps.name("sample", by_range(window, of_window))
        steps.keep(exp.and_(*limits, sql(":x IS NOT NULL", x=sample)))
        return sample

    def people_query(self, pretty: bool = False) -> str:
        """Only the window and unit columns are read."""
        steps, unit = Steps(self.source), self.source.request.data.unit
        assert unit
        window = self._look_up(steps, "window", {index: index for index in range(len(self.placement.keys))})
        person, is_text = _person(steps)
        steps.keep(sql(":x IS NOT NULL", x=person))
        rank = "ROW_NUMBER() OVER (PARTITION BY :person ORDER BY :window)" if unit.max_windows else "1"
        pairs = exp.select(
            window.as_("window_number"),
            sql("COUNT(*) AS n"),
            sql(f"{rank} AS nth", person=person, window=window),
            sql(
                "CASE WHEN :x = :odd THEN 1 ELSE 0 END AS odd" if is_text else "0 AS odd",
                x=person,
                odd=_ODD_PERSON,
            ),
        ).group_by(window, person)
        kept = sql("SUM(CASE WHEN nth <= :most THEN 1 ELSE 0 END)", most=unit.max_windows or 1)
        totals = exp.select("window_number", "SUM(n)", "COUNT(*)", kept, "MAX(odd)").group_by("window_number")
        return steps.written(pairs, totals, pretty=pretty)

    def people(self) -> People | None:
        """None if an id is spelt so that only the parser can tell whose it is."""
        found = np.zeros((4, len(self.placement.keys)), np.int64)
        for batch in self.source.results(self.people_query(), _BATCH_ROWS):
            for window, *counts in batch:
                found[:, window] = list(map(int, counts))
        return None if found[3].any() else People(*found[:3])


def scan_database(source: Source, scan: WindowScan) -> tuple[list[BatchCount], DatabaseWindows] | None:
    """None if the window column has too many distinct texts. The scan is then as it was."""
    assert isinstance(source, Query)
    batches: Iterator[Sequence[Sequence[Any]]] = source.results(
        sizes_query(source, scan.windowing), _BATCH_ROWS
    )
    if scan.windowing is None:
        [[(_, rows)]] = batches
        counted = [BatchCount(None, rows, {0: rows}, 0)] if rows else []
        return counted, DatabaseWindows(source, Placement(None, scan.keys()))
    keys, counted, texts = keys_for(Steps(source), scan.windowing), [], []
    if keys.are_texts:
        found = [group for batch in batches for group in batch]
        if len(found) > MOST_TEXTS:
            return None
        batches, texts = iter([found] if found else []), [text for text, _ in found]
    for batch in batches:
        groups, sizes = zip(*batch, strict=True)
        counted.append(scan.count_distinct(keys.cells(groups), pl.Series(sizes, dtype=pl.Int64), "."))
    placement, spellings = Placement(scan.windowing, scan.keys()), dict[int, list[Any]]()
    if texts:
        windows = placement.indexes(keys.cells(texts).to_frame(scan.windowing.settings.column), ".")
        for text, window in zip(texts, windows.tolist(), strict=True):
            spellings.setdefault(window, []).append(text)
    return counted, DatabaseWindows(source, placement, spellings)

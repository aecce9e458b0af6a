"""Each engine's counts agree with the local counter's, on seeded tables of awkward cells."""

from collections import Counter
from contextlib import suppress

import numpy as np
import pytest
from pydantic import ValidationError
from scipy import stats

from dpw_tasks.config import Data
from dpw_tasks.counting.grid import grid_of
from dpw_tasks.counting.histogram import Binning
from dpw_tasks.counting.passes import Pair, Sample, count_pairs, count_sample
from dpw_tasks.counting.sql.support import counts_in_database, groupings_of
from dpw_tasks.errors import InputError
from dpw_tasks.sources.table import open_table
from testkit.engines import COLUMNS, ENGINES, NOT_NULL, awkward_rows, keep, opened, url_of
from testkit.reading import declared

pytestmark = pytest.mark.parametrize("engine", ENGINES)

OF_TIMES = {
    "hour": {"derive": {"hour": "instant", "timezone": "Asia/Kolkata"}},
    "weekday": {"derive": {"weekday": "wall"}},
    "stay": {"derive": {"days_between": ["day", "instant"]}, "bounds": [0, 0.9137]},
    "wall": {"missing_tolerance": 0.1},
}
BERLIN = {"timezone": "Europe/Berlin"}
WINDOWS = [
    {"column": "label"},
    {"column": "day"},
    {"column": "cell_1"},
    {"column": "number", "every": 70, "start": 5},
    {"column": "decimal", "every": 30},
    {"column": "day", "every": "1d", **BERLIN},
    {"column": "wall", "every": "1h", **BERLIN},
    {"column": "instant", "every": "1d", "timezone": "Asia/Kolkata"},
    {"column": "instant", "every": "90m", "start": "2024-10-27T00:30", **BERLIN},
    {"column": "iso", "every": "1d"},
    {"column": "iso", "every": "6h", **BERLIN},
    {"column": "epoch", "every": "1d", "format": "epoch_ms", **BERLIN},
]
NUMBER = {"number": {"bounds": [0, 300]}}
LISTED = [0, 1, 7, 0.1, 1 / 3, 99.9, 100, 10**8, "a", "true", "2024-10-26", "inf"]
# Each gives the settings of a column that is read from a stored one. Those with no `derive` bear its name.
USES = {
    "number": lambda _: {"bounds": [0.1, 99.9], "missing": [0.7], "expect": [NOT_NULL]},
    "listed": lambda _: {"categories": LISTED, "expect": [NOT_NULL]},
    "marked": lambda _: {"categories": LISTED[:5], "missing": LISTED[5:]},
    "any": lambda _: {"categories": "any"},
    "presence": lambda _: {"expect": [NOT_NULL]},
    "length": lambda name: {"derive": {"length": name}, "bounds": [0, 30]},
    "label": lambda name: {"derive": {"agrees": ["number", name]}},
    "score": lambda name: {"derive": {"agrees": [name, "number"], "threshold": 0.7}},
    "hour": lambda name: {"derive": {"hour": name}},
    "days": lambda name: {"derive": {"days_between": [name, "day"]}, "bounds": [0, 0.9137]},
}


class Binnings:
    shares_counts = True

    def __init__(self, columns, **settings):
        self.binning = lambda rows, partners=(): Binning(columns, np.array([rows]), **settings)


def counted(windowed, windows, **settings):
    """Everything in the histogram of each window."""
    pairs = [Pair(Sample(windowed, (window,)), None) for window in windows]
    return [
        {
            **{
                name: Counter(dict(enumerate(counts.tolist()))) + Counter()
                for name, counts in each.totals().items()
            },
            **{
                pair: np.argwhere(counts).tolist() + counts[counts > 0].tolist()
                for pair, counts in each.segments.items()
            },
            "failures": each.failures,
            "rows": sorted(map(tuple, np.hstack(each.subsample).T.tolist())) if each.subsample else None,
        }
        for _, each, _ in count_pairs(Binnings(windowed.table.columns, **settings), pairs)
    ]


def both_ways(data, columns):
    inside, outside = (opened(data, columns, in_database) for in_database in (True, False))
    assert inside.database and groupings_of(inside.table, "omnibus")
    assert (inside.windows, inside.notes, inside.unplaced_rows) == (
        outside.windows,
        outside.notes,
        outside.unplaced_rows,
    )
    return inside, outside


@pytest.mark.parametrize("seed", range(2))
def test_every_kind_of_column_is_counted_alike(engine, seed, request):
    data = keep(awkward_rows(seed), engine, url_of(engine, request))
    columns = COLUMNS if engine == "sqlite" else COLUMNS | OF_TIMES
    settings = (
        {"subsampled": tuple(columns)}
        if seed
        else {"segmented": (("float", "select"), ("select", "side"), ("side", "select"))}
    )
    [inside], [outside] = (counted(windowed, [0], **settings) for windowed in both_ways(data, columns))
    for key, expected in outside.items():
        assert inside[key] == expected, key


@pytest.mark.parametrize("use", USES)
def test_every_type_is_counted_alike_in_every_use(engine, use, request):
    """One odd id can choose between the two ways, so a difference would let one row change every count."""
    rows, columns = awkward_rows(5, 150, usual=0.4), {}
    data = keep(rows, engine, url_of(engine, request))
    for place, name in enumerate(rows[0]):
        with suppress(InputError, ValidationError):
            column = {f"derived_{place}" if "derive" in USES[use](name) else name: USES[use](name)}
            if counts_in_database(open_table(Data(**data), declared(column)), "omnibus", []):
                columns |= column
    if engine == "sqlite" and use in ("hour", "days"):  # it has no type for times
        assert not columns
        return
    [inside], [outside] = (counted(windowed, [0]) for windowed in both_ways(data, columns))
    assert len(columns) > 1
    assert {key: own for key, own in inside.items() if own != outside[key]} == {
        key: own for key, own in outside.items() if own != inside[key]
    }


def test_rows_fall_in_the_same_windows(engine, request):
    data = keep(awkward_rows(2), engine, url_of(engine, request))
    for window in WINDOWS:
        inside, outside = both_ways(data | {"window": window}, NUMBER)
        assert len(inside.windows) > 2
        some = [index for index in range(len(inside.windows)) if index % 3 != 1]
        assert counted(inside, some) == counted(outside, some), window


@pytest.mark.parametrize(
    "unit",
    [{"column": "person"}, {"column": "person", "max_windows": 2}, {"column": "whole", "max_windows": 1}],
)
def test_the_same_people_are_kept(engine, unit, request, caplog):
    """Any of a person's rows may be kept, so only people are compared. No log may tell the two ways apart."""
    data = keep(awkward_rows(3), engine, url_of(engine, request))
    inside, outside = both_ways(data | {"window": {"column": "day", "every": "1d"}, "unit": unit}, NUMBER)
    for windowed in (inside, outside):
        people = [sum(each["number"].values()) for each in counted(windowed, [1, 3])]
        assert people == [inside.windows[index].rows for index in (1, 3)]
    assert sum(rows.size for rows, _ in inside.shards[0].batches({1})) == inside.windows[1].rows
    assert not [record for record in caplog.records if record.name == "sqlglot"]


def test_random_rounding_is_right_on_average(engine, request):
    """Each check fails by chance once in a million."""
    data = keep(
        [row | {"float": 60.1, "written": "$60.10"} for row in awkward_rows(4, 60)],
        engine,
        url_of(engine, request),
    )
    query = f"SELECT a.* FROM {data.pop('table')} a CROSS JOIN (SELECT 1 AS one FROM {{}}) b"
    columns = {name: {"bounds": [0, 100]} for name in ("float", "written")}
    windowed = opened(data | {"query": query.format(query.split()[3])}, columns, True)
    binning = Binning(windowed.table.columns, np.array([3600]), rounded_at_random=frozenset(columns))
    nodes = grid_of(windowed.table.columns["float"]).nodes
    for counts in count_sample(Sample(windowed, (0,)), binning).totals().values():
        low, high = np.flatnonzero(counts)
        assert high == low + 1
        assert (
            stats.binomtest(counts[high], 3600, (60.1 - nodes[low]) / (nodes[high] - nodes[low])).pvalue
            > 1e-6
        )


def test_each_column_is_rounded_by_itself_both_ways(engine, request):
    """Six columns of one value would all be counted alike by chance less than once in a million."""
    data = keep([row | {"float": 60.1} for row in awkward_rows(4, 60)], engine, url_of(engine, request))
    table, names = data.pop("table"), [f"x{place}" for place in range(6)]
    copies = ", ".join(f"a.float AS {name}" for name in names)
    query = f"SELECT a.*, {copies} FROM {table} a CROSS JOIN (SELECT 1 AS one FROM {table}) b"
    for in_database in (True, False):
        windowed = opened(
            data | {"query": query}, {name: {"bounds": [0, 100]} for name in names}, in_database
        )
        binning = Binning(windowed.table.columns, np.array([3600]), rounded_at_random=frozenset(names))
        totals = count_sample(Sample(windowed, (0,)), binning).totals().values()
        assert len({counts.tobytes() for counts in totals}) > 1


def test_numbers_in_text_are_read_as_rows_beside_several_lists_of_segments(engine, request):
    table = opened(
        keep(awkward_rows(0), engine, url_of(engine, request)), {"written": {"bounds": [0, 100]}}, True
    ).table
    assert counts_in_database(table, "omnibus", ["a"]) and not counts_in_database(
        table, "omnibus", ["a", "b"]
    )

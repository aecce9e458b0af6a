"""No row, person or cell moves a database's counts further than the proofs allow."""

from collections import Counter
from itertools import permutations

import numpy as np
import pytest
from scipy import stats

from dpw_tasks.config.operations import Dask
from dpw_tasks.counting import cluster, histogram
from dpw_tasks.counting.histogram import Binning
from dpw_tasks.counting.passes import Pair, Sample, count_pairs, count_sample
from dpw_tasks.counting.windows import database
from dpw_tasks.errors import InputError
from dpw_tasks.sources.rows import MISSING
from testkit.engines import COLUMNS, ENGINES, awkward_rows, connected, keep, opened, url_of

on_each_engine = pytest.mark.parametrize("engine", ENGINES)
SOME = {name: COLUMNS[name] for name in ("float", "written", "select", "cell_1", "gap")}
NUMBERED = {"number": {"categories": list(range(40))}}


def counts_of(windowed, window=0, rows=None, **settings):
    rows = windowed.exact_rows[window] if rows is None else rows
    return count_sample(
        Sample(windowed, (window,)), Binning(windowed.table.columns, np.array([rows]), **settings)
    )


@on_each_engine
@pytest.mark.parametrize("unit", [None, {"column": "person", "max_windows": 1}])
def test_one_row_or_person_moves_the_counts_no_further_than_the_proofs_allow(engine, unit, request):
    """Each neighbour has other values in one row, or in all rows of one person, however their id is spelt."""
    url, rng = url_of(engine, request), np.random.default_rng(0)
    rows = [row | {"person": f"p{row['number']}", "label": "w1"} for row in awkward_rows(5, 40)]
    spellings = ["7", "007", "7", "07"] if unit else ["7"]
    counted = []
    for neighbour in range(2):
        drawn = awkward_rows(10 + neighbour, len(spellings), usual=0.0)
        own = [row | {"person": id_, "label": "w1"} for row, id_ in zip(drawn, spellings, strict=True)]
        table = [*rows, *own, *([row | {"label": "w2"} for row in own] if unit else [])]
        data = keep([table[place] for place in rng.permutation(len(table))], engine, url)
        windowed = opened(data | {"window": {"column": "label"}, "unit": unit}, SOME, True)
        assert windowed.database
        assert windowed.exact_rows == ((41, 0) if unit else (41,))
        counted.append(counts_of(windowed, segmented=(("float", "select"),)))
    first, other = counted
    tables = [(first.counts[name], other.counts[name]) for name in SOME]
    tables += [(first.segments[pair], other.segments[pair]) for pair in first.segments]
    assert max(np.abs(a.astype(int) - b).sum() for a, b in tables) <= 2
    assert max(abs(first.failures[rule] - other.failures[rule]) for rule in first.failures) <= 1


@on_each_engine
def test_a_resized_sample_is_a_uniform_choice_of_rows_or_is_padded(engine, request):
    """Each of 120 windows keeps 2 of its 4 rows, and 1 is its subsample. It fails by chance once in 10^5."""
    [row] = awkward_rows(6, 1)
    rows = [row | {"cell_1": number // 4, "number": number % 4} for number in range(480)]
    data = keep(rows, engine, url_of(engine, request))
    window = {"column": "cell_1", "labels": list(range(120))}
    windowed = opened(data | {"window": window, "hide_membership": True}, NUMBERED, True)

    class Binnings:
        shares_counts = True

        def binning(self, rows, partners=()):
            return Binning(windowed.table.columns, np.array([1, 1]), ("number",))

    sized = windowed.with_public(range(120))
    pairs = [Pair(Sample(sized, (index,)), None) for index in range(120)]
    seen = Counter(
        tuple(each.counts["number"].argmax(axis=1)) for _, each, _ in count_pairs(Binnings(), pairs)
    )
    assert seen.keys() <= set(ways := list(permutations(range(4), 2)))
    assert stats.chisquare([seen[way] for way in ways]).pvalue > 1e-6
    padded = counts_of(windowed, rows=6, subsampled=("number",)).totals()["number"]
    assert (padded[:4].tolist(), padded[40 + MISSING]) == ([1, 1, 1, 1], 2)


@on_each_engine
def test_a_subsample_is_bounded_and_uniform(engine, request, monkeypatch):
    """The table is in order of `number`. It fails by chance once in 10^6."""
    monkeypatch.setattr(histogram, "DATABASE_SUBSAMPLE_ROWS", 400)
    data = keep(awkward_rows(7, 40), engine, url_of(engine, request))
    query = (
        f"SELECT a.number AS number FROM {data['table']} a, {data['table']} b, {data['table']} c ORDER BY 1"
    )
    windowed = opened({"url": data["url"], "query": query}, NUMBERED, True)
    sent, results = [], type(windowed.database.source).results
    monkeypatch.setattr(
        type(windowed.database.source), "results", lambda *call: (sent.extend(b) or b for b in results(*call))
    )
    counted = counts_of(windowed, subsampled=("number",))
    assert counted.totals()["number"][:40].tolist() == [1600] * 40
    assert stats.chisquare(counted.counts["number"][0, :40]).pvalue > 1e-6
    assert counted.counts["number"][0].sum() == 400
    assert sum(int(rows) for _, part, keys, rows in sent if part == 1 and keys is not None) < 800


@on_each_engine
def test_rows_that_change_between_queries_are_refused_and_never_counted_twice(engine, request):
    rows, url = awkward_rows(8, 40, usual=1.0), url_of(engine, request)
    data = keep([row | {"person": f"p{row['number']}", "label": "w1"} for row in rows], engine, url)
    by_row, by_person = (
        opened(data | {"window": {"column": "label"}, "unit": unit}, NUMBERED, True)
        for unit in (None, {"column": "person"})
    )
    with connected(engine, url) as execute:
        execute(f"INSERT INTO {data['table']} SELECT * FROM {data['table']}")
    with pytest.raises(InputError, match="changed"):
        counts_of(by_row)
    assert counts_of(by_person).totals()["number"][:40].tolist() == [1] * 40


@on_each_engine
def test_a_query_that_is_not_deterministic_gives_each_row_one_value(engine, request):
    """Were the query read once for each column, the two would differ, and the subsample fit neither."""
    data = keep(awkward_rows(9, 40), engine, url_of(engine, request))
    source = opened(data, NUMBERED, True).database.source
    random = source.dialect("random", n=99).sql(source.dialect.name)
    query = f"SELECT {random} AS x FROM {data['table']}"
    columns = {"x": {"bounds": [0, 1]}, "again": {"derive": {"difference": ["x", "x"]}, "bounds": [-1, 1]}}
    counted = counts_of(opened({"url": data["url"], "query": query}, columns, True), subsampled=("x",))
    assert np.bincount(counted.subsample[0][0], minlength=1029).tolist() == counted.totals()["x"].tolist()
    assert counted.totals()["again"].max() == 40


@pytest.mark.parametrize("odd", [" p1", "p1\n", "p1\u00a0", '="p1"', "7.0", "+7"])
def test_an_id_that_only_the_parser_can_read_is_left_to_it(odd, sqlite_url):
    [row] = awkward_rows(0, 1)
    data = keep([row | {"person": person} for person in ("p1", "7", odd)], "sqlite", sqlite_url)
    windowed = opened(data | {"unit": {"column": "person"}}, NUMBERED, True)
    assert windowed.database is None
    assert counts_of(windowed).totals()["number"].sum() == 2


@pytest.mark.parametrize("person", ["p2", "é"])
def test_no_id_decides_whether_a_cluster_is_needed(person, sqlite_url, monkeypatch):
    """Or the exit code would show the id while the cluster is down."""
    monkeypatch.setattr(cluster, "connect", lambda settings: pytest.fail("The cluster was asked."))
    [row] = awkward_rows(0, 1)
    data = keep([row | {"person": "p1"}, row | {"person": person}], "sqlite", sqlite_url)
    windowed = opened(data | {"unit": {"column": "person"}}, NUMBERED, True)
    binning = Binning(windowed.table.columns, np.array([2]))
    assert count_sample(Sample(windowed, (0,)), binning, dask=Dask(workers=1)).totals()["number"].sum() == 2


def test_too_many_spellings_of_times_are_left_to_the_parser(sqlite_url, monkeypatch):
    monkeypatch.setattr(database, "MOST_TEXTS", 5)
    data = keep(awkward_rows(0), "sqlite", sqlite_url) | {"window": {"column": "iso", "every": "1d"}}
    windowed = opened(data, NUMBERED, True)
    assert windowed.database is None
    assert windowed.windows == opened(data, NUMBERED, False).windows


@on_each_engine
@pytest.mark.parametrize("in_database", [True, False])
def test_the_order_of_a_querys_rows_has_no_say_in_which_of_a_persons_is_kept(engine, in_database, request):
    """One added row can reorder all the ties of a sort. Each case fails by chance under once in 10^6."""
    data = keep(awkward_rows(9, 40), engine, url_of(engine, request))
    query = f"""SELECT a.number * 40 + b.number AS person, c.number AS number
        FROM {data["table"]} a, {data["table"]} b,
        {data["table"]} c WHERE c.number < 2 ORDER BY 1, 2"""
    data = {"url": data["url"], "query": query, "unit": {"column": "person"}}
    first, second = counts_of(opened(data, NUMBERED, in_database)).totals()["number"][:2]
    assert first + second == 1600
    assert abs(first - second) < 200

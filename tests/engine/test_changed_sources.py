"""A change of source, spelling or type never shows that rows are disjoint."""

import sqlite3
from contextlib import closing
from fractions import Fraction

import polars as pl
import pytest
from typer.testing import CliRunner

from dpw_tasks.config import load_monitor
from dpw_tasks.engine import accept_window, check, cost, link_source
from dpw_tasks.errors import InputError
from dpw_tasks.plan.lifetime import budget_forecast
from dpw_tasks.store.spending import Extent, Spending
from flows.cli import app
from testkit.sites import DAILY, NORMAL, table


def labelled(*labels):
    return table([0] * len(labels)).with_columns(
        pl.col("label").replace_strict({f"w{index}": label for index, label in enumerate(labels)})
    )


@pytest.mark.parametrize(
    ("before", "after", "spent"),
    [
        ("01", "1", 2),
        ("Jan", "January", 2),
        ("2024-01-01 00:00:00+01", "2023-12-31 18:00:00-05", 2),
        ("batch 9", "batch 10", 1),
    ],
)
def test_a_file_that_is_written_again_with_another_label(sqlite_site, before, after, spent):
    for label in (before, after):
        labelled(label).write_parquet(sqlite_site.folder / "table.parquet")
        window = {"column": "label", "immutable": True}
        sqlite_site.run(sqlite_site.monitor(data={"window": window}, reference=NORMAL))
    assert sqlite_site.spent() == spent


def test_a_corrected_encoding_adds_up(sqlite_site):
    (sqlite_site.folder / "t.csv").write_bytes(labelled("März").write_csv().encode())
    for encoding, status in (("cp1252", "ok"), ("utf-8", "refused")):
        config = sqlite_site.monitor(data={"path": "t.csv", "encoding": encoding}, reference=NORMAL, cap=1)
        assert sqlite_site.run(config).status == status


def test_columns_that_differ_in_case_are_different_columns(sqlite_site):
    labelled("a").with_columns(Label=pl.lit("b")).write_parquet(sqlite_site.folder / "table.parquet")
    for name, column in (("m", "label"), ("n", "Label")):
        sqlite_site.run(sqlite_site.monitor(name, {"window": {"column": column}}, reference=NORMAL))
    assert sqlite_site.spent() == 2


def test_a_day_under_two_session_zones_adds_up(sqlite_site, postgres, monkeypatch):
    connection, url = postgres
    connection.execute(
        "CREATE TABLE t AS SELECT 0 x, timestamptz '2024-01-02 01:00Z' ts FROM generate_series(1, 300)"
    )
    query = "SELECT x, ts::date AS day FROM t"
    config = sqlite_site.monitor(data={"path": None, "url": url, "query": query, **DAILY}, reference=NORMAL)
    for zone, day in (("UTC", "2024-01-02"), ("America/New_York", "2024-01-01")):
        monkeypatch.setenv("PGTZ", zone)
        assert sqlite_site.run(config).window == day
    assert sqlite_site.spent() == 2


def test_max_windows_adds_up_over_two_databases(sqlite_site):
    for name, window, swap in (("a", "w0", 0), ("b", "w1", 1)):
        people = pl.col("person") + 10_000 * ((pl.col("label") == "w0").cast(int) ^ swap)
        with closing(sqlite3.connect(sqlite_site.folder / f"{name}.db")) as db, db:
            db.execute("CREATE TABLE t (x REAL, person INTEGER, label TEXT)")
            db.executemany(
                "INSERT INTO t VALUES (?, ?, ?)", table([0, 0]).select("x", people, "label").rows()
            )
        data = {"path": None, "url": f"sqlite:///{name}.db", "query": "SELECT * FROM t"}
        unit = {"unit": {"column": "person", "max_windows": 1}}
        sqlite_site.run(sqlite_site.monitor(name, data | unit, reference=NORMAL), window)
    assert sqlite_site.spent() == 2


def test_new_files_in_a_folder_do_not_add_up(sqlite_site):
    (folder := sqlite_site.folder / "parts").mkdir()
    config = sqlite_site.monitor(data={"path": "parts"}, reference=NORMAL, cap=1)
    for label, form in (("a", "csv"), ("b", "csv"), ("c", "parquet")):
        getattr(labelled(label), f"write_{form}")(folder / f"{label}.{form}")
        assert sqlite_site.run(config).status == "ok"


def test_a_moved_table_goes_on_after_a_declaration_and_old_windows_keep_their_charges(site):
    labelled("01", "02", "10").write_csv(site.folder / "t.csv")
    config = site.monitor(data={"path": "t.csv"}, reference=NORMAL, cap=1)
    with pytest.raises(InputError, match="nothing to link"):
        link_source(config, site.store, "too early")
    site.backfill(config)
    labelled(1, 2, 10, 11).write_parquet(site.folder / "table.parquet")
    config = site.monitor(reference=NORMAL, cap=1)
    refused = site.run(config)
    assert refused.status == "refused" and "dpw budget link" in refused.notes[0]
    command = ["budget", "link", str(config), "--reason", "converted", "--store", site.store.url]
    assert "t.csv" in CliRunner().invoke(app, command).stdout.replace("\n", "")
    assert (site.statuses(config), site.spent()) == (["refused", "refused", "ok", "ok"], 1)
    assert [entry.reason for entry in site.store.entries() if entry.kind == "link"] == ["converted"]


def test_a_link_never_joins_two_window_columns(sqlite_site):
    site = sqlite_site
    labelled("a").with_columns(shipped=pl.lit("b")).write_parquet(site.folder / "table.parquet")
    site.run(site.monitor(reference=NORMAL))
    shipped = site.monitor("n", {"window": {"column": "shipped"}}, reference=NORMAL)
    with pytest.raises(InputError, match="nothing to link"):
        link_source(shipped, site.store, "the same file")
    site.run(shipped)
    assert site.spent() == 2 and not site.heard("budget link")


def test_a_linked_source_is_not_moved_again(sqlite_site):
    site = sqlite_site
    for file, label in (("table", "a"), ("moved", "a"), ("other", "b")):
        labelled(label).write_parquet(site.folder / f"{file}.parquet")
    site.run(site.monitor(reference=NORMAL))
    site.run(site.monitor("n", {"path": "other.parquet"}, reference=NORMAL))
    config = site.monitor(data={"path": "moved.parquet"}, reference=NORMAL)
    assert link_source(config, site.store, "moved").endswith("table.parquet")
    with pytest.raises(InputError, match="already linked"):
        link_source(config, site.store, "moved")
    site.run(config, rerun=True)
    assert site.spent() == 3


@pytest.mark.parametrize(
    ("real", "reference"),
    [
        ({"dataset": "real"}, "the declared distribution"),
        ({"data": {"path": "real.parquet"}}, "the declared distribution"),
        ({}, "window w0"),
    ],
)
def test_a_window_is_public_only_in_the_table_where_that_was_said(sqlite_site, real, reference):
    sqlite_site.write(0, 0, rows=1_000)
    accept_window(sqlite_site.monitor(reference=NORMAL), sqlite_site.store, "w0", "made up", public=True)
    sqlite_site.write(0, 0, file="real.parquet", rows=1_000)
    if not real:
        sqlite_site.write(0, 0)
    assert sqlite_site.run(sqlite_site.monitor(reference=NORMAL, **real)).reference == reference
    assert not sqlite_site.charges()[0].settings["reference"].get("public")
    assert sqlite_site.heard("another dataset or source" if real else "treated as private")


def test_a_name_that_is_used_again_on_another_dataset_has_a_result_and_a_release_of_its_own(sqlite_site):
    sqlite_site.write(0, 0)
    for dataset in "de":
        config = sqlite_site.monitor(reference={"window": "w0", "release": {"epsilon": 2}}, dataset=dataset)
        assert not sqlite_site.run(config).replayed and sqlite_site.spent(dataset) == 2


def test_a_link_carries_an_acceptance_over(sqlite_site):
    sqlite_site.write(0, 0)
    sqlite_site.run(config := sqlite_site.monitor())
    accept_window(config, sqlite_site.store, "w1", "a new sensor")
    sqlite_site.write(0, 0, 0, file="moved.parquet")
    link_source(config := sqlite_site.monitor(data={"path": "moved.parquet"}), sqlite_site.store, "moved")
    assert sqlite_site.run(config).reference == "window w1"


def test_people_who_may_be_in_both_files_are_charged_in_full_to_both_budgets(sqlite_site):
    sqlite_site.write(0)
    sqlite_site.write(0, file="old.parquet")
    reference = {"path": "old.parquet", "dataset": "old", "release": {"epsilon": 1}}
    sqlite_site.run(sqlite_site.monitor(data={"unit": {"column": "person"}}, reference=reference))
    assert (sqlite_site.spent(), sqlite_site.spent("old")) == (2, 2)


@pytest.mark.parametrize(
    ("window", "start"),
    [(DAILY["window"], "2024-01-02"), ({"column": "label"}, "w1")],
    ids=["days", "labels"],
)
def test_a_reference_file_s_rows_before_the_start_are_charged_to_the_table(sqlite_site, window, start):
    (folder := sqlite_site.folder / "parts").mkdir()
    for (label,), part in table([0, 0]).group_by("label"):
        part.write_parquet(folder / f"{label}.parquet")
    (sqlite_site.folder / "base.parquet").hardlink_to(folder / "w0.parquet")
    data, reference = {"path": "parts", "window": window}, {"path": "base.parquet", "dataset": "base"}
    sqlite_site.run(
        sqlite_site.monitor(data=data | {"window": window | {"start": start}}, reference=reference)
    )
    first = "2024-01-01" if "every" in window else "w0"
    sqlite_site.run(sqlite_site.monitor("whole", data, reference=NORMAL), first)
    assert sqlite_site.spent() == 2


def test_a_span_whose_edges_round_to_one_float_still_costs():
    spending, edge = Spending(), float(202401011200000000)
    for _ in range(5):
        spending.add(Extent(axis="n", spans=((edge, edge + 1),)), Fraction(1))
    assert spending.spent == 5


@pytest.mark.parametrize("open_data", [True, False])
def test_plan_counts_a_release(sqlite_site, open_data):
    sqlite_site.write(0, 0)
    config = sqlite_site.monitor(reference={"window": "w0", "release": {"epsilon": 8}})
    assert cost(config, sqlite_site.store).datasets[0].spent_after == 8
    assert "at most 8 of 10" in budget_forecast(load_monitor(config), sqlite_site.store, open_data)[1]
    config = sqlite_site.monitor(reference={"window": "w0", "release": {"epsilon": 11}})
    assert budget_forecast(load_monitor(config), sqlite_site.store, open_data)[0] == 0


def test_a_released_reference_whose_rows_are_gone_is_valid(sqlite_site):
    sqlite_site.write(0, 0)
    sqlite_site.run(config := sqlite_site.monitor(reference={"window": "w0", "release": {"epsilon": 1}}))
    labelled("w1").write_parquet(sqlite_site.folder / "table.parquet")
    assert check(config, sqlite_site.store) == []


def test_a_file_that_lacks_a_column_stops_only_its_own_window(sqlite_site):
    (folder := sqlite_site.folder / "parts").mkdir()
    labelled("w0").drop("x").write_parquet(folder / "a.parquet")
    labelled("w1").write_parquet(folder / "b.parquet")
    with pytest.raises(InputError, match="cannot be audited: w0"):
        sqlite_site.backfill(sqlite_site.monitor(data={"path": "parts"}, reference=NORMAL))
    assert [result.window for result in sqlite_site.store.history()] == ["w1"]

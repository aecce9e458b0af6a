"""`reference: {summary: FILE}`."""

import json
import sqlite3
from contextlib import closing

import numpy as np
import polars as pl
import pytest

from testkit.chance import THREE_TRIES
from testkit.commands import dpw
from testkit.exports import COLUMNS, audited, drawn, exported, visits, write_site

pytestmark = THREE_TRIES

OWN = COLUMNS | {
    "age": {"bounds": [10, 90], "tolerance": 2, "spike_tolerance": 0.02},
    "ward": {"categories": ["General", "day", "other"], "tolerance": 0.02},
}


@pytest.fixture(scope="module")
def north(tmp_path_factory):
    rows = visits(np.random.default_rng(0), 20_000, 2)
    return {"summary": str(exported(tmp_path_factory.mktemp("north"), "north", rows))}


def two_weeks(**oddity):
    rng = np.random.default_rng(1)
    return pl.concat([visits(rng, 6000, 1), visits(rng, 6000, 1, **oddity).with_columns(week=pl.lit("w2"))])


def test_windows_are_tested_on_the_cells_of_the_export_and_pay_for_themselves_alone(north, tmp_path):
    site = write_site(tmp_path, "south", two_weeks(older=8), columns=OWN, reference=north)
    assert "spike_tolerance is not checked" in dpw("validate", *site).stdout
    same, older = audited(site)
    assert (same["status"], older["status"], same["reference"]) == ("ok", "drift", "the export north.json")
    change = older["explanation"]["changes"][0]
    assert (change["columns"], change["direction"]) == (["age"], "up")
    assert same["budget_left"] == older["budget_left"] == 99
    dpw("report", *site[1:], "-o", tmp_path / "report.html")
    assert "the export north.json" in (tmp_path / "report.html").read_text()
    dpw("export", *site, "-o", tmp_path / "south.json")
    assert json.loads((tmp_path / "south.json").read_text())["columns"]["age"]["bounds"] == [0, 120]


@pytest.mark.parametrize("options", [(), ("--rows", 6000)])
def test_a_plan_is_made_against_the_export(north, tmp_path, options):
    site = write_site(tmp_path, "south", two_weeks(), columns={"age": OWN["age"]}, reference=north)
    (column,) = json.loads(dpw("plan", *site, "--json", *options).stdout)["columns"]
    assert 2 < column["detectable"] < 6


def test_a_database_is_counted_on_them_too_and_a_column_that_it_lacks_is_named(north, tmp_path):
    rows = two_weeks(icu=0.15).with_columns(extra=1)
    with closing(sqlite3.connect(tmp_path / "rows.db")) as database, database:
        database.execute(
            "create table visits (week text, age real, cost real, pulse real, ward text, extra real)"
        )
        database.executemany("insert into visits values (?, ?, ?, ?, ?, ?)", rows.rows())
    data = {"path": None, "url": f"sqlite:///{tmp_path / 'rows.db'}", "table": "visits"}
    columns = OWN | {"extra": {"bounds": [0, 1]}}
    site = write_site(tmp_path, "south", rows, data=data, columns=columns, reference=north)
    same, moved = audited(site)
    assert (same["status"], moved["explanation"]["changes"][0]["category"]) == ("ok", "icu")
    assert "extra is not tested: north.json does not have it." in same["notes"]


def test_windows_of_an_export_that_have_other_nodes_raise_no_alarm(tmp_path):
    """Moved onto the other window's nodes, 40 would be taken for a mix of 0 and 100."""
    rng, values = np.random.default_rng(2), np.full(50_000, 40.0)
    first, second = (drawn(rng, "a", values, nodes, epsilon=1) for nodes in ([0, 40, 100], [0, 70, 100]))
    windows = [*first.windows, second.windows[0].model_copy(update={"label": "w1"})]
    (tmp_path / "a.json").write_text(first.model_copy(update={"windows": windows}).model_dump_json())
    rows, columns = pl.DataFrame({"week": "w1", "x": values}), {"x": {"bounds": [0, 100], "tolerance": 1}}
    (result,) = audited(write_site(tmp_path, "b", rows, columns=columns, reference={"summary": "a.json"}))
    assert result["status"] == "ok" and result["readings"][0]["distance"]["low"] < 1


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        (
            {"columns": {"age": COLUMNS["age"] | {"measured_in": "months"}}},
            "months here, and years in north.json",
        ),
        ({"columns": {"age": {"bounds": [0, 5], "transform": "log1p"}}}, "log1p scale here alone"),
        ({"columns": {"week": {"categories": ["w1"]}}}, "no column in common"),
        ({"volume": {"tolerance": 0.2}}, "cannot go with these keys"),
        ({"segments": ["ward"]}, "segments: an export holds none"),
        ({"reference": {"summary": "absent.json"}}, "cannot open"),
        ({"reference": {"summary": "north.json", "public": True}}, "noised already"),
    ],
)
def test_what_cannot_be_compared_is_refused_by_name(north, tmp_path, settings, words):
    site = write_site(
        tmp_path, "south", visits(np.random.default_rng(0), 10), **{"reference": north} | settings
    )
    assert words in dpw("run", *site, code=2).stderr

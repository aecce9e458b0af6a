"""`dpw init` writes a monitor that depends on no private value, and loads once it is filled in."""

from datetime import date

import numpy as np
import polars as pl
import pytest
import yaml

from dpw_tasks.config import load_monitor
from dpw_tasks.errors import InputError
from testkit.commands import HOSTILE, dpw

WRITERS = {
    "parquet": pl.DataFrame.write_parquet,
    "csv": pl.DataFrame.write_csv,
    "ndjson": pl.DataFrame.write_ndjson,
    "xlsx": pl.DataFrame.write_excel,
}


def visits(rows=600):
    return pl.DataFrame(
        {
            "patient_id": np.arange(rows),
            "seen_on": [date(2024, 1 + row % 3, 1) for row in range(rows)],
            "age": np.linspace(21, 87, rows),
            "ward": ["north", "south", "NA"] * (rows // 3),
            "postcode": ["01002", "02134"] * (rows // 2),
            "insured": [True, False] * (rows // 2),
        }
    )


def written(path):
    return yaml.load(path.read_text(encoding="utf-8"), yaml.BaseLoader)


def filled_in(path):
    """The monitor, once the choices that no file can make are made."""
    text = path.read_text(encoding="utf-8")
    for key, value in {"every": "1mo", "window": "2024-01-01", "epsilon": "5", "column": "period"}.items():
        text = text.replace(f"{key}: TODO", f"{key}: {value}")
    path.write_text(text, encoding="utf-8")
    return load_monitor(path)


@pytest.mark.parametrize("ending", WRITERS)
def test_no_private_value_changes_the_starter(tmp_path, ending):
    numbers, words = {"a": [1.5, 2.5], "b": [3.0, 4.0]}, {"a": ["x", None], "b": ["2024-01-01", "y"]}
    # Parquet declares its types, which are public. Elsewhere even the look of the cells must not show.
    other = {"a": [9e9, None], "b": [-1.0, 0.0]} if ending == "parquet" else words
    starters = []
    for cells in (numbers, other):
        WRITERS[ending](pl.DataFrame(cells), tmp_path / f"table.{ending}")
        printed = dpw("init", f"table.{ending}", "--header").output
        starters.append((printed, (tmp_path / "table.yaml").read_text()))
        (tmp_path / "table.yaml").unlink()
    assert starters[0] == starters[1]
    assert ("  a: TODO\n" in starters[0][1]) == (ending != "parquet")


def test_declared_types_choose_each_form(tmp_path):
    visits().write_parquet("visits.parquet")
    dpw("init", "visits.parquet", "--window", "Seen_On", "--unit", "none")
    starter = written(tmp_path / "visits.yaml")
    assert starter["data"] == {"path": "visits.parquet", "window": {"column": "seen_on", "every": "TODO"}}
    assert starter["columns"] == {
        "age": {"bounds": ["TODO", "TODO"], "tolerance": "TODO", "measured_in": "years"},
        "ward": {"categories": ["TODO"], "tolerance": "0.05"},
        "postcode": {"categories": ["TODO"], "tolerance": "0.05"},
        "insured": {"categories": ["true", "false"], "tolerance": "0.05"},
    }


def test_loading_says_exactly_what_is_left(tmp_path):
    visits().write_csv("visits.csv")
    dpw("init", "visits.csv", "-c", "postcode", "-c", "ward", "--unit", "none")
    with pytest.raises(InputError) as raised:
        load_monitor(tmp_path / "visits.yaml")
    left = [
        "data.window.column",
        "columns.postcode",
        "columns.ward.categories.0",
        "reference.window",
        "budget.epsilon",
    ]
    assert str(raised.value).splitlines()[1:] == [f"  {key}: left to fill in" for key in left]


@pytest.mark.parametrize("ending", ["parquet", "csv"])
def test_a_public_file_fills_in_the_columns(tmp_path, ending):
    WRITERS[ending](visits(), tmp_path / f"visits.{ending}")
    dpw("init", f"visits.{ending}", "--public")
    monitor = filled_in(tmp_path / "visits.yaml")
    assert {name: column.bounds or column.categories for name, column in monitor.columns.items()} == {
        "age": (20, 90),
        "ward": ("north", "south"),
        "postcode": ("01002", "02134"),
        "insured": ("false", "true"),
    }
    assert monitor.columns["age"].tolerance == 2
    # The monitor may next be pointed at a private table.
    assert not monitor.reference.public


def test_a_public_file_is_sampled_to_its_end_and_one_outlier_sets_no_bound(tmp_path, monkeypatch):
    monkeypatch.setattr("dpw_tasks.starter.public._SAMPLE_CELLS", 20_000)
    rising = np.linspace(0, 100, 100_000)
    rising[0] = 1e12
    pl.DataFrame({"x": rising, "name": [f"n{row}" for row in range(len(rising))]}).write_parquet("t.parquet")
    dpw("init", "t.parquet", "--public")
    assert written(tmp_path / "t.yaml")["columns"] == {"x": {"bounds": ["0", "100"], "tolerance": "3"}}


def test_the_starter_pays_once_and_turns_on_what_suits_the_table(tmp_path):
    visits().write_parquet("visits.parquet")
    dpw("init", "visits.parquet", "--window", "seen_on", "--public")
    monitor = filled_in(tmp_path / "visits.yaml")
    assert (monitor.segments, monitor.volume.tolerance, monitor.test.cumulative) == (("ward",), 0.5, True)
    assert monitor.reference.release.epsilon == monitor.test.epsilon
    assert all(column.tolerance for column in monitor.columns.values())
    dpw("init", "visits.parquet", "--public", "-c", "age", "-o", "plain.yaml")
    plain = filled_in(tmp_path / "plain.yaml")
    assert (plain.segments, plain.volume, plain.test.cumulative) == ((), None, False)


def test_identifiers_are_told_from_categories_and_amounts(tmp_path):
    rng, rows = np.random.default_rng(0), np.arange(1000)
    kept = {"clinic_id": rows % 7, "tariff_id": rows % 5, "income": rng.integers(10**6, size=1000)}
    kept |= {"broker": [f"b{row % 300}" for row in rows], "cost": [f"${row}.50" for row in rows]}
    left_out = {"patientID": rows % 9, "order_id": rows // 2, "serial": rng.permutation(1000)}
    left_out |= {"token": [rng.bytes(8).hex() + "x" for _ in rows], "email": ["a@b.c"] * 1000}
    pl.DataFrame(kept | left_out).write_csv("t.csv")
    dpw("init", "t.csv", "--public")
    columns = filled_in(tmp_path / "t.yaml").columns
    assert {name: len(column.categories or ()) for name, column in columns.items()} == {
        "clinic_id": 7,
        "tariff_id": 5,
        "income": 0,
        "broker": 32,
        "cost": 0,
    }
    dpw("init", "t.csv", "-o", "unseen.yaml", "--header", "--unit", "none")
    assert set(written(tmp_path / "unseen.yaml")["columns"]) == {*kept, "serial", "token"} - {"tariff_id"}


@pytest.mark.parametrize(
    ("cells", "line"),
    [
        (np.arange(10_000) % 5 + 2020, "# every: 100"),
        (np.arange(10_000) / 10, "every: 100  # about 9"),
        (
            1_704_067_200_000 + np.arange(10_000) * 500_000,
            "1w would give about 1,079 rows a window\n    format: epoch_ms",
        ),
    ],
)
def test_a_length_is_suggested_for_windows_of_numbers(tmp_path, cells, line):
    pl.DataFrame({"at": cells, "x": np.arange(10_000) % 3}).write_parquet("t.parquet")
    dpw("init", "t.parquet", "--window", "at", "--public")
    assert line in (tmp_path / "t.yaml").read_text()


def test_names_and_categories_stay_text(tmp_path):
    names = [*HOSTILE, "a: b # c", "null", "2024", "*x", "âge"]
    left_out = {"line\nbreak: 1": [date(2024, 1, 1)] * len(HOSTILE)}
    pl.DataFrame(dict.fromkeys(names, HOSTILE) | left_out).write_parquet("odd.parquet")
    dpw("init", "odd.parquet", "--public")
    monitor = filled_in(tmp_path / "odd.yaml")
    assert list(monitor.columns) == names
    assert {column.categories for column in monitor.columns.values()} == {tuple(sorted(HOSTILE))}


def test_the_path_is_relative_to_the_monitor_and_the_encoding_is_kept(tmp_path):
    (tmp_path / "monitors").mkdir()
    (tmp_path / "bikes-2024.csv").write_bytes("côte;prix\n1,5;2\n2,5;3\n".encode("cp1252"))
    dpw("init", "bikes-*.csv", "--encoding", "cp1252", "--public", "-o", "monitors/bikes.yaml")
    monitor = filled_in(tmp_path / "monitors" / "bikes.yaml")
    assert (monitor.data.path, monitor.data.encoding) == (str(tmp_path / "bikes-*.csv"), "cp1252")
    assert monitor.columns["côte"].bounds == (1.5, 2.5)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["absent.csv"], "No data file was found"),
        (["visits.csv", "--window", "month", "--header"], "There is no column month"),
        (["visits.csv", "--window", "month"], "names no column month"),
        (["visits.csv", "--header"], "add --unit patient_id"),
        (["sqlite:///visits.db"], "--table"),
        (["visits.csv", "-o", "kept.yaml"], "exists already"),
        (["visits.csv", "-o", "no/folder.yaml"], "cannot be written"),
        (["headless.csv"], "header"),
    ],
)
def test_bad_input_is_named_and_loses_nothing(tmp_path, arguments, cause):
    visits().write_csv("visits.csv")
    visits().write_csv("headless.csv", include_header=False)
    (tmp_path / "kept.yaml").write_text("mine")
    message = dpw("init", *arguments, code=2).stderr
    assert cause in message
    assert "north" not in message
    assert {path.name: path.read_text() for path in tmp_path.glob("*.yaml")} == {"kept.yaml": "mine"}

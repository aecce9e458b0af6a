"""`dpw init --discover`, through the whole command.

Rows times epsilon is several thousand a column, and the planted drift is ten tolerances or more, so what
these tests expect of the noise fails less than once in 10,000 runs.
"""

import json
from datetime import datetime, timedelta
from pathlib import Path
from unittest.mock import patch

import numpy as np
import polars as pl
import pytest
import yaml

from dpw_tasks.config import load_monitor
from dpw_tasks.counting.discovery.sample import read_sample
from dpw_tasks.discovered import Sought
from dpw_tasks.engine import Hooks
from dpw_tasks.engine.inputs import open_monitored
from testkit import real_tables
from testkit.commands import HOSTILE, dpw
from testkit.monitors import json_lines

ROWS = 3000
MONTHS = ["2024-01", "2024-02", "2024-03"]
FIRST = ("--window", "month", "--discover", "2024-01", "--reference", "fixed")


def visits(rows=ROWS):
    """Ages are twenty years higher in the last month."""
    rng, month = np.random.default_rng(0), np.arange(3 * rows) // rows
    return pl.DataFrame(
        {
            "patient_id": np.arange(3 * rows) % rows,
            "month": np.take(MONTHS, month),
            "seen": [
                datetime(2024, 1 + m, 1) + timedelta(minutes=row % 40_000) for row, m in enumerate(month)
            ],
            "age": rng.normal(50, 10, 3 * rows) + 20 * (month == 2),
            "kind": rng.choice(["no", "007", "walk-in"], 3 * rows),
        }
    )


def init(*flags, data="visits.parquet", epsilon=5, cap=20, code=0):
    if not Path(data).exists():
        getattr(visits(), f"write_{data.partition('.')[2]}")(data)
    return dpw(
        "init", data, "--unit", "none", *flags, "--epsilon", epsilon, "--budget", cap, code=code
    ).output


def budget():
    found = json_lines(dpw("budget", "--json").stdout)
    return found[0] if found else {"spent": 0}


def drifts(config="visits.yaml"):
    results = json_lines(dpw("backfill", config, "--json", code=3).stdout)
    assert {result["status"] for result in results} <= {"ok", "drift"}
    return {result["window"]: result["drifted_columns"] for result in results}


@pytest.mark.parametrize("data", ["visits.parquet", "visits.csv"])
def test_three_commands_find_the_drift_and_the_charges_add_up(data):
    printed = init(*FIRST, data=data)
    assert printed.index("each row of 3 windows from 2024-01 to 2024-03 epsilon 5") < printed.index("Wrote")
    text = Path("visits.yaml").read_text()
    assert "TODO" not in text and "# Left out: seen (a date" in text and "# hide_membership: true" in text
    assert yaml.safe_load(text)["columns"]["kind"] == {"categories": "any", "tolerance": 0.05}
    assert (budget()["spent"], budget()["delta_cap"]) == (5, 0)
    dpw("report")
    assert "age" in drifts()["2024-03"]
    assert (
        budget()["spent"] == 10
    )  # one source and one window: 5 for discovery, and 5 for the reference or an audit
    dpw("report")
    assert (
        "Bounds and categories discovered: 2024-01 to 2024-03, for epsilon 5"
        in Path("dpw-report.html").read_text()
    )
    assert not any(entry["unfinished"] for entry in json_lines(dpw("budget", "log", "--json").stdout))


def test_a_repeat_replays_and_delta_has_a_cap_of_its_own():
    init(*FIRST, "--delta", "1e-6")
    first = Path("visits.yaml").read_text()
    assert yaml.safe_load(first)["columns"]["kind"]["categories"] == ["007", "no", "walk-in"]
    assert "exists already" in init(*FIRST, epsilon=6, code=2)
    Path("visits.yaml").unlink()
    assert "replayed" in init(*FIRST, "--delta", "0.000001")
    assert Path("visits.yaml").read_text() == first
    visits(2000).write_parquet("visits.parquet")
    assert "row count has changed" in init(*FIRST, "--delta", "1e-6", "-o", "other.yaml")
    again = (*FIRST, "--delta", "1e-6", "-o", "again.yaml")
    assert "2e-6 spent, past its cap of 1e-6" in init(*again, epsilon=4, code=2)
    assert (budget()["spent"], budget()["delta_spent"]) == (5, 1e-6)
    dpw("budget", "raise", "visits", "--delta", "2e-6", "--reason", "approved")
    init(*again, epsilon=4)
    assert "It has a delta of 2e-6" in dpw("budget").stdout
    assert load_monitor(Path("again.yaml")).budget.dataset == "visits"


@pytest.mark.parametrize(
    ("flags", "amounts", "cause"),
    [
        (FIRST, {"cap": 4}, "past its cap of 4"),
        (FIRST, {"epsilon": 0.03}, "too few rows to be tested"),
        (FIRST, {"epsilon": "nan"}, "--epsilon"),
        ((*FIRST, "--delta", "0.5"), {}, "--delta"),
        ((*FIRST, "--delta", "1e-16"), {}, "give 2e-13 or more"),
        ((*FIRST, "--public"), {}, "cannot go with"),
        ((*FIRST, "-c", "seen"), {}, "No column has bounds"),
        ((*FIRST, "-o", "no/folder.yaml"), {}, "cannot be written"),
        (("--window", "month", "--discover", "2031-01"), {}, "There is no window 2031-01"),
        (("--window", "kind", "--discover", "no", "--hide-membership"), {}, "--labels"),
        (("--window", "kind", "--discover", "2024-01"), {}, "Set --window-format"),
        (("--discover", "2024-01"), {}, "needs --window"),
        (("--window", "month"), {}, "go with --discover"),
    ],
)
def test_what_can_be_refused_beforehand_spends_nothing(flags, amounts, cause):
    assert cause in init(*flags, **amounts, code=2)
    assert dpw("budget", "log", "--json").stdout == "" and not list(Path().glob("*.yaml"))


def test_a_dry_run_and_unreadable_data_spend_nothing():
    assert "epsilon 5" in init(*FIRST, "--dry-run")
    with patch("dpw_tasks.counting.discovery.cells.Cells.of", side_effect=OSError("a cell")):
        assert "a cell" not in init(*FIRST, code=1).replace("quote a cell", "")
    assert budget()["spent"] == 0 and not Path("visits.yaml").exists()


@pytest.mark.parametrize(("cap", "release"), [(20, "0.9"), (1, "0.46"), (0.5, "0.2")])
def test_a_reference_with_few_rows_a_column_gets_more_epsilon_if_the_cap_has_room(cap, release):
    assert f"the reference up to {release} later" in init(
        *FIRST, "-c", "age", "-c", "kind", "--dry-run", epsilon=0.3, cap=cap
    )


def test_a_table_with_nothing_to_watch_says_that_it_was_charged():
    visits().select("month", note=pl.col("age").cast(pl.String) + "x").write_parquet("visits.parquet")
    assert "(note: an identifier or free text" in init(*FIRST, code=1)
    assert budget()["spent"] == 5


def test_a_crash_keeps_its_charge_and_the_next_try_says_so():
    with patch("dpw_tasks.store.discoveries.save", side_effect=OSError):
        init(*FIRST, code=1)
    assert "stays spent" in init(*FIRST)
    assert budget()["spent"] == 10


@pytest.mark.parametrize(("flags", "cap", "spent"), [((), 8, 8), (("--unit", "patient_id"), 20, 18)])
def test_a_tight_cap_is_shared_so_that_the_monitor_still_runs(flags, cap, spent):
    init(*FIRST, *flags, epsilon=8, cap=cap)
    assert "age" in drifts()["2024-03"]
    assert spent <= budget()["spent"] <= cap and budget()["protects"] == ("person" if flags else "row")


@pytest.mark.parametrize(
    ("data", "label", "flags", "window"),
    [
        ("visits.parquet", "2024-01", (), {"every": "1mo"}),
        ("visits.csv", "2024-01", (), {"every": "1mo"}),
        ("visits.csv", "2024-01-01", (), {"every": "1d"}),
        ("visits.parquet", "2024-01-01", ("--every", "1w"), {"every": "1w"}),
        ("visits.csv", "2024-01", ("--hide-membership",), {"every": "1mo", "start": "2024-01"}),
    ],
)
def test_the_references_label_gives_windows_of_time_their_length(data, label, flags, window):
    init("--window", "seen", "--discover", label, "-c", "age", *flags, data=data)
    assert yaml.safe_load(Path("visits.yaml").read_text())["data"]["window"] == {"column": "seen", **window}


def test_hiding_membership_prints_the_same_with_a_row_added_in_a_window_of_its_own(tmp_path):
    hidden, printed = (*FIRST, "--hide-membership", "--labels", ",".join(MONTHS)), []
    extra = visits().head(2).with_columns(month=pl.Series(["2024-01", "2031-07"]))
    for table in (visits(), pl.concat([visits(), extra])):
        table.write_parquet("visits.parquet")
        store = ("--store", f"sqlite:///{tmp_path}/{len(printed)}.db")
        printed.append(init(*hidden, *store, "-o", "a.yaml").split("\n", 1)[1])
        Path("a.yaml").unlink()
    assert printed[0] == printed[1]
    init(*hidden)
    assert (budget()["spent"], budget()["hides_membership"]) == (5, True)
    assert "hides who is in the table" in init(*FIRST, "-o", "plain.yaml", code=2)
    assert "age" in drifts()["2024-03"]
    assert budget()["spent"] == 10


def test_an_empty_hidden_window_costs_only_its_count_and_only_once():
    empty = ("--window", "month", "--discover", "2031", "--hide-membership", "--labels", "2024-01,2031")
    assert "only its epsilon 0.2 was spent" in init(*empty, code=2)
    assert "another --epsilon pays for a new look" in init(*empty, code=2)
    assert budget()["spent"] == 0.2


def test_categories_stay_text_and_the_unlisted_do_not_fail_the_gate():
    listed = [*HOSTILE, "a: b # c", "null value", "*x", "two\nlines", "é"]
    rng, size = np.random.default_rng(0), 3 * ROWS
    rare = [f"r{number}" for number in rng.integers(300, size=size)]
    odd = np.where(rng.random(size) < 0.12, rare, rng.choice([*listed, "TODO"], size))
    visits().with_columns(pl.Series("a: b", odd)).write_parquet("visits.parquet")
    init(*FIRST, "--delta", "1e-6", epsilon=30, cap=60)
    assert set(load_monitor(Path("visits.yaml")).columns["a: b"].categories) == set(listed)
    assert "age" in drifts()["2024-03"]


def test_a_large_window_is_sampled():
    init(*FIRST)
    windowed = open_monitored(load_monitor(Path("visits.yaml")), Hooks()).windowed
    for most, rows in ((100, 100), (ROWS + 1, ROWS)):
        ages = read_sample(windowed, [2], 2, {"age": Sought(stored_as="number")}, most).cells["age"].numbers
        assert len(ages) == rows and 64 < ages.mean() < 76


def test_the_summer_delays_of_the_flights_are_found_by_name():
    flights = real_tables.table("flights").filter(pl.col("month").is_in([1, 7]))
    flights.write_parquet("flights.parquet")
    init("--window", "month", "--discover", "1", "--delta", "1e-6", data="flights.parquet")
    assert {"dep_delay", "arr_delay"} & set(drifts("flights.yaml")["7"])
    assert "JFK" in json.dumps(load_monitor(Path("flights.yaml")).columns["origin"].categories)

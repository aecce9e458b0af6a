"""`dpw history`: its filters and exports."""

import csv
import io
import json
from datetime import timedelta

import pytest

from dpw_tasks import history
from dpw_tasks.outputs.notebook import as_html
from dpw_tasks.store import Store
from testkit.commands import HOSTILE, dpw
from testkit.stored import AUDITED, add_monitor, around, change, level, result


@pytest.fixture
def filled(store):
    days = ["2024-06-30", "2024-07-01", "2024-07-31", "2024-08-01"]
    statuses = ["ok", "drift", "insufficient", "drift"]
    daily = [
        result("daily", day, status, [change("age")], audited_at=AUDITED + timedelta(days=place))
        for place, (day, status) in enumerate(zip(days, statuses, strict=True))
    ]
    add_monitor(store, "daily", daily)
    add_monitor(store, "weekly", [result("weekly", week) for week in ("w2", "w9", "w10", "w20")])
    return store


@pytest.mark.parametrize(
    ("filters", "windows"),
    [
        ("--monitor weekly", "w2 w9 w10 w20"),
        ("--status drift --status insufficient", "2024-07-01 2024-07-31 2024-08-01"),
        ("--monitor daily --from 2024-07 --to 2024-07", "2024-07-01 2024-07-31"),
        ("--monitor weekly --from w9 --to w10", "w9 w10"),
        ("--monitor weekly --to w2", "w2"),
        ("--since 2025-03-02 --until 2025-03-03", "2024-07-01 2024-07-31"),
        ("--monitor weekly --status drift", ""),
    ],
)
def test_filters(filled, filters, windows):
    lines = dpw("history", "--json", *filters.split()).stdout.splitlines()
    assert [json.loads(line)["window"] for line in lines] == windows.split()


def test_the_table_and_both_exports_tell_the_same(filled):
    drifted = ["history", "--status", "drift", "--to", "2024-07"]
    summary = change("age").summary
    assert summary in dpw(*drifted).stdout
    record = json.loads(dpw(*drifted, "--json").stdout)
    assert (record["drifted_columns"], record["epsilon_spent"], record["replayed"]) == (["age"], 1, True)
    (row,) = csv.DictReader(io.StringIO(dpw(*drifted, "--csv").stdout))
    assert (row["window"], row["drifted_columns"], row["findings"]) == ("2024-07-01", "age", summary)
    assert (row["epsilon_spent"], row["audited_at"]) == ("1.0", "2025-03-02T23:30:00Z")


@pytest.mark.parametrize("name", [*HOSTILE, "@SUM(A1)", "-2+3", " +1", "a;=1+1"])
def test_names_stay_text(store, name):
    add_monitor(store, name, [result(name, name, "drift", [change(name)])])
    assert dpw("history").stdout.count(name) == 3
    assert json.loads(dpw("history", "--json").stdout)["drifted_columns"] == [name]
    exported = dpw("history", "--csv").stdout
    (row,) = csv.DictReader(io.StringIO(exported))
    expected = f"'{name}" if name.strip()[0] in "=+-@" else name
    assert [row["monitor"], row["window"], row["drifted_columns"]] == [expected] * 3
    assert exported.splitlines()[1].startswith('"')


def test_a_label_cannot_drive_the_terminal(store):
    add_monitor(store, "m", [result("m", "\x1b[2J")])
    for style in ([], ["--csv"], ["--json"]):
        assert "\x1b" not in dpw("history", *style).stdout


def test_an_empty_store_says_what_to_run_and_exports_no_prose(store):
    assert "dpw backfill" in dpw("history").stdout
    assert dpw("history", "--json").stdout == ""
    assert len(dpw("history", "--csv").stdout.splitlines()) == 1


@pytest.mark.parametrize(
    ("filters", "cause"),
    [("--monitor dialy", "daily, weekly"), ("--csv --json", "either"), ("--since 01/02/2025", "%Y-%m-%d")],
)
def test_bad_filters_are_named(filled, filters, cause):
    assert cause in dpw("history", *filters.split(), code=2).stderr


@pytest.fixture
def severe(store):
    results = [
        result(
            "m",
            f"w{at}",
            "drift" if severity else "ok",
            [change("age", severity=severity)],
            readings=[level("age", 45, outside=around(0.2))],
        )
        for at, severity in enumerate([2, None, 30, 5])
    ]
    add_monitor(store, "m", results)


@pytest.mark.parametrize(
    ("options", "windows"),
    [
        ("--sort severity", "w2 w3 w0 w1"),
        ("--sort severity --limit 2", "w2 w3"),
        ("--min-severity 5", "w2 w3"),
        ("--min-severity 0 --limit 1 --to w1", "w0"),
    ],
)
def test_results_are_sorted_and_filtered_by_severity(severe, options, windows):
    lines = dpw("history", "--json", *options.split()).stdout.splitlines()
    assert [json.loads(line)["window"] for line in lines] == windows.split()


def test_every_export_has_severity_and_levels_after_the_released_columns(severe):
    *_, by_result = csv.DictReader(io.StringIO(dpw("history", "--csv").stdout))
    *_, by_reading = csv.DictReader(io.StringIO(dpw("history", "--readings").stdout))
    assert (list(by_result).index("age.missing"), list(by_reading).index("coarse")) == (20, 23)
    expected = {"mean": 45, "outside": 0.2, "usual_low": 40, "usual_high": 50}
    for row, prefix in [
        (by_result, "age."),
        (by_reading, ""),
        (history().row(-1, named=True), "age."),
        (history(readings=True).row(-1, named=True), ""),
    ]:
        assert {name: float(row[prefix + name]) for name in expected} == expected
        assert float(row["severity"]) == 5
    metrics = dpw("metrics").stdout
    for name, value in {"mean": 45.0, "outside_ratio": 0.2, "usual_low": 40.0, "usual_high": 50.0}.items():
        assert f'dpw_reading_{name}{{column="age",monitor="m"}} {value}' in metrics
    assert 'dpw_severity{monitor="m"} 5.0' in metrics
    with Store.open() as store:
        assert all(part in as_html(store.history()) for part in (">5.0<", ">20.0%<", ">45<", ">40 to 50<"))

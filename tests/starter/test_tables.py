"""Which table `dpw init` reads, what it shows of it, and what it names the monitor."""

import json
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
import pytest
import yaml
from sqlalchemy import make_url

from dpw_tasks.config import load_monitor
from dpw_tasks.counting.discovery.sample import read_sample
from dpw_tasks.discovered import Sought
from dpw_tasks.engine import Hooks
from dpw_tasks.engine.inputs import open_monitored
from dpw_tasks.starter import Origin
from testkit.commands import dpw
from testkit.monitors import json_lines

DISCOVER = ("--window", "w", "--discover", "w0", "--epsilon", 20, "--budget", 100)


def visits(path, **more):
    Path(path).parent.mkdir(exist_ok=True)
    rows = np.arange(1000)
    pl.DataFrame({"w": [f"w{row // 500}" for row in rows], "x": rows % 50, **more}).write_parquet(path)
    return path


def test_a_first_line_is_shown_only_once_the_user_has_vouched_for_it():
    Path("t.csv").write_text("Ann Secret,F,gout,Leeds\nBob,M,flu,York\n")
    for flags in ((), ("--window", "month"), ("--unit", "none"), DISCOVER):
        assert "Secret" not in dpw("init", "t.csv", *flags, code=2).output
    assert not Path("t.yaml").exists()
    Path("t.csv").write_text("name,town\nBob,York\n")
    dpw("init", "t.csv", "--header")
    dpw("init", "t.csv", "--window", "Town", "-o", "named.yaml")
    assert "name: TODO" in Path("t.yaml").read_text() and "name: TODO" in Path("named.yaml").read_text()


def test_the_keys_of_a_lone_json_row_are_never_shown():
    Path("t").mkdir()
    Path("t/a.ndjson").write_text('{"w": "w0", "x": 1, "SECRET": 1}\n')
    Path("t/b.ndjson").write_text("".join(f'{{"w": "w0", "x": {row % 9}}}\n' for row in range(500)))
    hidden = (*DISCOVER, "--hide-membership", "--labels", "w0,w1")
    printed = dpw("init", "t", *hidden, code=2).output
    assert "--column" in printed
    printed += dpw("init", "t", *hidden, "-c", "x").output + dpw("init", "t", "-o", "draft.yaml").output
    assert "SECRET" not in printed + Path("t.yaml").read_text() + Path("draft.yaml").read_text()


@pytest.mark.parametrize("name", ["patient_id", "CustomerID", "member no", "mrn", "person"])
def test_a_persons_id_needs_a_choice_of_unit(name):
    visits("t.parquet", **{name: np.arange(1000) % 250})
    for flags in ((), DISCOVER, (*DISCOVER, "-c", "x")):
        assert f"--unit {name}" in dpw("init", "t.parquet", *flags, code=2).output
    assert dpw("budget", "log", "--json").stdout == ""


def test_a_person_has_one_row_among_all_the_windows_that_are_read():
    dpw("init", visits("t.parquet", patient_id=np.arange(1000) % 250), *DISCOVER, "--unit", "patient_id")
    monitor = load_monitor(Path("t.yaml"))
    monitor = monitor.model_copy(update={"columns": dict.fromkeys(["patient_id"], monitor.columns["x"])})
    windowed, sought = open_monitored(monitor, Hooks()).windowed, {"patient_id": Sought(stored_as="number")}
    for most in (1000, 40):
        people = read_sample(windowed, [0, 1], 1, sought, most).cells["patient_id"].numbers
        assert len(people) == len(set(people)) == min(most, 250)


def test_a_second_table_of_one_name_gets_a_monitor_and_a_budget_of_its_own(monkeypatch):
    for place in ("north", "south"):
        dpw("init", visits(f"{place}/visits.parquet"), *DISCOVER)
    assert "visits-2.yaml exists already" in dpw("init", "south/visits.parquet", *DISCOVER, code=2).output
    visits("east/visits.parquet")
    monkeypatch.chdir("east")
    dpw("init", "visits.parquet", *DISCOVER)
    monitors = [load_monitor(Path(file)) for file in ("../visits.yaml", "../visits-2.yaml", "visits.yaml")]
    assert [(each.name, each.dataset) for each in monitors] == [
        (n, n) for n in ("visits", "visits-2", "visits-3")
    ]


def test_a_table_that_has_moved_keeps_its_budget():
    dpw("init", visits("old/visits.parquet"), *DISCOVER)
    Path("old").rename("new")
    dpw("init", "new/visits.parquet", *DISCOVER)
    assert json.loads(dpw("budget", "--json").stdout)["spent"] == 40


def test_what_a_folders_defaults_protect_is_protected_by_init_too():
    visits("t.parquet", patient_id=np.arange(1000) % 500)
    data = "{hide_membership: true, unit: {column: patient_id}, window: {column: w, labels: [w0, w1]}}"
    Path("_defaults.yaml").write_text(f"data: {data}\nbudget: {{epsilon: 90}}\n")
    dpw("init", "t.parquet", "--discover", "w0", "--epsilon", 20)
    budget = json.loads(dpw("budget", "--json").stdout)
    assert (budget["cap"], budget["protects"], budget["hides_membership"]) == (90, "person", True)


@pytest.mark.parametrize("url", ["duckdb:///w.duckdb", "${WAREHOUSE}"])
def test_several_tables_go_to_one_report_in_three_commands(url, tmp_path, monkeypatch):
    monkeypatch.setenv("WAREHOUSE", f"duckdb:///{tmp_path}/w.duckdb")
    with duckdb.connect("w.duckdb") as db:
        db.execute("create schema other")
        for table in ("visits", "other.visits"):
            db.execute(f"create table {table} as from '{visits('t.parquet')}'")
    dpw("init", url, "--table", "visits", "--table", "other.visits", *DISCOVER, "-o", "monitors")
    results = json_lines(dpw("backfill", "monitors", "--json").stdout)
    assert {(each["monitor"], each["status"]) for each in results} == {("visits", "ok"), ("visits-2", "ok")}
    dpw("report")
    assert "visits-2" in Path("dpw-report.html").read_text()
    assert yaml.safe_load(Path("monitors/visits.yaml").read_text())["data"]["url"] == url.replace(
        "/w.", "/../w."
    )


def test_a_url_with_a_password_is_used_and_kept_nowhere(postgres, monkeypatch):
    db, url = postgres
    rows = "select timestamptz '2024-01-01Z' + n * interval '5 min' as w, n % 50 as x"
    db.execute(f"create table visits as {rows} from generate_series(0, 999) n")
    parsed = make_url(url)
    url = parsed.set(password=(password := parsed.password or "hunter2")).render_as_string(
        hide_password=False
    )
    printed = dpw(
        "init", url, "--table", "visits", *DISCOVER, "--discover", "auto", "--reference", "fixed"
    ).output
    assert "set the variable DPW_DATA_URL" in printed
    assert all(
        f":{password}@".encode() not in path.read_bytes() for path in Path().iterdir() if path.is_file()
    )
    monkeypatch.setenv("DPW_DATA_URL", url)
    dpw("run", "visits.yaml", "--window", "2024-01-02")


def test_one_tables_refusal_stops_no_other():
    with duckdb.connect("w.duckdb") as db:
        db.execute(f"create table big as from '{visits('t.parquet')}'; create table tiny as from big limit 9")
    tables = ("duckdb:///w.duckdb", "--table", "tiny", "--table", "big", *DISCOVER)
    assert "absent" in dpw("init", *tables, "--table", "absent", code=2).output
    assert dpw("budget", "log", "--json").stdout == ""
    assert "No monitor was written for tiny" in dpw("init", *tables, code=1).output
    assert [path.name for path in Path().glob("*.yaml")] == ["big.yaml"]


@pytest.mark.parametrize(
    ("url", "kept"),
    [
        ("postgresql://me:hunter2@host/db", False),
        ("postgresql://me:hun/t@er2@host/db", False),
        ("postgresql://host/db?user=me&password=hunter2", False),
        ("mssql+pyodbc:///?odbc_connect=PWD%3Dhunter2", False),
        ("databricks://host?access_token=hunter2", False),
        ("postgresql://me:${PASSWORD}@host:5432/db?sslmode=require", True),
        ("postgresql://me@host:5432/db", True),
    ],
)
def test_no_password_is_written(url, kept):
    assert Origin(url, "t").keys_to_write(Path())["url"] == (url if kept else "${DPW_DATA_URL}")

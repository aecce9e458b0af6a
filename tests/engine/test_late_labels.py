"""Models through the commands. Each fall is over ten standard errors, so chance fails no test in 10,000."""

import duckdb
import numpy as np
import polars as pl
import pytest

from dpw_tasks.config import load_monitor
from dpw_tasks.store import Store
from testkit.chance import THREE_TRIES
from testkit.commands import dpw
from testkit.models import (
    CLASSIFIER,
    REGRESSOR,
    guessed,
    scored,
    unlabelled,
    weeks_of,
    write_model_monitor,
)
from testkit.monitors import json_lines
from testkit.webhook import Receiver

pytestmark = THREE_TRIES

ROWS = 6000
LATE = CLASSIFIER | {"label_delay": "10d"}
AGE = {"age": {"bounds": [-5, 8], "tolerance": 0.2}}


@pytest.fixture
def week():
    rng = np.random.default_rng(0)
    return lambda auc=0.8, age=0: (
        scored(rng, ROWS, auc, 0.3, believed=0.8)
        | {
            "age": rng.normal(age, 1, ROWS),
            "site": rng.choice(["north", "south"], ROWS),
        }
    )


@pytest.fixture
def run(tmp_path):
    def run(command, frame, code=0, **settings):
        config = write_model_monitor(tmp_path, frame, **settings)
        return json_lines(dpw(command, config, "--json", "--store", run.store, code=code).stdout)

    run.store = f"sqlite:///{tmp_path}/store.db"
    return run


def sentences(result):
    return [change["summary"] for change in result["explanation"]["changes"]]


def is_near(estimate, value, within=0.06):
    return abs(estimate["value"] - value) < within


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"reference": {"window": "2024-01-01", "public": True}},
        {"reference": {"window": "2024-01-01"}},
        {"columns": {"ill": {"categories": [0, 1], "tolerance": 0.1}, "age": {"bounds": [-5, 8]}}},
        {"data": {"unit": {"column": "age"}}},
        {
            "budget": {"epsilon": 30, "delta": 1e-6, "accounting": "zcdp"},
            "test": {"epsilon": 9, "alpha": 1e-6},
        },
        {
            "data": {
                "hide_membership": True,
                "window": {
                    "column": "day",
                    "every": "1w",
                    "labels": [f"2024-01-{d:02}" for d in (1, 8, 15, 22, 29)],
                },
            }
        },
    ],
    ids=["released", "public", "private", "columns", "unit", "zcdp", "hidden"],
)
def test_a_fall_is_drift_and_neither_a_rise_nor_missing_labels_are(run, week, settings):
    frame = weeks_of(week(), week(), week(0.51), week(0.95), unlabelled(week()))
    same, fell, rose, awaited = run("backfill", frame, 3, **settings)
    assert [each["status"] for each in (same, fell, rose, awaited)] == ["ok", "drift", "ok", "ok"]
    assert sentences(fell)[0].startswith(("AUC fell from 0.7", "AUC fell from 0.8"))
    assert is_near(fell["model"]["auc"], 0.51)
    assert fell["severity"] > 5
    assert (fell["model"]["estimated"], awaited["model"]["estimated"]) == (False, True)
    assert is_near(awaited["model"]["auc"], 0.8)
    assert "cannot see" in " ".join(awaited["notes"])
    assert "the model" not in [reading["column"] for reading in same["readings"]]


def test_a_window_is_measured_once_more_when_its_labels_are_due_and_that_alerts(run, week, tmp_path):
    first, broken, later = week(), week(0.51), [unlabelled(week()) for _ in range(3)]
    with Receiver() as hook:
        settings = {"model": LATE, "columns": AGE, "alerts": [{"url": hook.url}]}
        (estimated,) = run("run", weeks_of(first, unlabelled(broken)), **settings)
        assert estimated["model"]["labels_due"].startswith("2024-01-25")
        assert len(run("run", weeks_of(first, broken, later[0]), **settings)) == 1
        assert not hook.messages

        measured, latest = run("run", weeks_of(first, broken, *later[:2]), 3, **settings)
        assert (measured["window"], measured["status"], latest["status"]) == ("2024-01-08", "drift", "ok")
        assert measured["readings"] == estimated["readings"]
        assert measured["model"]["labels_due"] is None
        assert "stands" in " ".join(latest["notes"])
        assert len(json_lines(dpw("run", tmp_path / "risk.yaml", "--json", "--store", run.store).stdout)) == 1
    assert ["AUC fell" in message["message"] for message in hook.messages] == [True]
    history = json_lines(dpw("history", "--json", "--to", "2024-01-08", "--store", run.store).stdout)
    assert [each["model"]["estimated"] for each in history] == [True, False]
    with Store.open(run.store) as store:
        assert store.budgets()[0].spent == 8


def test_labels_come_due_by_the_clock_and_a_columns_drift_stays_in_the_new_result(run, week):
    first, moved = week(), week(age=2)
    far = CLASSIFIER | {"label_delay": "99999d"}
    (before,) = run("run", weeks_of(first, unlabelled(moved)), 3, model=far, columns=AGE)
    (after,) = run("run", weeks_of(first, moved), 3, model=LATE, columns=AGE)
    assert not after["model"]["estimated"]
    assert sentences(after) == sentences(before)
    assert run("run", weeks_of(first, moved), 3, model=LATE, columns=AGE)[0]["replayed"]


def test_a_budget_that_cannot_pay_for_the_labels_says_so_and_keeps_the_estimate(run, week):
    first, second, far = week(), week(), CLASSIFIER | {"label_delay": "99999d"}
    run("run", weeks_of(first, unlabelled(second)), model=far, budget={"epsilon": 5})
    (refused,) = run("run", weeks_of(first, second), 4, model=LATE, budget={"epsilon": 5})
    assert "cannot be measured again" in refused["notes"][0]
    with Store.open(run.store) as store:
        assert store.latest("risk").model.estimated


def test_a_fall_ends_by_measured_windows_and_not_by_estimates(run, week):
    frame = weeks_of(week(), week(0.51), *[unlabelled(week())] * 3, week(0.9))
    *_, estimated, measured = run("backfill", frame, 3)
    assert "stands" in estimated["notes"][-1]
    assert "has ended" in measured["notes"][-1]


def test_scores_that_lose_their_spread_are_an_estimated_fall(run, week):
    flat = unlabelled(scored(np.random.default_rng(1), ROWS, 0.55, 0.3))
    (result,) = run("run", weeks_of(week(), week() | flat), 3)
    assert sentences(result)[0].startswith("Estimated AUC fell")


def test_the_site_where_a_model_fails_is_named(run, week):
    good, bad = week(), week(0.51)
    mixed = {name: np.where(good["site"] == "north", bad[name], good[name]) for name in ("risk", "ill")}
    site = {"site": {"categories": ["north", "south"], "tolerance": 0.2}}
    (result,) = run("run", weeks_of(week(), good | mixed), 3, columns=site, segments=["site"])
    assert [each[:31] for each in sentences(result) if "site" in each] == ["Where site is north, AUC fell f"]
    assert [is_near(each["auc"], 0.8, 0.1) for each in result["model"]["segments"]] == [False, True]


def test_under_history_the_metric_is_learned_and_estimated(run, week):
    frame = weeks_of(*(week() for _ in range(9)), unlabelled(week()), week(0.51))
    results = run("backfill", frame, 3, reference={"history": "auto"})
    assert [each["status"] for each in results] == ["learning"] * 8 + ["ok", "ok", "drift"]
    assert is_near(results[-2]["model"]["auc"], 0.8)


def test_a_number_needs_no_bounds_and_only_a_worse_error_is_drift(run):
    rng = np.random.default_rng(0)
    weeks = [(3000, 0), (3000, 0), (1000, 0), (5000, 0), (3000, 1500), (90_000, 0)]
    model = REGRESSOR | {"tolerance": {"mean_absolute_error": 1000, "bias": 300}}
    same, better, worse, biased, gross = run(
        "backfill", weeks_of(*(guessed(rng, ROWS, *each) for each in weeks)), 3, model=model
    )
    assert (same["status"], better["status"]) == ("ok", "ok")
    assert is_near(same["model"]["mean_absolute_error"], 3000, 300)
    assert ["mean absolute error rose" in each.lower() for each in sentences(worse)] == [True]
    assert [each[:9] for each in sentences(biased)] == ["Bias rose"]
    assert sentences(gross)[0].startswith("With errors cut to ")


@pytest.mark.parametrize("model", [CLASSIFIER, REGRESSOR])
def test_a_database_counts_a_model_itself(run, week, tmp_path, model, monkeypatch):
    rng = np.random.default_rng(0)
    frame = weeks_of(week() | guessed(rng, ROWS), week(0.51) | guessed(rng, ROWS, 3))
    frame.with_columns(ill=pl.col("ill").replace_strict({0: "no", 1: "Yes"})).write_parquet(
        tmp_path / "t.parquet"
    )
    with duckdb.connect(tmp_path / "db.duckdb") as db:
        db.execute("CREATE TABLE t AS FROM read_parquet(?)", [str(tmp_path / "t.parquet")])
    monkeypatch.delattr("dpw_tasks.counting.histogram.Histogram.add")
    data = {"path": None, "url": f"duckdb:///{tmp_path}/db.duckdb", "table": "t"}
    (result,) = run("run", frame, 3, model=model, data=data)
    figures = result["model"]
    assert (
        is_near(figures["auc"], 0.51) if "score" in model else is_near(figures["mean_absolute_error"], 3, 0.3)
    )


@pytest.mark.parametrize(
    ("cells", "fault"),
    [
        ({"risk": pl.col("risk") * 100}, "risk: over 5% of scores lie outside 0 to 1"),
        ({"ill": pl.col("ill") + 1}, "ill: over 5% of labels are not 1 or 0"),
    ],
)
def test_scores_and_labels_that_are_neither_fail_the_gate(run, week, cells, fault):
    (result,) = run("run", weeks_of(week(), week()).with_columns(**cells), 5)
    assert result["failed_checks"][0].startswith(fault)


def test_a_plan_shows_what_both_audits_cost(week, tmp_path):
    config = write_model_monitor(tmp_path, weeks_of(week(), week()), LATE)
    (plan,) = json_lines(dpw("plan", config, "--json", "--store", f"sqlite:///{tmp_path}/store.db").stdout)
    assert "at most 8 of 20" in plan["budget"]
    assert plan["model"]["epsilon"] == 8
    assert 0.03 < plan["model"]["detectable"] < 0.2


def test_init_writes_the_section(week, tmp_path):
    weeks_of(week(), week()).write_parquet(tmp_path / "scores.parquet")
    options = "--window day --every 1w --discover 2024-01-01 --epsilon 1 --budget 9 --score RISK --label ill"
    where = "-o", tmp_path / "risk.yaml", "--store", f"sqlite:///{tmp_path}/store.db"
    dpw("init", tmp_path / "scores.parquet", *options.split(), "--label-delay", "30d", *where)
    monitor = load_monitor(tmp_path / "risk.yaml")
    assert (monitor.model.score, monitor.model.label_delay.days) == ("risk", 30)
    assert "ill" not in monitor.columns


def test_only_a_window_with_its_labels_is_accepted_as_the_reference(run, week, tmp_path):
    weeks = week(), week(0.6), unlabelled(week())
    run("backfill", weeks_of(*weeks), 3)
    accept = "accept", tmp_path / "risk.yaml", "--reason", "a new cohort", "--store", run.store, "--window"
    assert "awaited" in dpw(*accept, "2024-01-15", code=2).output
    dpw(*accept, "2024-01-08")
    assert run("run", weeks_of(*weeks, week(0.6)))[0]["status"] == "ok"


def test_a_quiet_look_at_the_columns_together_does_not_end_a_models_fall(run, week):
    frame = weeks_of(week(), week(0.51), *[unlabelled(week())] * 4)
    *_, last = run("backfill", frame, 3, columns=AGE, test={"epsilon": 4, "alpha": 1e-6, "cumulative": True})
    assert "together" in last["notes"][0]
    assert "stands" in last["notes"][-1]


@pytest.mark.parametrize(("tolerance", "flagged"), [(0.1, ["2024-01-08"]), (0.5, [])])
def test_a_plan_judges_past_windows_by_todays_tolerance(run, week, tolerance, flagged, monkeypatch):
    monkeypatch.setattr("dpw_tasks.plan.model.reaching", lambda *_: None)  # for speed
    frame = weeks_of(week(), week(0.51), week())
    run("backfill", frame, 3)
    (plan,) = run("plan", frame, model=CLASSIFIER | {"tolerance": {"auc": tolerance}})
    assert [each["window"] for each in plan["past"]["flagged"]] == flagged


HIDDEN = {
    "hide_membership": True,
    "window": {"column": "day", "every": "1w", "labels": ["2024-01-01", "2024-01-08"]},
}


@pytest.mark.parametrize(("delay", "data"), [("10d", {}), ("99999d", HIDDEN)])
def test_labels_that_are_filled_into_an_old_extract_are_measured(run, week, delay, data):
    first, broken = week(), week(0.51)
    run("run", weeks_of(first, unlabelled(broken)), model=LATE | {"label_delay": delay}, data=data)
    (result,) = run("run", weeks_of(first, broken), 3, model=LATE, data=data)
    assert is_near(result["model"]["auc"], 0.51)

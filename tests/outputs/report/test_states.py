"""After ordinary use of the real engine, on each kind of store, the page says what is true."""

import sqlite3
from datetime import timedelta

import numpy as np
import polars as pl
import pytest

from dpw_tasks.engine import accept_window
from dpw_tasks.store import drifts
from testkit.chance import THREE_TRIES
from testkit.commands import dpw
from testkit.pages import painted, rows
from testkit.sites import DAILY, DRIFT, FIRST_DAY, table
from testkit.stored import add_monitor, change, raise_cap, result

pytestmark = [pytest.mark.xdist_group("report-page"), THREE_TRIES]


@pytest.fixture
def look(site, show):
    return lambda: show(site.store)


def states(page):
    return page.locator(".state .status").all_inner_texts()


def public_references(page):
    return [(row[0], row[-1]) for row in rows(page.locator("#public"))]


def test_an_accepted_change_and_each_chart_and_public_reference_by_its_own_name(site, look):
    site.write(0, 0, DRIFT, DRIFT)
    config = site.monitor()
    site.backfill(config)
    assert states(look()) == ["Drift"]

    accept_window(config, site.store, "w2", "A new sensor", public=True)
    page = look()
    assert page.inner_text("h1") == "Change accepted"
    assert "Window w2 was accepted as the reference: “A new sensor”" in page.inner_text(".state")
    assert "The reference is window w2 (public)" in page.inner_text(".monitor")
    assert painted(page.locator(".row").first, "accepted") == [1, 2]
    assert public_references(page) == [("window w0", "replaced"), ("window w2", "in force")]

    site.write(0, 0, DRIFT, DRIFT, 0)
    site.run(config)
    page = look()
    assert states(page) == ["Drift"]
    assert "began in" not in page.inner_text(".state")
    keys = [" ".join(key.split()) for key in page.locator(".change .key").all_inner_texts()]
    expected = [("w0", "w2"), ("w0", "w3"), ("w2", "w4")]
    assert sorted(keys) == [f"Reference: window {before} {after} 95% interval" for before, after in expected]

    accept_window(config, site.store, "w4", "The old sensor is back")
    page = look()
    assert "The reference is window w4 (private)" in page.inner_text(".monitor")
    assert public_references(page) == [("window w0", "replaced"), ("window w2", "replaced")]
    (_, who, _, what, why), *_ = rows(page.get_by_label("Decisions on d"))
    assert (what, why) == ("Reference accepted: window w4 (private)", "The old sensor is back")
    assert who == site.store.entries()[-1].who


def test_each_result_keeps_the_settings_that_it_was_drawn_under(site, look):
    site.write(0, 0)
    site.backfill(site.monitor())
    columns = {"x": {"bounds": [-6, 6], "tolerance": 0.4}, "person": {"bounds": [0, 1500], "tolerance": 200}}
    config = site.monitor(columns=columns)
    site.backfill(config)
    page = look()
    assert page.inner_text("h1") == "New settings not tested"
    card = page.inner_text(".state")
    assert all(part in card for part in ("x went from 0.5 to 0.4", "person was added", "--window w1 --rerun"))
    assert "No change past" not in card
    assert "no window has been tested with them" in page.locator(".settings summary").first.inner_text()
    assert rows(page.locator(".settings").last) == [["x", "-6 to 6", "0.5"]]

    site.write(0, 0, 0)
    site.backfill(config)
    page = look()
    assert states(page) == ["No evidence of drift"]
    assert [row[3] for row in rows(page.locator(".windows"))] == [
        "window w0 settings 2",
        "window w0 settings 1",
    ]


def test_a_mistyped_key_is_a_failed_run(site, look):
    site.write(0, 0)
    config = site.monitor()
    dpw("backfill", config, "--store", site.store.url)
    good = config.read_text()
    config.write_text(good.replace("tolerance", "tolerence"))
    dpw("run", config, "--store", site.store.url, code=2)
    page = look()
    assert states(page) == ["Last run failed"]
    assert all(part in page.inner_text(".state") for part in ("tolerence", f"dpw validate {config}"))
    config.write_text(good)
    dpw("run", config, "--store", site.store.url)
    assert states(look()) == ["No evidence of drift"]


def test_standing_drift_comes_before_a_window_of_too_few_rows_and_before_healthy_monitors(site, look):
    small = table([0], rows=47).with_columns(label=pl.lit("w3"))
    pl.concat([table([0, DRIFT, DRIFT]), small]).write_parquet(site.folder / "table.parquet")
    site.backfill(site.monitor())
    add_monitor(site.store, "healthy", [result("healthy", "w1")])
    page = look()
    assert states(page) == ["Drift", "Too few rows", "No evidence of drift"]
    assert "It began in w1" in page.locator(".state").first.inner_text()


def test_an_ok_does_not_hide_a_drift_that_the_alerts_still_hold_to(site, look):
    alarm = result("m", "w1", "drift", [change("age")], margin=3)
    add_monitor(site.store, "m", [alarm, result("m", "w2")])
    with site.store.writing() as db:
        drifts.save(db, "m", "", drifts.StandingDrift(first_window="w1", raised_at=alarm.audited_at))
    page = look()
    assert states(page) == ["Drift not yet over"]
    assert f"In w1: {change('age').summary}" in page.inner_text(".state")


def test_small_windows_gather_evidence_and_a_missing_one_is_drift(site, look):
    def audit(days):
        small = table([0] * days, rows=80, first_day=FIRST_DAY + timedelta(1))
        usual = table([0, 0], rows=80, first_day=FIRST_DAY - timedelta(1))
        rows = pl.concat([usual, small.filter(pl.col("label") != "w2")])
        rows.write_parquet(site.folder / "table.parquet")
        reference = {"from": "2023-12-31", "to": "2024-01-01", "public": True}
        test = {"epsilon": 1, "alpha": 1e-6, "cumulative": True}
        site.backfill(site.monitor(data=DAILY, reference=reference, test=test, volume={"tolerance": 0.5}))
        return look()

    assert audit(2).inner_text("h1") == "Gathering evidence"
    page = audit(4)
    assert painted(page.locator(".row", has_text="Number of rows"), "mark") == [2]
    assert "The window is missing" in page.inner_text(".change")


def test_a_rerun_shows_both_draws_and_their_cost(site, look):
    site.write(0, DRIFT, DRIFT, DRIFT)
    config = site.monitor()
    site.backfill(config)
    site.write(0, 0, 0, 0)
    for window in ("w1", "w2", "w3"):
        site.run(config, window, rerun=True)
    page = look()
    assert "audited 2 times, for epsilon 2 in all: “Drift”, then “No evidence" in page.inner_text(".state")
    assert [(row[0], row[1].split(" severity")[0], row[4]) for row in rows(page.locator(".windows"))[:2]] == [
        ("w3 audit 2 of 2", "No evidence of drift", "1 2 in all"),
        ("w3 audit 1 of 2", "Drift", "1"),
    ]
    assert painted(page.locator(".row").first, "again") == [0, 1, 2]
    assert rows(page.get_by_label("Spending of d")) == [
        ["m", "Audits", "w1 to w3", "3", "1", "1 (charges to different rows do not add up)"],
        ["m", "Windows audited again", "w1 to w3", "3", "1", "1 (charges to different rows do not add up)"],
    ]


def test_a_refusal_says_to_run_again_once_the_cap_is_raised(site, look):
    site.write(0, 0, 0, 0)
    config = site.monitor(cap=2, reference={"window": "w0"})
    assert site.statuses(config) == ["ok", "ok", "refused"]
    page = look()
    assert "past its cap of 2" in page.inner_text(".state")
    assert "`" not in page.inner_text("main")

    raise_cap(site.store, "d", 5, "Approved")
    page = look()
    assert states(page) == ["Cap raised: run it again"]
    assert f"dpw backfill {config}" in page.inner_text(".state")
    assert "past its cap" not in page.inner_text("main")
    assert "Cap raised from 2 to 5" in page.inner_text("#budget")
    site.backfill(config)
    assert states(look()) == ["No evidence of drift"]


def test_a_stale_monitor_counts_its_last_window_once(site, look):
    site.write(0, 0, DRIFT)
    config = site.monitor(data=DAILY | {"max_age": "2d"}, reference={"window": "2024-01-01", "public": True})
    assert site.statuses(config) == ["ok", "drift", "stale"]
    page = look()
    assert states(page) == ["Drift", "Stale"]
    assert "Drift in 1 of 2 windows" in page.inner_text(".state")
    assert [row[0] for row in rows(page.locator(".windows"))] == ["2024-01-03", "2024-01-02"]


UNITS = [f"The department of very long clinical names, unit {number}" for number in range(30)]
WORDY = {
    "unit": {"categories": UNITS, "tolerance": 0.05},
    "pay": {"bounds": [5, 15], "transform": "log1p", "tolerance": 0.2},
}


def bars(page, column):
    chart = page.locator(".change").filter(has=page.locator("h4", has_text=column)).first
    return [(label, shares) for label, _, shares in rows(chart)]


def test_bars_have_whole_labels_sum_the_rest_and_are_in_the_columns_units(site, look):
    rng, count = np.random.default_rng(0), 6000
    before = {"label": "w0", "unit": rng.choice(UNITS, count), "pay": rng.lognormal(9, 0.5, count)}
    after = {"label": "w1", "unit": rng.choice(UNITS + UNITS[:1] * 60, count), "pay": before["pay"] * 20}
    pl.concat(map(pl.DataFrame, (before, after))).write_parquet(site.folder / "table.parquet")
    site.backfill(site.monitor(columns=WORDY, epsilon=8))
    page = look()
    *listed, (_, rest) = (bar for bar in bars(page, "unit") if bar[0] not in ("missing", "invalid"))
    assert UNITS[0] in dict(listed)
    assert set(dict(listed)) <= set(UNITS)
    assert 45 < int(rest.split("%")[0]) < 70
    assert any(",000" in label for label, _ in bars(page, "pay"))


def test_a_store_from_the_last_release_gives_a_true_page(tab, tmp_path, request):
    with sqlite3.connect(tmp_path / "old.db") as db:
        db.executescript((request.config.rootpath / "tests/store/format_0001.sql").read_text())
    page, path = tab
    dpw("report", "--store", f"sqlite:///{tmp_path / 'old.db'}", "-o", path)
    page.reload()
    assert page.locator(".state h2").all_inner_texts() == ["people", "released", "accepted"]
    assert states(page) == ["Drift", "Drift", "Change accepted"]
    words = page.inner_text("main")
    assert "The reference is window 2024-01-03 (private)" in words
    assert "Cap raised from 10 to 12" in words
    assert "hold no readings" in words
    assert public_references(page) == [("window w0", "in force")]

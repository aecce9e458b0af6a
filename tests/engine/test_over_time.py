"""Pooled looks, volume, gaps and strays. Verdicts are at alpha 1e-6, and drifts are gross."""

from datetime import date

import polars as pl
import pytest
from typer.testing import CliRunner

from dpw_tasks.engine import Hooks, accept_window, audit_window, check, cost
from dpw_tasks.engine.pooling import AMPLE_ROWS, Blocks
from dpw_tasks.errors import Fault, InputError
from dpw_tasks.privacy.grant import Grant
from dpw_tasks.store import reserves
from dpw_tasks.store.reserves import Reserve
from dpw_tasks.windows import Window
from flows.cli import app
from testkit.sites import DAILY, DRIFT, NORMAL, table
from testkit.streams import day, days

CUMULATIVE = {"epsilon": 1, "alpha": 1e-6, "cumulative": True}
FIRST = {"window": day(0), "public": True}
RELEASED = {"window": day(0), "release": {"epsilon": 1}}
HALF = {"volume": {"tolerance": 0.5}}


def keep(site, frame):
    frame.write_parquet(site.folder / "table.parquet")


def looks(site):
    return [entry.reason.split(" together")[0] for entry in site.store.entries() if entry.kind == "pool"]


@pytest.mark.parametrize(("reference", "spent"), [(RELEASED, 1), ({"window": day(0)}, 28)])
def test_windows_too_small_to_test_are_found_to_drift_together(sqlite_site, reference, spent):
    keep(sqlite_site, days([3_000] + [60] * 28, [0] + [DRIFT] * 28))
    config = sqlite_site.monitor(data=DAILY, reference=reference, test=CUMULATIVE, cap=spent)
    assert cost(config, sqlite_site.store).datasets[0].spent_after == spent
    *small, last = sqlite_site.backfill(config)
    assert {(result.status, result.epsilon_spent) for result in small} == {("insufficient", 1)}
    assert (last.status, last.since, last.drifted_columns) == ("drift", day(1), ["x"])
    assert sqlite_site.spent() == spent and sqlite_site.run(config).replayed


def test_small_windows_that_cannot_be_read_are_invalid_together(sqlite_site, receiver):
    frame = days([60] * 56).with_columns(pl.col("x").cast(str))
    spoilt = pl.int_range(pl.len()) < 60 * 27
    frame.with_columns(x=pl.when(spoilt).then(pl.lit("tall")).otherwise("x")).write_csv(
        sqlite_site.folder / "t.csv"
    )
    alerts = [{"url": receiver.url, "statuses": ["invalid"]}]
    config = sqlite_site.monitor(
        data={"path": "t.csv", **DAILY}, reference=NORMAL, test=CUMULATIVE, alerts=alerts
    )
    results = sqlite_site.backfill(config)
    (found,) = [result for result in results if result.status != "insufficient"]
    assert (found.status, found.since, found.invalid_columns, found.margin) == (
        "invalid",
        day(0),
        ["x"],
        None,
    )
    assert found.notes[0] == f"This was found in the 28 windows since {day(0)} together."
    assert "no evidence of drift" in results[-1].notes[1] and sqlite_site.spent() == 1
    assert "cannot be read" in receiver.messages[0]["message"]


def test_a_reserve_is_debited_from_its_grant(sqlite_site):
    sqlite_site.write(0, 0)
    sqlite_site.run(sqlite_site.monitor())
    grant = Grant(1)
    grant.protect_groups_of(2)
    grant.take(0.125)
    with sqlite_site.store.writing() as db:
        for _ in range(2):
            reserves.keep(db, 1, grant, "terms")
        assert (reserves.give_up(db, [1]), grant.unspent) == ([0.75], 0)


@pytest.mark.parametrize(
    ("rows", "reference_rows", "length"),
    [
        (2, 0, 50),
        (100, 10_000, 28),
        (200, 0, 28),
        (200, 10_000, 28),
        (300, 10_000, 19),
        (400, 0, 14),
        (400, 10_000, 14),
        (600, 10_000, 14),
        (1_000, 10_000, 10),
        (10_000, 10_000, 4),
    ],
)
def test_the_length_of_a_block(rows, reference_rows, length):
    labels = list(map(day, range(length)))
    windows, index_of = (
        [Window(label, rows) for label in labels],
        dict(zip(labels, range(length), strict=True)),
    )
    blocks = Blocks(windows, index_of, lambda _: "terms", 100, AMPLE_ROWS, reference_rows)
    kept = [Reserve(index, label, rows, "terms") for label, index in index_of.items()]
    assert [index + 1 for index in range(length) if blocks.ending_at(index, kept).due] == [length]


def test_nightly_runs_make_the_blocks_of_one_backfill_and_a_crash_costs_only_its_window(site):
    def crash(name, window, work):
        work()
        if name == "draw":
            raise Fault("a crash")

    whole = days([1_400] * 7)
    config = site.monitor(data=DAILY, reference=FIRST, test=CUMULATIVE, cap=1)
    for night in range(2, 8):
        keep(site, whole.head(1_400 * night))
        if night == 4:
            with pytest.raises(Fault):
                audit_window(config, site.store, hooks=Hooks(step=crash))
        else:
            assert site.run(config).status == "ok"
    assert (looks(site), site.spent()) == ([f"windows {day(1)} to {day(5)}"], 1)


@pytest.mark.parametrize(
    ("change", "words"),
    [("delete", "whose rows are gone"), ("edit", "other settings"), ("accept", None), ("drift", None)],
)
def test_what_starts_a_block_again(sqlite_site, change, words):
    whole = days([1_400] * 7, [0, 0, DRIFT * (change == "drift"), 0, 0, 0, 0])
    data = {"window": DAILY["window"] | {"immutable": True}}  # or lost rows would end every block
    settings = {"data": data, "reference": FIRST, "test": CUMULATIVE}
    keep(sqlite_site, whole.head(1_400 * 3))
    sqlite_site.backfill(config := sqlite_site.monitor(**settings))
    gone = [date(2024, 1, 2), date(2024, 1, 3)] if change == "delete" else []
    keep(sqlite_site, whole.filter(~pl.col("day").is_in(gone)))
    if change == "edit":
        sqlite_site.monitor(**settings, columns={"x": {"bounds": [-7, 7], "tolerance": 0.5}})
    if change == "accept":
        accept_window(config, sqlite_site.store, day(0), "again", public=True)
    first, *_ = sqlite_site.backfill(config, replay=False)
    assert looks(sqlite_site) == [f"windows {day(3)} to {day(6)}"]
    assert not words or words in first.notes[0]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"test": CUMULATIVE, "reference": {"lag": 1}}, "reference.lag"),
        ({"test": CUMULATIVE, "data": {"unit": {"column": "person"}}}, "max_windows: 1"),
        ({"test": CUMULATIVE, "data": {"window": None}, "reference": NORMAL}, "cumulative needs data.window"),
        ({**HALF, "reference": NORMAL}, "volume needs a reference"),
        ({**HALF, "data": {"window": None}, "reference": NORMAL}, "volume needs data.window"),
    ],
)
def test_what_cannot_work_is_refused_by_name(sqlite_site, settings, words):
    with pytest.raises(InputError, match=words):
        check(sqlite_site.monitor(**settings))


def months(site, **sections):
    """From January: February is short, March has a ninth of its rows, and April none."""
    keep(site, days([90] * 60 + [10] * 31 + [0] * 30 + [90] * 31))
    return site.monitor(data={"window": {"column": "day", "every": "1mo"}}, reference=FIRST, **sections)


def test_too_few_rows_and_a_missing_month_are_drift(sqlite_site, receiver):
    config = months(sqlite_site, volume={"tolerance": 0.01}, alerts=[{"url": receiver.url}])
    assert sqlite_site.run(config).window == "2024-05-01" and sqlite_site.heard("2024-04-01 is drift")
    assert "missing" in receiver.messages[0]["message"]
    results = sqlite_site.backfill(config)
    assert [(r.status, r.epsilon_spent) for r in results] == [
        ("ok", 1),
        ("drift", 1),
        ("drift", 0),
        ("ok", 1),
    ]
    (change,) = results[1].explanation.changes
    assert (change.kind, change.measure, change.columns, change.size.value) == ("volume", "ratio", [], 0.11)
    assert "about 11%" in change.summary and "310" not in change.summary
    assert sqlite_site.run(config, "2024-04").status == "drift"
    assert len(sqlite_site.store.history()) == 4 and sqlite_site.backfill(config, replay=False) == []


def test_without_volume_a_gap_gets_a_note(sqlite_site):
    assert "no rows in the window 2024-04-01" in sqlite_site.run(months(sqlite_site)).notes[0]


@pytest.mark.parametrize("reference", [{"from": day(0), "to": day(7), "release": {"epsilon": 1}}, {"lag": 1}])
def test_volume_allows_for_weekdays_and_for_chance(sqlite_site, reference):
    week = [80, 80, 80, 80, 80, 4, 0]
    keep(sqlite_site, days([*week, *week, 80, 0, 35, 400, 80, 9, 0, 80]))
    results = sqlite_site.backfill(sqlite_site.monitor(data=DAILY, reference=reference, **HALF))
    drifts = {r.window: r.explanation.changes[0].direction for r in results if r.explanation}
    assert {window: way for window, way in drifts.items() if window > day(7)} == {
        day(15): "down",
        day(17): "up",
    }


def test_volume_outlives_the_rows_of_a_released_reference(sqlite_site):
    whole = days([1_000, 1_000, 3_000])
    keep(sqlite_site, whole.head(2_000))
    sqlite_site.run(config := sqlite_site.monitor(data=DAILY, reference=RELEASED, **HALF))
    keep(sqlite_site, whole.tail(4_000))
    assert "about 3 times" in sqlite_site.run(config).explanation.changes[0].summary


@pytest.mark.parametrize(("label", "rows"), [("zunknown", 1), ("zunknown", 500), ("w99", 2)])
def test_a_stray_label_silences_no_alert(sqlite_site, receiver, label, rows):
    config = sqlite_site.monitor(alerts=[{"url": receiver.url, "statuses": ["drift"]}])
    stray = table([0], rows=rows).with_columns(label=pl.lit(label))
    for count in (2, 3, 4):
        keep(sqlite_site, pl.concat([table([0, DRIFT, 0, DRIFT][:count], rows=10_000), stray]))
        assert sqlite_site.run(config).window == f"w{count - 1}"
        sqlite_site.backfill(config)
    assert [title.split()[2] for title in receiver.titles] == ["drift", "recovered", "drift"]


def test_a_lag_steps_over_a_stray_saturday(sqlite_site):
    keep(sqlite_site, days([0, 0, 0, 0, 1_500, 1, 0, 1_500], [0] * 7 + [DRIFT]))
    monday = sqlite_site.run(sqlite_site.monitor(data=DAILY, reference={"lag": 1}))
    assert (monday.status, monday.reference) == ("drift", f"window {day(4)}")


def test_old_alarms_are_shown_as_accepted(sqlite_site):
    sqlite_site.write(0, DRIFT, DRIFT)
    sqlite_site.backfill(config := sqlite_site.monitor())
    accept_window(config, sqlite_site.store, "w2", "a new sensor")
    assert sqlite_site.store.standing_drift("m") is None
    for result in [*sqlite_site.backfill(config), *sqlite_site.store.history()]:
        assert len(result.notes) == 1 and "was accepted" in result.notes[0]


def test_one_quiet_window_of_few_rows_is_no_recovery(sqlite_site, receiver):
    keep(sqlite_site, days([3_000, 200, 200, 200], [0, DRIFT, 0, DRIFT]))
    columns, alerts = {"x": {"bounds": [-6, 6], "tolerance": 0.1}}, [{"url": receiver.url}]
    config = sqlite_site.monitor(data=DAILY, reference=FIRST, columns=columns, alerts=alerts)
    _, between, _ = (sqlite_site.run(config, day(number)) for number in (1, 2, 3))
    assert between.status == "ok" and f"The drift since {day(1)} stands" in between.notes[0]
    assert len(receiver.messages) == 1 and sqlite_site.store.standing_drift("m").first_window == day(1)


def test_history_has_the_readings_as_columns(sqlite_site):
    sqlite_site.write(0, 0, DRIFT)
    results = sqlite_site.backfill(sqlite_site.monitor())
    for flag, prefix in (("--csv", "x."), ("--readings", "")):
        exported = CliRunner().invoke(app, ["history", flag, "--store", sqlite_site.store.url]).stdout
        rows = pl.read_csv(exported.encode()).select("window", f"{prefix}distance", f"{prefix}distance_high")
        distances = {result.window: result.readings[0].distance for result in results}
        assert rows.rows() == [(window, each.value, each.high) for window, each in distances.items()]

"""zCDP accounting, `budget.per` and `test.epsilon: auto`."""

import math
from datetime import UTC, date, datetime
from decimal import Decimal
from fractions import Fraction

import polars as pl
import pytest
from scipy import optimize, stats

from dpw_tasks.config import load_monitor
from dpw_tasks.engine import Hooks, audit_window, budgets, cost
from dpw_tasks.engine.inputs import design_of
from dpw_tasks.errors import InputError
from dpw_tasks.outputs.report import write_report
from dpw_tasks.plan.lifetime import budget_forecast
from dpw_tasks.privacy.definitions import Measure
from dpw_tasks.store import datasets, ledger
from dpw_tasks.store.periods import periods_of
from dpw_tasks.store.spending import Extent
from dpw_tasks.store.terms import Terms
from testkit.commands import dpw
from testkit.sites import NORMAL, table

ZCDP = {"delta": 1e-6, "accounting": "zcdp"}
PERSON = {"column": "person"}
DELTA = Fraction(1, 10**6)


def write(site, *days, rows=300):
    pl.concat(table([0], rows, date.fromisoformat(day)) for day in days).write_parquet(
        site.folder / "table.parquet"
    )


def monitor(site, name="m", every="1d", epsilon="auto", data=(), reference=NORMAL, **budget):
    data = {"window": {"column": "day", "every": every}, "unit": PERSON, **dict(data)}
    return site.monitor(
        name, data, epsilon, reference=reference, budget={"dataset": "d", "epsilon": 8} | budget
    )


def gaussian_epsilon(rho, delta):
    """The true epsilon of one Gaussian draw (Balle and Wang, 2018), which no conversion may go below."""
    mu = math.sqrt(2 * rho)

    def excess(e):
        return stats.norm.cdf(mu / 2 - e / mu) - math.exp(e + stats.norm.logcdf(-mu / 2 - e / mu)) - delta

    return optimize.brentq(excess, 0, 500)


@pytest.mark.parametrize("epsilon", ["0.01", "0.3", "8", "100"])
def test_an_epsilon_buys_the_most_rho_that_stays_within_it(epsilon):
    terms = Terms(Fraction(epsilon), delta_cap=DELTA, measure=Measure.ZCDP)
    assert 0.7 * terms.cap < gaussian_epsilon(terms.limit, 0.9e-6) < terms.epsilon(terms.limit) <= terms.cap
    assert terms.epsilon(terms.limit * Fraction(101, 100)) > terms.cap
    assert terms.one_draw(epsilon) ** 2 / 2 == terms.limit


def test_rho_adds_exactly_and_is_refused_at_the_cap(site):
    write(site, *(f"2024-01-0{day}" for day in range(1, 7)))
    config = monitor(site, epsilon=4, **ZCDP)
    foreseen = cost(config, site.store).datasets[0].spent_after
    results = site.backfill(config)
    assert [(each.status, each.epsilon_spent) for each in results] == [("ok", 4)] * 3 + [("refused", 0)] * 3
    (budget,), charges = site.store.budgets(), site.charges()
    assert (charges[0].epsilon, charges[0].spent, budget.rho) == (4, 4, 3 * charges[0].rho)
    assert gaussian_epsilon(budget.rho, 1e-6) < budget.spent == foreseen < 8
    assert "at a delta of 1e-6" in dpw("budget", "--store", site.store.url).output


def test_discovery_has_a_tenth_of_the_delta(sqlite_site):
    store, terms = sqlite_site.store, Terms(Fraction(8), delta_cap=DELTA, measure=Measure.ZCDP)
    charge = ledger.Charge("d", Fraction(1, 10), Extent(), delta=DELTA / 10, measure=Measure.ZCDP)
    with store.writing() as db:
        datasets.open_dataset(db, "d", terms, "m")
        assert store.ledger.charge(db, [charge], "discover").delta == DELTA / 10
    with pytest.raises(ledger.OverBudget, match="delta"), store.writing() as db:
        store.ledger.charge(db, [charge], "discover")


@pytest.mark.parametrize(
    ("first", "second", "spent"), [({}, ZCDP, 4), (ZCDP, {}, pytest.approx(2.92, abs=0.02))]
)
def test_an_open_dataset_keeps_its_accounting(sqlite_site, first, second, spent):
    write(sqlite_site, "2024-01-01", rows=600)
    for name, budget in (("m", first), ("n", second)):
        assert sqlite_site.run(monitor(sqlite_site, name, epsilon=2, **budget)).status == "ok"
    assert float(sqlite_site.spent()) == spent
    assert sqlite_site.heard("The stored accounting of d is")


@pytest.mark.parametrize(
    ("start", "end", "per", "zone", "periods"),
    [
        ((2024, 12, 31), (2025, 1, 1), "1y", "UTC", ["2024"]),
        ((2024, 12, 30), (2025, 1, 6), "1y", "UTC", ["2024", "2025"]),
        ((2024, 12, 31, 13), (2025, 1, 1, 13), "1q", "Australia/Sydney", ["2025-Q1"]),
        ((2024, 1, 1), (2024, 4, 1), "1mo", "UTC", ["2024-01", "2024-02", "2024-03"]),
    ],
)
def test_the_periods_that_a_window_touches(start, end, per, zone, periods):
    assert list(periods_of(datetime(*start, tzinfo=UTC), datetime(*end, tzinfo=UTC), per, zone)) == periods


def test_the_next_year_starts_by_itself_and_a_week_that_straddles_pays_in_both(site):
    write(site, "2024-12-16", "2024-12-30", "2025-01-06", "2025-01-13", "2026-02-02")
    config = monitor(site, every="1w", epsilon=4, per="1y")
    assert site.statuses(config) == ["ok", "ok", "ok", "refused", "ok"]
    (budget,) = site.store.budgets()
    assert budget.periods == {"2024": 8, "2025": 8, "2026": 4}
    assert (budget.spent, budget.left, budget.total) == (8, 4, 16)
    write_report(site.store, page := site.folder / "report.html")
    for shown in (dpw("budget", "--store", site.store.url).output, page.read_text()):
        assert "in any one calendar year" in shown and "at most epsilon 16" in " ".join(shown.split())


def test_a_reference_is_charged_in_its_own_period(sqlite_site):
    write(sqlite_site, "2024-12-31", "2025-01-01")
    sqlite_site.run(monitor(sqlite_site, epsilon=2, reference={"lag": 1}, per="1y"))
    assert sqlite_site.store.budgets()[0].periods == {"2024": 2, "2025": 2}


@pytest.mark.parametrize(("immutable", "spent"), [(False, 2), (True, 1)])
def test_rows_that_leave_a_window_take_its_charges_to_other_periods(sqlite_site, immutable, spent):
    window = {"column": "day", "every": "1d", "immutable": immutable}
    config = monitor(sqlite_site, epsilon=1, data={"window": window}, per="1y")
    for days in (["2024-12-30", "2024-12-31"], ["2024-12-30", "2025-01-01"]):
        write(sqlite_site, *days)
        sqlite_site.backfill(config)
    assert sqlite_site.store.budgets()[0].periods == {"2024": 2, "2025": spent}


def test_auto_pays_for_every_window_of_every_monitor_and_for_a_repeat(sqlite_site):
    write(sqlite_site, *(f"{year}-{month:02}-01" for year in (2023, 2024) for month in (1, 4, 7, 10)))
    first, _ = (monitor(sqlite_site, name, "1q", per="1y", **ZCDP) for name in "mn")
    dpw("backfill", sqlite_site.folder, "--store", sqlite_site.store.url)
    assert sqlite_site.run(first, rerun=True).status == "ok"
    assert [result.status for result in sqlite_site.store.history()] == ["ok"] * 17
    assert all(7 < spent <= 8 for spent in sqlite_site.store.budgets()[0].periods.values())
    assert not any(
        "settings have changed" in note for each in sqlite_site.backfill(first) for note in each.notes
    )
    assert not sqlite_site.heard("near its end")
    assert budget_forecast(load_monitor(first), sqlite_site.store)[0] is None


def test_auto_shares_what_other_spending_has_left_and_the_next_period_is_whole(sqlite_site):
    write(sqlite_site, "2023-01-01")
    sqlite_site.run(monitor(sqlite_site, every="1q", epsilon=4, per="1y"))
    spent = []
    for day in ("2023-04-01", "2023-07-01", "2023-10-01", "2024-01-01"):
        write(sqlite_site, day)
        window = {"column": "day", "every": "1q", "immutable": True}
        spent.append(sqlite_site.run(monitor(sqlite_site, data={"window": window}, per="1y")).epsilon_spent)
    assert spent == [1, 1, 1, 1.6]


def test_auto_leaves_room_for_a_release_that_is_yet_to_be_paid_for(sqlite_site):
    write(sqlite_site, *(f"2023-{month:02}-01" for month in range(1, 13)), rows=400)
    reference = {"window": "2023-01-01", "release": {"epsilon": 4}}
    assert (
        sqlite_site.statuses(monitor(sqlite_site, every="1mo", reference=reference, per="1y")) == ["ok"] * 11
    )


def test_a_day_of_a_year_under_zcdp_has_three_times_the_epsilon(sqlite_site):
    pure, zcdp = (design_of(load_monitor(monitor(sqlite_site, per="1y", **each))) for each in ({}, ZCDP))
    assert (pure.epsilon, zcdp.epsilon) == pytest.approx((0.0207, 0.0736), abs=5e-4)


def test_auto_gives_a_row_its_cap_less_one_repeat(sqlite_site):
    config = load_monitor(monitor(sqlite_site, data={"unit": None}))
    assert budgets.settled(sqlite_site.store, config).test.epsilon == Decimal(4)


@pytest.mark.parametrize(
    ("reference", "statuses"),
    [
        ({"window": "2024-12-30", "release": {"epsilon": 4}}, ["ok"] * 2),
        ({"history": "auto"}, ["learning"] * 3),
    ],
)
def test_zcdp_and_periods_go_with_hidden_membership_and_segments(sqlite_site, reference, statuses):
    days = ["2024-12-31", "2025-01-01"]
    rows = pl.concat(table([0], 3000, date.fromisoformat(day)) for day in ["2024-12-30", *days])
    rows.with_columns(site=pl.format("s{}", pl.col("person") % 2)).write_parquet(
        sqlite_site.folder / "table.parquet"
    )
    window = {"column": "day", "every": "1d", "labels": ["2024-12-30", *days]}
    config = sqlite_site.monitor(
        data={"window": window, "unit": PERSON, "hide_membership": True},
        columns={"x": {"bounds": [-6, 6], "tolerance": 0.5}, "site": {"categories": ["s0", "s1"]}},
        segments=["site"],
        reference=reference,
        epsilon=2,
        budget={"dataset": "d", "epsilon": 8, "per": "1y"} | ZCDP,
    )
    assert sqlite_site.statuses(config) == statuses
    assert sqlite_site.store.budgets()[0].periods["2025"] == 2


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"accounting": "zcdp"}, "Set delta"),
        ({}, "needs budget.per"),
        ({"per": "1y", "data": {"window": {"column": "label"}}}, "windows of time"),
        ({"per": "1y", "data": {"unit": PERSON | {"max_windows": 2}}}, "max_windows"),
        ({"per": "1y", "reference": {"path": "old.csv", "dataset": "old"}}, "reference.path"),
        ({"per": "1y", "reference": {"window": "2024-01-01"}}, "reference.release"),
        ({"data": {"window": None, "unit": None}}, "Set data.window"),
    ],
)
def test_keys_that_cannot_work_together_are_refused_by_name(sqlite_site, settings, words):
    with pytest.raises(InputError, match=words):
        sqlite_site.run(monitor(sqlite_site, **settings))


@pytest.mark.parametrize("hidden", [False, True])
def test_two_first_runs_at_once_cannot_date_a_table_by_two_columns(sqlite_site, hidden):
    rows = table([0], 600).with_columns(billed=date(2025, 1, 1))
    rows.write_parquet(sqlite_site.folder / "table.parquet")

    def dated_by(column, label):
        data = {"window": {"column": column, "every": "1d", "labels": [label]}, "hide_membership": hidden}
        return monitor(sqlite_site, column, epsilon=8, data=data, per="1y")

    def overtaken(name, window, work):
        if name == "charge":
            sqlite_site.run(dated_by("day", "2024-01-01"))
        work()

    with pytest.raises(InputError, match="date this table's rows by day"):
        audit_window(dated_by("billed", "2025-01-01"), sqlite_site.store, hooks=Hooks(step=overtaken))
    assert sqlite_site.store.budgets()[0].total == 8


def test_a_table_is_dated_by_one_column(sqlite_site):
    table([0], 300).with_columns(billed=pl.col("day")).write_parquet(sqlite_site.folder / "table.parquet")
    sqlite_site.run(monitor(sqlite_site, epsilon=1, per="1y"))
    with pytest.raises(InputError, match="date this table's rows by day"):
        sqlite_site.run(
            monitor(sqlite_site, "n", epsilon=1, data={"window": {"column": "billed", "every": "1d"}})
        )

"""Released results put straight into a real store, to reach every state that the page can show."""

from datetime import UTC, date, datetime, timedelta
from fractions import Fraction
from random import Random

from dpw_tasks.config import Monitor
from dpw_tasks.results import Bar, Change, Estimate, Explanation, Interval, Reading, Result, Segment, Status
from dpw_tasks.store import datasets, draws, ledger, monitors
from dpw_tasks.store.settings import Settings
from dpw_tasks.store.spending import Extent
from dpw_tasks.store.terms import Terms

AUDITED = datetime(2025, 3, 1, 23, 30, tzinfo=UTC)
ROWS = 123_457
MONTHS = [f"2024-{month:02}-01" for month in range(2, 13)]
AGE = {"bounds": [0, 120], "tolerance": 2, "measured_in": "years"}
NO_CELLS = Estimate(value=0, low=0, high=0.004)


def around(value, half=0.031):
    return Estimate(value=value, low=max(value - half, 0), high=value + half)


def change(column, labels=("under 20", "20 to 40", "40 to 60", "60 and over", "missing"), **more):
    bars = [
        Bar(label=label, current=around(0.3 * (place + 1) / len(labels)), reference=around(1 / len(labels)))
        for place, label in enumerate(labels)
    ]
    summary = f"{column} moved up by about 4.1 (95% interval 2.9 to 5.3), past its tolerance of 2."
    fields = {"columns": [column], "kind": "shift", "direction": "up", "bars": bars, "summary": summary}
    return Change(**(fields | more))


def reading(column, value, half=0.5, tolerance=2, **more):
    fields = {
        "measure": "distance",
        "missing": NO_CELLS,
        "invalid": NO_CELLS,
        "within_tolerance": value + half <= (tolerance or 0),
    }
    return Reading(column=column, tolerance=tolerance, distance=around(value, half), **(fields | more))


def level(column, mean, usual=(40, 50), **more):
    """A reading under history. Its distance is past the tolerance, as it often is on a usual day."""
    usual = usual and Interval(low=usual[0], high=usual[1])
    return reading(column, 4, mean=around(mean, 0.5), usual=usual, against_history=True, **more)


def result(monitor, window, status="ok", changes=(), **more):
    explanation = Explanation(changes=list(changes), confidence=0.95, wrong_name_rate=0.05, epsilon=0.3)
    fields = {
        "epsilon_spent": 1.0 if status in ("ok", "drift", "invalid") else 0.0,
        "explanation": explanation if status == "drift" else None,
        "reference": "window 2024-01-01",
        "audited_at": AUDITED,
    }
    common = {"method": "omnibus", "alpha": 0.01, "dataset": monitor}
    return Result(monitor=monitor, window=window, status=Status(status), **common, **(fields | more))


def add_monitor(store, name, results=(), columns=None, failure=None, **sections):
    """Each tested window is charged epsilon 1, out of 4. A second call goes on with other settings."""
    monitor = Monitor.model_validate(
        {
            "name": name,
            "data": {"path": "table.csv", "window": {"column": "day"}},
            "columns": columns or {"age": AGE},
            "reference": {"window": "2024-01-01", "public": True},
            "test": {"epsilon": 1},
            "budget": {"epsilon": 4},
            **sections,
        }
    )
    settings, dataset = Settings(monitor), monitor.dataset
    with store.writing() as db:
        monitors.note_run(db, monitor, settings, failure)
        datasets.open_dataset(db, dataset, Terms(Fraction(4)), name)
        for stored in results:
            window, draw = stored.window, None
            if stored.epsilon_spent:
                draw = draws.claim(db, name, window, 1, ROWS, settings.digest)
                charge = ledger.Charge(dataset, Fraction(1), Extent(axis="day", labels=(str(window),)))
                facts = {"monitor": name, "window_label": window, "settings": settings.digest}
                store.ledger.charge(db, [charge], "audit", draw=draw, **facts)
            draws.save_result(db, stored, draws.WindowKey(window, window), draw)


def raise_cap(store, dataset, cap, reason):
    with store.writing() as db:
        datasets.raise_cap(db, dataset, Fraction(cap), reason)


def add_clinics(store, name):
    """Age creeps past its tolerance, a ward drifts alone, a month loses rows, and a tolerance is loosened."""
    ward = Segment(column="ward", value="north")
    lost = Change(columns=[], kind="volume", measure="ratio", summary="There are 0.1 times the usual rows.")
    drifts = {
        2: [lost],
        4: [change("age", segment=ward, summary="In ward north, age moved up by about 6 years.")],
        5: [],
        9: [change("age")],
        10: [change("age"), change("ward", ["north", "south", "all others"], kind="category")],
    }
    results = [
        result(
            name,
            month,
            "drift" if at in drifts else "ok",
            drifts.get(at, ()),
            since=MONTHS[7] if at == 9 else None,
            readings=[
                reading("age", 0.3 + 0.4 * at, 9 if at == 3 else 0.55, coarse=at == 3),
                reading("ward", 0.012 * at, 0.0205, 0.05 if at < 6 else 0.07, measure="share"),
                reading("weight", 1 + at % 3, 1.5, None, missing=around(0.2)),
                reading("income", 900, 3950, 500, coarse=True),
            ],
        )
        for at, month in enumerate(MONTHS)
    ]
    for months, tolerance in ((results[:6], 0.05), (results[6:], 0.07)):
        columns = {
            "age": AGE,
            "ward": {"categories": ["north", "south"], "tolerance": tolerance},
            "weight": {"tail": {"center": 70, "scale": 10}, "measured_in": "kg"},
            "income": {"bounds": [0, 100_000], "tolerance": 500},
        }
        add_monitor(store, name, months, columns)


def add_every_state(store):
    """Monitors whose names say how they last ended."""
    add_clinics(store, "drifted")
    add_monitor(
        store, "calm", [result("calm", MONTHS[0], "drift", [change("age")]), result("calm", MONTHS[1])]
    )
    checks = {"invalid_columns": ["age"], "failed_checks": ["Too many cells of age do not parse."]}
    add_monitor(store, "invalid", [result("invalid", None, "invalid", **checks)])
    for status in ("refused", "insufficient", "stale"):
        add_monitor(store, status, [result(status, MONTHS[0], status, notes=[f"Why it is {status}."])])
    add_monitor(
        store, "failed", [result("failed", MONTHS[0])], failure="No data file was found at table.csv."
    )
    add_monitor(store, "new")
    raise_cap(store, "drifted", 6, "Approved by the privacy board.")


def add_year(store, name, columns, days=365, named=3):
    """Daily readings that jump about, and an alarm on every other day: these take the most ink.

    The last alarm names every column, and the others so many as `named`.
    """
    names, random = [f"a_long_name_for_column_{number}" for number in range(columns)], Random(0)
    changes = [change(column, [f"{low} to {low + 1}" for low in range(14)]) for column in names]
    choices = [
        [reading(column, random.uniform(0, 5), mean=around(random.uniform(40, 50), 0.5)) for _ in range(40)]
        for column in names
    ]
    results = [
        result(
            name,
            str(date(2024, 1, 2) + timedelta(day)),
            "ok" if day % 2 else "drift",
            changes if day >= days - 2 else changes[:named],
            readings=[random.choice(readings) for readings in choices],
        )
        for day in range(days)
    ]
    add_monitor(store, name, results, dict.fromkeys(names, AGE))

"""Released results put straight into a real store, to reach every state that the page can show."""

from datetime import UTC, datetime
from fractions import Fraction

from dpw_tasks.config import Monitor
from dpw_tasks.results import Bar, Change, Estimate, Explanation, Result, Status
from dpw_tasks.store import draws, ledger, monitors
from dpw_tasks.store.settings import Settings
from dpw_tasks.store.spending import Extent

AUDITED = datetime(2025, 3, 1, 23, 30, tzinfo=UTC)


def around(value):
    return Estimate(value=value, low=value - 0.031, high=value + 0.031)


def change(column, labels=("under 20", "20 to 40", "40 to 60", "60 and over", "missing")):
    bars = [
        Bar(label=label, current=around(0.3 * place / len(labels)), reference=around(1 / len(labels)))
        for place, label in enumerate(labels)
    ]
    summary = f"{column} moved up by about 4.1 (95% interval 2.9 to 5.3), past its tolerance of 2."
    return Change(columns=[column], kind="shift", direction="up", bars=bars, summary=summary)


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


def add_monitor(store, name, results=(), columns=None, failure=None):
    """Each tested window is charged epsilon 1, out of 4."""
    monitor = Monitor.model_validate(
        {
            "name": name,
            "data": {"path": "table.csv", "window": {"column": "day"}},
            "columns": columns or {"age": {"bounds": [0, 120], "tolerance": 2}},
            "reference": {"window": "2024-01-01", "public": True},
            "test": {"epsilon": 1},
            "budget": {"epsilon": 4},
        }
    )
    settings = Settings(monitor)
    with store.writing() as db:
        monitors.note_run(db, monitor, settings, failure)
        ledger.open_dataset(db, name, Fraction(4), "row", name)
    for stored in results:
        with store.writing() as db:
            draw = None
            if stored.epsilon_spent:
                draw = draws.claim(db, name, stored.window, 1, 123_457, settings.digest)
                charge = ledger.Charge(name, Fraction(1), Extent(axis="day", labels=(str(stored.window),)))
                store.ledger.charge(db, [charge], "audit", monitor=name, draw=draw)
            draws.save_result(db, stored, draws.Subject(stored.window, stored.window), draw)


def raise_cap(store, dataset, cap, reason):
    with store.writing() as db:
        ledger.raise_cap(db, dataset, Fraction(cap), reason)


def add_every_state(store):
    """Monitors whose names say how they last ended."""
    months = [f"2024-{month:02}-01" for month in range(2, 13)]
    drifts = {4: [change("age")], 5: [], 10: [change("age"), change("ward", ["north", "south", "other"])]}
    add_monitor(
        store,
        "drifted",
        [
            result("drifted", month, "drift" if at in drifts else "ok", drifts.get(at, ()))
            for at, month in enumerate(months)
        ],
        {"age": {"tail": {"center": 50, "scale": 10}}, "ward": {"categories": ["north", "south"]}},
    )
    add_monitor(
        store, "calm", [result("calm", months[0], "drift", [change("age")]), result("calm", months[1])]
    )
    checks = {"invalid_columns": ["age"], "failed_checks": ["Too many cells of age do not parse."]}
    add_monitor(store, "invalid", [result("invalid", None, "invalid", **checks)])
    for status in ("refused", "insufficient", "stale"):
        add_monitor(store, status, [result(status, months[0], status, notes=[f"Why it is {status}."])])
    add_monitor(
        store, "failed", [result("failed", months[0])], failure="No data file was found at table.csv."
    )
    add_monitor(store, "new")
    raise_cap(store, "drifted", 6, "Approved by the privacy board.")

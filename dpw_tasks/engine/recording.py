"""An audit's writes to the store. Each method is one transaction."""

from datetime import UTC, datetime
from fractions import Fraction
from typing import Any

from sqlalchemy import Connection

from dpw_tasks.alert import Notice, alarms
from dpw_tasks.alert.notice import BUDGET, FAILED
from dpw_tasks.config import Monitor
from dpw_tasks.engine.planning import Item, Plan, datasets_of, require_unit
from dpw_tasks.errors import Fault
from dpw_tasks.privacy.grant import Grant
from dpw_tasks.results import Finding, Profile, Result, Status
from dpw_tasks.store import Store, draws, ledger, monitors
from dpw_tasks.store.amounts import as_text
from dpw_tasks.store.extents import Extents
from dpw_tasks.store.settings import Settings
from dpw_tasks.store.views import EntryKind

NEAR_END = Fraction(1, 5)  # of the cap


def open_budgets(db: Connection, monitor: Monitor) -> list[str]:
    """Open those of the monitor's budgets that are new. Returns what to announce."""
    cap, unit = Fraction(monitor.budget.epsilon), "person" if monitor.data.unit else "row"
    for name in datasets_of(monitor):
        require_unit(db, monitor, name)  # another monitor may have opened it since this one planned
    return [
        f"Opened a new budget for the dataset {name}: epsilon {as_text(cap)} a {unit}."
        for name in datasets_of(monitor)
        if ledger.open_dataset(db, name, cap, unit, monitor.name)
    ]


class Recorder:
    def __init__(self, store: Store, plan: Plan) -> None:
        self._store, self._plan, self._inputs = store, plan, plan.inputs
        self._monitor, self._settings = plan.inputs.monitor, Settings(plan.inputs.monitor)
        self.charged = False
        with store.reading() as db:
            self._said = draws.last_words(db, self._monitor.name)
        windows = plan.inputs.windowed.windows
        extents = Extents(self._monitor, windows)
        known = (i for i in reversed(range(len(windows))) if extents.subject(i).key in self._said)
        self._newest = next(known, 0)

    def begin(self) -> list[str]:
        """Returns what to announce."""
        with self._store.writing() as db:
            monitors.note_run(db, self._monitor, self._settings)
            return open_budgets(db, self._monitor)

    def charge(self, item: Item, rows: int, kind: EntryKind = "audit") -> tuple[int, Grant]:
        """Claim a draw and pay for it, or raise `OverBudget`. The grant leaves only after the commit."""
        name, subject, settings = self._monitor.name, item.subject, self._settings.digest
        reference = self._inputs.reference_words(item.index)
        with self._store.writing() as db:
            # Without --rerun this is the first attempt, and the store refuses a second claim to it.
            attempt = 1 + (draws.attempts(db, name, subject.key) if self._plan.rerun else 0)
            draw = draws.claim(db, name, subject.key, attempt, rows, settings)
            grant = self._store.ledger.charge(
                db,
                item.charges,
                "rerun" if attempt > 1 and kind == "audit" else kind,
                monitor=name,
                window_label=subject.label,
                draw=draw,
                settings=settings,
                reason=f"{'for' if kind == 'release' else 'against'} {reference}",
            )
        self.charged = True
        return draw, grant

    def profile(self, draw: int, profile: Profile) -> Profile:
        labels = [str(self._inputs.windowed.windows[index].label) for index in self._inputs.fixed]
        with self._store.writing() as db:
            draws.save_profile(db, draw, profile, labels)
        return profile

    def finding(self, item: Item, draw: int, finding: Finding) -> Result:
        epsilon = float(self._monitor.test.epsilon)
        with self._store.writing() as db:
            result = self._result(
                db, item, epsilon_spent=epsilon, notes=self._inputs.caveats(item.index), **dict(finding)
            )
            self._save(db, item, result, draw)
            for warning in self._warnings(db, alarming=True):
                alarms.post(db, self._monitor, Notice(status=BUDGET, details=(warning,)))
        return result

    def is_known(self, item: Item) -> bool:
        """Whether the store already says this, so that a run which finds nothing new adds nothing."""
        key = item.subject.key
        if item.action == "stale" and key != next(reversed(self._said), None):
            return False
        repeated = key is not None and self._said.get(key) == [item.note]
        return item.action == "replay" or (repeated and not self._plan.rerun)

    def untested(self, item: Item) -> Result:
        known = self.is_known(item)
        with self._store.writing() as db:
            result = self._result(db, item, status=Status(item.action), epsilon_spent=0.0, notes=[item.note])
            if not known:
                self._save(db, item, result, None)
            elif item.action == "stale":  # its alarm may have ended in between
                alarms.post(db, self._monitor, Notice.of(result))
        return result

    def replay(self, item: Item) -> Result:
        with self._store.reading() as db:
            drawn = draws.newest_drawn(db, self._monitor.name, item.subject.key)
            if drawn is None or item.index is None:
                raise Fault("A result that was to be replayed is no longer in the store.")
            changed, left = self._settings.changed_since(db, drawn.settings), self._left(db)
        notes = list(drawn.result.notes)
        if changed:
            notes.append(f"The settings have changed since this result was drawn: {', '.join(changed)}.")
        if drawn.rows != self._inputs.windowed.windows[item.index].rows:
            notes.append("The window's row count has changed since this result was drawn.")
        if len(notes) > len(drawn.result.notes):
            notes.append("`dpw run --rerun` pays for a new draw.")
        return drawn.result.model_copy(update={"replayed": True, "notes": notes, "budget_left": left})

    def finish(self, looked_for_new_data: bool) -> list[str]:
        """End the alarms that a whole run disproves, and repeat those that are due. Returns warnings."""
        stale = any(item.action == "stale" for item in self._plan.items)
        with self._store.writing() as db:
            alarms.end(db, self._monitor, [FAILED, *(["stale"] if looked_for_new_data and not stale else [])])
            if not self._warnings(db, alarming=True):
                alarms.end(db, self._monitor, [BUDGET], tell=False)
            alarms.repeat_due(db, self._monitor)
            return self._warnings(db, alarming=False) if self.charged else []

    def _left(self, db: Connection) -> float | None:
        balance = ledger.balance(db, self._monitor.dataset)
        return None if balance is None else float(balance[0] - balance[1])

    def _result(self, db: Connection, item: Item, **outcome: Any) -> Result:
        return Result(
            monitor=self._monitor.name,
            window=item.subject.label,
            reference=self._inputs.reference_words(item.index),
            method=self._monitor.test.method,
            alpha=self._monitor.test.alpha,
            dataset=self._monitor.dataset,
            budget_left=self._left(db),
            audited_at=datetime.now(UTC),
            **outcome,
        )

    def _save(self, db: Connection, item: Item, result: Result, draw: int | None) -> None:
        draws.save_result(db, result, item.subject, draw)
        self._said.pop(item.subject.key, None)
        self._said[item.subject.key] = result.notes
        newest = item.index is None or item.subject.key is None or item.index >= self._newest
        alarms.post(db, self._monitor, Notice.of(result), newest=newest, urgent=item.unfinished)

    def _warnings(self, db: Connection, alarming: bool) -> list[str]:
        """For each budget near its end. Only one that every run draws on is `alarming`."""
        warnings, epsilon = [], Fraction(self._monitor.test.epsilon)
        for name in datasets_of(self._monitor):
            cap, spent = ledger.balance(db, name) or ledger.unknown(name)
            left, draining = cap - spent, self._drains(name)
            state = f"{as_text(left)} of {as_text(cap)} is left"
            if draining and (left <= NEAR_END * cap or left < 2 * epsilon):
                runs = {0: "no more runs", 1: "one more run"}.get(
                    left // epsilon, f"{left // epsilon} more runs"
                )
                warnings.append(
                    f"The budget of {name} is near its end: {state}, enough for {runs}. "
                    "`dpw budget raise` sets a new cap."
                )
            elif left <= NEAR_END * cap and not alarming:
                warnings.append(
                    f"The budget of {name} is near its end for rows already tested: {state}. "
                    "Rows of new windows start with the whole of it."
                )
        return warnings

    def _drains(self, dataset: str) -> bool:
        """Whether every run charges some row or person of the dataset again."""
        data, reference = self._monitor.data, self._monitor.reference
        reused = not (reference.public or reference.release or reference.lag or reference.distribution)
        if dataset != self._monitor.dataset:
            return reused
        unbounded = data.window is None or (data.unit is not None and data.unit.max_windows is None)
        return unbounded or (reused and bool(self._inputs.fixed))

"""Store a run's results, each with its alerts. Each public method is one transaction."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime

from sqlalchemy import Connection

from dpw_tasks.analysis.finding import Finding
from dpw_tasks.engine import budgets
from dpw_tasks.engine.earlier import EarlierSummaries
from dpw_tasks.engine.following import Follower
from dpw_tasks.engine.late_labels import MEASURED_AGAIN, FirstAudit
from dpw_tasks.engine.notifying import Notifier
from dpw_tasks.engine.outcome import Outcome
from dpw_tasks.engine.planning import Item, Plan
from dpw_tasks.engine.pooling import Block
from dpw_tasks.outputs.alert import Notice, alarms
from dpw_tasks.privacy.grant import Grant
from dpw_tasks.results import Result, Status
from dpw_tasks.store import Store, draws, reserves


class Recorder:
    def __init__(self, store: Store, plan: Plan, earlier: EarlierSummaries | None) -> None:
        self._store, self._plan, inputs = store, plan, plan.inputs
        self._inputs, self._monitor, self._source = inputs, inputs.monitor, inputs.source
        self._follower, self._notifier = Follower(inputs, earlier), Notifier(store, plan)
        self._budget_left: float | None = None
        with store.reading() as db:
            self._said = draws.last_notes(db, self._monitor.name, self._source)
        tested = (i for i in reversed(inputs.series.regular) if inputs.keys[i].key in plan.claimed)
        self._newest = next(tested, 0)

    def finding(self, item: Item, draw: int, grant: Grant, outcome: Outcome, block: Block | None) -> Result:
        own, notes = outcome.own, list(block.notes if block else ())
        if self._monitor.test.cumulative and self._plan.rerun:
            notes.append("A rerun takes no part in cumulative evidence.")
        with self._recording() as db:
            if block:
                # After a drift the evidence starts again, so no pool is of windows chosen for their verdicts.
                reserves.give_up(db, block.void + (block.draws if own.status is Status.DRIFT else ()))
                if outcome.look is None and own.status in (Status.OK, Status.INSUFFICIENT):
                    reserves.keep(db, draw, grant, block.terms)
            result = self._result(item, outcome, float(self._monitor.test.epsilon), notes)
            result = self._save(db, item, result, outcome, draw)
            self._notifier.of_budget(db)
        return result

    def is_known(self, item: Item) -> bool:
        """Whether the store already says this, so that a run which finds nothing new adds nothing."""
        key = item.window.key
        if item.action == "stale" and key != next(reversed(self._said), None):
            return False
        if item.action in ("draw", "reserve", "replay") or key is None or self._plan.rerun:
            return item.action == "replay"
        if item.index is not None and self._counted(item):
            return False
        drift = item.action == "insufficient" and item.volume is not None
        return self._said.get(key) == (Status.DRIFT if drift else item.action, item.note)

    def untested(self, items: Sequence[Item]) -> list[Result]:
        with self._recording() as db:
            return [self._untested(db, item) for item in items]

    def _untested(self, db: Connection, item: Item) -> Result:
        outcome = Outcome(Finding(Status(item.action)))
        result = self._result(item, outcome, self._counted(item), [])
        if not self.is_known(item):
            return self._save(db, item, result, outcome, None)
        if item.action == "stale":  # its alarm may have ended in between
            alarms.post(db, self._monitor, Notice.of(result))
        return result

    def _counted(self, item: Item) -> float:
        """What this run spent to learn that there is nothing to test."""
        inputs = self._inputs
        if item.index is None:
            fresh = bool(inputs.table.fresh) and len(self._plan.items) == 1
        else:
            fresh = inputs.is_fresh(inputs.windowed, item.index)
        return inputs.pricing.count_epsilon(inputs.design.rows_per_person) if fresh else 0.0

    @contextmanager
    def _recording(self) -> Iterator[Connection]:
        """For `_result` and `_save`. What they need of the store is read once, for any number of results."""
        with self._store.writing() as db:
            self._budget_left = budgets.epsilon_left(db, self._monitor.dataset)
            yield db

    def _result(self, item: Item, outcome: Outcome, spent: float, notes: list[str]) -> Result:
        fields = outcome.fields(item.volume, self._inputs.design.volume_alpha)
        # A small window's own note would read as the reason for its block's verdict.
        why = [item.note] if item.note and not fields.get("since") else []
        why += [item.changed] if item.changed else []
        why += [MEASURED_AGAIN] if item.first_draw and item.action == "draw" else []
        fields["notes"] = [*why, *fields["notes"], *notes, *self._inputs.caveats(item.index)]
        return Result(
            monitor=self._monitor.name,
            window=item.window.label,
            reference=self._inputs.reference.words(item.index),
            method=self._monitor.test.method,
            alpha=self._monitor.test.alpha,
            dataset=self._monitor.dataset,
            epsilon_spent=spent,
            budget_left=self._budget_left,
            refused_by=item.refused_by,
            unfinished=item.action == "refused" and not item.refused_by,
            audited_at=datetime.now(UTC),
            **fields,
        )

    def _is_newest(self, item: Item) -> bool:
        if item.precedes is not None:
            return item.precedes > self._newest
        if item.index is None or item.window.key is None:
            return True
        return item.index >= self._newest and (
            item.index not in self._inputs.series.strays or bool(item.volume)
        )

    def _save(self, db: Connection, item: Item, result: Result, outcome: Outcome, draw: int | None) -> Result:
        """Returns the result as it is stored, with what it means for the drift that stands."""
        first = FirstAudit.read(db, item.first_draw) if item.first_draw and draw else None
        newest = bool(first) or self._is_newest(item)  # no later window has been measured by its labels
        drift = self._follower.follow(db, item, result, outcome, draw, newest, first)
        result = first.with_result(drift.result) if first else drift.result
        draws.save_result(db, result, item.window, draw, self._source)
        lapsed = bool(item.changed) and not draw and self._said.get(item.window.key) is None
        self._said.pop(item.window.key, None)
        self._said[item.window.key] = None if draw else (result.status, item.note)
        self._notifier.of_result(db, item, drift, newest=newest, lapsed=lapsed, pooled=bool(outcome.look))
        return result

"""Which alarms a run raises and ends. They are queued in the store, and `alerting` delivers them."""

from sqlalchemy import Connection

from dpw_tasks.engine import budgets
from dpw_tasks.engine.following import Development
from dpw_tasks.engine.planning import Item, Plan
from dpw_tasks.outputs.alert import Notice, alarms
from dpw_tasks.outputs.alert.notice import BUDGET, FAILED
from dpw_tasks.store import Store


class Notifier:
    def __init__(self, store: Store, plan: Plan) -> None:
        self._store, self._plan, self._monitor = store, plan, plan.inputs.monitor

    def of_result(
        self, db: Connection, item: Item, drift: Development, *, newest: bool, lapsed: bool, pooled: bool
    ) -> None:
        """A result that takes the place of a `lapsed` verdict is news, whatever alarm stands."""
        disproved = (*alarms.NOT_TESTED, "invalid") if item.action == "draw" else ("invalid",) * pooled
        disproved = () if item.first_draw else disproved  # an earlier window says nothing of the latest
        # A run that skips windows is about to fail again.
        standing_still = {drift.result.status.value, *([FAILED] if self._plan.unreadable else [])}
        ends = [status for status in disproved if status not in standing_still] + ["drift"] * drift.ended
        notice = Notice.of(drift.result).model_copy(update={"first_window": drift.first_window})
        urgent = item.unfinished or lapsed or drift.news
        alarms.post(db, self._monitor, notice, newest=newest, urgent=urgent, ends=ends)
        for other in drift.notices:
            alarms.post(db, self._monitor, other, newest=newest)
        if drift.accepted and newest:
            alarms.end(db, self._monitor, ["drift"], tell=False)

    def of_budget(self, db: Connection) -> None:
        for warning in self._budget_warnings(db, alarming=True):
            alarms.post(db, self._monitor, Notice(status=BUDGET, details=(warning,)))

    def finish(self, looked_for_new_data: bool, charged: bool) -> list[str]:
        """End the alarms that a whole run disproves, and repeat those that are due. Returns warnings."""
        stale = any(item.action == "stale" for item in self._plan.items)
        with self._store.writing() as db:
            over = {FAILED: not self._plan.unreadable, "stale": looked_for_new_data and not stale}
            alarms.end(db, self._monitor, [status for status, ended in over.items() if ended])
            if not self._budget_warnings(db, alarming=True):
                alarms.end(db, self._monitor, [BUDGET], tell=False)
            elif self._plan.inputs.table.fresh:  # counts alone can drain a budget
                self.of_budget(db)
            alarms.repeat_due(db, self._monitor)
            return self._budget_warnings(db, alarming=False) if charged else []

    def _budget_warnings(self, db: Connection, alarming: bool) -> list[str]:
        losing_rows = bool(self._plan.accounts[self._monitor.dataset].loss)
        return budgets.warnings(self._store, db, self._plan.inputs.pricing, losing_rows, alarming)

"""What a run stores before its first charge: that it ran, on which source, and what has changed there."""

from sqlalchemy import Connection

from dpw_tasks.engine import budgets
from dpw_tasks.engine.inputs import Inputs
from dpw_tasks.engine.new_columns import tell_of_new_columns
from dpw_tasks.engine.planning import Plan
from dpw_tasks.outputs.alert import alarms
from dpw_tasks.store import Store, draws, monitors, reserves, sources, window_files


def open_run(store: Store, plan: Plan, config: str | None) -> list[str]:
    """One transaction. Returns what to announce."""
    inputs, monitor = plan.inputs, plan.inputs.monitor
    with store.writing() as db:
        monitors.note_run(db, monitor, inputs.settings, config=config)
        alarms.note_targets(db, monitor)
        _note_source(db, inputs)
        _supersede(db, plan)
        news = budgets.open_budgets(db, monitor)
        store.ledger.observe(db, monitor.dataset, inputs.extents.facts, monitor=monitor.name)
        return [*news, *tell_of_new_columns(db, inputs)]


def _note_source(db: Connection, inputs: Inputs) -> None:
    sources.register(db, inputs.table.location)
    if sources.last_read(db, inputs.monitor.name) not in ("", inputs.source):
        # The other source's drift may not hide this one's, and a quiet window here is no recovery there.
        alarms.end(db, inputs.monitor, ["drift"], tell=False)
    sources.set_last_read(db, inputs.monitor.name, inputs.source)


def _supersede(db: Connection, plan: Plan) -> None:
    """Mark the verdicts whose windows have changed. A frame replaces only those that it is tested for."""
    inputs, planned = plan.inputs, {item.index for item in plan.items}
    for index, reason in plan.changes.reasons.items():
        claim = plan.claimed[inputs.keys[index].key or ""]
        if not claim.superseded and (index in planned or not inputs.monitor.data.frame):
            draws.supersede(db, claim.draw, reason)
            reserves.give_up(db, [claim.draw])
    if plan.changes.seen:
        window_files.save(db, inputs.monitor.name, inputs.source, plan.changes.seen)

"""Read stored results back, each with notes on what has changed since it was drawn. Nothing is written."""

from collections.abc import Callable, Sequence
from functools import cache, partial

from dpw_tasks.engine import budgets
from dpw_tasks.engine.changes import is_untouched
from dpw_tasks.engine.inputs import Inputs
from dpw_tasks.engine.planning import Item, Plan
from dpw_tasks.results import Result, Status
from dpw_tasks.store import Store, draws
from dpw_tasks.store.draws import Claim, Drawn


def replays(store: Store, plan: Plan, items: Sequence[Item]) -> list[Result]:
    inputs, results = plan.inputs, []
    with store.reading() as db:
        changed_since = cache(partial(inputs.settings.changed_since, db))
        now = {"replayed": True, "budget_left": budgets.epsilon_left(db, inputs.monitor.dataset)}
        for item in items:
            claim = plan.claimed[item.window.key or ""]
            drawn = draws.drawn(db, claim.draw)
            notes = [*drawn.result.notes, *_news(inputs, item.index or 0, claim, drawn, changed_since)]
            results.append(drawn.result.model_copy(update={**now, "notes": notes}))
    return results


def _news(
    inputs: Inputs, index: int, claim: Claim, drawn: Drawn, changed_since: Callable[[str], list[str]]
) -> list[str]:
    result, notes = drawn.result, []
    accepted = [each for each in inputs.acceptances if each.at > result.audited_at]
    if accepted and result.status is Status.DRIFT:
        notes.append(accepted[-1].remark)
    settings = [
        key for key in changed_since(drawn.settings) if not (accepted and key.startswith("reference."))
    ]
    if settings:
        notes.append(f"The settings have changed since this audit: {', '.join(settings)}.")
    # Two noised counts of one window differ, whether or not its rows do.
    if (
        resized := not inputs.monitor.data.hide_membership
        and drawn.rows != inputs.windowed.windows[index].rows
    ):
        notes.append("The window's row count has changed since this audit.")
    if not is_untouched(inputs, index, claim):
        notes.append(
            f"This result is from {result.audited_at:%Y-%m-%d %H:%M} UTC, of the rows as they were then."
        )
    if settings or resized:
        notes.append("`dpw run --rerun` audits the window again, for a second charge.")
    return notes

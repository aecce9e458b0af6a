"""What an audit would do and cost, and whether it can run at all. Nothing here spends."""

from contextlib import suppress

from dpw_tasks.config import Monitor
from dpw_tasks.engine import budgets
from dpw_tasks.engine.hooks import SILENT, Config, Hooks, StoreOrUrl, loaded, opened
from dpw_tasks.engine.inputs import design_of, open_inputs, open_monitored, with_reference
from dpw_tasks.engine.planning import AuditRequest, make_plan
from dpw_tasks.errors import InputError
from dpw_tasks.outputs.alert import target_problems
from dpw_tasks.results import Released
from dpw_tasks.store import Store, StoreError, ledger
from dpw_tasks.store.address import exists
from dpw_tasks.store.views import Exact

_UNCOUNTED = (
    "Membership is hidden, so each window that has not been counted is taken to be large enough. One that "
    "proves too small costs only its count."
)


class DatasetCost(Released):
    dataset: str
    cap: Exact
    spent: Exact
    spent_after: Exact


class Cost(Released):
    """Windows are listed by label. Data with no window has none."""

    monitor: str
    to_audit: list[str | None]
    audited: list[str | None]
    insufficient: list[str | None]
    refused: list[str | None]
    datasets: list[DatasetCost]
    notes: list[str]


def cost(
    config: Config,
    store: StoreOrUrl,
    *,
    window: str | None = None,
    rerun: bool = False,
    every_window: bool = True,
    hooks: Hooks = SILENT,
    accounts: dict[str, ledger.Account] | None = None,
) -> Cost:
    """Pass one `accounts`, at first empty, for several monitors, and each is costed after those before it."""
    monitor = loaded(config)
    with opened(store, hooks) as ready:
        plan = make_plan(monitor, ready, AuditRequest(every_window, window, rerun), hooks, accounts)
    if accounts is not None:
        accounts.update(plan.accounts)

    def labels(*actions: str) -> list[str | None]:
        return [item.window.label for item in plan.items if item.action in actions]

    # A window that is refused for the budget says by how much; the first is enough.
    reasons = {item.action: item.note for item in reversed(plan.items) if item.note}
    release = ["The reference would first be released, and that is counted here."] if plan.release else []
    volumes = [f"{item.window.label}: {item.volume.summary}" for item in plan.items if item.volume]
    return Cost(
        monitor=monitor.name,
        to_audit=labels("draw", "reserve"),
        audited=labels("replay"),
        insufficient=labels("insufficient"),
        refused=labels("refused"),
        datasets=[
            DatasetCost(dataset=name, cap=after.cap, spent=plan.spent[name], spent_after=after.spent)
            for name, after in plan.accounts.items()
        ],
        notes=[
            *plan.notes,
            *release,
            *[_UNCOUNTED] * bool(plan.counts.own),
            *reasons.values(),
            *volumes[-3:],
            *([plan.skipped] if plan.unreadable else []),
        ],
    )


def _require_promise_if_known(monitor: Monitor, store: StoreOrUrl) -> None:
    """A config can be checked with no store at hand, but must not show what one has promised to hide."""
    with suppress(StoreError):
        if isinstance(store, Store) or exists(store):
            with opened(store, SILENT) as ready, ready.reading() as db:
                budgets.require_promise(db, monitor)


def check(config: Config, store: StoreOrUrl = None, *, hooks: Hooks = SILENT) -> list[str]:
    """Raise InputError unless the monitor can run; return what its owner should know.

    The store is needed only if the reference is not there: it may have been released, or replaced.
    """
    monitor = loaded(config)
    _require_promise_if_known(monitor, store)
    design, table = design_of(monitor), open_monitored(monitor, hooks)
    try:
        inputs = with_reference(monitor, design, table)
    except InputError as absent:
        try:
            with opened(store, SILENT) as ready:
                inputs = open_inputs(monitor, ready, hooks)
        except InputError:
            raise absent from None
    windows, needed = inputs.auditable(), inputs.design.minimum_rows
    notes = list(inputs.notes)
    for index in windows[-1:]:
        inputs.require_readable(index)
    notes += list(dict.fromkeys(inputs.windowed.unreadable.values()))[:3]
    if not windows:
        notes.append("There is no complete window to audit yet.")
    elif monitor.data.hide_membership:
        notes.append(
            f"Membership is hidden, so nothing here shows which of the {len(windows):,} windows to audit "
            "have rows. `dpw inspect --not-private` does."
        )
    elif small := sum(inputs.windowed.windows[index].rows < needed for index in windows):
        notes.append(f"Windows with fewer than the {needed:,} rows needed: {small} of {len(windows)}.")
    return [*notes, *(f"alerts.{target}: {problem}" for target, problem in target_problems(monitor).items())]

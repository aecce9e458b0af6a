"""What people decide, on the record: that a window is the new reference, or that a table has moved."""

from datetime import datetime, timedelta
from decimal import Decimal

from pydantic import ValidationError
from sqlalchemy import Connection

from dpw_tasks.config import Monitor
from dpw_tasks.config.reference import Reference
from dpw_tasks.engine import budgets
from dpw_tasks.engine.alerting import run_lock
from dpw_tasks.engine.earlier import EarlierSummaries
from dpw_tasks.engine.hooks import SILENT, Config, Hooks, StoreOrUrl, loaded, opened
from dpw_tasks.engine.inputs import design_of, open_inputs, open_monitored, open_with_counts, with_reference
from dpw_tasks.errors import InputError
from dpw_tasks.outputs.alert import alarms
from dpw_tasks.results import Status
from dpw_tasks.store import datasets, draws, drifts, monitors, reserves, sources, summaries
from dpw_tasks.store.settings import Settings


def accept_window(
    config: Config,
    store: StoreOrUrl,
    window: str,
    reason: str,
    *,
    public: bool = False,
    release: Decimal | str | None = None,
    hooks: Hooks = SILENT,
) -> Monitor:
    """Returns the monitor as it will now run. This spends nothing.

    The window is private unless `public` says otherwise, whatever the old reference was.
    """
    monitor = loaded(config)
    datasets.required_reason(reason)
    if monitor.data.window is None:
        raise InputError("This monitor has no data.window to accept. Edit its reference instead.")
    if monitor.reference.lag:
        raise InputError("A rolling reference (lag) moves on by itself, so there is nothing to accept.")
    if monitor.reference.history:
        if public or release is not None:
            raise InputError(
                "Under reference.history no rows are read again, so leave out --public and --release."
            )
        return _accept_as_usual(monitor, store, window, reason, hooks)
    if public and release is not None:
        raise InputError("Give --public or --release, not both: a public window needs no release.")
    if public and monitor.data.hide_membership:
        raise InputError(
            "With hide_membership, dpw cannot check later that a window still has the rows that were "
            "declared public. Use --release, or name the window as a public reference in the config."
        )
    try:
        reference = Reference.model_validate(
            {"window": window, "public": public, "release": None if release is None else {"epsilon": release}}
        )
    except ValidationError as error:
        raise InputError(f"--release: {error.errors()[0]['msg']}") from None
    tried = monitors.with_reference(monitor, reference)
    with opened(store, hooks) as ready:
        table = open_with_counts(tried, ready, hooks)
        results = ready.timeline(monitor.name) if monitor.model else []
    inputs = with_reference(table.settled, design_of(table.settled), table)
    index = inputs.windowed.index(window)
    chosen, rows = inputs.windowed.windows[index], inputs.windowed.sample_rows([index])
    if rows is not None and rows < inputs.design.minimum_rows:
        raise InputError(
            f"The window {window} has fewer than the {inputs.design.minimum_rows:,} rows needed."
        )
    if any(each.window == chosen.label and each.model and each.model.estimated for each in results):
        raise InputError(
            f"The labels of {chosen.label} were still awaited when it was last audited, and the model's "
            "reference needs them. Accept a window that has been measured, or first audit this one again "
            "with `dpw run --rerun`."
        )
    accepted = monitors.with_reference(monitor, reference.model_copy(update={"window": chosen.label}))
    waiting = f"Waiting for a run of {monitor.name} to end."
    with (
        opened(store, hooks) as ready,
        ready.locked(run_lock(monitor), lambda: hooks.announce(waiting)),
        ready.writing() as db,
    ):
        news = budgets.open_budgets(db, accepted)
        monitors.accept(db, monitor, accepted, reason, inputs.extents.sources, chosen.rows)
        acceptance, *earlier = monitors.acceptances_of(db, monitor)
        source = sources.register(db, inputs.table.location)
        _start_afresh(db, monitor, source, acceptance.remark, earlier[0].at if earlier else None)
    for line in news:
        hooks.announce(line)
    return accepted


def _accept_as_usual(monitor: Monitor, store: StoreOrUrl, label: str, reason: str, hooks: Hooks) -> Monitor:
    """The columns that drifted start a new level at this window. What is known of their variation is kept."""
    waiting = f"Waiting for a run of {monitor.name} to end."
    with opened(store, hooks) as ready, ready.locked(run_lock(monitor), lambda: hooks.announce(waiting)):
        inputs = open_inputs(monitor, ready, hooks)
        earlier, chosen = EarlierSummaries(ready, inputs), inputs.series.named(label)
        first = earlier.moments.get(chosen.label) if chosen else None
        if chosen is None or first is None or first.place not in earlier.stored:
            raise InputError(
                f"The window {label} has not been tested, so there is no summary of it to accept."
            )
        since, latest = (
            [each for at, each in earlier.stored.items() if at >= first.place],
            earlier.stored[max(earlier.stored)],
        )
        with ready.writing() as db:
            results = [draws.drawn(db, each.draw).result for each in since]
            if not any(result.status is Status.DRIFT for result in results):
                raise InputError(
                    f"No window since {chosen.label} has drifted, so there is nothing to accept."
                )
            changed = {name for result in results for name in result.drifted_columns}
            changed |= {
                name for name, column in monitor.columns.items() if changed.intersection(column.related)
            }
            names = changed or (monitor.columns if any(each.marks.alarmed for each in since) else ())
            accepted = latest.marks.accepted | dict.fromkeys(names, str(chosen.label))
            trends = {name: size for name, size in latest.marks.trends.items() if name not in accepted}
            summaries.set_marks(
                db, latest.draw, latest.marks.model_copy(update={"accepted": accepted, "trends": trends})
            )
            facts = {
                "monitor": monitor.name,
                "window_label": chosen.label,
                "settings": inputs.settings.save(db),
            }
            datasets.add_entry(db, monitor.dataset, "accept", reason=reason, **facts)
            remark = (
                f"This change was accepted as usual on {inputs.now:%Y-%m-%d}, from window {chosen.label} on."
            )
            standing = drifts.standing(db, monitor.name, inputs.source)
            began = min(
                [*(result.audited_at for result in results), *([standing.raised_at] if standing else [])]
            )
            _start_afresh(db, monitor, inputs.source, remark, began - timedelta(microseconds=1))
    return monitor


def _start_afresh(db: Connection, monitor: Monitor, source: str, remark: str, since: datetime | None) -> None:
    """The drift so far is accepted, and no evidence against the old reference is carried over."""
    for result in draws.drifted(db, monitor.name, source, since):
        draws.add_remark(db, result, remark)
    reserves.give_up(db, [reserve.draw for reserve in reserves.unused(db, monitor.name)])
    drifts.save(db, monitor.name, source, None)
    alarms.acknowledge_drift(db, monitor)


def link_source(config: Config, store: StoreOrUrl, reason: str, *, hooks: Hooks = SILENT) -> str:
    """Declare that the monitor's table is one that its dataset was charged for, moved or converted.

    Returns where that one was. This spends nothing, and gives nothing back.
    """
    monitor = loaded(config)
    datasets.required_reason(reason)
    facts = {"monitor": monitor.name, "settings": Settings(monitor).digest}
    with opened(store, hooks) as ready:
        accounts = budgets.copy_accounts(ready, monitor)  # it refuses a monitor that may not open the table
        table = open_monitored(monitor, hooks)
        extents = table.extents
        with ready.writing() as db:
            Settings(monitor).save(db)
            places, already_linked = [], False
            for dataset, account in accounts.items():
                own = account.spending.axis_of(extents.sources, extents.facts)
                if own in datasets.linked_axes(db, dataset):
                    already_linked = True  # a second link could only lead to some other table
                elif found := budgets.earlier_source(db, monitor, dataset, own):
                    datasets.link(db, dataset, extents.sources, found[0], reason, **facts)
                    places.append(found[1])
            if sources.is_linked(db, table.location):
                already_linked = True
            elif former := _former_source(db, monitor, sources.key_of(db, table.location), places):
                sources.link(db, table.location, former[0])
                if not places:  # a person's charges name no source, so the ledger had nothing to link
                    datasets.add_entry(db, monitor.dataset, "link", reason=reason, **facts)
                places.append(former[1])
            if already_linked and not places:
                raise InputError(
                    f"This source is already linked in the budget of {monitor.dataset}. Nothing was changed."
                )
            if not places:
                raise InputError(
                    f"The budget of {monitor.dataset} has no charges to another source with this window "
                    "column, kind of window, time zone and unit, so there is nothing to link this one to."
                )
            _renew_acceptance(db, monitor, extents.sources)
    return places[0]


def _former_source(db: Connection, monitor: Monitor, own: str, places: list[str]) -> tuple[str, str] | None:
    """The source whose results carry over, and its place in words. `places` are those the ledger linked."""
    windowing = budgets.windowing(Settings(monitor).body)
    for source, settings in sources.charged(db, monitor.dataset, monitor.name):
        place = settings["data"].get("path", "a query")
        if source != own and budgets.windowing(settings) == windowing and place in (places or [place]):
            return source, place
    return None


def _renew_acceptance(db: Connection, monitor: Monitor, forms: tuple[str, ...]) -> None:
    for last in monitors.acceptances_of(db, monitor)[:1]:
        if last.dataset == monitor.dataset and not last.holds_for(monitor, forms):
            accepted = monitors.with_reference(monitor, last.reference)
            monitors.accept(db, monitor, accepted, last.reason, forms, last.rows)

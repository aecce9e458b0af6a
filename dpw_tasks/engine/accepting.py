"""Make a window the new reference, on the record."""

from decimal import Decimal

from pydantic import ValidationError

from dpw_tasks.alert import alarms
from dpw_tasks.config import Monitor
from dpw_tasks.config.reference import Reference
from dpw_tasks.engine.hooks import SILENT, Config, Hooks, StoreOrUrl, loaded, opened
from dpw_tasks.engine.inputs import open_inputs
from dpw_tasks.engine.recording import open_budgets
from dpw_tasks.errors import InputError
from dpw_tasks.store import ledger, monitors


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
    from dpw_tasks.exact.scores.design import Design

    monitor = loaded(config)
    ledger.required_reason(reason)
    if monitor.data.window is None:
        raise InputError("This monitor has no data.window to accept. Edit its reference instead.")
    if monitor.reference.lag:
        raise InputError("A rolling reference (lag) moves on by itself, so there is nothing to accept.")
    if public and release is not None:
        raise InputError("Give --public or --release, not both: a public window needs no release.")
    try:
        reference = Reference.model_validate(
            {"window": window, "public": public, "release": None if release is None else {"epsilon": release}}
        )
    except ValidationError as error:
        raise InputError(f"--release: {error.errors()[0]['msg']}") from None
    tried = monitors.with_reference(monitor, reference)
    inputs = open_inputs(tried, Design.of(tried), hooks)
    chosen = inputs.windowed.windows[inputs.windowed.index(window)]
    if chosen.rows < inputs.design.minimum_rows:
        raise InputError(
            f"The window {window} has fewer than the {inputs.design.minimum_rows:,} rows needed."
        )
    accepted = monitors.with_reference(monitor, reference.model_copy(update={"window": chosen.label}))
    with opened(store, hooks) as ready, ready.writing() as db:
        news = open_budgets(db, accepted)
        monitors.accept(db, monitor, accepted, reason)
        alarms.acknowledge_drift(db, monitor)
    for line in news:
        hooks.announce(line)
    return accepted

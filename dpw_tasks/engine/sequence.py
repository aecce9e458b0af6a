"""The one sequence that every audit follows.

Rows are counted and scored before they are charged for, so that unreadable data spends nothing. The charge is
committed before noise is drawn. The result and its alerts are committed together, before anyone is shown
either. With `hide_membership`, windows' noised sizes are charged for and drawn first, and the plan is then
made again.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from itertools import groupby, islice
from typing import TYPE_CHECKING, TypeVar

from dpw_tasks.analysis.finding import Finding
from dpw_tasks.config import Monitor
from dpw_tasks.engine.alerting import AlertsWait, deliver, report_failure, run_lock
from dpw_tasks.engine.charging import Charger
from dpw_tasks.engine.counts import Count
from dpw_tasks.engine.earlier import EarlierSummaries
from dpw_tasks.engine.gating import GateRequest
from dpw_tasks.engine.hooks import SILENT, Config, Hooks, StoreOrUrl, file_of, loaded, opened
from dpw_tasks.engine.late_labels import awaited_until
from dpw_tasks.engine.notifying import Notifier
from dpw_tasks.engine.opening import open_run
from dpw_tasks.engine.outcome import Outcome, PooledLook
from dpw_tasks.engine.planning import AuditRequest, Item, Plan, WrongWindow, make_plan
from dpw_tasks.engine.pooling import Block
from dpw_tasks.engine.pools import Pools
from dpw_tasks.engine.recording import Recorder
from dpw_tasks.engine.replays import replays
from dpw_tasks.engine.samples import Samples
from dpw_tasks.engine.signals import stop_deferred
from dpw_tasks.errors import Fault, InputError, sealed
from dpw_tasks.noised_rows import COUNT_SHARE
from dpw_tasks.privacy.grant import Grant
from dpw_tasks.results import Result, Status
from dpw_tasks.store import Store, StoreError
from dpw_tasks.store.ledger import OverBudget
from dpw_tasks.summary import Summary
from dpw_tasks.wording import findings

if TYPE_CHECKING:
    from dpw_tasks.engine.samples import Sides

T = TypeVar("T")
R = TypeVar("R")

_AT_ONCE = 200  # results that cost nothing, in one transaction


def audit_window(
    config: Config,
    store: StoreOrUrl,
    *,
    window: str | None = None,
    rerun: bool = False,
    hooks: Hooks = SILENT,
) -> Result:
    """Audit one window, by default the latest complete one."""
    *others, result = audit_latest(config, store, window=window, rerun=rerun, hooks=hooks)
    for other in others:
        hooks.announce(_in_words(other))
    return result


def audit_latest(
    config: Config,
    store: StoreOrUrl,
    *,
    window: str | None = None,
    rerun: bool = False,
    hooks: Hooks = SILENT,
) -> list[Result]:
    """As `audit_window`, with its result last. The results of changed windows may come before it."""
    return list(_audit(config, store, AuditRequest(False, window, rerun), True, hooks))


def audit_load(
    config: Config,
    store: StoreOrUrl,
    stopping: frozenset[str],
    *,
    window: str | None = None,
    hooks: Hooks = SILENT,
) -> list[Result]:
    """Results that cover every row of a frame or table, or of the table's `window`. That window's comes last.

    If one of the `stopping` statuses is certain before any test, only such results are given, at no cost.
    """
    return list(_audit(config, store, GateRequest(True, window, stopping=stopping), True, hooks))


def backfill(
    config: Config, store: StoreOrUrl, *, replay: bool = True, hooks: Hooks = SILENT
) -> Iterator[Result]:
    """Audit every complete window not yet audited. With `replay`, also yield what was found before.

    Alerts are sent, as one message, when the iterator is exhausted.
    """
    return _audit(config, store, AuditRequest(True), replay, hooks)


def _audit(
    config: Config, given: StoreOrUrl, request: AuditRequest, replay: bool, hooks: Hooks
) -> Iterator[Result]:
    monitor = loaded(config)
    waiting = f"Waiting for another run of {monitor.name} to end."
    audit = None
    with ExitStack() as stack:
        try:
            given = store = stack.enter_context(opened(given, hooks))
            # Runs of one monitor take turns, so the loser of a race finds the winner's result and replays it.
            with store.locked(run_lock(monitor), lambda: hooks.announce(waiting)):
                audit = _Audit(store, make_plan(monitor, store, request, hooks), hooks)
                stack.callback(audit.close)
                yield from audit.results(monitor, request, replay, file_of(config, hooks))
        except WrongWindow:
            raise
        except Exception as error:
            report_failure(monitor, given, error, hooks=hooks)
            if audit and isinstance(error, InputError) and audit.has_paid_despite(error):
                raise _after_charge(error) from None
            raise

        def alert() -> None:
            if deliver(monitor, store, hooks):
                raise AlertsWait("An alert was not delivered. It waits in the store.")

        if monitor.alerts:
            with suppress(AlertsWait):
                hooks.run("alert", None, alert)


def _after_charge(error: InputError) -> Fault:
    """The exit code of an `InputError` would promise that nothing was spent."""
    return Fault(f"{error} What this run was charged stays spent.")


def _in_words(result: Result) -> str:
    return " ".join([f"{result.window} is {result.status}.", *findings(result), *result.notes])


def _refused(item: Item, refusal: OverBudget) -> Item:
    return replace(item, action="refused", note=str(refusal), refused_by=refusal.dataset, charges=())


class _Audit:
    def __init__(self, store: Store, plan: Plan, hooks: Hooks) -> None:
        self._store, self._hooks, self._paid_for_sizes = store, hooks, False
        self._follow(plan)

    def _follow(self, plan: Plan) -> None:
        self._plan, self._inputs = plan, plan.inputs
        self._earlier = (
            EarlierSummaries(self._store, plan.inputs) if plan.inputs.monitor.reference.history else None
        )
        self._charger, self._pools = Charger(self._store, plan), Pools(self._store, plan)
        self._recorder, self._samples = Recorder(self._store, plan, self._earlier), Samples(plan, self._hooks)

    def has_paid_despite(self, error: InputError) -> bool:
        return self._paid_for_sizes or (self._charger.charged and isinstance(error, StoreError))

    def results(
        self, configured: Monitor, request: AuditRequest, replay: bool, config: str | None
    ) -> Iterator[Result]:
        for note in (*open_run(self._store, self._plan, config), *self._plan.notes):
            self._hooks.announce(note)
        refusal = self._learn_sizes(configured, request)
        items = self._plan.items
        asked = (items if replay else []) if request.every_window else items[-1:]
        shown = {item.window for item in asked}
        wanted = [
            i for i in items if i.window in shown or i.action == "stale" or not self._recorder.is_known(i)
        ]
        self._hooks.planned(len(wanted))
        if self._plan.release and not refusal:
            refusal = self._release(self._plan.release)
        if refusal:
            wanted = [_refused(item, refusal) if item.charges else item for item in wanted]
        found: Iterable[tuple[Item, Result]] = zip(wanted, self._results_of(wanted), strict=True)
        if self._plan.shown_last is not None:
            found = sorted(found, key=lambda pair: pair[0].index == self._plan.shown_last)
        for item, result in found:
            news = (item.changed or item.first_draw) and request.window is None
            if request.every_window or item.window in shown or news:
                yield result
            else:
                self._hooks.announce(_in_words(result))
        notifier = Notifier(self._store, self._plan)
        for warning in notifier.finish(request.window is None, self._charger.charged):
            self._hooks.announce(warning)
        if self._plan.unreadable:
            raise InputError(f"{self._plan.skipped} The others were audited as usual.")

    def _learn_sizes(self, configured: Monitor, request: AuditRequest) -> OverBudget | None:
        """Each round counts windows that this run has not, so the rounds end."""
        while self._plan.counts:
            table = self._inputs.table
            for count in self._plan.counts.next():
                outcome = self._release_count(count)
                if isinstance(outcome, OverBudget):
                    return outcome
                table, self._paid_for_sizes = table.with_fresh(outcome), True
            self._follow(make_plan(configured, self._store, request, self._hooks, table=table))
        return None

    def _release_count(self, count: Count) -> dict[str, tuple[int, float]] | OverBudget:
        from dpw_tasks.measure.row_counts import release_row_counts

        def release(draw: int, grant: Grant) -> dict[str, tuple[int, float]]:
            noised = self._draw(count.label, grant, release_row_counts, count.table, count.indexes)
            return self._hooks.run(
                "record", count.label, lambda: self._charger.save_counts(draw, count, noised)
            )

        return self._paid_for(count.label, lambda: self._charger.charge_count(count), release)

    def _results_of(self, items: list[Item]) -> Iterator[Result]:
        for (replayed, charged), alike in groupby(items, lambda i: (i.action == "replay", bool(i.charges))):
            if charged:
                yield from map(self._test, alike)
            while batch := list(islice(alike, _AT_ONCE)):
                yield from replays(self._store, self._plan, batch) if replayed else self._untested(batch)

    def _untested(self, items: list[Item]) -> list[Result]:
        return self._hooks.run("record", items[-1].window.label, lambda: self._recorder.untested(items))

    def _test(self, item: Item) -> Result:
        from dpw_tasks.measure.assess import assess, assess_labels

        design, windowed, recorder = self._inputs.design, self._inputs.windowed, self._recorder
        window, block = item.window.label, None if item.first_draw else self._pools.block(item)
        samples, scored = self._samples.next_window(item) if item.action == "draw" else (None, None)
        if samples and self._earlier:
            samples = samples[0], self._earlier.baselines(item.index or 0, samples[0].rows)
        sized = block and block.due and not windowed.hides_membership
        pooled = self._samples.pool(item, windowed, block.indexes) if block and sized else None

        def test(draw: int, grant: Grant) -> Result:
            own, look = Finding(status=Status.INSUFFICIENT), None
            if samples:
                whole = partial(
                    assess, scored=scored, labels_due=awaited_until(self._inputs, item.index or 0)
                )
                own = self._draw(window, grant, assess_labels if item.first_draw else whole, design, *samples)
            if block and block.due and own.status in (Status.OK, Status.INSUFFICIENT):
                spend = partial(self._pools.spend, block, draw, grant)
                if shared := self._hooks.run("charge", window, spend):
                    with shared:
                        sides = pooled or self._recount_pool(item, block, shared)
                        look = self._look(item, block, sides, shared)
            return self._hooks.run(
                "record", window, lambda: recorder.finding(item, draw, grant, Outcome(own, look), block)
            )

        rows = windowed.sample_rows([item.index or 0]) or 0
        outcome = self._paid_for(window, lambda: self._charger.charge(item, rows), test)
        return self._untested([_refused(item, outcome)])[0] if isinstance(outcome, OverBudget) else outcome

    def _look(self, item: Item, block: Block, pooled: "Sides | None", grant: Grant) -> PooledLook:
        from dpw_tasks.measure.assess import assess_pool

        found, release = Finding(status=Status.INSUFFICIENT), partial(assess_pool, gate=block.ungated)
        if pooled:
            found = self._draw(item.window.label, grant, release, self._inputs.design, *pooled)
        return PooledLook(found, self._inputs.keys[block.indexes[0]].label, len(block.indexes))

    def _recount_pool(self, item: Item, block: Block, grant: Grant) -> "Sides | None":
        """Its windows may have lost rows since their own counts, and padding would look like drift."""
        from dpw_tasks.measure.row_counts import release_row_counts

        windowed, indexes, part = self._inputs.windowed, block.indexes, grant.share(COUNT_SHARE)
        release = partial(release_row_counts, together=True)
        (total,) = self._draw(item.window.label, part, release, windowed, indexes)
        # Only the sum of a sample's counts is read, so the first window can carry it.
        counts = dict.fromkeys(indexes, (0, 0.0)) | {indexes[0]: total}
        resized = windowed.with_counts(counts, windowed.padding_chance)
        enough = (resized.sample_rows(indexes) or 0) >= self._inputs.design.minimum_rows
        return self._samples.pool(item, resized, indexes) if enough else None

    def _release(self, item: Item) -> OverBudget | None:
        from dpw_tasks.measure.summary import release_reference

        inputs, hooks, histogram = self._inputs, self._hooks, self._samples.for_release(item)

        def release(draw: int, grant: Grant) -> Summary:
            summary = self._draw(None, grant, release_reference, inputs.design, inputs.released, histogram)
            return hooks.run("record", None, lambda: self._charger.save_release(draw, summary))

        outcome = self._paid_for(None, lambda: self._charger.charge(item, histogram.rows, "release"), release)
        if isinstance(outcome, OverBudget):
            return outcome
        self._samples.released = Summary.of(dict(inputs.released.parts()) | dict(outcome.parts()))
        words = inputs.reference.words(None)
        if inputs.released.columns:
            words = f"{', '.join(dict.fromkeys(name for (name, _), _ in outcome.parts()))} alone, in {words}"
        hooks.announce(f"Paid once for {words}. Using it costs its rows nothing more.")
        return None

    def _paid_for(
        self, window: str | None, charge: Callable[[], tuple[int, Grant]], spend: Callable[[int, Grant], R]
    ) -> R | OverBudget:
        """The only way to a grant. Another monitor may have used up a shared budget since the plan."""

        def try_to_charge() -> tuple[int, Grant] | OverBudget:
            try:
                return charge()
            except OverBudget as refusal:
                return refusal

        with stop_deferred():
            claim = self._hooks.run("charge", window, try_to_charge)
            if isinstance(claim, OverBudget):
                return claim
            try:
                draw, grant = claim
                with grant:
                    return spend(draw, grant)
            except InputError as error:
                raise _after_charge(error) from None

    def _draw(self, window: str | None, grant: Grant, release: Callable[..., T], *exact: object) -> T:
        @sealed
        def draw_noise() -> T:
            return release(*exact, grant)

        return self._hooks.run("draw", window, draw_noise)

    def close(self) -> None:
        self._samples.close()

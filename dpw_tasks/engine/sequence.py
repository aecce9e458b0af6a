"""The one sequence that every audit follows.

Rows are counted before they are charged for, so that unreadable data spends nothing. The charge is committed
before noise is drawn. The result and its alerts are committed together, before anyone is shown either.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from typing import TYPE_CHECKING, TypeVar

from dpw_tasks.engine.alerting import deliver, report_failure, run_lock
from dpw_tasks.engine.hooks import SILENT, Config, Hooks, StoreOrUrl, loaded, opened
from dpw_tasks.engine.planning import Item, Plan, Request, WrongWindow, make_plan
from dpw_tasks.engine.recording import Recorder
from dpw_tasks.engine.signals import stop_deferred
from dpw_tasks.errors import Fault, InputError, sealed
from dpw_tasks.privacy.grant import Grant
from dpw_tasks.results import Result
from dpw_tasks.store import Store, StoreError
from dpw_tasks.store.ledger import OverBudget

if TYPE_CHECKING:
    from dpw_tasks.exact.count.passes import Sample
    from dpw_tasks.exact.count.tally import Tally

T = TypeVar("T")
R = TypeVar("R")


def audit_window(
    config: Config,
    store: StoreOrUrl,
    *,
    window: str | None = None,
    rerun: bool = False,
    hooks: Hooks = SILENT,
) -> Result:
    """Audit one window, by default the latest complete one."""
    (result,) = _audit(config, store, Request(False, window, rerun), True, hooks)
    return result


def backfill(
    config: Config, store: StoreOrUrl, *, replay: bool = True, hooks: Hooks = SILENT
) -> Iterator[Result]:
    """Audit every complete window not yet audited. With `replay`, also yield what was found before.

    Alerts are sent, as one message, when the iterator is exhausted.
    """
    return _audit(config, store, Request(True), replay, hooks)


def _audit(
    config: Config, given: StoreOrUrl, request: Request, replay: bool, hooks: Hooks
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
                yield from audit.results(request, replay)
        except WrongWindow:
            raise
        except Exception as error:
            report_failure(monitor, given, error, hooks=hooks)
            if isinstance(error, StoreError) and audit and audit.charged:
                raise _after_charge(error) from None
            raise
        if monitor.alerts:
            hooks.run("alert", None, lambda: deliver(monitor, store, hooks))


def _after_charge(error: InputError) -> Fault:
    """The exit code of an `InputError` would promise that nothing was spent."""
    return Fault(f"{error} What this run was charged stays spent.")


class _Audit:
    def __init__(self, store: Store, plan: Plan, hooks: Hooks) -> None:
        self._plan, self._inputs, self._hooks = plan, plan.inputs, hooks
        self._recorder = Recorder(store, plan)
        self._profile = plan.inputs.profile
        self._counted = self._count_windows()
        self._next: tuple[Tally, Tally | None] | None = None

    @property
    def charged(self) -> bool:
        return self._recorder.charged

    def results(self, request: Request, replay: bool) -> Iterator[Result]:
        for note in (*self._recorder.begin(), *self._plan.notes):
            self._hooks.announce(note)
        items = self._plan.items
        wanted = [
            item for item in items if replay or item.action == "stale" or not self._recorder.is_known(item)
        ]
        self._hooks.planned(len(wanted))
        refusal = self._release(self._plan.release) if self._plan.release else None
        for item in wanted:
            if item.action == "replay":
                yield self._recorder.replay(item)
            elif item.action != "draw":
                yield self._untested(item)
            else:
                yield self._untested(item, refusal) if refusal else self._test(item)
        for warning in self._recorder.finish(looked_for_new_data=request.window is None):
            self._hooks.announce(warning)

    def _untested(self, item: Item, refusal: OverBudget | None = None) -> Result:
        decided = replace(item, action="refused", note=str(refusal)) if refusal else item
        return self._hooks.run("record", item.subject.label, lambda: self._recorder.untested(decided))

    def _test(self, item: Item) -> Result:
        from dpw_tasks.releases.assess import assess

        (current, reference), self._next = self._count(item), None
        rows = self._sample(item).rows
        outcome = self._paid_for(
            item,
            lambda: self._recorder.charge(item, rows),
            lambda grant: assess(self._inputs.design, current, self._profile or reference, grant),
            lambda draw, finding: self._recorder.finding(item, draw, finding),
        )
        return self._untested(item, outcome) if isinstance(outcome, OverBudget) else outcome

    def _count(self, item: Item) -> tuple["Tally", "Tally | None"]:
        """The tallies of the next window to be tested. The first call makes the pass over the files."""

        @sealed
        def count_window() -> tuple["Tally", "Tally | None"]:
            return next(self._counted)

        self._next = self._next or self._hooks.run("count", item.subject.label, count_window)
        return self._next

    def _release(self, item: Item) -> OverBudget | None:
        from dpw_tasks.exact.count.passes import count_for_profile
        from dpw_tasks.releases.profile import release_profile

        inputs, hooks, sample = self._inputs, self._hooks, self._reference(item)
        if sample is None:
            raise Fault("A release was planned for a reference with no rows.")

        @sealed
        def count_reference() -> "Tally":
            return count_for_profile(inputs.design, sample, dask=inputs.monitor.dask, progress=hooks.progress)

        tally = hooks.run("count", None, count_reference)
        # The windows are counted before this charge too, since they may prove unreadable.
        self._count(next(window for window in self._plan.items if window.action == "draw"))
        outcome = self._paid_for(
            item,
            lambda: self._recorder.charge(item, sample.rows, "release"),
            lambda grant: release_profile(inputs.design, tally, grant),
            self._recorder.profile,
        )
        if isinstance(outcome, OverBudget):
            return outcome
        self._profile = outcome
        hooks.announce(f"Paid once for {inputs.reference_words(None)}. Using it costs its rows nothing more.")
        return None

    def _paid_for(
        self,
        item: Item,
        charge: Callable[[], tuple[int, Grant]],
        draw: Callable[[Grant], T],
        record: Callable[[int, T], R],
    ) -> R | OverBudget:
        """The only way to noise. Another monitor may have used up a shared budget since the plan was made."""

        def try_to_charge() -> tuple[int, Grant] | OverBudget:
            try:
                return charge()
            except OverBudget as refusal:
                return refusal

        @sealed
        def draw_noise(grant: Grant) -> T:
            with grant:
                return draw(grant)

        window = item.subject.label
        with stop_deferred():
            claim = self._hooks.run("charge", window, try_to_charge)
            if isinstance(claim, OverBudget):
                return claim
            try:
                released = self._hooks.run("draw", window, lambda: draw_noise(claim[1]))
                return self._hooks.run("record", window, lambda: record(claim[0], released))
            except InputError as error:
                raise _after_charge(error) from None

    def _sample(self, item: Item) -> "Sample":
        from dpw_tasks.exact.count.passes import Sample

        return Sample(self._inputs.windowed, () if item.index is None else (item.index,))

    def _reference(self, item: Item) -> "Sample | None":
        from dpw_tasks.exact.count.passes import Sample

        windows = () if item.index is None else self._inputs.reference_of(item.index)
        return Sample(self._inputs.reference_table, windows) if windows else None

    def _count_windows(self) -> Iterator[tuple["Tally", "Tally | None"]]:
        from dpw_tasks.exact.count.passes import Pair, count_pairs

        monitor = self._inputs.monitor
        pairs = [
            Pair(self._sample(item), None if monitor.reference.release else self._reference(item))
            for item in self._plan.items
            if item.action == "draw"
        ]
        counted = count_pairs(self._inputs.design, pairs, dask=monitor.dask, progress=self._hooks.progress)
        for _, current, reference in counted:
            yield current, reference

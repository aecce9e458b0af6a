"""The plan for a load that waits on its audit."""

from dataclasses import dataclass

from dpw_tasks.engine.changes import UNPROVEN, unproven
from dpw_tasks.engine.counts import Counts
from dpw_tasks.engine.freshness import freshness
from dpw_tasks.engine.planning import AuditRequest, Planner, WrongWindow, item_of_no_window, stale_item
from dpw_tasks.errors import InputError


@dataclass(frozen=True, kw_only=True)
class GateRequest(AuditRequest):
    stopping: frozenset[str]  # the statuses that stop the load

    @property
    def planner(self) -> type[Planner]:
        return _GatePlanner


class _GatePlanner(Planner):
    """Every row of a load gets a result, whether or not its window is complete."""

    def add(self, request: AuditRequest) -> None:
        assert isinstance(request, GateRequest)
        inputs, plan, stopping = self._inputs, self.plan, request.stopping
        self._changed = dict.fromkeys(unproven(inputs, plan.claimed), UNPROVEN) | plan.changes.reasons
        try:
            named = None if request.window is None else inputs.windowed.index(request.window)
        except InputError as error:
            raise WrongWindow(str(error)) from None
        plan.shown_last, whole = named, named is None or self._monitor.data.frame
        plan.items = [self._decide(index) for index in self._to_test(named, bool(whole))]
        if not plan.items:
            plan.items = [item_of_no_window("There are no rows to test, apart from any of the reference.")]
        elif whole and (left_out := self._left_out()):
            if "insufficient" in stopping:
                plan.items.insert(0, item_of_no_window(left_out))
            else:
                plan.notes.append(left_out)
        if named is None and (stale := stale_item(freshness(inputs, list(range(len(self._windows)))))):
            plan.items.insert(0, stale)
        if certain := [item for item in plan.items if item.action in stopping and not item.volume]:
            plan.items, plan.release, plan.counts = certain, None, Counts(inputs)

    def _to_test(self, named: int | None, whole: bool) -> list[int]:
        """Oldest first. Rows that the test reads as its reference are not tested."""
        data, reference = self._monitor.data, self._reference
        indexes = range(len(self._windows))
        # A released reference is not read again, so a frame's rows with its label may be any rows.
        read = set(() if data.frame and reference.summary else reference.overlap)
        if self._monitor.reference.lag:
            compared = {each for index in indexes for each in reference.windows_for(index)}
            read = {index for index in compared if not reference.reaches(index)}
        first = min(reference.overlap, default=0) if self._inputs.acceptances and not data.frame else 0
        found = [index for index in indexes[first:] if index not in read]
        if named is None:
            return [i for i in found if self._windows[i].complete][-1:] if data.hide_membership else found
        if whole and not data.hide_membership:
            return found
        return [] if named in read else [named]

    def _left_out(self) -> str | None:
        data = self._monitor.data
        if data.hide_membership and data.window:
            return (
                "With hide_membership, dpw may not check that every row lies in the one window that it "
                "tests. Gate with a monitor that has no data.window, or allow `insufficient`."
            )
        if self._inputs.windowed.unplaced_rows or any(window.left_out for window in self._windows):
            return "Some rows are left out of every window by data.window or data.unit, so they are untested."
        return None

"""The exact counts that a plan's draws need. Each is made in a sealed step, and nothing here is charged."""

from collections.abc import Callable, Generator, Iterator
from itertools import chain
from typing import TYPE_CHECKING, TypeVar

from dpw_tasks.engine.hooks import Hooks
from dpw_tasks.engine.planning import Item, Plan
from dpw_tasks.errors import Fault, sealed

if TYPE_CHECKING:
    from dpw_tasks.counting.histogram import Histogram
    from dpw_tasks.counting.passes import Pair, Progress, Sample
    from dpw_tasks.counting.windows.windowed import WindowedTable
    from dpw_tasks.statistics.comparison import Counted
    from dpw_tasks.statistics.margins import Scored

    Sides = tuple[Histogram, Counted]

T = TypeVar("T")


class Samples:
    """`released` is the reference's summary, once it has one. It then stands in for the reference's rows."""

    def __init__(self, plan: Plan, hooks: Hooks) -> None:
        self._inputs, self._hooks, self.released = plan.inputs, hooks, plan.inputs.reference.summary
        self._tested = [item for item in plan.items if item.action == "draw"]
        self._due = iter(self._tested)
        self._counted: Iterator[Sides] = self._count_windows()
        self._scored = self._score_windows()

    def close(self) -> None:
        self._scored.close()

    def next_window(self, item: Item) -> tuple["Sides", "Scored | None"]:
        """The first call makes the pass over the files."""
        if next(self._due, None) is not item:  # or one window would pay for another's rows
            raise Fault("A window was drawn out of its turn.")

        def count_window() -> tuple["Sides", "Scored | None"]:
            return next(self._scored)

        return self._step(item.window.label, count_window)

    def pool(self, item: Item, windowed: "WindowedTable", indexes: tuple[int, ...]) -> "Sides":
        def count_pool() -> "Sides":
            ((current, reference),) = self._histograms([self._pair(item, windowed, indexes)], progress=None)
            return current, self.released or reference

        return self._step(item.window.label, count_pool)

    def for_release(self, item: Item) -> "Histogram":
        """The windows are counted too, since they may prove unreadable, and the release then be of no use."""
        from dpw_tasks.counting.passes import count_sample

        inputs, sample = self._inputs, self._reference(item)
        if sample is None:
            raise Fault("A release was planned for a reference with no rows.")

        def count_reference() -> "Histogram":
            progress = self._hooks.progress
            return count_sample(
                sample, inputs.design.binning(sample.rows), dask=inputs.monitor.dask, progress=progress
            )

        def count_window() -> "Sides":
            return next(self._counted)

        histogram = self._step(None, count_reference)
        if self._tested:
            self._counted = chain([self._step(self._tested[0].window.label, count_window)], self._counted)
        return histogram

    def _step(self, window: str | None, count: Callable[[], T]) -> T:
        return self._hooks.run("count", window, sealed(count))

    def _reference(self, item: Item) -> "Sample | None":
        from dpw_tasks.counting.passes import Sample

        reference = self._inputs.reference
        return Sample(reference.table, reference.windows_for(item.index or 0)) if reference.table else None

    def _pair(self, item: Item, windowed: "WindowedTable", indexes: tuple[int, ...]) -> "Pair":
        from dpw_tasks.counting.passes import Pair, Sample

        released = self._inputs.monitor.reference.release
        return Pair(Sample(windowed, indexes), None if released else self._reference(item))

    def _histograms(self, pairs: "list[Pair]", progress: "Progress | None") -> Iterator["Sides"]:
        from dpw_tasks.counting.passes import count_pairs

        counted = count_pairs(self._inputs.design, pairs, dask=self._inputs.monitor.dask, progress=progress)
        return ((current, reference) for _, current, reference in counted)

    def _count_windows(self) -> Iterator["Sides"]:
        pairs = [self._pair(item, self._inputs.windowed, (item.index or 0,)) for item in self._tested]
        yield from self._histograms(pairs, self._hooks.progress)

    def _score_windows(self) -> Generator[tuple["Sides", "Scored | None"], None, None]:
        from dpw_tasks.statistics.margins import score_windows

        sides = ((current, self.released or reference) for current, reference in self._counted)
        if self._inputs.monitor.reference.history:  # a window's baseline waits for the result before it
            yield from ((each, None) for each in sides)
        else:
            yield from score_windows(self._inputs.design, sides, len(self._tested))

"""Plan the passes over the files: every histogram that a run needs, in as few passes as memory allows."""

import collections
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Protocol

from dpw_tasks.config.operations import Dask
from dpw_tasks.counting.counter import Advance, Counter, HistogramRequest
from dpw_tasks.counting.histogram import Binning, Histogram
from dpw_tasks.counting.local import LocalCounter
from dpw_tasks.counting.resize import Resizing, secret_generator
from dpw_tasks.counting.windows.windowed import WindowedTable
from dpw_tasks.errors import Fault, InputError

# What the histograms of one pass may take. A backfill that needs more makes several passes.
HISTOGRAM_BYTES = 1 << 30

Progress = Callable[[int, int], None]


class Binnings(Protocol):
    """What counting needs to know of a test."""

    @property
    def shares_counts(self) -> bool: ...

    def binning(self, rows: int, partners: Iterable[int] = ()) -> Binning: ...


@dataclass(frozen=True)
class Sample:
    """The rows of some windows of a table."""

    windowed: WindowedTable
    windows: tuple[int, ...]

    @property
    def rows(self) -> int:
        rows = self.windowed.sample_rows(self.windows)
        if rows is None:
            raise Fault("A window was to be read before its rows were counted.")
        return rows


@dataclass(frozen=True)
class Pair:
    """What one audit compares. Against a distribution or a summary there is no reference sample."""

    current: Sample
    reference: Sample | None


@dataclass(frozen=True, eq=False)
class _Job:
    """One histogram to count, however many pairs use it."""

    sample: Sample
    binning: Binning

    @classmethod
    def of(cls, sample: Sample, binning: Binning) -> "_Job":
        return cls(sample, binning.for_database() if sample.windowed.in_database else binning)


def count_pairs(
    design: Binnings, pairs: Sequence[Pair], *, dask: Dask | None = None, progress: Progress | None = None
) -> Iterator[tuple[Pair, Histogram, Histogram | None]]:
    """Each pair with its current and reference histograms, in the order given.

    A histogram may be yielded again with a later pair, so it must not be changed. `progress` hears the rows
    read and the rows to read, on the calling thread.
    """
    counted = _count(_plan(design, pairs), dask, progress)
    for histograms, pair in zip(counted, pairs, strict=True):
        yield pair, histograms[0], None if pair.reference is None else histograms[1]


def count_sample(
    sample: Sample, binning: Binning, *, dask: Dask | None = None, progress: Progress | None = None
) -> Histogram:
    ((histogram,),) = _count([(_Job.of(sample, binning),)], dask, progress)
    return histogram


def _plan(design: Binnings, pairs: Sequence[Pair]) -> list[tuple[_Job, ...]]:
    """The jobs that each pair needs. A sample has one job, or if the method insists, one a partner's size."""
    partners: dict[tuple[Sample, int | None], list[int]] = {}

    def key(sample: Sample, partner: Sample | None) -> tuple[Sample, int | None]:
        found = sample, None if design.shares_counts or partner is None else partner.rows
        sizes = partners.setdefault(found, [])
        if partner is not None and partner.rows not in sizes:
            sizes.append(partner.rows)
        return found

    keys = [
        [key(pair.current, pair.reference), *([key(pair.reference, pair.current)] if pair.reference else [])]
        for pair in pairs
    ]
    jobs = {
        (sample, size): _Job.of(sample, design.binning(sample.rows, sizes))
        for (sample, size), sizes in partners.items()
    }
    return [tuple(jobs[found] for found in needed) for needed in keys]


def _passes(needs: Sequence[tuple[_Job, ...]]) -> dict[int, list[_Job]]:
    """The jobs of each pass, by the position of the first pair that has to wait for it."""
    passes: dict[int, list[_Job]] = {}
    planned: set[_Job] = set()
    room = 0
    for position, needed in enumerate(needs):
        fresh = [job for job in dict.fromkeys(needed) if job not in planned]
        size = sum(job.binning.nbytes for job in fresh)
        if size > room or not passes:
            jobs = passes[position] = []
            room = HISTOGRAM_BYTES
        jobs.extend(fresh)
        planned.update(fresh)
        room -= size
    return {position: jobs for position, jobs in passes.items() if jobs}


def _rows_to_read(jobs: Sequence[_Job]) -> int:
    windows = {(job.sample.windowed, window) for job in jobs for window in job.sample.windows}
    return sum(windowed.windows[window].rows for windowed, window in windows)


def _count(
    needs: Sequence[tuple[_Job, ...]], dask: Dask | None, progress: Progress | None
) -> Iterator[list[Histogram]]:
    passes = _passes(needs)
    if any(job.sample.windowed.hides_membership for needed in needs for job in needed):
        progress = None
    rows_read, rows_to_read = 0, sum(map(_rows_to_read, passes.values()))

    def advance(rows: int) -> None:
        nonlocal rows_read
        rows_read += rows
        if progress:
            progress(rows_read, rows_to_read)

    uses_left = collections.Counter(job for needed in needs for job in needed)
    histograms: dict[_Job, Histogram] = {}
    for position, needed in enumerate(needs):
        if position in passes:
            histograms.update(_one_pass(passes[position], dask, advance))
        yield [histograms[job] for job in needed]
        uses_left.subtract(needed)
        for job in needed:
            if not uses_left[job]:
                histograms.pop(job, None)


@contextmanager
def _counter(windowed: WindowedTable, dask: Dask | None) -> Iterator[Counter]:
    if windowed.database:
        from dpw_tasks.counting.sql.counter import SqlCounter

        yield SqlCounter(windowed.database)
    elif dask and not windowed.in_database:  # no cell may decide whether a cluster is needed
        from dpw_tasks.counting.cluster import connect

        with connect(dask) as cluster:
            yield cluster
    else:
        yield LocalCounter(HISTOGRAM_BYTES)


def _one_pass(jobs: Sequence[_Job], dask: Dask | None, advance: Advance) -> dict[_Job, Histogram]:
    histograms: dict[_Job, Histogram] = {}
    with ExitStack() as stack:  # a cluster stays open for the next table
        for windowed in dict.fromkeys(job.sample.windowed for job in jobs):
            counter = stack.enter_context(_counter(windowed, dask))
            own = [job for job in jobs if job.sample.windowed is windowed]
            histograms.update(zip(own, _count_table(counter, windowed, own, advance), strict=True))
    return histograms


def _count_table(
    counter: Counter, windowed: WindowedTable, jobs: Sequence[_Job], advance: Advance
) -> list[Histogram]:
    resized = {job: _resizing(job) for job in jobs if windowed.hides_membership}
    requests = [
        HistogramRequest(
            job.binning, job.sample.windows, resized[job].part_sizes if resized else job.binning.slices
        )
        for job in jobs
    ]
    try:
        histograms = counter.count(windowed, requests, advance)
    except (InputError, Fault):
        windowed.verify_unchanged()  # a file replaced in mid-read fails in many ways: name the cause
        raise
    windowed.verify_unchanged()
    for resizing, histogram in zip(resized.values(), histograms, strict=False):
        resizing.pad(histogram, secret_generator())
    return histograms


def _resizing(job: _Job) -> Resizing:
    exact = job.sample.windowed.exact_rows
    return Resizing.of(job.binning, sum(exact[window] for window in job.sample.windows), secret_generator())

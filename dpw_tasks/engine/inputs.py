"""The public facts that an audit starts from: the test's design, the windows, and their reference."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from fractions import Fraction
from functools import cache, cached_property
from typing import TYPE_CHECKING

from dpw_tasks.config import Data, Monitor
from dpw_tasks.engine import budgets, exported, pooling, references, verbatim, volume
from dpw_tasks.engine.charges import Pricing
from dpw_tasks.engine.hooks import Hooks
from dpw_tasks.engine.references import OpenReference
from dpw_tasks.engine.series import Series
from dpw_tasks.errors import InputError
from dpw_tasks.store import Store, draws, monitors, sources, summaries
from dpw_tasks.store.draws import WindowKey
from dpw_tasks.store.extents import Extents
from dpw_tasks.store.ledger import Charge
from dpw_tasks.store.monitors import Acceptance
from dpw_tasks.store.settings import Settings, digest
from dpw_tasks.store.sources import Location
from dpw_tasks.store.summaries import Release
from dpw_tasks.summary import Summary
from dpw_tasks.windows import Window

if TYPE_CHECKING:
    from dpw_tasks.counting.windows.windowed import WindowedTable
    from dpw_tasks.statistics.design import Design


@dataclass(frozen=True, repr=False)
class OpenTable:
    """A monitor's table, before any reference is chosen."""

    settled: Monitor  # as `budgets.settled` gave it, once, so that all of a run has one epsilon
    windowed: "WindowedTable"
    extents: Extents
    location: Location
    now: datetime
    other: Callable[[], "WindowedTable"]  # that of `reference.path`, which is opened once, when it is needed
    # With `hide_membership`, by `count_key`: rows with the scale of their noise, and which this run has
    # drawn.
    counts: Mapping[str, tuple[int, float]] = field(default_factory=dict)
    fresh: frozenset[str] = frozenset()

    def settle(self, monitor: Monitor) -> Monitor:
        return monitor.model_copy(update={"budget": self.settled.budget, "test": self.settled.test})

    def count_key(self, monitor: Monitor, of: "WindowedTable", window: Window) -> str:
        """A count holds for one way of reading one table."""
        own, unit = of.table is self.windowed.table, monitor.data.unit
        place = [self.extents.sources, self.extents.key_of(window).key] if own else of.table.where
        return digest([monitor.dataset, place, unit and unit.model_dump()])

    def counted_with(self, monitor: Monitor) -> "OpenTable":
        other = cache(lambda: verbatim.counted_with(monitor.counted, self.other()))
        return replace(self, windowed=verbatim.counted_with(monitor.counted, self.windowed), other=other)

    def with_fresh(self, counts: Mapping[str, tuple[int, float]]) -> "OpenTable":
        return replace(self, counts={**self.counts, **counts}, fresh=self.fresh.union(counts))

    def counted(self, monitor: Monitor, design: "Design", of: "WindowedTable") -> "WindowedTable":
        if not of.hides_membership:
            return of
        keys = (self.count_key(monitor, of, window) for window in of.windows) if self.counts else ()
        known = {index: self.counts[key] for index, key in enumerate(keys) if key in self.counts}
        return of.with_counts(known, design.padding_chance)


@dataclass(frozen=True, repr=False)
class Inputs:
    monitor: Monitor  # with the reference that is in force
    design: "Design"
    table: OpenTable
    windowed: "WindowedTable"  # the table's, with what is known of its windows' sizes
    series: Series
    reference: OpenReference
    source: str = ""  # the key of the table that results and releases belong to
    acceptances: tuple[Acceptance, ...] = ()  # those that hold for this table, newest first
    notes: tuple[str, ...] = ()
    released: Summary = field(default_factory=Summary)  # the parts of `reference.release` that are paid for

    @property
    def extents(self) -> Extents:
        return self.table.extents

    @property
    def now(self) -> datetime:
        return self.table.now

    def is_fresh(self, of: "WindowedTable", index: int) -> bool:
        """Whether this run has counted the window's rows."""
        fresh = self.table.fresh
        return bool(fresh) and self.table.count_key(self.monitor, of, of.windows[index]) in fresh

    @cached_property
    def settings(self) -> Settings:
        return Settings(self.monitor)

    @cached_property
    def keys(self) -> list[WindowKey]:
        return [self.extents.key_of(window) for window in self.windowed.windows]

    @cached_property
    def pricing(self) -> Pricing:
        design, reference = self.design, self.reference
        share = sum(design.unreleased(self.released).values()) / sum(design.release_weights.values())
        # Amounts are kept as decimals.
        unreleased = Fraction(math.ceil(round(10_000 * share, 6)), 10_000)
        return Pricing(self.monitor, self.extents, reference.overlap, reference.unplaced, unreleased)

    @cached_property
    def file_digests(self) -> dict[int, str]:
        """For each window of a table of plain files. It stays the same until one of them is written."""
        from dpw_tasks.counting.windows.file_versions import all_files

        name = cache(digest)
        return {index: name(tuple(files)) for index, files in all_files(self.windowed).items()}

    def charges(self, index: int) -> tuple[Charge, ...]:
        return self.pricing.audit(index, self.reference.windows_for(index))

    def require_readable(self, index: int) -> None:
        self.windowed.require_readable([index])
        if self.reference.table:
            self.reference.table.require_readable(self.reference.windows_for(index))

    def caveats(self, index: int | None) -> list[str]:
        """What the reader of this window's verdict should know."""
        if index is None:
            return []
        window, gap = self.windowed.windows[index], not self.monitor.volume and self.series.gap_note(index)
        notes = [*self.reference.caveats, *([gap] if gap else [])]
        if window.left_out and (share := window.left_out / (window.left_out + window.rows)) >= 0.01:
            notes.append(
                f"unit.max_windows left out {share:.0%} of this window's people. If those who return differ "
                "from newcomers, that alone can look like drift."
            )
        return notes

    def auditable(self) -> list[int]:
        """The complete windows that are no part of the reference, from the first that it reaches."""
        overlap = set(self.reference.overlap)
        return [
            index
            for index, window in enumerate(self.windowed.windows)
            if window.complete and index not in overlap and self.reference.reaches(index)
        ]


def release_key(monitor: Monitor) -> str:
    """Names a release by the config alone, so that it outlives the rows it was made from."""
    settings, release = Settings(monitor).body, monitor.reference.release
    # How cells are read decides the counts. Where the table is kept, and when it is due, do not.
    aside = ("path", "query", "table", "max_age")
    reading = {key: value for key, value in settings["data"].items() if key not in aside}
    windowing = {key: value for key, value in reading.pop("window", {}).items() if key != "delay"}
    reference = settings["reference"] | {"release": release and float(release.epsilon)}
    return digest(["release", reference, reading, windowing])


def design_of(monitor: Monitor) -> "Design":
    """Raises InputError for keys that cannot work together."""
    from dpw_tasks.statistics.design import Design

    if monitor.reference.dataset == monitor.dataset and not monitor.reference.public:
        raise InputError("reference.dataset: another file needs a dataset of its own, not budget.dataset.")
    exported.require_support(monitor)
    pooling.require_support(monitor)
    volume.require_support(monitor)
    return Design.of(budgets.as_drawn(monitor))


def _windows_of(data: Data, monitor: Monitor, hooks: Hooks, now: datetime) -> "WindowedTable":
    """Reads window and unit columns, and no other."""
    from dpw_tasks.counting.windows.windowed import split_into_windows
    from dpw_tasks.sources.schema import check_schema
    from dpw_tasks.sources.table import open_table

    table = hooks.run("read", None, lambda: open_table(data, monitor.counted))

    def validate() -> "WindowedTable":
        checked = replace(table, notes=(*table.notes, *check_schema(table, monitor)))
        if data.url is None:
            return split_into_windows(checked, now)
        from dpw_tasks.counting.sql.support import counts_in_database

        return split_into_windows(
            checked, now, counts_in_database(table, monitor.test.method, monitor.segments)
        )

    return hooks.run("validate", None, validate)


def open_monitored(monitor: Monitor, hooks: Hooks) -> OpenTable:
    from dpw_tasks.sources.table import reference_data

    now = datetime.now(UTC)
    windowed = _windows_of(monitor.data, monitor, hooks, now)

    @cache
    def other() -> "WindowedTable":
        hidden = monitor.data.hide_membership and not monitor.reference.public
        return _windows_of(
            reference_data(monitor).model_copy(update={"hide_membership": hidden}), monitor, hooks, now
        )

    extents = Extents(monitor, windowed.windows, windowed.table.origins, windowed.unplaced_rows)
    location = Location.of(monitor.dataset, Settings(monitor).body, windowed.table.server)
    return OpenTable(monitor, windowed, extents, location, now, other)


def with_reference(
    monitor: Monitor,
    design: "Design",
    table: OpenTable,
    released: Release | None = None,
) -> Inputs:
    """Raises InputError if the monitor's reference cannot be found."""
    settings, needed, notes = monitor.reference, design.minimum_rows, list[str]()
    if settings.summary:
        monitor, summary, notes = exported.open_export(monitor)
        design, table, released = design_of(monitor), table.counted_with(monitor), Release(summary, {})
    windowed = table.counted(monitor, design, table.windowed)
    if windowed.hides_membership and settings.public and (settings.window or settings.first):
        public, unit = references.NamedWindows.of(settings, windowed).overlap, monitor.data.unit
        if unit and unit.max_windows and any(public):
            raise InputError(
                "With hide_membership and unit.max_windows, a public reference must be the first window: who "
                "is left out of a later one shows who is in those before it. Start the windows there."
            )
        windowed = windowed.with_public(public)
    series = Series(windowed, monitor.data.window, needed, table.now)
    reference: OpenReference
    if settings.distribution:
        reference = references.KnownDistribution()
    elif settings.lag:
        reference = references.EarlierWindow.of(settings.lag, windowed, series, needed)
    elif settings.history:
        reference = references.WhatIsUsual()
    elif released and settings.summary:
        reference = references.ExportedSummary(
            settings.summary, summary=released.summary, caveats=tuple(notes)
        )
    elif released and not design.unreleased(released.summary):
        reference = references.ReleasedSummary.of(settings, released, series)
    elif settings.path:
        reference = references.OtherFile.of(settings, windowed, table.counted(monitor, design, table.other()))
    else:
        reference = references.NamedWindows.of(settings, windowed)
    if reference.overlap and monitor.data.window is None:
        raise InputError("reference.path holds a file of data.path. A reference may not overlap the data.")
    return Inputs(
        monitor,
        design,
        table,
        windowed,
        series,
        reference,
        notes=(*windowed.notes, *notes),
        released=released.summary if released else Summary(),
    )


def open_with_counts(monitor: Monitor, store: Store, hooks: Hooks, recount: bool = False) -> OpenTable:
    """The table, with the noised counts of earlier runs. A frame, or unwindowed data, is counted anew."""
    with store.reading() as db:
        monitor = budgets.with_accounting(db, monitor)
        design_of(monitor)
        budgets.require_promise(db, monitor)
        reuse = monitor.data.hide_membership and monitor.data.window and not (recount or monitor.data.frame)
        counts = draws.noised_counts(db, monitor.name) if reuse else {}
    table = open_monitored(monitor, hooks)
    return replace(
        table, counts=counts, settled=budgets.settled(store, monitor, table.windowed.windows, hooks.peers)
    )


def open_inputs(configured: Monitor, store: Store, hooks: Hooks, table: OpenTable | None = None) -> Inputs:
    """With what the store adds to the config: an accepted reference, or a released one."""
    table = table or open_with_counts(configured, store, hooks)
    configured = table.settle(configured)
    design = design_of(configured)
    with store.reading() as db:
        recorded, source = monitors.acceptances_of(db, configured), sources.key_of(db, table.location)
        moved = sources.last_read(db, configured.name) not in ("", source)
    holding = tuple(each for each in recorded if each.holds_for(configured, table.extents.sources))
    monitor, notes = configured, list[str]()
    if holding:
        monitor, notes = _as_accepted(configured, holding[0], table)
        design = design_of(monitor)
    elif recorded:
        notes = [
            f"Window {recorded[0].reference.window} was accepted for another dataset or source, so the "
            "config's own reference is used. If the table has only moved, see `dpw budget link`."
        ]

    released = None
    if monitor.reference.release:
        with store.reading() as db:  # the release of another file belongs to that file, which the key names
            own = None if monitor.reference.path else source
            released = summaries.release_of(db, monitor.name, release_key(monitor), own, design.definitions)
        if any(part.verbatim for part in released.summary.columns.values()):
            monitor = verbatim.as_released(monitor, released.summary)
            design, table = design_of(monitor), table.counted_with(monitor)
    if moved:
        notes.append(
            f"{monitor.name} last read another source, whose results and released reference do not hold for "
            "this one. If the table has only moved, `dpw budget link CONFIG --reason TEXT` carries them "
            "over. If it is other data, give the monitor a name of its own."
        )
    try:
        inputs = with_reference(monitor, design, table, released)
    except InputError as error:
        raise InputError(f"{error} {notes[-1]}" if moved else str(error)) from None
    return replace(inputs, source=source, acceptances=holding, notes=(*inputs.notes, *notes))


def _as_accepted(configured: Monitor, acceptance: Acceptance, table: OpenTable) -> tuple[Monitor, list[str]]:
    reference, notes = acceptance.reference, []
    sizes = {window.rows for window in table.windowed.windows if window.label == reference.window}
    if reference.public and configured.data.hide_membership:
        notes.append(
            f"Window {reference.window} is treated as private: with hide_membership, dpw cannot check that "
            "it still has the rows that were declared public."
        )
        reference = reference.model_copy(update={"public": False})
    elif reference.public and acceptance.rows is not None and sizes - {acceptance.rows}:
        notes.append(
            f"Window {reference.window} has other rows than when it was declared public, so it is treated as "
            "private. `dpw accept --public` declares it again."
        )
        reference = reference.model_copy(update={"public": False})
    return monitors.with_reference(configured, reference), notes

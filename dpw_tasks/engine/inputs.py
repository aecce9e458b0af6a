"""The public facts that an audit starts from: the test's design, the windows, and each one's reference."""

from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

from dpw_tasks.config import Monitor
from dpw_tasks.engine.hooks import Hooks
from dpw_tasks.errors import InputError
from dpw_tasks.results import Profile
from dpw_tasks.store.settings import Settings, digest

if TYPE_CHECKING:
    from dpw_tasks.exact.scores.design import Design
    from dpw_tasks.exact.windows.windowed import WindowedTable


@dataclass(frozen=True, repr=False)
class Inputs:
    monitor: Monitor
    design: "Design"
    windowed: "WindowedTable"
    now: datetime
    elsewhere: "WindowedTable | None"  # of `reference.path`
    profile: Profile | None  # already released
    fixed: tuple[int, ...]  # the table's windows that hold rows of the reference

    @property
    def reference_table(self) -> "WindowedTable":
        return self.elsewhere or self.windowed

    def reference_of(self, index: int) -> tuple[int, ...]:
        """The windows of `reference_table` that this window is compared with, if any."""
        lag, by = self.monitor.reference.lag, self.monitor.data.window
        if self.profile or self.monitor.reference.distribution:
            return ()
        if lag is None or by is None:
            return (0,) if self.elsewhere else self.fixed
        # A lag of 1 steps over empty windows, such as weekends. A longer one keeps its season.
        placement = self.windowed.placement
        before = (
            index - lag if lag == 1 or by.every is None else placement.index_of(placement.keys[index] - lag)
        )
        return (before,) if before >= 0 else ()

    def reference_rows(self, index: int) -> int | None:
        if self.monitor.reference.distribution:
            return None
        windows = self.reference_table.windows
        return self.profile.rows if self.profile else sum(windows[i].rows for i in self.reference_of(index))

    def reference_words(self, index: int | None) -> str | None:
        reference = self.monitor.reference
        if reference.distribution:
            return "the declared distribution"
        if reference.lag:
            before = () if index is None else self.reference_of(index)
            return f"window {self.windowed.windows[before[0]].label}" if before else None
        if reference.path:
            words = f"the file {Path(reference.path).name}"
        else:
            words = (
                f"window {reference.window}"
                if reference.window
                else f"windows {reference.first} to {reference.last}"
            )
        return f"the released profile of {words}" if reference.release else words

    def caveats(self, index: int | None) -> list[str]:
        """What the reader of this window's verdict should know."""
        window = None if index is None else self.windowed.windows[index]
        share = window.left_out / (window.left_out + window.rows) if window else 0
        if share < 0.01:
            return []
        return [
            f"unit.max_windows left out {share:.0%} of this window's people. If those who return differ from "
            "newcomers, that alone can look like drift."
        ]

    def auditable(self) -> list[int]:
        """The complete windows that are no part of the reference, from the first that a lag can reach."""
        fixed, indexes = set(self.fixed), range(len(self.windowed.windows))
        first = (
            next((i for i in indexes if self.reference_of(i)), len(indexes))
            if self.monitor.reference.lag
            else 0
        )
        return [
            index
            for index, window in enumerate(self.windowed.windows)
            if window.complete and index >= first and index not in fixed
        ]


def profile_subject(monitor: Monitor, design: "Design") -> str:
    """Names a release by the config alone, so that it outlives the rows it was made from."""
    from dpw_tasks.releases.profile import profile_key

    settings = Settings(monitor).body
    # How cells are read decides the counts. Where the table is kept, and when it is due, do not.
    reading = {key: value for key, value in settings["data"].items() if key not in ("path", "max_age")}
    by = reading.pop("window", {})
    windowing = {key: value for key, value in by.items() if key != "delay"}
    reference = {
        **settings["reference"],
        "release": monitor.reference.release and float(monitor.reference.release.epsilon),
    }
    return digest(["profile", profile_key(design), reference, reading, windowing])


def open_inputs(
    monitor: Monitor, design: "Design", hooks: Hooks, released: tuple[Profile, list[str]] | None = None
) -> Inputs:
    """Raises InputError if the monitor cannot run. Reads window and unit columns, and no other."""
    from dpw_tasks.exact.sources.schema import check_schema
    from dpw_tasks.exact.sources.table import open_table, reference_data
    from dpw_tasks.exact.windows.windowed import split_into_windows

    now, reference = datetime.now(UTC), monitor.reference
    if reference.dataset == monitor.dataset and not reference.public:
        raise InputError("reference.dataset: another file needs a dataset of its own, not budget.dataset.")
    sources = [monitor.data, *([reference_data(monitor)] if reference.path and not released else [])]
    tables = hooks.run("read", None, lambda: [open_table(data, monitor.columns) for data in sources])

    def validate() -> "list[WindowedTable]":
        for table in tables:
            check_schema(table, monitor)
        return [split_into_windows(table, now) for table in tables]

    windowed, *others = hooks.run("validate", None, validate)
    elsewhere = others[0] if others else None
    if released:
        labels = set(released[1])
        fixed = tuple(index for index, window in enumerate(windowed.windows) if window.label in labels)
    else:
        fixed = _sharing_files(windowed, elsewhere) if elsewhere else _named_windows(monitor, windowed)
    if fixed and monitor.data.window is None:
        raise InputError("reference.path holds a file of data.path. A reference may not overlap the data.")
    return Inputs(monitor, design, windowed, now, elsewhere, released[0] if released else None, fixed)


def _named_windows(monitor: Monitor, windowed: "WindowedTable") -> tuple[int, ...]:
    reference = monitor.reference
    first, last = reference.first or reference.window, reference.last or reference.window
    if first is None or last is None or not windowed.windows:
        return ()
    try:
        indexes = windowed.between(first, last)
    except InputError as error:
        raise InputError(f"reference: {error}") from None
    if not windowed.windows[indexes[-1]].complete:
        raise InputError(f"reference: the window {last} is not complete yet.")
    return indexes


def _sharing_files(windowed: "WindowedTable", elsewhere: "WindowedTable") -> tuple[int, ...]:
    def real(path: str) -> str:
        return path if "://" in path else str(Path(path).resolve())

    theirs = {real(file.path) for file in elsewhere.table.files}
    files = [getattr(shard.source, "file", None) for shard in windowed.shards]
    shared = [file is not None and real(file.path) in theirs for file in files]
    return tuple(index for index, rows in enumerate(windowed.counts[shared].sum(axis=0)) if rows)

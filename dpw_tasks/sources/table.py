"""Open a table: find its files or query, and read their headers and types."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from dpw_tasks.config import Column, Data, Monitor
from dpw_tasks.config.columns import stored_columns
from dpw_tasks.config.data import IN_MEMORY, Format
from dpw_tasks.errors import InputError, sealed
from dpw_tasks.sources import clouds
from dpw_tasks.sources.columnar import Columnar
from dpw_tasks.sources.delimited import Delimited
from dpw_tasks.sources.delta import Delta
from dpw_tasks.sources.excel import Excel
from dpw_tasks.sources.files import File
from dpw_tasks.sources.iceberg import Iceberg
from dpw_tasks.sources.lakes import IN_CATALOG, lake_named
from dpw_tasks.sources.listing import find_files
from dpw_tasks.sources.memory import InMemory
from dpw_tasks.sources.ndjson import Ndjson, check_keys
from dpw_tasks.sources.source import ReadRequest, Source, side_by_side

_READERS: dict[Format, Callable[[File, ReadRequest], Source]] = {
    "csv": Delimited,
    "parquet": Columnar,
    "ipc": Columnar,
    "ndjson": Ndjson,
    "excel": Excel,
}


@dataclass(frozen=True, repr=False)
class Table:
    data: Data
    columns: dict[str, Column]
    sources: tuple[Source, ...]
    files: tuple[File, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def where(self) -> str:
        """The table's name in messages."""
        return IN_MEMORY if self.data.frame else self.data.path or self.data.table or "the query's result"

    @property
    def server(self) -> str:
        """What tells two tables of one path or query apart: the database, or where the files are kept."""
        if self.data.path is None:
            return self.sources[0].stored_as
        if self.data.path.startswith(IN_CATALOG) and isinstance(snapshot := self.sources[0], Iceberg):
            return f"{snapshot.stored_as} {snapshot.location}"
        remote = "://" in self.data.path and not self.data.path.startswith(IN_CATALOG)
        return clouds.host(self.data.path, self.data.storage) if remote else ""

    @property
    def origins(self) -> frozenset[str]:
        """Each form in which its window column is stored. More files of the same form add none."""
        return frozenset(source.origin for source in self.sources)

    @property
    def kinds(self) -> set[tuple[str, str]]:
        """Each column with each kind of type that it is stored as. Files may differ."""
        return {pair for source in self.sources for pair in source.kinds.items()}


def open_whole(request: ReadRequest) -> Source | None:
    """A frame, a query or a lakehouse table. None: the table is plain files."""
    data = request.data
    if data.frame:
        return InMemory(data.frame, request)
    if data.path is None:
        from dpw_tasks.sources.sql import open_query

        return open_query(request)
    lake = lake_named(data.path, data.storage)
    if lake and lake.format == "Hudi":
        raise lake.refusal(data.path)
    return (Delta if lake.format == "Delta" else Iceberg)(lake, request) if lake else None


@sealed
def open_table(data: Data, columns: Mapping[str, Column]) -> Table:
    """Raises InputError if the data cannot be opened or lacks a column."""
    structural = [part.column for part in (data.window, data.unit) if part]
    stored = stored_columns(columns)
    numeric = frozenset(name for name, uses in stored.items() if uses == {"numbers"})
    ruled = {name for name, column in columns.items() if column.expect}
    ruled |= {rule.column_B for column in columns.values() for rule in column.expect if rule.column_B}
    request = ReadRequest(
        data, tuple(dict.fromkeys([*stored, *structural])), numeric - set(structural), frozenset(ruled)
    )
    if whole := open_whole(request):
        return Table(data, dict(columns), (whole,))
    assert data.path
    listing = find_files(data)
    # Writers leave empty files for empty partitions. NDJSON has no header, so its one row would fill one.
    hidden = data.hide_membership
    filled = [file for file in listing.files if file.stamp[0] or (hidden and file.format == "ndjson")]
    if not filled:
        raise InputError(f"{data.path} is empty: it has no header.")
    sources = tuple(side_by_side(lambda file: _READERS[file.format](file, request), filled))
    notes = check_keys([source for source in sources if isinstance(source, Ndjson)], data)
    _require_columns(sources, request)
    return Table(data, dict(columns), sources, tuple(listing.files), (*listing.notes, *notes))


def _require_columns(sources: Sequence[Source], request: ReadRequest) -> None:
    """A file that lacks a column spoils only its own windows, provided that those can be told."""
    for source in sources:
        if request.window_column is None or request.window_column in source.absent:
            _refuse(source.absent.values())
    _refuse(why for name, why in sources[-1].absent.items() if all(name in other.absent for other in sources))


def _refuse(reasons: Iterable[str]) -> None:
    if message := "\n".join(reasons):
        raise InputError(message)


def reference_data(monitor: Monitor) -> Data:
    """`reference.path` as one window, read with the monitor's dialect. Public rows need no `unit` column."""
    data, reference = monitor.data, monitor.reference
    unit = None if reference.public else data.unit
    return data.with_frame(None).model_copy(
        update={"path": reference.path, "unit": unit} | dict.fromkeys(("window", "max_age"))
    )

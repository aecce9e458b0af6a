"""Which files hold each window, named so that a rewrite shows and no cell does.

A file's size, checksum and ETag are functions of its cells, so none of them is used. Its time of writing is
not, and neither is the random name that a lakehouse table gives it.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator

from dpw_tasks.counting.windows.placement import NOWHERE
from dpw_tasks.counting.windows.windowed import WindowedTable
from dpw_tasks.errors import sealed
from dpw_tasks.sources.file_source import FileSource
from dpw_tasks.sources.snapshots import Snapshot

_OWN_SHARE = 0.9  # a few late rows of other windows do not make a file shared


@sealed
def own_files(windowed: WindowedTable) -> dict[int, list[str]]:
    """The versions of the files that each window has to itself."""
    found = defaultdict(list)
    source = windowed.table.sources[0]
    if isinstance(source, Snapshot):
        files = _by_log(windowed, source)
    else:
        files = _by_folder(windowed) if windowed.hides_membership else _by_rows(windowed)
    for version, index in files:
        found[index].append(version)
    own = {index: sorted(versions) for index, versions in found.items() if index != NOWHERE}
    if windowed.hides_membership:  # no row count can show whether a late file is large, so it is a rewrite
        return {index: [" ".join(versions)] for index, versions in own.items()}
    return own


def all_files(windowed: WindowedTable) -> dict[int, list[str]]:
    """The versions of all files that may hold rows of each window. Empty unless the table is plain files."""
    if windowed.hides_membership:
        versions = sorted(file.version for file in windowed.table.files)
        return dict.fromkeys(range(len(windowed.windows)), versions) if versions else {}
    found = defaultdict(list)
    for source, sizes in _rows_by_file(windowed).items():
        for index in sizes:
            found[index].append(source.file.version)
    return {index: sorted(versions) for index, versions in found.items()}


def _rows_by_file(windowed: WindowedTable) -> dict[FileSource, Counter[int]]:
    rows: dict[FileSource, Counter[int]] = defaultdict(Counter)
    for shard in windowed.shards:
        if isinstance(shard.source, FileSource):
            rows[shard.source].update(shard.sizes)
    return rows


def _by_rows(windowed: WindowedTable) -> Iterator[tuple[str, int]]:
    for source, sizes in _rows_by_file(windowed).items():
        for index, rows in sizes.most_common(1):
            if rows >= _OWN_SHARE * sizes.total():
                yield source.file.version, index


def _by_log(windowed: WindowedTable, source: Snapshot) -> Iterator[tuple[str, int]]:
    files, column = source.window_files(), source.request.window_column or ""
    if files.height:
        low, high = (
            windowed.placement.indexes(files[end].to_frame(column), source.decimal) for end in ("low", "high")
        )
        for name, first, last in zip(files["name"], low.tolist(), high.tolist(), strict=True):
            if first == last:
                yield name, first


def _by_folder(windowed: WindowedTable) -> Iterator[tuple[str, int]]:
    """When membership is hidden, only a partition's name may say which window a file belongs to."""
    windowing = windowed.placement.windowing
    for source in windowed.table.sources if windowing else ():
        if (
            windowing
            and isinstance(source, FileSource)
            and (name := source.folder(windowing.settings.column))
        ):
            yield source.file.version, windowed.placement.index_of(windowing.key_of(name))

"""Whether a database counts a monitor's table. The config and the schema decide, and no cell does."""

from collections.abc import Sequence

from dpw_tasks.counting.sql.columns import Grouping, Groupings
from dpw_tasks.counting.windows.database import check_windows
from dpw_tasks.sources.sql.query import Query
from dpw_tasks.sources.sql.steps import NeedsRows, Steps
from dpw_tasks.sources.table import Table

# Each column takes a few values of a query's step, and PostgreSQL allows a step 1,664.
_MOST_COLUMNS = 200


def groupings_of(table: Table, method: str, segments: Sequence[str] = ()) -> list[Grouping]:
    """For each column, and for its rules. Raises NeedsRows if the table's rows have to be read."""
    [source] = table.sources
    assert isinstance(source, Query)
    if source.dialect is None:
        raise NeedsRows("dpw has no counting query for this kind of database, or for its encoding")
    if method != "omnibus":
        raise NeedsRows(f"test.method {method} looks at whole rows")
    if source.decimal != ".":
        raise NeedsRows("data.decimal is a comma")
    if len(table.columns) > _MOST_COLUMNS:
        raise NeedsRows(f"one query counts at most {_MOST_COLUMNS} columns")
    check_windows(source)
    groupings = Groupings(Steps(source), table)
    ruled = [groupings.of_rules(name) for name, column in table.columns.items() if column.expect]
    return [*(groupings.of_column(name, False, len(segments)) for name in table.columns), *ruled]


def counts_in_database(table: Table, method: str, segments: Sequence[str]) -> bool:
    try:
        groupings_of(table, method, segments)
    except NeedsRows:
        return False
    return True

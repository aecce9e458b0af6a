"""The SQL that reads the rows of a user's query. SQLAlchemy writes it, in each database's dialect."""

import re
import unicodedata
from datetime import datetime, timedelta

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql.base import PGDialect

from dpw_tasks.config.base import fold
from dpw_tasks.sources.parse.cells import Kind
from dpw_tasks.sources.selection import Selection

_PLAIN, _ESCAPED = r"'[^']*'", r"'(?:[^'\\]|\\.)*'"
_MOST_LABELS = 1000  # the shortest limit on a list, among the usual databases
_WIDEST_OFFSET = timedelta(days=2)  # between any two zones
_WIDEST_WRITTEN_OFFSET = timedelta(days=6)  # the parser reads any two digits of hours


def bare(query: str, like_mysql: bool = False) -> str:
    """The query without the semicolons and comments that end it. `like_mysql`: \\ escapes, and # remarks."""
    tokens = re.finditer(
        rf"(?P<idle>--[^\n]*|/\*.*?\*/|[;\s]+{r'|#.*?$' * like_mysql})"
        rf"""|[eE]{_ESCAPED}|{_ESCAPED if like_mysql else _PLAIN}|"[^"]*"|`[^`]*`|(\$\w*\$).*?\2|\w+|.""",
        query,
        re.DOTALL | re.MULTILINE,
    )
    return query[: max((token.end() for token in tokens if not token["idle"]), default=0)]


def subquery(query: str) -> sa.Subquery:
    # In text(), a colon would name a parameter. It drops one backslash before each, and only one.
    escaped = query.replace(":", "\\:")
    return sa.text(f"\n{escaped}\n").columns().subquery("q")


def written(statement: sa.Select) -> str:
    """In PostgreSQL's dialect, which DuckDB shares, with its values quoted in place.

    With bound parameters, their Arrow readers would hold the whole result in memory.
    """
    dialect = PGDialect(paramstyle="named")
    dialect._backslash_escapes = False  # SQLAlchemy learns this only by connecting
    return str(statement.compile(dialect=dialect, compile_kwargs={"literal_binds": True}))


def column(name: str) -> sa.ColumnClause:
    return sa.column(sa.quoted_name(name, True))


def _unaccented(label: str) -> str:
    return "".join(c for c in unicodedata.normalize("NFKD", fold(label)) if not unicodedata.combining(c))


def condition(
    cell: sa.ColumnClause, kind: Kind, selection: Selection, iso: bool, text_type: sa.types.TypeEngine
) -> sa.ColumnElement[bool]:
    """False only of rows that surely lie in other windows. `iso`: times held as text are ISO ones."""
    text, ranges = sa.cast(cell, text_type), selection.ranges()

    def within(compared: sa.ColumnElement, edges: list[tuple]) -> sa.ColumnElement[bool]:
        return sa.or_(*((compared >= low) & (compared < high) for low, high in edges))

    if not ranges and kind != "other":
        # A collation may take two labels for one, whatever their case or accents.
        wanted = set(map(_unaccented, selection.labels(True)))
        others = [label for label in selection.labels(False) if _unaccented(label) not in wanted]
        return text.not_in(others[-_MOST_LABELS:]) if others else sa.true()
    if ranges and isinstance(ranges[0][0], datetime):
        margin = _WIDEST_OFFSET if kind == "time" else _WIDEST_WRITTEN_OFFSET
        days = [((low - margin).date(), (high + margin).date()) for low, high in ranges]
        if kind == "time":
            return within(cell, days)
        if iso:
            # Only a date with all eight digits sorts as time does. The parser also reads 2024-03-5.
            form: sa.ColumnElement = text
            for digit in "123456789":
                form = sa.func.replace(form, digit, "0", type_=sa.String)
            return form.not_like("0000-00-00%") | within(text, [(str(a), str(b)) for a, b in days])
    elif kind == "number":
        return within(cell, [(low - _slack(low, high), high + _slack(low, high)) for low, high in ranges])
    return sa.true()


def _slack(low: float, high: float) -> float:
    """More than a database's own rounding of a decimal or a 32-bit float."""
    return (high - low) / 1000 + max(abs(low), abs(high)) / 1e6

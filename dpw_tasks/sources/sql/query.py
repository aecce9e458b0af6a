"""What the readers of all databases share."""

import copy
from abc import abstractmethod
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self
from urllib.parse import unquote

import polars as pl
import sqlalchemy as sa
from sqlglot import exp

from dpw_tasks.config.base import reveal
from dpw_tasks.errors import InputError
from dpw_tasks.sources.names import find_columns
from dpw_tasks.sources.selection import Selection
from dpw_tasks.sources.source import Batch, ReadRequest, Source, Span
from dpw_tasks.sources.sql import statements
from dpw_tasks.sources.sql.dialects import Dialect

WITHHELD = "Its own message is withheld because it could quote a cell: run the query by hand to see it."

Header = list[tuple[str, pl.DataType | None]]
Results = Generator[Sequence[Sequence[Any]], None, None]  # batches of rows. It holds a connection


class QueryFailed(InputError):
    """The database was reached, and refused a statement."""


@dataclass(frozen=True)
class Operand:
    """A column as a counting query uses it."""

    cell: exp.Expr
    dtype: pl.DataType | None  # None: each cell has a type of its own, as in SQLite


class Query(Source):
    """The user's query is a subquery, from which only the needed columns and windows are selected."""

    live = True
    dialect: Dialect | None = None  # None: dpw cannot count inside this database
    like_mysql = False
    text_type: sa.types.TypeEngine = sa.String(4000)

    def __init__(self, request: ReadRequest) -> None:
        super().__init__(request)
        self._condition: sa.ColumnElement[bool] = sa.true()
        header = self._find_header()
        self.places = find_columns(
            [name for name, _ in header], request.names, request.data.table or "the query's result"
        )
        self.columns = {name: statements.column(header[place][0]) for name, place in self.places.items()}
        self.schema = dict(header)
        self.types = {name: header[place][1] for name, place in self.places.items()}

    def _find_header(self) -> Header:
        """A table's name is taken as it is written, or else in the letter case that the database gives it."""
        data, failures = self.request.data, []
        folded = [self.folded(part) for part in data.table_path]
        for parts in (
            data.table_path,
            *[folded] * (folded != data.table_path and '"' not in str(data.table)),
        ):
            query = data.query or f"SELECT * FROM {'.'.join(map(self.quoted, parts))}"
            self.text = statements.bare(query, self.like_mysql)
            try:
                return self.header(self._select(sa.literal_column("*")).where(sa.false()))
            except QueryFailed as failure:
                failures.append(failure)
        raise failures[0]

    def quoted(self, name: str) -> str:
        assert self.dialect
        return self.dialect.quoted(name)

    def folded(self, name: str) -> str:
        """The name that the database would understand by this one, with no quotes around it."""
        return name

    def failed(self, product: str, cause: str) -> InputError:
        table = self.request.data.table
        return QueryFailed(f"{product} could not {f'read {table}' if table else 'run data.query'}: {cause}")

    @property
    def url(self) -> str:
        assert self.request.data.url
        return reveal(self.request.data.url)

    def database_file(self, product: str) -> Path:
        path = self.request.data.folder / unquote(self.url.partition(":///")[2].partition("?")[0])
        if not path.is_file():
            scheme = product.lower()
            raise InputError(
                f"data.url names no {product} file. Write {scheme}:///relative.db or {scheme}:////absolute.db."
            )
        return path.resolve()

    @abstractmethod
    def header(self, statement: sa.Select) -> Header:
        """The names and types of a statement that gives no rows. It also sets `stored_as`."""

    @abstractmethod
    def frames(self, statement: sa.Select, names: Sequence[str]) -> Iterator[pl.DataFrame]:
        """The statement's rows, with these names for its columns."""

    @abstractmethod
    def results(self, statement: str, size: int) -> Results:
        """The rows of a statement in the engine's own SQL, as the driver gives them, `size` at a time."""

    def cell(self, name: str) -> exp.Column:
        return exp.column(exp.to_identifier(str(self.columns[name].name), quoted=True), table="q")

    def operand(self, name: str) -> Operand | None:
        """None: the engine's text or number for a cell of this type is not what the parser would read."""
        dtype = self.types[name]
        usable = self.kinds[name] != "other" and dtype not in (pl.Binary, pl.Null)
        return Operand(self.cell(name), dtype) if usable else None

    def dates_rows(self, name: str) -> bool:
        """Whether windows of time are made from this column."""
        window = self.request.data.window
        return bool(window and window.timed and window.column == name)

    def selected(self, name: str) -> sa.ColumnElement:
        """A column, in a form that the driver can hand over whatever its value."""
        return self.columns[name]

    def condition(self, name: str, selection: Selection) -> sa.ColumnElement[bool]:
        assert self.request.data.window
        iso = self.request.data.window.format is None
        return statements.condition(self.columns[name], self.kinds[name], selection, iso, self.text_type)

    def _select(self, *columns: sa.ColumnElement) -> sa.Select:
        return sa.select(*columns).select_from(statements.subquery(self.text)).where(self._condition)

    def read(self, names: Sequence[str], span: Span | None = None) -> Iterator[Batch]:
        if not names:
            [counted] = self.frames(self._select(sa.func.count().label("c")), ["\x01rows"])
            yield Batch(pl.DataFrame(height=int(counted.item())))
            return
        columns = (self.selected(name).label(f"dpw_{place}") for place, name in enumerate(names))
        yield from map(Batch, self.frames(self._select(*columns), names))

    def narrowed(self, selection: Selection) -> Self:
        assert self.request.window_column
        narrow = copy.copy(self)
        narrow._condition = self.condition(self.request.window_column, selection)
        return narrow

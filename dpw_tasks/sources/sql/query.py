"""What the readers of all databases share."""

import copy
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Self
from urllib.parse import unquote

import polars as pl
import sqlalchemy as sa

from dpw_tasks.config.base import reveal
from dpw_tasks.errors import InputError
from dpw_tasks.sources.names import find_columns
from dpw_tasks.sources.selection import Selection
from dpw_tasks.sources.source import Batch, ReadRequest, Source, Span
from dpw_tasks.sources.sql import statements

WITHHELD = "Its own message is withheld because it could quote a cell: run the query by hand to see it."

Header = list[tuple[str, pl.DataType | None]]


class Query(Source):
    """The user's query is a subquery, from which only the needed columns and windows are selected."""

    live = True
    like_mysql = False
    text_type: sa.String = sa.String(4000)

    def __init__(self, request: ReadRequest) -> None:
        super().__init__(request)
        self._condition: sa.ColumnElement[bool] = sa.true()
        header = self.header(self._select(sa.literal_column("*")).where(sa.false()))
        self.places = find_columns(
            [name for name, _ in header], request.names, request.data.table or "the query's result"
        )
        self.columns = {name: statements.column(header[place][0]) for name, place in self.places.items()}
        self.schema = dict(header)
        self.types = {name: header[place][1] for name, place in self.places.items()}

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

    def selected(self, name: str) -> sa.ColumnElement:
        """A column, in a form that the driver can hand over whatever its value."""
        return self.columns[name]

    def condition(self, name: str, selection: Selection) -> sa.ColumnElement[bool]:
        assert self.request.data.window
        iso = self.request.data.window.format is None
        return statements.condition(self.columns[name], self.kinds[name], selection, iso, self.text_type)

    def _select(self, *columns: sa.ColumnElement) -> sa.Select:
        data = self.request.data
        inner: sa.FromClause = statements.subquery(data.query or "", self.like_mysql)
        if data.table:
            *outer, name = (sa.quoted_name(part, True) for part in data.table_path)
            inner = sa.table(name, schema=outer[-1] if outer else None)
        return sa.select(*columns).select_from(inner).where(self._condition)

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

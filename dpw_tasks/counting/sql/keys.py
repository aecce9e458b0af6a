"""What a database groups rows by, and how the keys of a group travel back as one text."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import polars as pl
from sqlglot import exp

from dpw_tasks.sources.parse.cells import series_of
from dpw_tasks.sources.sql.dialects import Dialect, sql


@dataclass(frozen=True, order=True)
class Key:
    name: str  # of a value in the query's steps
    is_text: bool = False  # or else a whole number

    @property
    def column(self) -> exp.Expr:
        return exp.column(self.name)


@dataclass(frozen=True)
class Encoding:
    """A stored column, reduced to keys. `decode` gives a cell that the parser reads as it would the row's."""

    name: str
    keys: tuple[Key, ...]
    decode: Callable[..., pl.Series]
    is_verbatim: bool = False  # whether each distinct value is a group of its own


def packed(keys: Sequence[Key], dialect: Dialect) -> exp.Expr:
    """The keys, joined by commas. NULL is empty, and a text begins with = and has its commas escaped."""
    if len(keys) > 1:
        half = len(keys) // 2  # in halves, since parsers limit the depth of an expression
        return sql(":a || ',' || :b", a=packed(keys[:half], dialect), b=packed(keys[half:], dialect))
    [key] = keys
    escaped = "'=' || REPLACE(REPLACE(:x, '%', '%25'), ',', '%2C')"
    return sql(f"COALESCE({escaped if key.is_text else 'CAST(:x AS TEXT)'}, '')", x=key.column)


def as_text(packed: str | bytes) -> str:
    """Bytes are decoded one key at a time, as they would be in rows."""
    if isinstance(packed, str):
        return packed
    if packed.isascii() and (text := packed.decode()).isprintable():
        return text
    keys = packed.split(b",")
    texts = series_of([key[1:].replace(b"%2C", b",").replace(b"%25", b"%") for key in keys])
    escaped = (f"={text.replace('%', '%25').replace(',', '%2C')}" for text in texts)
    return ",".join(new if old[:1] == b"=" else old.decode() for old, new in zip(keys, escaped, strict=True))


def unpacked(packed: pl.Series, keys: Sequence[Key]) -> dict[Key, pl.Series]:
    """Each key, as text."""
    fields = packed.str.split_exact(",", len(keys) - 1).struct.unnest()
    texts = (field.alias("").replace("", None) for field in fields)
    return {
        key: text.str.slice(1).str.replace_many({"%2C": ",", "%25": "%"}) if key.is_text else text
        for key, text in zip(keys, texts, strict=True)
    }

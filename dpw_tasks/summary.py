"""A summary: the noised counts that are kept of a window, or of a released reference.

It is made once. Readings, baselines and comparisons are worked out from it, and cost nothing more.
docs/methods/summaries.md describes the format. A change to it needs a new `version`, and a migration.
"""

import hashlib
import json
from collections.abc import Iterator, Mapping
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict

# A column, and the column whose categories it is counted by. With None it is counted in the whole table.
Part = tuple[str, str | None]


_DEFINING = ("bounds", "tail", "categories", "transform", "missing", "derive", "format")


def definition_of(column: Mapping[str, Any], by: Mapping[str, Any] | None = None) -> str:
    """From a column's settings, without their defaults. Its counts stay good while this is unchanged."""
    settings = [each and {key: each[key] for key in _DEFINING if each.get(key)} for each in (column, by)]
    return hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()[:32]


class Spike(BaseModel):
    """How many more rows hold the commonest value than hold the values beside it."""

    model_config = ConfigDict(frozen=True)

    rows: float
    variance: float


class ColumnSummary(BaseModel):
    """One column's noised counts. Each row adds 1 in all to one line of `counts`.

    A line of numbers is: below the bounds, each of `nodes`, above the bounds, missing, invalid. A value is
    shared between the two nodes around it, in the proportions that keep the mean. Some lines, such as a
    segment's, have no cells for below and above: their outermost nodes take those rows.

    A line of categories is: each category, unlisted, missing, invalid. A list that is too long for the rows
    is folded, so that the category in place i is counted in the cell i modulo the number of such cells.

    A model's line is: each bin of its scores among the negatives, then among the positives, then among the
    rows with no label; and unreadable label, missing score, unreadable score. For a model of a number it is
    a line of numbers, which are its errors.
    """

    model_config = ConfigDict(frozen=True)

    definition: str  # a digest of the settings that decide a row's cell
    rows: int  # of the whole table
    counts: list[list[float]]  # one line, or one for each segment
    variance: float  # of the noise in each count
    noise: Literal["laplace", "gaussian"] = "laplace"
    categories: list[str] | None = None  # absent when the cells have no names that a reader would know
    nodes: list[float] | None = None
    edges: list[float] | None = None  # of the bins of a model's scores
    centres: list[float] | None = None  # about the mean score in each
    bulk: tuple[float, float] | None = None  # the nodes between which nearly all rows were expected
    transform: Literal["log1p"] | None = None
    measured_in: str | None = None
    spike: Spike | None = None
    rounding_error: float | None = None  # in W1, if it adds up an export's windows that had other nodes
    verbatim: bool = False  # its categories were matched letter for letter, as dpw 0.1 did

    @property
    def counts_outside(self) -> bool:
        return self.nodes is not None and len(self.counts[0]) == len(self.nodes) + 4


class Summary(BaseModel):
    model_config = ConfigDict(frozen=True)

    version: Literal[1] = 1
    columns: dict[str, ColumnSummary] = {}
    segments: dict[str, dict[str, ColumnSummary]] = {}  # by the column that makes them

    @classmethod
    def of(cls, parts: dict[Part, ColumnSummary]) -> Self:
        segments: dict[str, dict[str, ColumnSummary]] = {}
        for (name, by), counted in parts.items():
            if by is not None:
                segments.setdefault(by, {})[name] = counted
        return cls(
            columns={name: each for (name, by), each in parts.items() if by is None}, segments=segments
        )

    def part(self, name: str, by: str | None) -> ColumnSummary | None:
        return (self.columns if by is None else self.segments.get(by, {})).get(name)

    def parts(self) -> Iterator[tuple[Part, ColumnSummary]]:
        for by, columns in [(None, self.columns), *self.segments.items()]:
            yield from (((name, by), counted) for name, counted in columns.items())

    @property
    def rows(self) -> int:
        """Columns that were released at different times may differ. This is the fewest."""
        return min((counted.rows for _, counted in self.parts()), default=0)

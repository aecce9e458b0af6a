"""A query that is built in steps, each of which names a few values of a row for the later ones to use."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from sqlglot import ErrorLevel, exp

from dpw_tasks.sources.sql.dialects import Value, expression, sql
from dpw_tasks.sources.sql.query import Query

_WIDEST_CASE = 12


class NeedsRows(Exception):
    """The engine cannot do this as the parser would. The message says why, from the config and the schema."""


@dataclass
class _Step:
    values: dict[str, exp.Expr] = field(default_factory=dict)
    conditions: list[exp.Expr] = field(default_factory=list)


def _names_in(*expressions: exp.Expr) -> set[str]:
    return {column.name for each in expressions for column in each.find_all(exp.Column) if not column.table}


class Steps:
    """The user's query stands in it once, as `q`, so the engine reads each row once and from one snapshot."""

    def __init__(self, source: Query) -> None:
        assert source.dialect
        self.source, self.dialect = source, source.dialect
        self._steps = [_Step()]
        self._step_of: dict[str, int] = {}
        self._named: dict[exp.Expr, str] = {}
        self._last_filter = 0
        self._stand_in = f"query_{secrets.token_hex()}"

    def _step(self, place: int) -> _Step:
        self._steps += [_Step() for _ in range(place + 1 - len(self._steps))]
        return self._steps[place]

    def _after(self, value: exp.Expr) -> int:
        return max((self._step_of[name] + 1 for name in _names_in(value)), default=0)

    def name(self, hint: str, value: exp.Expr) -> exp.Column:
        """Work it out once, in the first step that can. A rank counts only the rows that are kept so far."""
        if value not in self._named:
            name = self._named[value] = f"{hint}_{len(self._named)}"
            place = self._after(value)
            if place and value.find(exp.Window):
                place = max(place, self._last_filter)
            self._step(place).values[name], self._step_of[name] = value, place
        return exp.column(self._named[value])

    def random(self, hint: str) -> exp.Column:
        """A number for each row, independent of its cells and of any other such number."""
        name, first = f"{hint}_random", self._steps[0].values
        if name not in first:
            first[name], self._step_of[name] = self.dialect("random", n=len(first)), 0
        return exp.column(name)

    def keep(self, condition: exp.Expr) -> None:
        place = self._after(condition)
        self._step(place).conditions.append(condition)
        self._last_filter = max(self._last_filter, place)

    def written(self, last: exp.Select, *outer: exp.Select, pretty: bool = False) -> str:
        """`last` selects from the rows that are kept, and `outer`, if given, from the result of `last`."""
        selects, needed = [last], _names_in(last)
        for step in reversed(self._steps):
            values = [
                exp.alias_(step.values[name], name) if name in step.values else exp.column(name)
                for name in self._step_of
                if name in needed
            ]
            select = exp.Select(expressions=values or [exp.alias_(exp.Literal.number(1), "one")])
            if step.conditions:
                select.where(*step.conditions, copy=False)
            needed = _names_in(select)
            if self.dialect.fence:
                getattr(select, self.dialect.fence[0])(self.dialect.fence[1], copy=False)
            selects.append(select)
        selects[-1].from_(exp.table_(self._stand_in, alias="q"), copy=False)
        chained = self._chained([*reversed(selects), *outer])
        # A warning would show which statements a run wrote, and one cell can decide that.
        text = chained.sql(self.dialect.name, pretty=pretty, copy=False, unsupported_level=ErrorLevel.IGNORE)
        return text.replace(self._stand_in, f"(\n{self.source.text}\n)")

    def _chained(self, selects: Sequence[exp.Select]) -> exp.Select:
        for number, (inner, outer) in enumerate(pairwise(selects), 1):
            name = f"dpw_step_{number}"
            if self.dialect.nests:
                outer.from_(exp.Subquery(this=inner, alias=_alias(name)), copy=False)
            else:
                outer.from_(exp.table_(name), copy=False)
                selects[-1].with_(name, as_=inner, copy=False)
        return selects[-1]


def _alias(name: str) -> exp.TableAlias:
    return exp.TableAlias(this=exp.to_identifier(name))


def case(branches: Sequence[tuple[exp.Expr, Value]], otherwise: Value | None = None) -> exp.Expr:
    ifs = [exp.If(this=condition.copy(), true=expression(value).unnest()) for condition, value in branches]
    default = None if otherwise is None else expression(otherwise).unnest()
    return exp.Case(ifs=ifs, default=default) if ifs else default or exp.null()


def _chunks(items: Sequence) -> list[Sequence]:
    size = -(-len(items) // _WIDEST_CASE)
    return [items[start : start + size] for start in range(0, len(items), size)]


def by_range(key: exp.Expr, starts: Sequence[tuple[Value, Value]]) -> exp.Expr:
    """The value beside the last start that the key has reached, or else the first, by a search tree."""
    if len(starts) == 1:
        return expression(starts[0][1]).unnest()
    chunks = _chunks(starts)
    earlier = [
        (sql(":key < :start", key=key, start=later[0][0]), by_range(key, chunk))
        for chunk, later in pairwise(chunks)
    ]
    return case(earlier, by_range(key, chunks[-1]))


def by_member(key: exp.Expr, groups: Sequence[tuple[Sequence[exp.Expr], Value]]) -> exp.Expr:
    """The value beside the group that holds the key, or else NULL, by a search tree."""
    return case(
        [
            (
                exp.In(this=key.copy(), expressions=[one.copy() for members, _ in chunk for one in members]),
                chunk[0][1] if len(chunk) == 1 else by_member(key, chunk),
            )
            for chunk in (_chunks(groups) if groups else ())
        ]
    )

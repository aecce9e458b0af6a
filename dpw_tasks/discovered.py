"""What discovery is asked, and what it releases. Every value here is public or noised."""

from decimal import Decimal
from typing import Literal

from dpw_tasks.results import Released

# Rows times epsilon that a column needs.
_ROWS_FOR_NUMBERS, _ROWS_FOR_TEXT = 200, 40


class Sought(Released):
    """What a column's name and declared type say of it."""

    stored_as: Literal["number", "text", "untyped"]
    coded: bool = False  # numbers in it stand for things
    named_as_key: bool = False
    chosen: bool = False  # the user asked for it, so it is never taken for an identifier

    @property
    def is_text(self) -> bool:
        return self.coded or self.stored_as == "text"

    @property
    def rows_needed(self) -> int:
        """At epsilon 1."""
        return _ROWS_FOR_TEXT if self.is_text else _ROWS_FOR_NUMBERS


class Learnt(Released):
    """`sparse`: too few values to say what they are. `elusive`: numbers, whose range the noise hid."""

    kind: Literal[
        "numbers", "constant", "categories", "dates", "identifier", "counter", "nested", "sparse", "elusive"
    ]
    bounds: tuple[float, float] | None = None  # a guess, for a constant
    spread: float | None = None  # a standard deviation that outliers do not set
    centre: float | None = None  # a round number near the median
    above: float = 0.0  # the share of its numbers that exceed the centre
    varied: bool = False  # whether no one or two values hold nearly all of its rows
    categories: tuple[str, ...] = ()  # the frequent ones
    unlisted: float = 1.0  # the share of all rows that hold another category
    listed: float = 0.0  # and that hold one of these
    error: float = 0.0  # more than the noise in `unlisted` is likely to be

    @property
    def is_unknown(self) -> bool:
        """Whether other rows might show more."""
        return self.kind in ("sparse", "elusive")


class Costs(Released):
    """What discovery spends, and what the monitor that it writes will spend."""

    epsilon: Decimal
    delta: Decimal
    release: Decimal  # on a fixed reference
    audit: Decimal
    audit_draw: float | None = None  # the epsilon of one pure draw that costs as much, which sets the noise
    audits: int | None = None  # with `unit`, how many the cap pays for

    @property
    def for_noise(self) -> float:
        return self.audit_draw or float(self.audit)


class Discovery(Released):
    costs: Costs
    rows: int  # of the first window; noised, if membership is hidden
    columns: dict[str, Learnt]
    pairs: tuple[tuple[str, str], ...] = ()  # of related columns, the most related first
    last: str | None = None  # the last window that it learnt from

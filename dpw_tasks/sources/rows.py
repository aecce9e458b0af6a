"""Private rows, parsed and not yet clipped. Nothing past the statistics may import this."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

# A category column of k listed values has the codes 0..k-1, and then these, each added to k.
UNLISTED, MISSING, INVALID = 0, 1, 2
# The rule that a row has no more fields than the header has names. It is about no one column.
LONG_ROWS = ("", 0)
# A column that a reader of text adds: each row's shape. In any row that is not whole, cells may have slipped
# out of their columns. No configured name can clash with it, since names hold no control characters.
SHAPE = "\x01shape"
WHOLE, LONG, SHORT, BROKEN_LINE = range(4)


def exempt(name: str, place: int) -> tuple[str, int]:
    """The key, among failures, of the rows that a rule's allowed share is not a share of."""
    return name, ~place


def excess_failures(
    failures: Mapping[tuple[str, int], int], rows: int, name: str, place: int, allowed: float
) -> float:
    """How many more rows fail a rule than its allowed share of the rows that it judges.

    Claim: its sensitivity is 1. It is a sum over rows, and each term depends on its own row alone: 0 for an
    exempt row, 1 - allowed for one that fails, and -allowed for any other. No row is exempt and fails, so
    all terms lie in an interval of length 1, which also holds the 0 of a row that is absent.
    Test: test_one_row_moves_a_rules_excess_by_at_most_one.
    """
    return failures.get((name, place), 0) - allowed * (rows - failures.get(exempt(name, place), 0))


@dataclass(frozen=True, repr=False)
class Numbers:
    """Values after `transform`. NaN is missing, unless `invalid` marks it. Infinities stay."""

    values: NDArray[np.float64]
    invalid: NDArray[np.bool_] | None = None

    @property
    def missing(self) -> NDArray[np.bool_]:
        absent = np.isnan(self.values)
        return absent if self.invalid is None else absent & ~self.invalid

    def __getitem__(self, chosen: slice | NDArray) -> "Numbers":
        return Numbers(self.values[chosen], None if self.invalid is None else self.invalid[chosen])


Codes = NDArray[np.uint16]


@dataclass(frozen=True, repr=False)
class Rows:
    size: int
    columns: dict[str, Numbers | Codes]  # in the config's order
    # Which rows fail each rule, by column name and the rule's position in that column's `expect`.
    # Each rule has its `exempt` rows here too, and rows read from text have LONG_ROWS.
    failures: dict[tuple[str, int], NDArray[np.bool_]] = field(default_factory=dict)

    def __getitem__(self, chosen: slice | NDArray[np.intp]) -> "Rows":
        size = len(range(self.size)[chosen]) if isinstance(chosen, slice) else len(chosen)
        return Rows(
            size,
            {name: cells[chosen] for name, cells in self.columns.items()},
            {rule: failed[chosen] for rule, failed in self.failures.items()},
        )

"""Which windows discovery reads. Only public or noised counts of rows decide it."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

# In multiples of the rows that the columns need: enough to work, enough for good bounds, and all that helps.
_ENOUGH, _GOOD, _AMPLE = 2.5, 6, 25
_A_WEEK, _MOST_FOR_AMPLE = 7, 28  # windows
_TO_SHOW_A_COUNTER = 3


@dataclass(frozen=True)
class Look:
    """One charged release. Windows are given by their indexes."""

    learnt: Sequence[int]  # those that ranges and categories come from
    read: Sequence[int]  # those that are charged: also the next few, which show the columns that only count


def _to_hold(rows: float, sizes: Sequence[int]) -> int:
    return next((count for count, held in enumerate(accumulate(sizes), 1) if held >= rows), len(sizes))


def first_look(later: Sequence[int], sizes: Sequence[int], needed: float, history: bool) -> Look:
    """`later` are the windows from the first one on, and `sizes` their rows.

    A fault in a window that is learnt from would stretch the bounds. So it reads more than is enough only
    within the first quarter of the table. A history's bounds must last, and suit every weekday.
    """
    wanted = max(_to_hold(_AMPLE * needed, sizes), _A_WEEK) if history else _to_hold(_GOOD * needed, sizes)
    count = max(_to_hold(_ENOUGH * needed, sizes), min(wanted, _MOST_FOR_AMPLE, len(later) // 4))
    return Look(later[:count], later[: max(count, _TO_SHOW_A_COUNTER)])


def second_look(later: Sequence[int], first: Look) -> Look:
    """For the columns that are still unknown, such as one that was not collected at first.

    Its windows are spread over the rest of the table, and end with the newest. Their rows have paid nothing.
    """
    rest = later[len(first.read) :]
    spread = rest[::-1][:: len(rest) // _MOST_FOR_AMPLE + 1][::-1]
    return Look(spread, spread)

"""`budget.per`: what the rows of each month, quarter or year have been charged.

Claim. A person's rows in one period lose at most the sum of the charges that name that period.

1. A charge names every period that one of its windows touches, so a week that straddles two pays in both.
2. Any other draw reads none of those rows. Which row stands for a person in a window depends on that window
   alone, or with `unit.max_windows`, on facts that are public.
3. Rows that leave a charged window may turn up in any period, so from then on its charges count in them all.

Tests: tests/engine/test_periods.py.
"""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from fractions import Fraction
from zoneinfo import ZoneInfo

from dpw_tasks.store.amounts import ZERO

Span = tuple[int | float, int | float]
MONTHS = {"1mo": 1, "1q": 3, "1y": 12}


def periods_of(start: datetime, end: datetime, per: str, zone: str) -> Iterator[str]:
    """The calendar periods that the window [start, end) touches, such as 2025, 2025-Q1 or 2025-01."""
    moments = (moment.astimezone(ZoneInfo(zone)) for moment in (start, end - timedelta(microseconds=1)))
    first, last = ((12 * moment.year + moment.month - 1) // MONTHS[per] for moment in moments)
    for period in range(first, max(first, last) + 1):
        year, month = divmod(period * MONTHS[per], 12)
        yield str(year) + {"1mo": f"-{month + 1:02}", "1q": f"-Q{month // 3 + 1}", "1y": ""}[per]


def meet(ours: Sequence[Span], theirs: Sequence[Span]) -> bool:
    return any(
        start < their_end and their_start < end for start, end in ours for their_start, their_end in theirs
    )


class Periods:
    def __init__(self) -> None:
        self._loads: dict[str, Fraction] = {}
        self._in_place: dict[tuple[tuple[Span, ...], tuple[str, ...]], Fraction] = {}
        self._moved: dict[tuple[str, ...], Fraction] = {}  # by the periods that count them already

    def load(self, period: str) -> Fraction:
        return self._loads.get(period, ZERO)

    def moved_into(self, period: str) -> Fraction:
        """The most that rows which came from other periods may have lost there."""
        return sum((amount for own, amount in self._moved.items() if period not in own), ZERO)

    def add(self, times: tuple[Span, ...], periods: tuple[str, ...], amount: Fraction) -> None:
        for period in periods:
            self._loads[period] = self.load(period) + amount
        if periods:
            self._in_place[times, periods] = self._in_place.get((times, periods), ZERO) + amount

    def charged(self, span: Span) -> bool:
        return any(meet(times, [span]) for times, _ in self._in_place)

    def lose_rows(self, lost: Sequence[Span]) -> None:
        for times, periods in [key for key in self._in_place if meet(key[0], lost)]:
            self._moved[periods] = self._moved.get(periods, ZERO) + self._in_place.pop((times, periods))

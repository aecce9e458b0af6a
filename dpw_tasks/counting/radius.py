"""Where to clip an exponential tail: Section 5 and Appendix A.9 of the paper."""

import math

from dpw_tasks.config.columns import Column

_BETA = 0.2  # the paper's Type II error; dpw plans for 80% power


def clip_radius(c1: float, rows: int, alpha: float, p: float = 1.0) -> float:
    """The radius L, in scales (1/c2), that meets both of A.9's conditions for `rows` rows in all.

    First, no row is likely to be clipped: rows c1 exp(-L) <= min(alpha, beta) / 2.
    Second, Lemma 4's remainder, 4 c1 (6L)^p exp(-L) / (1 - 3^p exp(-L)), is at most the separation radius
    on the ball. That radius has no known constant, so its least rate, (2L)^p / sqrt(rows), stands in.
    L^p cancels, which leaves exp(L) >= 3^p (1 + 4 c1 sqrt(rows)).
    """
    none_clipped = math.log(2 * rows * c1 / min(alpha, _BETA))
    small_remainder = p * math.log(3) + math.log1p(4 * c1 * math.sqrt(rows))
    return max(none_clipped, small_remainder)


def clip_range(column: Column, rows: int, alpha: float, p: float = 1.0) -> tuple[float, float]:
    """The range that a numeric column is clipped to on its own."""
    if column.bounds:
        return column.bounds
    assert column.tail
    reach = column.tail.scale * clip_radius(column.tail.c1, rows, alpha, p)
    return column.tail.center - reach, column.tail.center + reach

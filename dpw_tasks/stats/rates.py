"""The paper's separation rates: how the least detectable W_p^p scales with rows and epsilon.

They hold up to constants that the paper does not give, so compare them with each other, and take a
distance in a column's units from `dpw plan`.
"""

import math
from dataclasses import dataclass
from typing import Literal

from dpw_tasks.errors import InputError

Regime = Literal["sampling", "sparse privacy", "dense privacy", "privacy", "trivial"]


@dataclass(frozen=True)
class Rate:
    """Bounds on the minimax separation radius, and the term that sets the upper one.

    | regime         | term                                                     |
    | sampling       | the rate with no privacy: more epsilon would not help    |
    | sparse privacy | (n sqrt(epsilon))^-min(1, 2p/d)                          |
    | dense privacy  | (n^(3/4) sqrt(epsilon))^-min(1, 4p/d)                    |
    | privacy        | 1 / (n epsilon)                                          |
    | trivial        | 1, the diameter: nothing can be detected                 |
    """

    lower: float
    upper: float
    regime: Regime


def goodness_of_fit_rate(rows: float, epsilon: float, d: int, p: float = 1, *, tails: bool = False) -> Rate:
    """Corollaries 1 and 2 on [0, 1]^d, or with `tails`, Theorem 6 for exponential tails on R^d."""
    _check(rows, epsilon, d, p)
    lower = upper = rows ** -min(1 / 2, 2 * p / d)
    if d == 4 * p:
        upper *= math.log(rows) * math.log(math.log(rows))
        if p == 1 and not tails:
            lower = bounded_density_rate(rows, d)
    return _with_privacy(lower, upper, rows, epsilon, d, p, tails)


def two_sample_rate(rows: float, epsilon: float, d: int, p: float = 1, *, tails: bool = False) -> Rate:
    """Corollary 1 for `rows` rows a side on [0, 1]^d, or with `tails`, Theorem 6."""
    _check(rows, epsilon, d, p)
    sampling = rows ** -min(1 / 2, 3 * p / (2 * d))
    return _with_privacy(sampling, sampling, rows, epsilon, d, p, tails)


def bounded_density_rate(rows: float, d: int) -> float:
    """Theorem 5: goodness of fit in W_1 for bounded densities on [0, 1]^d, with no privacy."""
    _check(rows, 1, d, 1)
    return rows ** -min(1 / 2, 2 / d) * (math.log(rows) ** (1 / 4) if d == 4 else 1)


def _check(rows: float, epsilon: float, d: int, p: float) -> None:
    if not math.e**math.e <= rows < math.inf:
        raise InputError("rows must be at least 16: the rates hold from e^e rows.")
    if not (epsilon > 0 and d >= 1 and 1 <= p <= 100):
        raise InputError("epsilon must be above 0, d at least 1, and p from 1 to 100.")


def _with_privacy(
    lower: float, upper: float, rows: float, epsilon: float, d: int, p: float, tails: bool
) -> Rate:
    private: dict[Regime, float] = {
        "privacy": 1 / (rows * epsilon),
        "dense privacy": (rows**0.75 * math.sqrt(epsilon)) ** -min(1, 4 * p / d),
        "sparse privacy": (rows * math.sqrt(epsilon)) ** -min(1, 2 * p / d),
    }
    terms: dict[Regime, float] = {"sampling": upper, **private}
    regime = max(terms, key=terms.__getitem__)
    return Rate(
        lower=min(1.0, max(lower, *private.values())),
        upper=min(1.0, terms[regime]) * (math.log(rows) ** p if tails else 1),
        regime=regime if terms[regime] < 1 else "trivial",
    )

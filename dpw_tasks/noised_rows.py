"""What follows from noised row counts, which are all that `hide_membership` lets anyone know of sizes."""

import functools
import math
from collections.abc import Sequence
from fractions import Fraction

from dpw_tasks.windows import Window

COUNT_SHARE = Fraction(3, 25)  # of an epsilon, for counting the rows that the rest is spent on
_EMPTY_SCALES = 4  # an empty window's count lies above so many scales of noise under 1% of the time


@functools.lru_cache(maxsize=1024)
def _scales(draws: int, chance: float) -> float:
    """The sum of so many standard Laplace draws passes this with the given chance.

    That sum is G - H, for the times of the `draws`th arrival in two Poisson processes. It passes t when the
    first has under `draws` arrivals by t + H: a Poisson number up to t, and a negative binomial one after.
    """
    if draws == 1:
        return math.log(1 / (2 * chance))
    import numpy as np
    from scipy import optimize, special

    early = np.arange(draws)
    few_later = special.nbdtr(draws - 1 - early, draws, 0.5)

    def excess(bound: float) -> float:
        return np.exp(special.xlogy(early, bound) - bound - special.gammaln(early + 1)) @ few_later - chance

    return optimize.brentq(excess, 0, 2 * (draws - math.log(chance)))


def error_bound(windows: Sequence[Window], chance: float) -> float:
    """The windows' counts together are too high by more than this with at most that chance. Likewise too low.

    Exact counts have no error, and a window that was never counted has no bound.
    """
    noises = [window.noise for window in windows if window.noise]
    return max(noises) * _scales(len(noises), chance) + len(noises) / 2 if noises else 0.0


def sure_rows(windows: Sequence[Window], chance: float) -> int | None:
    """The windows hold at least so many rows, but for that chance. None if one was never counted."""
    if not all(window.counted for window in windows):
        return None
    return max(0, math.floor(sum(window.rows for window in windows) - error_bound(windows, chance)))


def seems_empty(window: Window, among: int = 1) -> bool:
    """Whether its count cannot be told from none, when any of so many windows might be high by chance."""
    return window.counted and window.rows <= (_EMPTY_SCALES + math.log(among)) * window.noise

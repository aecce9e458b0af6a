"""Windows' numbers of rows, for a table that hides membership."""

from collections.abc import Sequence

import numpy as np

from dpw_tasks.counting.windows.windowed import WindowedTable
from dpw_tasks.errors import sealed
from dpw_tasks.privacy.grant import Grant
from dpw_tasks.privacy.sensitive import Sensitive


@sealed
def release_row_counts(
    windowed: WindowedTable, indexes: Sequence[int], grant: Grant, together: bool = False
) -> list[tuple[int, float]]:
    """Each window's noised count, or one of them all `together`, with the scale of its noise.

    Claim: the counts in all have sensitivity 1. An added row lies in at most one window, and adds 1 to it.
    With `unit`, an added person adds at most 1 to each window, so `engine.counts` asks for one at a time.
    Test: test_one_row_or_person_moves_a_release_of_counts_by_at_most_one.
    """
    exact = np.array([windowed.exact_rows[index] for index in indexes])
    noised = grant.laplace(Sensitive(exact.sum(keepdims=True) if together else exact, 1))
    return [(round(rows), noised.scale) for rows in noised.values.tolist()]

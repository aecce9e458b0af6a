"""The pairs of columns that rise and fall together, whose relation a broken join would end."""

from collections.abc import Mapping
from itertools import combinations

import numpy as np

from dpw_tasks.counting.discovery import counts
from dpw_tasks.counting.discovery.sample import Sample
from dpw_tasks.discovered import Learnt
from dpw_tasks.privacy.grant import Grant
from dpw_tasks.privacy.sensitive import Scores

FOR_A_PAIR = 250  # rows times epsilon
MOST_PAIRS = 3
# The covariance of two columns' sides. Shuffling one moves twice this share of rows to the other category.
_CLEARLY_RELATED = 0.065
_LEAST_ON_A_SIDE = 0.2  # of its centre, for a column that may be paired
_MOST_CANDIDATES = 40


def find_pairs(
    sample: Sample, learnt: Mapping[str, Learnt], rows: float, grant: Grant, picks: int
) -> list[tuple[str, str]]:
    """Each pair brings a column that no earlier one has."""
    even = {
        name: column
        for name, column in learnt.items()
        if column.varied and _LEAST_ON_A_SIDE <= column.above <= 1 - _LEAST_ON_A_SIDE
    }
    names = list(even)[:_MOST_CANDIDATES]
    if len(names) < 2:
        return []
    scores = counts.relations(
        [sample.by_row[name][sample.learnt] for name in names],
        [even[name].centre or 0 for name in names],
        [even[name].above for name in names],
    )
    pairs, found = list(combinations(names, 2)), list[tuple[str, str]]()
    for part in grant.split(*[1] * picks):
        used = {name for pair in found for name in pair}
        allowed = [place for place, pair in enumerate(pairs) if not used.issuperset(pair)]
        candidates = np.append(scores.values[allowed], _CLEARLY_RELATED * rows)
        if not allowed or (pick := part.noisy_max(Scores(candidates, scores.sensitivity))) == len(allowed):
            break
        found.append(pairs[allowed[pick]])
    return found

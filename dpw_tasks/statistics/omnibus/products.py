"""Products of two or three columns' rank scores, which change when the columns go together differently.

Notation. A row's term is w times the product of its factors, one for each column. Every factor lies in
[-1, 1], has mean 0, and is 0 for a row with no value. The changed row's factors go from a_j to a'_j.
A rising factor only rises with rank. The factor of spread falls from 1 to -1 at the median, and rises again.

Claim. One row moves the excess of a product by at most its `Product.sensitivity`.

1. Ties are broken by Lemma 1 of `ranks`, with separate keys for each column, so that the expectation of a
   product is the product of the factors.
2. As factors lie in [-1, 1], another row's term moves by at most the sum of its factors' moves. So the excess
   moves by at most the change O in the row's own product, plus for each column the total move T_j of the
   other rows' factors.
3. If the row has a value in column j on both tables, the rows that it passes each step one rank. So T_j is
   the length of the factor's path from a_j to a'_j: |a_j - a'_j| <= 2 for a rising factor, and at most
   2 + a_j + a'_j <= 4 for spread.
4. If it has a value on one table only, Lemma 2 of `ranks` gives T_j <= 1 for a rising factor, and 2 for
   spread. If on neither, T_j = 0. Either way O <= 1, as one of its two products is 0. The totals are at most
   1 + 1 + 2 = 4 for two rising factors, 6 for three, 6 for spread and a rising factor, and 7 for two spreads.
5. Otherwise O and step 3's bounds are convex in each a_j and a'_j, so their sum is largest where all are 1
   or -1. There, O is 2 if an odd number of factors change sign, and otherwise 0.
   - Two rising factors: 2 + 2 if one changes sign, and 0 + 2 + 2 if both do. So 4.
   - Three rising factors: at most 2 + 2 + 2 + 2 = 8.
   - Spread and a rising factor: at most 2 + 4 + 2 = 8.
   - Two spreads: 0 + 4 + 4 if neither changes sign, and at most 2 + 2 + 4 if any does. So 8.

Tests: test_no_product_moves_by_more_than_one, test_the_factors_are_as_the_proof_needs.
"""

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dpw_tasks.statistics.omnibus import kernels
from dpw_tasks.statistics.omnibus.ranks import RankScore

RISING = RankScore(lambda rank: np.clip(1.25 * (2 * rank - 1), -1, 1))
# Steeper factors keep a product of sensitivity 8 from being mostly near zero, and so lost in its noise.
STEEP = RankScore(lambda rank: np.clip(3 * (2 * rank - 1), -1, 1))
SPREAD = RankScore(lambda rank: np.clip(3 * (2 * np.abs(2 * rank - 1) - 1), -1, 1))


@dataclass(frozen=True)
class Product:
    factors: tuple[RankScore, ...]
    sensitivity: float

    def groups(self, columns: int) -> NDArray[np.intp]:
        """The columns that it multiplies. Their order matters only if the factors differ."""
        choose = itertools.combinations if len(set(self.factors)) == 1 else itertools.permutations
        return np.array(list(choose(range(columns), len(self.factors))))

    def block_sums(self, values: Mapping[RankScore, NDArray], groups: NDArray) -> NDArray[np.float64]:
        """Blocks by groups, from each factor's values: columns by blocks by rows."""
        assert len(self.factors) <= 3
        first, second, last = (values[self.factors[place]] for place in (0, 1, -1))
        return kernels.product_sums(first, second, last, groups)

    def mean_square(self, strict: bool) -> float:
        """For independent columns, or else Hoelder's bound, which holds for any."""
        order = len(self.factors)
        return math.prod(f.moment(2 * order) ** (1 / order) if strict else f.moment(2) for f in self.factors)


CORRELATION = Product((RISING, RISING), 4.0)
INTERACTION = Product((STEEP, STEEP, STEEP), 8.0)
SPREAD_BY_LEVEL = Product((SPREAD, STEEP), 8.0)
SPREAD_BY_SPREAD = Product((SPREAD, SPREAD), 8.0)

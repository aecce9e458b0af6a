"""The drifts that the power benchmark looks for. Only the first columns change, unless a row says so."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

ROWS = 2000
STANDARD = {"tail": {"center": 0, "scale": 1}}


@dataclass(frozen=True)
class Scenario:
    name: str
    width: int  # columns
    size: float  # of the change; 0 is the null
    change: Callable  # (table, size, rng): alters a fresh table of `base` in place
    base: Callable = lambda rng, shape: rng.normal(size=shape)
    declared: dict = field(default_factory=lambda: STANDARD)

    @property
    def columns(self):
        return {f"x{place}": self.declared for place in range(self.width)}

    def draw(self, rng, size=0.0):
        table = self.base(rng, (ROWS, self.width)).astype(float)
        if size:
            self.change(table, size, rng)
        return table


def shift(table, size, rng):
    table[:, 0] += size


def stretch(about):
    def change(table, size, rng):
        table[:, 0] = about + (table[:, 0] - about) * (1 + size)

    return change


def replace_some(new):
    def change(table, size, rng):
        chosen = rng.random(len(table)) < size
        table[chosen, 0] = new(table[chosen, 0], rng)

    return change


def correlate(about):
    def change(table, size, rng):
        table[:, 0] = about + (table[:, 0] - about) * np.sqrt(1 - size**2) + (table[:, 1] - about) * size

    return change


def shift_all(table, size, rng):
    table += size * rng.choice([-1, 1], table.shape[1])


def heavier_tails(table, size, rng):
    """Student's t with 2 + 1/size degrees of freedom, at the same variance."""
    table[:, 0] = rng.standard_t(2 + 1 / size, len(table)) / np.sqrt(1 + 2 * size)


def skew(table, size, rng):
    """A gamma with skewness `size`, at the same mean and variance."""
    shape = 4 / size**2
    table[:, 0] = (rng.gamma(shape, size=len(table)) - shape) / np.sqrt(shape)


def three_way(table, size, rng):
    """Every column and every pair keeps its distribution."""
    chosen = rng.random(len(table)) < size
    table[chosen, 0] = np.abs(table[chosen, 0]) * np.sign(table[chosen, 1] * table[chosen, 2])


def overdisperse(table, size, rng):
    table[:, 0] = rng.poisson(4 * rng.gamma(1 / size, size, len(table)))


def zero_inflated(rng, shape):
    return rng.exponential(3, shape) * (rng.random(shape) < 0.3)


def two_humps(rng, shape):
    return rng.normal(0, 0.5, shape) + np.where(rng.random(shape) < 0.7, -1, 2)


def correlated(rng, shape):
    return np.sqrt(0.7) * rng.normal(size=(shape[0], 1)) + np.sqrt(0.3) * rng.normal(size=shape)


def normal(mean, sd):
    return lambda rng, shape: rng.normal(mean, sd, shape)


outliers = replace_some(lambda values, rng: values + 5)

FIRST_SET = [
    Scenario("mean + 0.103", 1, 0.103, shift),
    Scenario("sd x 1.094", 1, 0.094, stretch(0)),
    Scenario("1.49% of rows + 5", 1, 0.0149, outliers),
    Scenario("18.8% of rows rounded to halves", 1, 0.188, replace_some(lambda x, rng: np.round(2 * x) / 2)),
    Scenario("correlation 0.134", 2, 0.134, correlate(0)),
    Scenario("mean + 0.134", 10, 0.134, shift),
    Scenario("sd x 1.125", 10, 0.125, stretch(0)),
    Scenario("1.86% of rows + 5", 10, 0.0186, outliers),
    Scenario("correlation 0.179", 10, 0.179, correlate(0)),
    Scenario("every mean moves 0.056", 10, 0.056, shift_all),
]

MONEY = {"bounds": [0, 100]}
LOOSE = {"bounds": [0, 1000]}
WIDE = {"tail": {"center": 0, "scale": 5}}
SKEWED = {"tail": {"center": 1, "scale": 2}}

# Each size gave the best method of its day a power near 0.85, and was fixed before omnibus was tuned.
SECOND_SET = [
    Scenario(
        "lognormal grows", 1, 0.085, stretch(0), lambda rng, shape: rng.lognormal(0, 0.8, shape), SKEWED
    ),
    Scenario("70% zeros, the rest grow", 5, 0.36, stretch(0), zero_inflated, MONEY),
    Scenario("70% zeros, more zeros", 5, 0.183, replace_some(lambda x, rng: 0 * x), zero_inflated, MONEY),
    Scenario(
        "mixture weights change", 3, 0.081, replace_some(lambda x, rng: rng.normal(2, 0.5, len(x))), two_humps
    ),
    Scenario("heavier tails, same variance", 3, 0.332, heavier_tails),
    Scenario("skew, same mean and variance", 3, 0.584, skew),
    Scenario("counts overdisperse", 3, 0.066, overdisperse, lambda rng, shape: rng.poisson(4, shape), MONEY),
    Scenario("three-way interaction", 5, 0.182, three_way),
    Scenario("30 columns, one mean", 30, 0.145, shift),
    Scenario("30 columns, one sd", 30, 0.124, stretch(0)),
    Scenario("columns correlated 0.7, one mean", 10, 0.138, shift, correlated),
    Scenario("scale declared 5x too wide, sd", 5, 0.116, stretch(0), declared=WIDE),
    Scenario("data 6 scales off centre, correlation", 5, 0.161, correlate(6), normal(6, 1)),
    Scenario("bounds 200 sd wide, sd", 5, 0.111, stretch(50), normal(50, 5), LOOSE),
]


def default(value):
    return replace_some(lambda values, rng: value)


def bad_join(table, size, rng):
    """Some rows get each other's values, so every column keeps its distribution."""
    chosen = np.flatnonzero(rng.random(len(table)) < size)
    table[chosen, 0] = table[rng.permutation(chosen), 0]


def spread_follows(cause):
    """The first column's sd is in proportion to exp(size cause(second column)). Its variance is kept."""

    def change(table, size, rng):
        factor = np.exp(size * cause(table[:, 1]))
        table[:, 0] *= factor / np.sqrt(np.mean(factor**2))

    return change


def pair(correlation, then=lambda table: table):
    def base(rng, shape):
        table = rng.normal(size=shape)
        table[:, 0] = correlation * table[:, 1] + np.sqrt(1 - correlation**2) * table[:, 0]
        return then(table)

    return base


def all_close(rng, shape):
    return np.sqrt(0.95) * rng.normal(size=(shape[0], 1)) + np.sqrt(0.05) * rng.normal(size=shape)


def prices(rng, shape):
    return rng.lognormal(2.5, 0.8, shape)


# Fixed before omnibus had any score for them.
PIPELINE_FAULTS = [
    Scenario("2% of rows default to the centre", 2, 0.02, default(0)),
    Scenario("2% of rows default to 0.8", 10, 0.02, default(0.8)),
    Scenario("2% of rows default to -1.5", 5, 0.02, default(-1.5)),
    Scenario("2% of lognormal prices default to 9.99", 5, 0.02, default(9.99), prices, LOOSE),
    Scenario("4% badly joined, correlation 0.95", 2, 0.04, bad_join, pair(0.95)),
    Scenario("4% badly joined, correlation 0.95", 10, 0.04, bad_join, pair(0.95)),
    Scenario("4% badly joined, all columns at 0.95", 6, 0.04, bad_join, all_close),
    Scenario("4% badly joined, lognormals at -0.95", 5, 0.04, bad_join, pair(-0.95, np.exp), SKEWED),
    Scenario("6% badly joined, correlation 0.9", 5, 0.06, bad_join, pair(0.9)),
    Scenario("sd follows exp(0.2 y)", 2, 0.2, spread_follows(lambda y: y)),
    Scenario("sd follows exp(0.25 y)", 10, 0.25, spread_follows(lambda y: y)),
    Scenario("sd is 1.5 times as large where y > 0", 5, np.log(1.5), spread_follows(lambda y: y > 0)),
    Scenario("sd follows exp(0.4 abs(y))", 3, 0.4, spread_follows(np.abs)),
]

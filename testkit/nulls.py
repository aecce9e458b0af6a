"""Tables on which a test should reject no more often than alpha. `benchmarks.level` runs them at length."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import stats

from dpw_tasks.config import Column
from dpw_tasks.privacy.sensitive import Margin
from dpw_tasks.statistics import tolerance
from dpw_tasks.statistics.comparison import Comparison, ExactSide, PublicSide, ReleasedSide
from dpw_tasks.statistics.margins import raw_margins
from dpw_tasks.statistics.thresholds import chance_of_rejecting
from testkit.real_tables import table as real_table
from testkit.running import TAIL, histograms, like, monitor_design, normals


@dataclass
class Null:
    columns: dict
    draw: Callable  # from a generator to the current table and the reference
    known: dict | None = None
    reference: str = "private"
    segments: tuple = ()

    def rate(self, runs, alpha=0.05, epsilon=1.0, seed=0):
        """The mean chance of a false alarm, with the verdict's noise integrated out. It has a run's share."""
        design = monitor_design(
            self.columns, self.known, self.reference, self.segments, alpha=alpha, epsilon=epsilon
        )
        rng = np.random.default_rng(seed)
        counted = (histograms(design, *self.draw(rng), rng) for _ in range(runs))
        return np.mean(
            [chance_of_rejecting(raw_margins(design, *pair, epsilon / 2, rng)) for pair in counted]
        )


@dataclass
class Counted:
    """One column with a tolerance, drawn as counts, so that a million rows cost no more than ten."""

    column: dict
    current: list  # each cell's chance, in the order of `counting.grid`
    before: list
    sizes: tuple
    nodes: list | None = None
    reference: str = "public"
    release_noise: float = 6.0  # the scale of the Laplace noise in each released count
    segments: int = 1  # alike, and of equal size

    def comparisons(self, runs, seed):
        rng, column = np.random.default_rng(seed), Column(**self.column)
        nodes = self.nodes and np.array(self.nodes, float)
        for _ in range(runs):
            ours, theirs = (
                1.0 * rng.multinomial(rows // self.segments, np.divide(cells, np.sum(cells)), self.segments)
                for cells, rows in zip((self.current, self.before), self.sizes, strict=True)
            )
            if self.reference == "released":
                noised = rng.laplace(theirs, self.release_noise)
                before = ReleasedSide(noised, self.sizes[1], 2 * self.release_noise**2)
            else:
                before = {"public": PublicSide, "private": ExactSide}[self.reference](theirs, self.sizes[1])
            sides = ExactSide(ours, self.sizes[0]), before
            yield Comparison(column, *sides, nodes, segmented=self.segments > 1)

    def rate(self, runs, alpha=0.05, epsilon=1.0, seed=0, depth=0.0):
        """The mean chance of an alarm, as in `Null.rate`."""
        critical = tolerance.CriticalValue(alpha / self.segments, 2 / epsilon, depth)
        largest = (tolerance.margins(each, critical).max() for each in self.comparisons(runs, seed))
        return np.mean([chance_of_rejecting([Margin(margin, 1.0, epsilon / 2)]) for margin in largest])


def counted_numbers(values, current, before, allowed, sizes, **keys):
    """The bounds are the first and last of `values`, and every row lies on one of them."""
    column = {"bounds": [values[0], values[-1]], "tolerance": allowed}
    cells = ([0, *chances, 0, 0, 0] for chances in (current, before))
    return Counted(column, *cells, sizes, [values[0], *values, values[-1]], **keys)


def counted_flag(current, before, allowed, sizes, **keys):
    return counted_numbers([0, 1], [1 - current, current], [1 - before, before], allowed, sizes, **keys)


def counted_categories(current, before, allowed, sizes, **keys):
    column = listed(len(current), tolerance=allowed)["x0"]
    return Counted(column, [*current, 0, 0, 0], [*before, 0, 0, 0], sizes, **keys)


def with_far_rows(share, place):
    """Chances for `WEIGHTS`: a normal bulk, and a share of rows on one far value."""
    bulk = stats.norm.pdf(WEIGHTS, 70, 12)
    return (1 - share) * bulk / bulk.sum() + share * (np.array(WEIGHTS) == place)


def counted_outside(current, before, sizes, **keys):
    cells = ([0, 0.5, 0.5 - share, share, 0, 0] for share in (current, before))
    return Counted({"bounds": [0, 1], "tolerance": 0.5}, *cells, sizes, [0, 0, 1, 1], **keys)


def both(table, sizes=(1000, 1000)):
    return lambda rng: [rows and table(rng, rows) for rows in sizes]


def apart(table, change, sizes):
    return lambda rng: [change(table(rng, sizes[0]), rng), sizes[1] and table(rng, sizes[1])]


def halves_of_flights(rng):
    rows = real_table("flights")[rng.choice(336_776, 4000, replace=False)]
    return rows[:2000], rows[2000:]


def correlated(rng, rows):
    shared = rng.normal(size=rows)
    return {name: 0.9 * shared + 0.44 * own for name, own in normals(rng, rows, 4).items()}


def sparse(rng, rows):
    values = rng.exponential(size=(2, rows))
    return {
        "x0": np.where(rng.random(rows) < 0.95, np.nan, values[0]),
        "x1": values[1] * (rng.random(rows) < 0.05),
    }


def letters(chances):
    names = np.array([f"c{place}" for place in range(len(chances))])
    return lambda rng, rows: {"x0": rng.choice(names, rows, p=np.divide(chances, np.sum(chances)))}


def listed(count, **keys):
    return {"x0": {"categories": [f"c{place}" for place in range(count)], **keys}}


def shifted(by):
    return lambda table, rng: {name: values + by for name, values in table.items()}


def blanked(share):
    return lambda table, rng: {"x0": np.where(rng.random(len(table["x0"])) < share, np.nan, table["x0"])}


def moved_far(table, rng):
    return {"x0": table["x0"] + 5 * (rng.random(len(table["x0"])) < 0.02)}


def flags(*shares, sizes):
    return lambda rng: [
        {"x0": 1.0 * (rng.random(rows) < share)} for share, rows in zip(shares, sizes, strict=True)
    ]


def mixes(current, reference, sizes):
    return lambda rng: [letters(c)(rng, rows) for c, rows in zip((current, reference), sizes, strict=True)]


def skewed(rng, rows):
    return {"x0": rng.lognormal(0, 1, rows)}


def scaled(by):
    return lambda table, rng: {"x0": table["x0"] * by}


def by_site(rng, rows):
    site = rng.choice(len(SITES), rows, p=SITES / SITES.sum())
    return {"x0": rng.normal(site / 5, 1), "site": np.char.add("c", site.astype(str))}


def every_site_shifted(table, rng):
    return table | {"x0": table["x0"] + 0.1}


SITES = 1 / np.arange(1, 11) ** 1.5
ONE, TWO, FOUR = (like([f"x{place}" for place in range(width)]) for width in (1, 2, 4))
LOOSE = like(ONE, TAIL | {"tolerance": 0.1})
NORMAL = {"x0": stats.norm()}
FLIGHTS = {
    "dep_delay": {"bounds": [-30, 300]},
    "distance": {"bounds": [0, 5000]},
    "carrier": {"categories": ["UA", "B6", "EV", "DL", "AA"]},
}
ZIPF = 1 / np.arange(1, 201)
WIDER = 0.1 / np.sqrt(2 / np.pi)  # so much more standard deviation is a W1 of 0.1
FLAG, INCOME = {"x0": {"bounds": [0, 1], "tolerance": 0.03}}, {"x0": {"bounds": [0, 200], "tolerance": 0.165}}
WAVY = np.resize([1.1, 0.9], 200)
WEIGHTS = [0, *range(30, 111, 8), 150, 600, 2500, 10_000]
MILLION = 10**6, 1000  # the rows of a window, and of its reference
SEGMENTED = LOOSE | {"site": listed(10, tolerance=0.05)["x0"]}

NULLS = {
    "random halves of real flights": Null(FLIGHTS, halves_of_flights),
    "300 rows against 20,000": Null(ONE, both(normals, (300, 20_000))),
    "sorted rows": Null(ONE, both(lambda rng, rows: {"x0": np.sort(rng.normal(size=rows))}, (3000, 1000))),
    "correlated columns": Null(FOUR, both(correlated)),
    "95% missing, and 95% zeros": Null(TWO, both(sparse)),
    "a constant column": Null(ONE, both(lambda rng, rows: {"x0": np.ones(rows)})),
    "200 uneven categories": Null(listed(200), both(letters(ZIPF), (500, 3000))),
    "fit: correlated columns": Null(FOUR, both(correlated, (1000, None)), like(FOUR, stats.norm(0, 1.0018))),
    "fit: counts": Null(
        {"x0": {"bounds": [0, 8]}},
        both(lambda rng, rows: {"x0": rng.poisson(3, rows)}, (1000, None)),
        {"x0": stats.poisson(3)},
    ),
    "fit: a tail declared too light": Null(
        ONE, both(lambda rng, rows: {"x0": rng.standard_cauchy(rows)}, (1000, None)), {"x0": stats.cauchy()}
    ),
    "at the tolerance: a shift": Null(LOOSE, apart(normals, shifted(0.1), (20_000, 20_000))),
    "at the tolerance: a shift, tight bounds": Null(
        {"x0": {"bounds": [0, 1.1], "tolerance": 0.1}},
        apart(lambda rng, rows: {"x0": rng.integers(2, size=rows)}, shifted(0.1), (5000, 5000)),
    ),
    "at the tolerance: spread, unequal sizes": Null(
        LOOSE, apart(normals, lambda table, rng: {"x0": table["x0"] * (1 + WIDER)}, (2000, 40_000))
    ),
    "at the tolerance: 2% of rows far out": Null(LOOSE, apart(normals, moved_far, (20_000, 20_000))),
    "at the tolerance: missing cells": Null(LOOSE, apart(normals, blanked(0.05), (5000, 5000))),
    "at the tolerance: two categories": Null(
        listed(2, tolerance=0.05), lambda rng: [letters(c)(rng, 5000) for c in ([55, 45], [50, 50])]
    ),
    "at the tolerance: 200 categories": Null(
        listed(200, tolerance=0.05),
        lambda rng: [letters(c)(rng, n) for c, n in (([11, *[1] * 189, *[0] * 10], 1000), ([1] * 200, 9000))],
    ),
    "at the tolerance: fit": Null(LOOSE, apart(normals, shifted(0.1), (20_000, None)), NORMAL),
    "at the tolerance: 200 categories, all a little": Null(
        listed(200, tolerance=0.05), mixes(WAVY, [1] * 200, (20_000, 20_000))
    ),
    "public: a shift": Null(LOOSE, apart(normals, shifted(0.1), (4000, 10_000)), reference="public"),
    "public: a shift, 200 reference rows": Null(
        LOOSE, apart(normals, shifted(0.1), (10_000, 200)), reference="public"
    ),
    "public: skewed values shrink": Null(
        INCOME, apart(skewed, scaled(0.9), (2000, 10_000)), reference="public"
    ),
    "public: skewed values grow, 300 reference rows": Null(
        INCOME, apart(skewed, scaled(1.1), (10_000, 300)), reference="public"
    ),
    "public: a rare flag gets rarer": Null(FLAG, flags(0.02, 0.05, sizes=(1000, 10_000)), reference="public"),
    "public: a rare flag gets commoner": Null(
        FLAG, flags(0.05, 0.02, sizes=(1000, 10_000)), reference="public"
    ),
    "public: skewed values shift": Null(
        INCOME, apart(skewed, shifted(0.165), (1000, 10_000)), reference="public"
    ),
    "public: two categories": Null(
        listed(2, tolerance=0.05), mixes([55, 45], [50, 50], (2000, 10_000)), reference="public"
    ),
    "public: six categories": Null(
        listed(6, tolerance=0.05), mixes([11, 11, 11, 9, 9, 9], [1] * 6, (4000, 10_000)), reference="public"
    ),
    "public: 200 categories, no change, small tolerance": Null(
        listed(200, tolerance=0.001), mixes(ZIPF, ZIPF, (1000, 10_000)), reference="public"
    ),
    "every segment at its tolerance": Null(
        SEGMENTED, apart(by_site, every_site_shifted, (10_000, 10_000)), segments=("site",)
    ),
    "every segment at its tolerance, public": Null(
        SEGMENTED,
        apart(by_site, every_site_shifted, (10_000, 10_000)),
        reference="public",
        segments=("site",),
    ),
    "every segment at its tolerance, released": Null(
        SEGMENTED,
        apart(by_site, every_site_shifted, (10_000, 10_000)),
        reference="released",
        segments=("site",),
    ),
    "released afresh, a rare flag": Null(FLAG, flags(0.08, 0.05, sizes=(20_000, 2000)), reference="released"),
    "released afresh": Null(FOUR, both(correlated, (20_000, 3000)), reference="released"),
    "released afresh, categories": Null(
        listed(5), both(letters([5, 4, 3, 2, 1]), (20_000, 500)), reference="released"
    ),
    "released afresh, at the tolerance": Null(
        LOOSE, apart(normals, shifted(0.1), (20_000, 20_000)), reference="released"
    ),
    "small reference: 10,000 equal categories": counted_categories(
        [1] * 10_000, [1] * 10_000, 0.01, (100_000, 5000)
    ),
    "small reference: a flag at 0.3%": counted_flag(0.013, 0.003, 0.01, (100_000, 1000)),
    "small reference: a flag at 0.2%, in segments": counted_flag(
        0.012, 0.002, 0.01, (10**6, 5000), segments=5
    ),
    "small reference: a flag at 0.2%, private": counted_flag(
        0.012, 0.002, 0.01, MILLION, reference="private"
    ),
    "small reference: a flag at 0.2%, released": counted_flag(
        0.012, 0.002, 0.01, MILLION, reference="released"
    ),
    "small reference: a rare category grows by 0.3": counted_categories([698, 302], [998, 2], 0.3, MILLION),
    "small reference: mostly zeros": counted_numbers(
        [0, 10, 100, 1000], [9890, 66, 33, 11], [9900, 60, 30, 10], 0.136, MILLION
    ),
    "small reference: a far tail": counted_numbers(
        WEIGHTS, with_far_rows(0.0035, 600), with_far_rows(0.003, 600), 0.265, MILLION
    ),
    "small reference: a far tail, released": counted_numbers(
        WEIGHTS,
        with_far_rows(0.0055, 10_000),
        with_far_rows(0.005, 10_000),
        4.965,
        MILLION,
        reference="released",
    ),
    "small reference: rows outside the bounds": counted_outside(0.012, 0.002, MILLION),
}

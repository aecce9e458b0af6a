"""Made-up columns of every awkward shape, and discovery on them with no file or store."""

from collections import defaultdict
from functools import partial
from unittest.mock import patch

import numpy as np
import polars as pl

from dpw_tasks.counting.discovery.cells import Piece
from dpw_tasks.counting.discovery.ranges import round_numbers
from dpw_tasks.counting.discovery.sample import Sample
from dpw_tasks.discovered import Sought
from dpw_tasks.measure.discovery import release_discovery
from dpw_tasks.privacy import thresholded
from dpw_tasks.privacy.definitions import Measure
from dpw_tasks.privacy.grant import Grant
from dpw_tasks.starter import entries
from testkit.neighbours import privacy_loss

SHAPES = {
    "normal": lambda rng, n: rng.normal(50, 10, n),
    "uniform": lambda rng, n: rng.uniform(0, 5, n),
    "skewed": lambda rng, n: rng.lognormal(10, 1, n),
    "very skewed": lambda rng, n: rng.lognormal(0, 2, n),
    "exponential": lambda rng, n: rng.exponential(3, n),
    "negative": lambda rng, n: -rng.lognormal(5, 1, n),
    "both signs, heavy tails": lambda rng, n: rng.standard_t(2, n),
    "a few below zero": lambda rng, n: rng.normal(1.9, 1, n),
    "tiny": lambda rng, n: rng.normal(3e-9, 1e-9, n),
    "huge": lambda rng, n: rng.lognormal(0, 0.5, n) * 1e15,
    "mostly zero": lambda rng, n: rng.exponential(200, n) * (rng.random(n) < 0.1),
    "half zero": lambda rng, n: np.ceil(rng.lognormal(1.5, 1, n)) * (rng.random(n) < 0.5),
    "mostly 40": lambda rng, n: np.where(rng.random(n) < 0.85, 40, rng.integers(1, 80, n)),
    "flags": lambda rng, n: (rng.random(n) < 0.3) * 1,
    "years": lambda rng, n: rng.integers(1990, 2021, n),
    "1e9 and 100 either way": lambda rng, n: 1e9 + rng.uniform(-100, 100, n),
    "1234567890 and 100 either way": lambda rng, n: 1234567890 + rng.uniform(-100, 100, n),
    "temperatures": lambda rng, n: rng.uniform(36.5, 38, n).round(1),
    "half missing": lambda rng, n: np.where(rng.random(n) < 0.5, np.nan, rng.normal(-7, 2, n)),
    "constant": lambda rng, n: np.full(n, 7.25),
}


def sample_of(table, windows=None, **sought):
    """A sample of these columns, and what is sought of them. It learns from window 0."""
    sought = dict.fromkeys(table, Sought(**{"stored_as": "untyped"} | sought))
    pieces = {name: [Piece(pl.Series(column, strict=False))] for name, column in table.items()}
    windows = np.zeros(len(next(iter(table.values()))), int) if windows is None else windows
    return Sample.of(pieces, sought, windows, 0), sought


def discovered(sample, epsilon=1, delta=0):
    return release_discovery(*sample, Grant(epsilon, delta))[0]


def written_bounds(learnt):
    return learnt.bounds and tuple(map(float, entries.rounded_outward(*learnt.bounds, entries.FINE)))


def fit(bounds, values):
    """The share of the values that the bounds hold, and their width over that of the central 99.8%."""
    values = np.asarray(values, float)
    values = values[~np.isnan(values)]
    central = np.ptp(np.quantile(values, [0.001, 0.999]))
    return np.mean((values >= bounds[0]) & (values <= bounds[1])), central and np.ptp(bounds) / central


def lone_values_written(runs, rows=1000):
    """In how many runs a text that one row holds was named, and in how many one far value set a bound."""
    rng, named, reached = np.random.default_rng(), 0, 0
    texts = [*rng.choice(["a", "b", "c"], rows - 1), "lone"]
    columns = sample_of({"kind": texts, "amount": [*rng.normal(50, 10, rows - 1), 987_654.0]})
    for _ in range(runs):
        kind, amount = discovered(columns, delta=0.01).values()
        named += "lone" in kind.categories
        reached += bool(amount.bounds and amount.bounds[1] > 10_000)
    return named, reached


def discovery_loss(table, neighbour, epsilon, seed, steer=None, measure=Measure.PURE):
    """As `privacy_loss`, whose tables may here differ in size.

    The threshold's draw has a delta, so tests/privacy/test_thresholded.py audits it, and here it names `a`.
    """
    rows = len(next(iter(table.values())))
    releases = [
        partial(release_discovery, *sample_of(each), Grant(measure.cost(epsilon), 1e-6, measure), True)
        for each in (table, neighbour)
    ]
    with patch.object(thresholded, "laplace_threshold", return_value={"a": rows / 2}):
        by_site, total = privacy_loss(*releases, steer or {}, seed)
    return by_site, total / epsilon


def tightest_losses(measure=Measure.PURE):
    """For each site, the most that it lost on neighbours that move every draw by nearly its sensitivity."""
    table = {"serial": [None, *range(1, 150), *range(151, 301)], "kind": ["a", "b"] * 150}
    found = defaultdict(float)
    for seed in range(10):
        first = 150.0 if seed % 2 else 0.0
        pair = (
            {"serial": [serial, *table["serial"][1:]], "kind": [kind, *table["kind"][1:]]}
            | {name: [x, *np.linspace(0, 1, 299)] for name, x in zip("xyz", sides, strict=True)}
            for serial, kind, sides in ((first, "a", (1, 1, 0)), (400.5, "2024-01-01", (1, 0, 1)))
        )
        # Every column's centre is then 0.5, and all three may be paired.
        steer = {"pick_or_nothing": np.searchsorted(round_numbers(), 0.5)} if seed == 1 else {}
        if seed % 3 == 0:
            pair = table, {name: cells[1:] for name, cells in table.items()}
        for site, loss in discovery_loss(*pair, 30, seed, steer, measure)[0].items():
            found[site] = max(found[site], loss)
    return found

"""The designs that the privacy audits cover, and the faults that they must catch."""

from contextlib import contextmanager
from dataclasses import dataclass, field
from unittest.mock import patch

import numpy as np
from scipy import stats

from dpw_tasks.exact.scores.omnibus import ranks
from dpw_tasks.privacy import noise
from testkit.neighbours import awkward_neighbours, privacy_loss
from testkit.running import TAIL, monitor_design

BOUNDS = {"bounds": [-2, 4]}
LETTERS = {"categories": ["a", "b", "c"]}
CODES = {"categories": [f"c{number}" for number in range(30)]}
LOOSE = {"tolerance": 0.2}
MIXED = {"t": TAIL, "b": BOUNDS, "l": LETTERS}
TOLERANT = {"t": TAIL | LOOSE, "b": BOUNDS | LOOSE, "l": LETTERS | LOOSE, "c": CODES | {"tolerance": 0.01}}
KNOWN = {"t": stats.norm(), "b": stats.poisson(1), "l": {"a": 0.9, "b": 0.1}, "c": {"c0": 0.5, "c1": 0.5}}
UNIT = {"u": {"bounds": [0, 1]}, "v": {"bounds": [0, 1]}}

# What the first calls release, to send a run down each of its paths.
PATHS = {"gate fails": {0: [1e9]}, "drift": {0: [-1e9], 1: [1e9]}}


@dataclass
class Audited:
    columns: dict
    known: dict | None = None
    reference: str = "private"
    settings: dict = field(default_factory=dict)

    def design(self, **settings):
        known = self.known and {name: self.known[name] for name in self.columns}
        return monitor_design(self.columns, known, self.reference, **self.settings | settings)

    def worst_case(self, trials, seed=0):
        """The largest move as a share of its sensitivity, and the largest share of epsilon on one path."""
        rng, found = np.random.default_rng(seed), []
        for trial in range(trials):
            epsilon = float(rng.choice([0.3, 3, 300]))
            sizes = [int(size) for size in rng.choice([1, 2, 5, 12, 40, 300], 2)]
            sizes[1] = None if self.known else sizes[1]
            pair = awkward_neighbours(rng, self.columns, sizes, 1 if self.known or self.reference != "private" else 2)
            path = PATHS["drift" if trial % 5 else "gate fails"]
            move, spent = privacy_loss(self.design(epsilon=epsilon), *pair, path, seed + trial)
            found.append((move, spent / epsilon))
        return np.max(found, axis=0)


AUDITED = {
    "omnibus, one column": Audited({"t": TAIL}),
    "omnibus": Audited(MIXED),
    "omnibus, union bounds": Audited(MIXED, settings={"alpha": 1e-5}),
    "omnibus, eight columns": Audited({f"x{place}": BOUNDS for place in range(8)}),
    "omnibus, goodness of fit": Audited(MIXED, KNOWN),
    "tolerance, one column": Audited({"b": BOUNDS | LOOSE}),
    "tolerance": Audited(TOLERANT),
    "tolerance, goodness of fit": Audited(TOLERANT, KNOWN),
    "released reference": Audited(TOLERANT | {"e": TAIL}, reference="released"),
    "minimax": Audited({"t": TAIL, "b": BOUNDS}, settings={"method": "minimax"}),
    "minimax, goodness of fit": Audited({"t": TAIL}, KNOWN, settings={"method": "minimax"}),
    "fourier": Audited(UNIT, dict.fromkeys(UNIT, stats.beta(2, 2)), settings={"method": "fourier"}),
}


@contextmanager
def noise_halved():
    real = noise.laplace_vector
    with patch.object(noise, "laplace_vector", lambda v, sensitivity, e: real(v, sensitivity / 2, e)):
        yield


@contextmanager
def weight_from_data():
    """The shift score, divided by the range that the rows are seen to span."""
    real = ranks.mid_ranks

    def rescaled(counts, rows):
        filled = np.flatnonzero(counts)
        return real(counts, rows) * (len(counts) / (np.ptp(filled) + 1) if len(filled) else 1)

    with patch.object(ranks, "mid_ranks", rescaled):
        yield


FAULTS = {"noise halved": noise_halved, "a weight read from the data": weight_from_data}

"""The designs that the privacy audits cover, and the faults that they must catch."""

from collections import defaultdict
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from unittest.mock import patch

import numpy as np
from scipy import stats

from dpw_tasks.config.model import Model
from dpw_tasks.counting.shuffle import count_rows
from dpw_tasks.measure.assess import assess, assess_labels, assess_pool
from dpw_tasks.measure.summary import release_reference
from dpw_tasks.privacy import mechanisms
from dpw_tasks.privacy.definitions import Measure
from dpw_tasks.privacy.grant import Grant
from dpw_tasks.sources.frames import rows_from_table
from dpw_tasks.statistics.omnibus import ranks
from dpw_tasks.summary import Summary
from testkit import discovery
from testkit.membership import ADDED
from testkit.neighbours import awkward_neighbours, privacy_loss
from testkit.running import TAIL, baselines_of, histograms, monitor_design

BOUNDS = {"bounds": [-2, 4]}
LETTERS = {"categories": ["a", "b", "c"]}
CODES = {"categories": [f"c{number}" for number in range(40)]}
LOOSE = {"tolerance": 0.2}
MIXED = {"t": TAIL, "b": BOUNDS, "l": LETTERS}
TOLERANT = {
    "t": TAIL | LOOSE,
    "b": BOUNDS | {"tolerance": 0.02},
    "l": LETTERS | LOOSE,
    "c": CODES | {"tolerance": 0.01},
}
SEGMENTED = {"b": BOUNDS | LOOSE, "t": TAIL, "k": LETTERS | LOOSE, "l": LETTERS | LOOSE}
KNOWN = {"t": stats.norm(), "b": stats.poisson(1), "l": {"a": 0.9, "b": 0.1}, "c": {"c0": 0.5, "c1": 0.5}}
UNIT = {"u": {"bounds": [0, 1]}, "v": {"bounds": [0, 1]}}
DERIVED = {
    "right": {
        "derive": {"agrees": ["u", "v"], "threshold": 0.5},
        "categories": [True, False],
        "tolerance": 0.02,
    },
    "error": {"derive": {"absolute_difference": ["u", "v"]}, "bounds": [0, 3], "tolerance": 0.1},
}

# What some draws release, to send a run down each of its paths.
PASSES = {"fails": -1e9}
DRIFT = PASSES | {"release_margin": 1e4}
PATHS = {
    "gate fails": {"fails": 1e9},
    "ok": PASSES | {"release_margin": -1e9},
    "only just drift": PASSES | {"release_margin": 30.0},
    "drift": DRIFT | {"more": -1e9},
    "several drift": DRIFT | {"more": 1e4},
}


def _release(design, sample, grant):
    return release_reference(design, Summary(), sample, grant)


@dataclass
class Audited:
    columns: dict
    known: dict | None = None
    settings: dict = field(default_factory=dict)
    inputs: dict | None = None  # the stored columns, where those that are monitored are derived
    release: object = assess  # or a pooled look, or a reference's release
    measure: Measure = Measure.PURE
    model: dict | None = None

    def design(self, **settings):
        known = self.known and {name: self.known[name] for name in self.columns}
        design = monitor_design(self.columns, known, **self.settings | settings)
        return replace(design, measure=self.measure, model=self.model and Model.model_validate(self.model))

    def loss(self, tables, neighbours, steer, epsilon=1.0, seed=0):
        """By site, and as a share of epsilon in all."""
        design = self.design(epsilon=epsilon)
        if self.release is _release:
            sides = [rows_from_table(pair[1], design.counted) for pair in (tables, neighbours)]
            counted = [
                [count_rows(design.binning(rows.size), rows, np.random.default_rng(seed))] for rows in sides
            ]
        else:
            counted = [
                histograms(design, *pair, np.random.default_rng(seed)) for pair in (tables, neighbours)
            ]
            if design.reference == "history":
                baselines = baselines_of(design, [counted[0][1]] * 9, counted[0][0].rows)
                counted = [(current, baselines) for current, _ in counted]
            elif design.released:
                counted[1] = counted[1][0], counted[0][1]
        grant = partial(Grant, self.measure.cost(epsilon), measure=self.measure)
        releases = [lambda each=each: self.release(design, *each, grant()) for each in counted]
        by_site, total = privacy_loss(*releases, steer, seed)
        return by_site, total / epsilon

    def worst_case(self, trials, seed=0):
        """The largest loss of one draw, and of one path, each as a share of its epsilon."""
        rng, found = np.random.default_rng(seed), []
        exact_reference = not self.known and "reference" not in self.settings
        sides = [1] if self.release is _release else [0, 1] if exact_reference else [0]
        for trial in range(trials):
            sizes = [int(size) for size in rng.choice([1, 2, 5, 12, 40, 300], 2)]
            sizes[1] = None if self.known else sizes[1]
            pair = awkward_neighbours(rng, self.inputs or self.columns, sizes, sides)
            path = list(PATHS.values())[trial % len(PATHS)]
            by_site, total = self.loss(*pair, path, float(rng.choice([0.3, 3, 300])), seed + trial)
            found.append((max(by_site.values()), total))
        return np.max(found, axis=0)


PUBLIC, RELEASED, BY_L = {"reference": "public"}, {"reference": "released"}, {"segments": ("l",)}
HISTORY, SPIKY = {"reference": "history"}, {"s": BOUNDS | {"tolerance": 5, "spike_tolerance": 0.001}}
SCORES, ERRORS = {"score": "u", "label": "y"}, {"prediction": "u", "actual": "v"}
_OF_A_MODEL = {
    "columns": {"l": LETTERS | LOOSE},
    "inputs": UNIT | {"y": {"categories": ["0", "1"]}, "l": LETTERS},
}
AUDITED = {
    "a model": Audited(**_OF_A_MODEL, model=SCORES, settings=BY_L),
    "a model, history": Audited(**_OF_A_MODEL, model=SCORES, settings=HISTORY),
    "a model, its release": Audited(**_OF_A_MODEL, model=SCORES, settings=RELEASED | BY_L, release=_release),
    "a model, its late labels": Audited(
        **_OF_A_MODEL, model=SCORES, settings=RELEASED, release=assess_labels
    ),
    "a model of a number": Audited(**_OF_A_MODEL, model=ERRORS, settings=PUBLIC | BY_L),
    "omnibus, one column": Audited({"t": TAIL}),
    "omnibus": Audited(MIXED),
    "omnibus, union bounds": Audited(MIXED, settings={"alpha": 1e-5}),
    "omnibus, goodness of fit": Audited(MIXED, KNOWN),
    "tolerance": Audited(TOLERANT),
    "tolerance, public reference": Audited(TOLERANT | {"e": TAIL}, settings=PUBLIC),
    "tolerance, goodness of fit": Audited(TOLERANT, KNOWN),
    "released reference": Audited(TOLERANT | {"e": TAIL}, settings=RELEASED),
    "the release of a reference": Audited(SEGMENTED, settings=RELEASED | BY_L, release=_release),
    "history": Audited(TOLERANT | SPIKY, settings=HISTORY),
    "history, segments": Audited(SEGMENTED, settings=HISTORY | BY_L),
    "spikes": Audited(SPIKY),
    "spikes, public reference": Audited(SPIKY, settings=PUBLIC),
    "spikes, released reference": Audited(SPIKY, settings=RELEASED),
    "segments": Audited(SEGMENTED, settings=BY_L),
    "segments, public reference": Audited(SEGMENTED, settings=PUBLIC | BY_L),
    "segments, released reference": Audited(SEGMENTED, settings=RELEASED | BY_L),
    "derived columns": Audited(DERIVED, inputs=UNIT),
    "a pooled look": Audited(TOLERANT, settings={"cumulative": True}, release=assess_pool),
    "minimax": Audited({"t": TAIL, "b": BOUNDS}, settings={"method": "minimax"}),
    "minimax, goodness of fit": Audited({"t": TAIL}, KNOWN, settings={"method": "minimax"}),
    "fourier": Audited(UNIT, dict.fromkeys(UNIT, stats.beta(2, 2)), settings={"method": "fourier"}),
}
AUDITED |= {
    f"{name}, under zCDP": replace(AUDITED[name], measure=Measure.ZCDP)
    for name in ("tolerance", "history, segments", "spikes", "the release of a reference", "a pooled look")
}


def _with_row(table, **cells):
    return {name: [cells.get(name, column[0]), *column[1:]] for name, column in table.items()}


def _apart(audited, current, reference, steer, **cells):
    return audited, [current, reference], [_with_row(current, **cells), reference], steer


_ROWS = 300
_HALVES, _EVEN = [0.0, 1.0] * (_ROWS // 2), list(np.linspace(0, 1, _ROWS))
_LOW, _HIGH, _A, _B = ([value] * _ROWS for value in (0.0, 1.0, "a", "b"))
_NUMBERS = {name: column | {"tolerance": 0.001} for name, column in UNIT.items()}
_LETTERS = {"k": LETTERS | {"tolerance": 0.01}, "l": LETTERS | {"tolerance": 0.01}}
_FIRST, _NONE = {"_pick": 0}, {"_pick": -1}
# Neighbours on which every draw comes near its sensitivity.
TIGHT = [
    _apart(
        Audited({"l": _LETTERS["l"]}, settings=PUBLIC, model=ERRORS),
        {"u": [1e-4] * _ROWS, "v": _LOW, "l": _A},
        {"u": _EVEN, "v": _LOW, "l": _A},
        PATHS["ok"],
        u=0.0,
    ),
    _apart(
        Audited({"l": _LETTERS["l"]}, settings=PUBLIC, model=SCORES),
        {"u": [0.01, 0.99] * (_ROWS // 2), "y": _HALVES, "l": _A},
        {"u": _EVEN, "y": _HALVES, "l": _A},
        PATHS["ok"],
        u=0.99,
    ),
    _apart(
        Audited(UNIT),
        {"u": ["?x"] * _ROWS, "v": _LOW},
        {"u": _LOW, "v": _LOW},
        PATHS["gate fails"],
        u=0.0,
        v="?x",
    ),
    _apart(
        Audited(_NUMBERS),
        {"u": _HIGH, "v": _HALVES},
        {"u": _LOW, "v": _LOW},
        PATHS["several drift"] | _FIRST,
        u=0.0,
        v=1.0,
    ),
    _apart(
        Audited(_NUMBERS, settings=PUBLIC),
        {"u": _HIGH, "v": _LOW},
        {"u": _HALVES, "v": _HALVES},
        PATHS["several drift"] | _FIRST,
        u=0.0,
        v=1.0,
    ),
    _apart(
        Audited({"u": UNIT["u"]}, settings=PUBLIC), {"u": _EVEN[::-1]}, {"u": _EVEN}, PATHS["drift"], u=0.0
    ),
    _apart(
        Audited({"u": UNIT["u"]}, settings=PUBLIC), {"u": _EVEN[::-1]}, {"u": _EVEN}, PATHS["drift"], u=0.3
    ),
    _apart(Audited(_NUMBERS), {"u": _HIGH, "v": _LOW}, {"u": _HIGH, "v": _LOW}, PATHS["ok"], u=0.5),
    _apart(Audited(_LETTERS), {"k": _A, "l": _A}, {"k": _B, "l": _B}, PATHS["ok"], k="b"),
    _apart(
        Audited({"u": _NUMBERS["u"], "l": _LETTERS["l"]}, settings=PUBLIC | BY_L),
        {"u": [1.0] * (_ROWS - 1) + [0.0], "l": [*_A[1:], "b"]},
        {"u": _HALVES[::-1], "l": ["b", "a"] * (_ROWS // 2)},
        PATHS["drift"] | _FIRST,
        u=0.0,
        l="b",
    ),
    _apart(
        Audited(UNIT),
        {"u": _EVEN, "v": _EVEN},
        {"u": _EVEN, "v": _EVEN[::-1]},
        PATHS["drift"] | _NONE | {"pick_one": 0},
        v=1.0,
    ),
    _apart(
        Audited(UNIT),
        {"u": _EVEN, "v": _EVEN},
        {"u": _EVEN, "v": _EVEN},
        PATHS["drift"] | _NONE | {"pick_one": 0},
        v=1.0,
    ),
]


def tightest_losses(measure=Measure.PURE):
    """For each site, the most that it lost on `TIGHT`, as a share of its epsilon."""
    found = defaultdict(float)
    runs = [replace(audited, measure=measure).loss(*case, epsilon=30)[0] for audited, *case in TIGHT]
    for by_site in (
        *runs,
        ADDED["a row, alone in its window"].loss({})[0],
        discovery.tightest_losses(measure),
    ):
        for site, loss in by_site.items():
            found[site] = max(found[site], loss)
    return found


@contextmanager
def noise_halved():
    """Behind the back of the check of OpenDP's cost, which would refuse it."""
    real = mechanisms._costed
    with patch.object(
        mechanisms,
        "_costed",
        lambda build, scale, sensitivity, *rest: real(build, scale / 2, sensitivity / 2, *rest),
    ):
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

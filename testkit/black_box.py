"""The second privacy audit: run the shipped code on two neighbours, and bound its privacy loss from below.

Every run here declares epsilon 1.
"""

import itertools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import stats

from dpw_tasks import goodness_of_fit_test, two_sample_test
from dpw_tasks.results import Status
from testkit.running import finding, monitor_design

UNIT = {"bounds": [0, 1]}


@dataclass
class Pair:
    release: Callable  # from a current table to a number made of what is released
    values: list
    changed_first_value: object

    def releases(self, runs):
        neighbours = self.values, [self.changed_first_value, *self.values[1:]]
        return [np.array([self.release({"x": values}) for _ in range(runs)]) for values in neighbours]


def loss_at_least(pair, runs, risk):
    """With a chance of 1 - risk, by Clopper and Pearson. The event is chosen on runs of its own."""
    pilot = pair.releases(max(runs // 5, 30))

    def counts(releases, event):
        likely, sign, bar = event
        return [np.count_nonzero(sign * releases[side] >= sign * bar) for side in (likely, 1 - likely)]

    def bound(hits, misses, runs):
        low = stats.beta.ppf(risk / 2, hits, runs - hits + 1) if hits else 0
        high = stats.beta.isf(risk / 2, misses + 1, runs - misses) if misses < runs else 1
        return np.log(max(low / high, 1))

    def promise(event):
        hits, misses = counts(pilot, event)
        return np.log((hits + 1) / (misses + 1)) - 2 * np.sqrt(1 / (hits + 1) + 1 / (misses + 1))

    bars = np.quantile(np.concatenate(pilot), [0.2, 0.35, 0.5, 0.65, 0.8], method="nearest")
    event = max(itertools.product((0, 1), (1, -1), bars), key=promise)
    return float(bound(*counts(pair.releases(runs), event), runs))


def two_samples(reference, declared=UNIT, **settings):
    reference, columns = {"x": np.array(reference, float)}, {"x": declared}
    return lambda table: two_sample_test(reference, table, columns=columns, epsilon=1, **settings).margin


def fit(declared=UNIT, **settings):
    null, columns = {"x": stats.uniform()}, {"x": declared}
    return lambda table: goodness_of_fit_test(table, null, columns=columns, epsilon=1, **settings).margin


def whole_run(observe):
    design = monitor_design({"x": UNIT}, alpha=1e-4)
    return lambda table: observe(finding(design, table, {"x": np.zeros(len(table["x"]))}))


def margin_and_size(found):
    """Both rise with the missing rows. The size is scaled to about the margin's noise."""
    sizes = [change.size.value for change in found.explanation.changes if change.kind == "missing"]
    return found.margin + 10 * sum(sizes)


APART = [1.0] * 200
PAIRS = {
    "omnibus": Pair(two_samples([0] * 200), APART, 0.0),
    "omnibus, union bounds": Pair(two_samples([0] * 200, alpha=1e-4), APART, 0.0),
    "omnibus, one outlier": Pair(two_samples([0.4] * 200, alpha=1e-4), [0.5] * 200, 0.0),
    "omnibus, goodness of fit": Pair(fit(), [np.nan] * 30 + list(np.linspace(0, 1, 170)), 0.5),
    "tolerance": Pair(two_samples([0] * 200, UNIT | {"tolerance": 0.01}), APART, 0.0),
    "minimax": Pair(two_samples([0] * 200, method="minimax"), APART, 0.0),
    "minimax, goodness of fit": Pair(fit(method="minimax"), APART, 0.0),
    "fourier": Pair(fit(method="fourier"), APART, 0.0),
    # 100 invalid cells are allowed, and the gate's bar is 66 more: this table is right at it.
    "quality gate": Pair(whole_run(lambda f: f.status is Status.INVALID), ["?"] * 166 + ["0"] * 234, "0"),
    "verdict and explanation": Pair(whole_run(margin_and_size), [np.nan] * 300 + [0.0] * 100, 0.0),
}
# For each planted fault, the neighbours that show it, and the runs that it takes.
SHOWS = {
    "noise halved": ("omnibus, union bounds", 2000),
    "a weight read from the data": ("omnibus, one outlier", 300),
}

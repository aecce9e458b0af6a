"""Run `minimax` and `fourier` on arrays, up to the margins that go to the noise."""

from dataclasses import dataclass, field

import numpy as np

from dpw_tasks.config import Column, TestSettings
from dpw_tasks.paper import fourier, minimax
from dpw_tasks.sources.rows import Numbers, Rows
from dpw_tasks.statistics.nulls import nulls_for
from dpw_tasks.statistics.splits import Blocks

UNIT = {"bounds": (0, 1)}
TAIL = {"tail": {"center": 0, "scale": 1}}
INVALID = -987.0  # stands for a cell that did not parse


@dataclass
class Case:
    columns: dict
    null: dict | None = None
    settings: dict = field(default_factory=dict)
    space: object = None
    independent: bool = False

    def __post_init__(self):
        self.test = TestSettings(**{"epsilon": 1, "alpha": 0.05, "method": "minimax"} | self.settings)
        self.declared = {name: Column(**column) for name, column in self.columns.items()}

    def build(self, n, m=None):
        module = fourier if self.test.method == "fourier" else minimax
        nulls = self.null and nulls_for(self.declared, self.null)
        module.check(self.declared, self.test, nulls, self.space, self.independent)
        epsilon = float(self.test.epsilon)
        return module.build(self.declared, self.test, nulls, n, m, epsilon, self.space, self.independent)

    def rows(self, table):
        """`table` has a column for each declared one; categories are given by their codes."""
        columns = {
            name: values.astype(np.uint16)
            if column.categories
            else Numbers(np.where(values == INVALID, np.nan, values), values == INVALID)
            for (name, column), values in zip(self.declared.items(), np.asarray(table, float).T, strict=True)
        }
        return Rows(len(table), columns)

    def margins(self, current, reference=None, seed=None, method=None):
        """Rows are partitioned in order, which is fair for independent rows and the same for neighbours."""
        method = method or self.build(len(current), None if reference is None else len(reference))
        if reference is None:
            tables = method.tabulate(self.rows(current), np.zeros(len(current), np.int32)), None
        else:
            blocks = Blocks.for_sizes(len(current), len(reference))
            tables = (
                method.tabulate(self.rows(side), np.minimum(np.arange(len(side)) // blocks.size, last))
                for side, last in ((current, blocks.current), (reference, blocks.reference))
            )
        return method.margins(*tables, float(self.test.epsilon), self.test.alpha, np.random.default_rng(seed))


def chance_of_rejecting(margins):
    """Over the noise alone, worked out instead of drawn."""
    scaled = np.array([margin.value * margin.epsilon / margin.sensitivity for margin in margins])
    tail = np.exp(-np.abs(scaled)) / 2
    return 1 - np.where(scaled > 0, tail, 1 - tail).prod()

"""A known distribution for each column: the null of a goodness-of-fit test."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dpw_tasks.config.columns import Column
from dpw_tasks.counting.grid import grid_of
from dpw_tasks.errors import InputError


@dataclass(frozen=True)
class NumberNull:
    """A frozen scipy.stats distribution of the stored values, seen after the column's transform."""

    distribution: Any
    log1p: bool = False

    def cdf(self, points: NDArray) -> NDArray[np.float64]:
        with np.errstate(over="ignore"):
            return self.distribution.cdf(np.expm1(points) if self.log1p else points)

    def quantile(self, levels: NDArray) -> NDArray[np.float64]:
        values = np.asarray(self.distribution.ppf(levels), dtype=float)
        return np.log1p(values) if self.log1p else values

    def sample(self, size: int, rng: np.random.Generator) -> NDArray[np.float64]:
        values = np.asarray(self.distribution.rvs(size=size, random_state=rng), dtype=float)
        return np.log1p(values) if self.log1p else values


@dataclass(frozen=True)
class CategoryNull:
    """The probability of each code: the listed categories, then unlisted, missing and invalid."""

    probabilities: tuple[float, ...]


Null = NumberNull | CategoryNull


def nulls_for(columns: Mapping[str, Column], declared: Mapping[str, Any]) -> dict[str, Null]:
    """Check each column's entry: a frozen distribution, its name and parameters, or probabilities."""
    if set(declared) != set(columns):
        raise InputError("The distribution needs one entry for each of the columns, and no others.")
    nulls: dict[str, Null] = {}
    problems = []
    for name, column in columns.items():
        try:
            build = _category_null if column.categories else _number_null
            nulls[name] = build(column, declared[name])
        except InputError as problem:
            problems.append(f"distribution.{name}: {problem}")
    if problems:
        raise InputError("\n".join(problems))
    return nulls


def _numbers(entry: Mapping[Any, Any]) -> dict[str, float]:
    try:
        return {str(key).lower() if isinstance(key, bool) else str(key): float(entry[key]) for key in entry}
    except (TypeError, ValueError):
        raise InputError("parameters and probabilities must be numbers") from None


def _category_null(column: Column, entry: Any) -> CategoryNull:
    if not (column.categories and column.names_categories):
        raise InputError("a distribution needs a list of the column's categories")
    if not isinstance(entry, Mapping):
        raise InputError("map each category to its probability")
    given = _numbers(entry)
    if unknown := set(given) - set(column.categories):
        raise InputError(f"{sorted(unknown)} are not among the column's categories")
    total = sum(given.values())
    if not math.isclose(total, 1, abs_tol=1e-3) or min(given.values()) < 0:
        raise InputError("probabilities must be at least 0 and sum to 1")
    return CategoryNull((*(given.get(label, 0.0) / total for label in column.categories), 0.0, 0.0, 0.0))


def _number_null(column: Column, entry: Any) -> NumberNull:
    distribution = _named_distribution(entry) if isinstance(entry, Mapping) else entry
    if not all(hasattr(distribution, method) for method in ("cdf", "ppf", "rvs", "support")):
        raise InputError("give a frozen scipy.stats distribution, such as scipy.stats.norm(0, 1)")
    lowest = distribution.support()[0]
    if math.isnan(lowest):
        raise InputError("the parameters are outside the distribution's range")
    if column.transform and lowest < -1:
        raise InputError("log1p needs a distribution with no values below -1")
    return NumberNull(distribution, log1p=column.transform is not None)


def _named_distribution(entry: Mapping[str, Any]) -> Any:
    from scipy import stats  # slow to import, and needed for goodness of fit alone

    family = getattr(stats, str(entry.get("name")), None)
    if not isinstance(family, stats.rv_continuous | stats.rv_discrete):
        raise InputError("name must be a scipy.stats distribution of one variable, such as norm or poisson")
    try:
        return family(**_numbers({key: value for key, value in entry.items() if key != "name"}))
    except TypeError:
        shapes = f"{family.shapes}, " if family.shapes else ""
        optional = "loc and scale" if isinstance(family, stats.rv_continuous) else "loc"
        raise InputError(f"{family.name} takes {shapes}optionally {optional}") from None


def cell_probabilities(column: Column, null: Null) -> NDArray[np.float64]:
    """The null pushed through the same clip and the same rounding to the nearest node as the rows."""
    if isinstance(null, CategoryNull):
        return np.array(null.probabilities)
    below = np.maximum.accumulate(null.cdf(grid_of(column).edges))
    return np.concatenate([np.diff(below, prepend=0, append=1), [0, 0]])

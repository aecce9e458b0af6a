"""Each column's distance from the reference, its direction and its missing share, from one draw a column."""

from collections.abc import Iterable

from dpw_tasks.counting.histogram import Histogram
from dpw_tasks.measure.readings.categories import measure_categories
from dpw_tasks.measure.readings.measured import Measured
from dpw_tasks.measure.readings.numbers import measure_numbers
from dpw_tasks.privacy.grant import Grant
from dpw_tasks.statistics.comparison import Comparison, Counted, compare
from dpw_tasks.statistics.design import Design
from dpw_tasks.statistics.tolerance import Alternative

__all__ = ["Measured", "measure", "measure_all", "weights"]


def measure(name: str, comparison: Comparison, grant: Grant, aim: Alternative | None = None) -> Measured:
    """`aim` is how the column is known to have drifted, and so where its epsilon does most good."""
    return (measure_categories if comparison.nodes is None else measure_numbers)(name, comparison, grant, aim)


def weights(design: Design, names: Iterable[str]) -> list[float]:
    """A share of rows has a larger sampling error than a number in its range, so it can bear more noise."""
    return [0.6 if design.columns[name].categories else 1.0 for name in names]


def measure_all(
    design: Design, names: list[str], current: Histogram, reference: Counted, grant: Grant
) -> dict[str, Measured]:
    parts = grant.split(*weights(design, names))
    return {
        name: measure(name, compare(design, name, current, reference), part)
        for name, part in zip(names, parts, strict=True)
    }

"""The paper's Algorithms 1 and 2: one private l1 tester for each level of a nested partition."""

from collections.abc import Mapping, Sequence

from dpw_tasks.config import Column, TestSettings
from dpw_tasks.counting.method import Method
from dpw_tasks.counting.radius import clip_radius
from dpw_tasks.paper.cell_fit import FitTest, refuse_tolerances
from dpw_tasks.paper.minimax import levels
from dpw_tasks.paper.minimax.clipping import RadialClip
from dpw_tasks.paper.minimax.closeness import Closeness
from dpw_tasks.paper.minimax.factors import Factor, declared_space, factors_of
from dpw_tasks.paper.minimax.identity import Identity
from dpw_tasks.paper.minimax.partition import Partition, level_sizes
from dpw_tasks.spaces import Cube, Space
from dpw_tasks.statistics.nulls import Null


def check(
    columns: Mapping[str, Column],
    test: TestSettings,
    nulls: Mapping[str, Null] | None,
    space: Space | None = None,
    independent: bool = False,
) -> None:
    """Refuse what this method cannot do, with the reason."""
    refuse_tolerances(columns, "minimax")
    factors_of(columns, declared_space(columns, test, space), 1, test)


def build(
    columns: Mapping[str, Column],
    test: TestSettings,
    nulls: Mapping[str, Null] | None,
    current_rows: int,
    reference_rows: int | None,
    epsilon: float,
    space: Space | None = None,
    independent: bool = False,
) -> Method:
    """Algorithm 2, or with `nulls`, Algorithm 1."""
    refuse_tolerances(columns, "minimax")
    space = declared_space(columns, test, space)
    if nulls is None:
        assert reference_rows is not None
        return _two_sample(columns, test, space, current_rows, reference_rows, epsilon)
    # Marginals alone say nothing of where rows lie on a sphere, or on any space of several columns.
    if not independent and space and len(space.columns) > 1 and not isinstance(space, Cube):
        space = None
    factors = factors_of(columns, space, current_rows, test)
    groups = [factors] if independent else [[factor] for factor in factors]
    shares = [_shares(group, test, current_rows, epsilon, two_sample=False) for group in groups]
    parts = [
        Identity(Partition(group, list(own)), nulls, current_rows)
        for group, own in zip(groups, shares, strict=True)
    ]
    return FitTest(parts, list(max(shares, key=len).values()))


def _two_sample(
    columns: Mapping[str, Column], test: TestSettings, space: Space | None, n: int, m: int, epsilon: float
) -> Closeness:
    factors = factors_of(columns, space, n + m, test)
    taken = space.columns if space else ()
    tails = {name: column.tail for name, column in columns.items() if column.tail and name not in taken}
    radius = clip_radius(max((tail.c1 for tail in tails.values()), default=1), n + m, test.alpha, test.p)
    shares = _shares(factors, test, min(n, m), epsilon, two_sample=True)
    return Closeness(factors, shares, RadialClip(tails, radius), n, m)


def _shares(
    factors: Sequence[Factor], test: TestSettings, rows: int, epsilon: float, two_sample: bool
) -> dict[int, float]:
    sizes = level_sizes(factors)
    depth = levels.depth(sizes, test.p, rows, epsilon, two_sample)
    return levels.allocate(sizes[:depth], test.p, two_sample, uniform=test.allocation == "uniform")

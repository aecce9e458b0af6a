"""The only source of privacy noise: OpenDP's samplers, which cannot be seeded or turned off.

OpenDP also says what each draw costs, and a draw that would cost more than was paid is refused. Its
privacy filter is not used: that adds up floats for queries of one table under one metric, where a grant adds
up fractions for statistics that each bring a sensitivity of their own.
"""

import functools
import math
from collections.abc import Callable
from fractions import Fraction

import numpy as np
import opendp.domains as domains
import opendp.measurements as measurements
import opendp.measures as measures
import opendp.metrics as metrics
from numpy.typing import ArrayLike, NDArray
from opendp.mod import Measurement, enable_features

from dpw_tasks.errors import Fault
from dpw_tasks.privacy.definitions import Measure
from dpw_tasks.privacy.sensitive import Noise, Scores, Sensitive, laplace_scale

enable_features("contrib")

_FLOATS = domains.atom_domain(T=float, nan=False)
_GRID_BITS = 72
_FINEST_GRID = -1074  # the exponent of the least float


def laplace_measurement(scale: float, size: int, grid: int) -> Measurement:
    """OpenDP draws on multiples of 2^`grid`, and counts the rounding of `size` values in its cost."""
    vectors = domains.vector_domain(_FLOATS, size)
    return measurements.make_laplace(vectors, metrics.l1_distance(T=float), scale, grid)


def gaussian_measurement(scale: float, size: int, grid: int) -> Measurement:
    """Its cost is a rho."""
    vectors = domains.vector_domain(_FLOATS, size)
    return measurements.make_gaussian(vectors, metrics.l2_distance(T=float), scale, grid)


def noisy_max_measurement(scale: float) -> Measurement:
    """Each score gets exponential noise of this scale, so two scores' noise differs by Laplace of it."""
    space = domains.vector_domain(_FLOATS), metrics.linf_distance(T=float), measures.max_divergence()
    return measurements.make_noisy_max(*space, scale)


@functools.lru_cache(maxsize=1024)
def _costed(
    build: Callable[..., Measurement], scale: float, sensitivity: float, *options: int
) -> tuple[Measurement, Fraction]:
    measurement = build(scale, *options)
    return measurement, Fraction(measurement.map(float(sensitivity)))


def _draw(costed: tuple[Measurement, Fraction], values: ArrayLike, paid: Fraction) -> ArrayLike:
    measurement, cost = costed
    if cost > paid:
        raise Fault("OpenDP's cost for this noise is above what was paid for it.")
    array = np.array(values, dtype=float).ravel()  # a copy: OpenDP takes no array that is read-only
    if not np.isfinite(array).all():  # OpenDP would turn a NaN into a number without a word
        raise Fault("A statistic is not finite.")
    return measurement(array if len(array) > 30 else array.tolist())  # whichever it converts sooner


def add_noise(exact: Sensitive, noise: Noise, epsilon: Fraction) -> NDArray[np.float64]:
    """`epsilon` is that of the pure draw that was paid for."""
    build, distance, paid = laplace_measurement, exact.sensitivity, epsilon
    if noise.gaussian:
        build, distance, paid = gaussian_measurement, min(distance, exact.l2), Measure.ZCDP.cost(epsilon)
    # Finer than a float of either size can show, and three times as quick as OpenDP's finest.
    grid = max(math.frexp(min(noise.scale, distance))[1] - _GRID_BITS, _FINEST_GRID)
    costed = _costed(build, noise.scale, distance, np.size(exact.value), grid)
    return np.array(_draw(costed, exact.value, paid))


def noisy_max(scores: Scores, epsilon: Fraction) -> int:
    scale = 2 * laplace_scale(scores.sensitivity, epsilon)
    return int(
        np.asarray(_draw(_costed(noisy_max_measurement, scale, scores.sensitivity), scores.values, epsilon))
    )

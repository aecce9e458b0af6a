"""The only source of privacy noise: OpenDP's samplers, which cannot be seeded or turned off."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import opendp.domains as domains
import opendp.measurements as measurements
import opendp.measures as measures
import opendp.metrics as metrics
from numpy.typing import ArrayLike, NDArray
from opendp.mod import Measurement, enable_features

from dpw_tasks.errors import Fault

enable_features("contrib")

_VECTORS = domains.vector_domain(domains.atom_domain(T=float, nan=False))
# Covers the rounding of epsilon's shares, which are floats, and of OpenDP's own accounting.
_ROUNDING = 1 + 1e-9
# Added to every margin's sensitivity, in proportion, for the solver's tolerance and for rounding.
SLACK = 1.001


@dataclass(frozen=True, repr=False)
class RawMargin:
    """A private value on its way to the noise. After noise, positive means reject."""

    value: float
    sensitivity: float
    epsilon: float


def laplace_scale(sensitivity: float, epsilon: float) -> float:
    if not (0 < sensitivity < math.inf and 0 < epsilon < math.inf):
        raise Fault("Noise needs a positive, finite sensitivity and epsilon.")
    return sensitivity / epsilon * _ROUNDING


def _checked(build: Callable[[float], Measurement], sensitivity: float, epsilon: float) -> Measurement:
    mechanism = build(laplace_scale(sensitivity, epsilon))
    if mechanism.map(sensitivity) > epsilon:
        raise Fault("OpenDP's cost for this noise is above its epsilon.")
    return mechanism


@functools.lru_cache(maxsize=256)
def _laplace(sensitivity: float, epsilon: float) -> Measurement:
    space = _VECTORS, metrics.l1_distance(T=float)
    return _checked(lambda scale: measurements.make_laplace(*space, scale), sensitivity, epsilon)


@functools.lru_cache(maxsize=256)
def _noisy_max(sensitivity: float, epsilon: float) -> Measurement:
    space = _VECTORS, metrics.linf_distance(T=float), measures.max_divergence()
    return _checked(lambda scale: measurements.make_noisy_max(*space, 2 * scale), sensitivity, epsilon)


def _finite(values: ArrayLike) -> list[float]:
    array = np.asarray(values, dtype=float)
    if not np.isfinite(array).all():  # OpenDP would turn a NaN into a number without a word
        raise Fault("A statistic is not finite.")
    return array.tolist()


def laplace_vector(values: ArrayLike, sensitivity: float, epsilon: float) -> NDArray[np.float64]:
    """Release values that one row moves by at most `sensitivity` in the l1 norm."""
    return np.array(_laplace(float(sensitivity), float(epsilon))(_finite(values)))


def laplace(value: float, sensitivity: float, epsilon: float) -> float:
    """Release a value that one row moves by at most `sensitivity`."""
    return float(laplace_vector([value], sensitivity, epsilon)[0])


def noisy_max(scores: Sequence[float] | NDArray, sensitivity: float, epsilon: float) -> int:
    """Release the place of the largest score, where one row moves each by at most `sensitivity`.

    Each score gets exponential noise of scale 2 sensitivity / epsilon, so the difference of two
    scores' noise is Laplace of that scale.
    """
    return int(_noisy_max(float(sensitivity), float(epsilon))(_finite(scores)))

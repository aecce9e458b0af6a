"""From rho to the epsilon that it gives at a delta, by OpenDP."""

import math
from fractions import Fraction

from opendp import combinators, domains, measurements, metrics
from opendp.mod import enable_features

enable_features("contrib")

# OpenDP converts measurements, not numbers. This one costs a rho of d^2 / 2 at a distance of d.
_SPACE = domains.atom_domain(T=float, nan=False), metrics.absolute_distance(T=float)
_UNIT_GAUSSIAN = combinators.make_zCDP_to_approxDP(measurements.make_gaussian(*_SPACE, 1.0))


def epsilon_at(rho: Fraction, delta: Fraction) -> float:
    if rho > 5000:  # OpenDP's sharper bound overflows. This is Bun and Steinke's Proposition 1.3
        return float(rho) + 2 * math.sqrt(rho * math.log(1 / delta))
    return _UNIT_GAUSSIAN.map(math.sqrt(2 * rho) * (1 + 1e-12)).epsilon(float(delta))

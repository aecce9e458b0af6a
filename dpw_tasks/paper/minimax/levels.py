"""How deep to go, and how to share epsilon and alpha between levels: Theorems 1 and 3."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.special import entr, softmax

_LOG_GAMMA = -math.log(3)
# Each term of Psi_upper is Lambda(p, q, r, J) / (n^a epsilon^b). These are (q, r, a, b).
_FIT_TERMS = [(1 / 4, 1, 1 / 2, 0), (1 / 4, 3 / 2, 3 / 4, 1 / 2), (1 / 2, 3 / 2, 1, 1 / 2), (0, 2, 1, 1)]
_TWO_SAMPLE_TERMS = [*_FIT_TERMS, (1 / 2, 1, 3 / 4, 0)]
_LEAST_SHARE = 1e-3


def _log_weights(sizes: Sequence[int], p: float, q: float, r: float) -> NDArray[np.float64]:
    """log (N_j^q gamma^(jp))^(1/r). Logarithms, since N_j passes 10^308 with enough columns."""
    return np.array([q * math.log(size) + j * p * _LOG_GAMMA for j, size in enumerate(sizes, 1)]) / r


def _log_psi(sizes: Sequence[int], p: float, rows: int, epsilon: float, two_sample: bool) -> float:
    terms = []
    for q, r, a, b in _TWO_SAMPLE_TERMS if two_sample else _FIT_TERMS:
        logs = _log_weights(sizes, p, q, r)
        log_lambda = r * np.logaddexp.reduce(logs) + math.log1p(entr(softmax(logs)).sum())
        terms.append(log_lambda - a * math.log(rows) - b * math.log(epsilon))
    return float(np.logaddexp.reduce(terms))


def depth(sizes: Sequence[int], p: float, rows: int, epsilon: float, two_sample: bool) -> int:
    """J_upper(R_upper), given N_j for each level on offer.

    J_upper(R) is J for R from 2 gamma^(Jp) up to 2 gamma^((J-1)p), and Psi grows with J. So the least R
    with R >= Psi(R) lies at the last J whose Psi is under 2 gamma^((J-1)p).
    """
    for levels in range(2, len(sizes) + 1):
        if (
            _log_psi(sizes[:levels], p, rows, epsilon, two_sample)
            >= math.log(2) + (levels - 1) * p * _LOG_GAMMA
        ):
            return levels - 1
    return len(sizes)


def allocate(sizes: Sequence[int], p: float, two_sample: bool, uniform: bool) -> dict[int, float]:
    """The nu_j of each level that is worth testing, scaled to sum to 1.

    A level with no more cells than the one before is the same partition, and hands its share to that one.
    A large p leaves deep levels too little to reject anything, and they are dropped.
    """
    terms = _TWO_SAMPLE_TERMS if two_sample else _FIT_TERMS
    calibrated = np.max([softmax(_log_weights(sizes, p, q, r)) for q, r, _, _ in terms], axis=0)
    shares: dict[int, float] = {}
    for size, share in zip(sizes, np.ones(len(sizes)) if uniform else calibrated, strict=True):
        level = sizes.index(size) + 1
        shares[level] = shares.get(level, 0.0) + float(share)
    kept = {level: share for level, share in shares.items() if share >= _LEAST_SHARE}
    total = sum(kept.values()) * (1 + 1e-12)  # rounding must not carry the sum past 1
    return {level: share / total for level, share in kept.items()}

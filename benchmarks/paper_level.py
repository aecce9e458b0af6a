"""False alarms and power of every method, on two columns of 2,000 rows at alpha 0.05.

    python -m benchmarks.paper_level

The nulls are uniform and Beta(2, 2), at epsilon 1. The drift is to Beta(2.8, 2) in one column, at epsilon 1
and at the half of it that a monitor gives the verdict.
"""

import argparse
import time

import numpy as np
from scipy import stats

from dpw_tasks import goodness_of_fit_test, two_sample_test

ROWS = 2_000
COLUMNS = {"x": {"bounds": (0, 1)}, "y": {"bounds": (0, 1)}}
# The method, and `independent` for goodness of fit.
TESTS = {
    "`omnibus`, two samples": ("omnibus", None),
    "`omnibus`, fit of each column": ("omnibus", False),
    "`minimax`, two samples": ("minimax", None),
    "`minimax`, fit of each column": ("minimax", False),
    "`minimax`, joint fit": ("minimax", True),
    "`fourier`, fit of each column": ("fourier", False),
    "`fourier`, joint fit": ("fourier", True),
}

rng = np.random.default_rng()


def table(first: float, shape: float) -> dict[str, np.ndarray]:
    return {"x": rng.beta(first, shape, ROWS), "y": rng.beta(shape, shape, ROWS)}


def rejection_rate(test: str, first: float, shape: float, epsilon: float, runs: int) -> float:
    """The null is Beta(shape, shape) in each column, and x is drawn from Beta(first, shape)."""
    method, independent = TESTS[test]
    settings = {"columns": COLUMNS, "epsilon": epsilon, "alpha": 0.05, "method": method}
    null = dict.fromkeys(COLUMNS, stats.beta(shape, shape))
    results = (
        two_sample_test(table(shape, shape), table(first, shape), **settings)
        if independent is None
        else goodness_of_fit_test(table(first, shape), null, independent=independent, **settings)
        for _ in range(runs)
    )
    return sum(result.reject for result in results) / runs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=2_000, help="for each null; power takes a tenth as many")
    runs = parser.parse_args().runs
    few = max(1, runs // 10)
    print("| test | uniform null | Beta(2, 2) null | power | power at epsilon 0.5 | CPU ms a call |")
    print("|---|---|---|---|---|---|")
    for test in TESTS:
        start = time.process_time()
        rates = [rejection_rate(test, shape, shape, 1, runs) for shape in (1, 2)]
        rates += [rejection_rate(test, 2.8, 2, epsilon, few) for epsilon in (1, 0.5)]
        each = 1000 * (time.process_time() - start) / (2 * runs + 2 * few)
        print("|", " | ".join([test, *(f"{rate:.3f}" for rate in rates), f"{each:.0f}"]), "|", flush=True)


if __name__ == "__main__":
    main()

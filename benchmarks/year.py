"""A year of daily audits against a private reference that is released once, on a budget of 2.

    python -m benchmarks.year [--releases 400]

Everything goes through `backfill` and a real store. The level is measured twice: over one year, which shares
one release, and over fresh releases, since one release's noise is common to all of its days.
"""

import argparse
import time

import numpy as np
from scipy.stats import binomtest

from dpw_tasks.results import Result
from testkit.year import ALPHA, TOLERANCE, audit


def alarms(results: list[Result]) -> str:
    count = sum(result.status != "ok" for result in results)
    low, high = binomtest(count, len(results)).proportion_ci()
    return f"{count} of {len(results)} ({count / len(results):.1%}; 95% interval {low:.1%} to {high:.1%})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--releases", type=int, default=400)
    releases, rng = parser.parse_args().releases, np.random.default_rng(0)
    audit([0.0], True, rng)  # imports and compiles, so that they are not timed

    started = time.process_time()
    year, spent = audit([0.0] * 335 + [0.5] * 30, True, rng)
    print(f"365 days: spent {spent:g} of 2, in {time.process_time() - started:.0f} CPU-seconds")
    print(f"  alarms on unchanged days, at alpha {ALPHA}: {alarms(year[:335])}")
    print(f"  alarms on days with half an hour more sleep: {alarms(year[335:])}")
    print(
        f"  of those days, named sleep alone: {sum(day.drifted_columns == ['sleep'] for day in year[335:])}"
    )
    for words, shift, tolerant in (
        ("no change, no tolerances", 0.0, False),
        ("sleep at its tolerance", TOLERANCE, True),
    ):
        days = [audit([shift], tolerant, rng)[0][0] for _ in range(releases)]
        print(f"A day against each of {releases} fresh releases, {words}: {alarms(days)}")


if __name__ == "__main__":
    main()

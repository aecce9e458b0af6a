"""Power and time of every method on both sets of scenarios: python -m benchmarks.power"""

import argparse
import time

import numpy as np

from benchmarks.power.methods import METHODS
from benchmarks.power.scenarios import FIRST_SET, SECOND_SET
from benchmarks.tables import in_parallel, print_table

SETS = {"first": FIRST_SET, "second": SECOND_SET}


def measure(name, place, methods, runs):
    """Each method's power, and its processor time a call. All see the same tables."""
    scenario, rng = SETS[name][place], np.random.default_rng()
    tests = [METHODS[method](scenario, rng) for method in methods]
    rejected, seconds = np.zeros((runs, len(tests))), np.zeros((runs, len(tests)))
    for run in range(runs):
        tables = scenario.draw(rng), scenario.draw(rng, scenario.size)
        for index, test in enumerate(tests):
            start = time.process_time()
            rejected[run, index] = test(*tables)
            seconds[run, index] = time.process_time() - start
    return rejected.mean(axis=0), np.median(seconds, axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=400)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    options = parser.parse_args()
    for name in options.sets:
        scenarios = SETS[name]
        jobs = [(name, place, options.methods, options.runs) for place in range(len(scenarios))]
        powers, seconds = map(np.array, zip(*in_parallel(measure, jobs), strict=True))
        rows = [
            [s.name, s.width, *(f"{p:.2f}" for p in row)] for s, row in zip(scenarios, powers, strict=True)
        ]
        rows.append(["**mean**", "", *(f"**{power:.3f}**" for power in powers.mean(axis=0))])
        ten_columns = seconds[[scenario.width == 10 for scenario in scenarios]].mean(axis=0)
        rows.append(["milliseconds a call", 10, *(f"{1000 * each:.0f}" for each in ten_columns)])
        print_table(["change", "columns", *options.methods], rows)


if __name__ == "__main__":
    main()

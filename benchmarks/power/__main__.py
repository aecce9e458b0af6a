"""Power and time of every method on each set of scenarios: python -m benchmarks.power"""

import argparse

import numpy as np

from benchmarks.power.methods import METHODS
from benchmarks.power.runs import SETS, measure
from benchmarks.tables import in_parallel, print_table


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

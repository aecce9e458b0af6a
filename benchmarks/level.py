"""How often omnibus rejects a true null: python -m benchmarks.level"""

import argparse
import sys

from benchmarks.tables import in_parallel, print_table
from testkit.nulls import NULLS
from testkit.running import most_events


def rejections(name, runs, alpha, epsilon):
    return NULLS[name].rejections(runs, alpha, epsilon)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=2000)
    parser.add_argument("--alpha", type=float, default=0.05)
    parser.add_argument("--epsilon", type=float, default=1.0)
    options = parser.parse_args()
    counts = in_parallel(rejections, [(name, options.runs, options.alpha, options.epsilon) for name in NULLS])
    rates = [[name, f"{count / options.runs:.4f}"] for name, count in zip(NULLS, counts, strict=True)]
    print_table(["null", "false alarms"], rates)
    sys.exit(bool(max(counts) > most_events(options.runs, options.alpha)))


if __name__ == "__main__":
    main()

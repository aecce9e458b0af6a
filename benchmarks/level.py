"""How often omnibus rejects a true null: python -m benchmarks.level"""

import argparse
import sys

from benchmarks.tables import in_parallel, print_table
from testkit.nulls import NULLS
from testkit.running import most_events


def rate(name, runs, alpha, epsilon):
    return NULLS[name].rate(runs, alpha, epsilon)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--alpha", type=float, default=0.05)
    parser.add_argument("--epsilon", type=float, default=1.0)
    options = parser.parse_args()
    rates = in_parallel(rate, [(name, options.runs, options.alpha, options.epsilon) for name in NULLS])
    print_table(
        ["null", "false alarms"], [[name, f"{found:.3f}"] for name, found in zip(NULLS, rates, strict=True)]
    )
    sys.exit(bool(max(rates) * options.runs > most_events(options.runs, options.alpha)))


if __name__ == "__main__":
    main()

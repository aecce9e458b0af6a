"""How often real runs catch the drift that `dpw plan` names: python -m benchmarks.plan"""

import argparse

from benchmarks.tables import in_parallel, print_table
from testkit.planned import PLANNED


def caught(name, runs):
    drift, count = PLANNED[name].caught(runs)
    return name, f"{drift:.3g}", f"{count / runs:.2f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=80)
    runs = parser.parse_args().runs
    print_table(["monitor", "drift named", "caught"], in_parallel(caught, [(name, runs) for name in PLANNED]))


if __name__ == "__main__":
    main()

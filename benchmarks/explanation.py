"""How often the explanation names the right column, kind and size: python -m benchmarks.explanation"""

import argparse

import numpy as np

from benchmarks.tables import in_parallel, print_table
from testkit.explained import PLANTED


def outcomes(name, runs):
    return PLANTED[name].outcomes(runs)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=60)
    runs = parser.parse_args().runs
    found = in_parallel(outcomes, [(name, runs) for name in PLANTED])
    rows = [
        [name, f"{len(each) / runs:.2f}", *(f"{rate:.2f}" for rate in np.nanmean(each, axis=0))]
        for name, each in zip(PLANTED, found, strict=True)
    ]
    print_table(
        ["drift", "rejected", "named", "another named", "kind and direction right", "interval covers"], rows
    )


if __name__ == "__main__":
    main()

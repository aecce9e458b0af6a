"""The long forms of both privacy audits, and their planted faults: python -m benchmarks.privacy"""

import argparse
import sys
from contextlib import nullcontext

from benchmarks.tables import in_parallel, print_table
from testkit.audited import AUDITED, FAULTS
from testkit.black_box import PAIRS, SHOWS, loss_at_least

RISK = 0.001


def compare(name, fault, trials):
    with FAULTS.get(fault, nullcontext)():
        return AUDITED[name].worst_case(trials, seed=1000)


def count(name, fault, runs):
    with FAULTS.get(fault, nullcontext)():
        return loss_at_least(PAIRS[name], runs, RISK)


def label(name, fault):
    return f"planted fault: {fault}" if fault else name


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=30, help="pairs of neighbours a design")
    parser.add_argument("--runs", type=int, default=400, help="releases from each neighbour")
    options = parser.parse_args()

    compared = [(name, None) for name in AUDITED] + [("omnibus, one column", fault) for fault in FAULTS]
    moves = in_parallel(compare, [(*case, options.trials) for case in compared])
    rows = [
        [label(*case), f"{move:.3f}", f"{spent:.3f}"]
        for case, (move, spent) in zip(compared, moves, strict=True)
    ]
    print_table(["design", "most lost by one draw / its epsilon", "by one run / epsilon"], rows)

    counted = [(name, None) for name in PAIRS] + [(SHOWS[fault][0], fault) for fault in FAULTS]
    losses = in_parallel(
        count, [(name, fault, SHOWS[fault][1] if fault else options.runs) for name, fault in counted]
    )
    rows = [[label(*case), f"{loss:.2f}"] for case, loss in zip(counted, losses, strict=True)]
    print_table(["release", "privacy loss, at least"], rows)

    figures = [*map(max, moves), *losses]
    as_expected = [
        (f > 1 + 1e-9) == bool(fault) for f, (_, fault) in zip(figures, compared + counted, strict=True)
    ]
    sys.exit(not all(as_expected))


if __name__ == "__main__":
    main()

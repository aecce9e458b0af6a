"""What whole audits of real tables find, name and size: python -m benchmarks.detection [PART ...]"""

import argparse
from itertools import islice

import numpy as np

from benchmarks.detection import membership, segments, streams, tails
from benchmarks.detection.measure import Case, chance_at_tolerance, outcomes
from benchmarks.tables import in_parallel, print_table
from testkit.real_tables import monitors

KINDS = ("public", "private", "rolling", "released")
HEADLINE = [Case(multiple) for multiple in (0, 2, 3, 5)]
REFERENCES = [Case(multiple, kind) for kind in KINDS[1:] for multiple in (2, 3)]
SIZES = [Case(k, rows=rows) for rows, multiples in ((300, (3, 5)), (10_000, (1.5, 2))) for k in multiples]
SIZES += [Case(multiple, width=width) for width in (2, 30) for multiple in (2, 3)]
SIZES += [Case(multiple, cumulative=True) for multiple in (2, 3)]
READINGS = [
    Case(k, kind, 20_000, reference_rows=20_000) for kind in ("public", "private", "released") for k in (0, 2)
]


def _measured(cases, runs):
    """For each case, its figures: means over its monitors, and for widths, the median over their runs."""
    jobs = [(case, place, runs) for case in cases for place in range(len(monitors(case.width)))]
    found = in_parallel(outcomes, jobs)
    for case in cases:
        each = [own for (of, _, _), own in zip(jobs, found, strict=True) if of is case and own]

        def figure(key, each=each):
            values = [value for own in each for value in own[key]]
            return f"{(np.median if 'width' in key else np.mean)(values):.2f}" if len(values) >= 5 else ""

        yield case, figure


def _detection(cases, runs):
    keys = ["found", "ceiling", "evidently", "named", "unchanged", "width", "covers"]
    rows = [
        [
            case.multiple,
            case.reference + ", `cumulative`" * case.cumulative,
            f"{case.rows:,}",
            case.width,
            *map(figure, keys),
        ]
        for case, figure in _measured(cases, runs)
    ]
    headers = [
        "drift",
        "reference",
        "rows",
        "columns",
        "found",
        "ceiling",
        "Evidently",
        "named",
        "misnamed",
        "width",
        "covers",
    ]
    print_table(headers, rows)


def _readings(runs):
    rows = [
        [case.reference, case.multiple, figure("read width"), figure("read covers")]
        for case, figure in _measured(READINGS, runs)
    ]
    print_table(["reference", "drift", "width / tolerance", "covers"], rows)


def _tails(runs):
    jobs = [(label, kind, runs) for label in tails.CASES for kind in ("public", "private", "released")]
    found = in_parallel(tails.outcomes, jobs)
    rows = [[*job[:2], *(f"{rate:.2f}" for rate in rates)] for job, rates in zip(jobs, found, strict=True)]
    print_table(["drift", "reference", "found", "covers", "covers, or says it is clipped", '"within"'], rows)


def _level(runs):
    cases = [Case(1, kind) for kind in KINDS] + [
        Case(1, rows=200, cumulative=True),
        Case(1, rows=5600, cumulative=True, pooled=True),
    ]
    rates = _by_case(chance_at_tolerance, cases, runs)
    labels = [*KINDS, "`cumulative`: a window of 200 rows", "`cumulative`: the look at 28 of them"]
    print_table(
        ["reference", "false alarms"],
        [[label, f"{rate:.4f}"] for label, rate in zip(labels, rates, strict=True)],
    )


def _streams(runs):
    named = in_parallel(streams.named_within_30, [(place, runs) for place in range(len(monitors()))])
    print(f"Named in 30 windows: {np.mean(named):.2f} ({min(named):.2f} to {max(named):.2f} by monitor)\n")


def _segments(runs):
    cases = segments.cases(runs)
    found = in_parallel(segments.outcomes, [(place, runs) for place in range(len(cases))])
    rows = [
        [label, *(f"{rate:.2f}" for rate in rates)] for (label, *_), rates in zip(cases, found, strict=True)
    ]
    print_table(["drift", "found", "named rightly", "another segment named"], rows)


def _by_case(measure, cases, runs):
    found = in_parallel(measure, [(case, place, runs) for case in cases for place in range(len(monitors()))])
    each = iter(found)
    return [np.mean([own for own in islice(each, len(monitors())) if own is not None], axis=0) for _ in cases]


def _membership(runs):
    cases = [Case(2), Case(2.5), Case(3), *(Case(3, kind) for kind in KINDS[1:])]
    rows = [
        [case.multiple, case.reference, *(f"{figure:.2f}" for figure in figures)]
        for case, figures in zip(cases, _by_case(membership.power, cases, runs), strict=True)
    ]
    print_table(["drift", "reference", "found", "with the key", "found and named", "with the key"], rows)
    cases = [*(Case(1, kind) for kind in KINDS), Case(0, "rolling")]
    rows = [
        [
            case.reference,
            "at its tolerance" if case.multiple else "unchanged, with no tolerance",
            f"{rate:.4f}",
        ]
        for case, rate in zip(cases, _by_case(membership.level, cases, 2 * runs), strict=True)
    ]
    print_table(["reference", "every column", "false alarms with the key"], rows)


# Each part, with its runs a monitor.
PARTS = {
    "headline": (lambda runs: _detection(HEADLINE, runs), 60),
    "references": (lambda runs: _detection(REFERENCES, runs), 15),
    "sizes": (lambda runs: _detection(SIZES, runs), 15),
    "readings": (_readings, 5),
    "tails": (_tails, 100),
    "level": (_level, 167),
    "streams": (_streams, 40),
    "segments": (_segments, 40),
    "membership": (_membership, 25),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}; by default, all")
    parser.add_argument("--times", type=float, default=1, help="multiplies the runs")
    options = parser.parse_args()
    for name in options.parts or PARTS:
        part, runs = PARTS[name]
        part(round(runs * options.times))


if __name__ == "__main__":
    main()

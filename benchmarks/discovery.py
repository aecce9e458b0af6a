"""How well discovered bounds fit, how often ordinary cases come out right, and whether a lone value shows."""

from typing import Annotated

import numpy as np
import typer

from dpw_tasks.measure.discovery import release_discovery
from dpw_tasks.privacy.grant import Grant
from testkit.discovery import SHAPES, discovered, fit, lone_values_written, sample_of, written_bounds

ROWS = 5000


def fits(rows_a_column: int, runs: int) -> np.ndarray:
    """For each shape and run: the share of rows that the bounds hold, and their width over the rows' own."""
    rng, found = np.random.default_rng(), []
    for _ in range(runs):
        table = {name: shape(rng, ROWS) for name, shape in SHAPES.items()}
        for name, learnt in discovered(sample_of(table), rows_a_column * len(table) / ROWS).items():
            found.append(fit(written_bounds(learnt), table[name]) if learnt.bounds else (0, 0))
    return np.array(found)


def ordinary_cases() -> dict[str, bool]:
    """Six columns at epsilon 1, learnt from the first of three windows."""
    rng, rows = np.random.default_rng(), np.arange(3 * ROWS)
    height = rng.normal(168, 10, len(rows))
    table = {
        "height": height,
        "weight": 75 + 12 * (0.067 * (height - 168) + 0.74 * rng.normal(size=len(rows))),
        "claims": rng.normal(400, 80, len(rows)) * (rng.random(len(rows)) < 0.03),
        "invoice": 50_000 + rows // 5,
        "seconds": 1_704_067_200 + 500 * rows,
        "day": 20240101 + rows // 600,
    }
    found, pairs = release_discovery(*sample_of(table, rows // ROWS, stored_as="number"), Grant(1))
    return {
        "height and weight are paired": pairs == [("height", "weight")],
        "claims in 3% of rows get a range": found["claims"].kind == "numbers",
        "invoice numbers are left out": found["invoice"].kind == "counter",
        "epoch seconds are left out": found["seconds"].kind == "dates",
        "yyyymmdd is left out": found["day"].kind == "dates",
    }


def main(
    runs: Annotated[int, typer.Option(help="Of each table, at each size.")] = 30,
    lone_runs: int = 1000,
) -> None:
    for rows_a_column in (250, 500, 1200, 4000):
        held, width = fits(rows_a_column, runs).T
        print(
            f"rows x epsilon / columns {rows_a_column}: {np.mean((held >= 0.98) & (width <= 5)):.1%} fit. "
            f"Mean share outside, of those {np.mean(1 - held[held >= 0.98]):.2%}. "
            f"Median width {np.median(width[width > 0]):.1f}",
            flush=True,
        )
    outcomes = [ordinary_cases() for _ in range(runs)]
    for case in outcomes[0]:
        print(f"{case}: {sum(each[case] for each in outcomes)} of {runs}")
    named, reached = lone_values_written(lone_runs)
    print(f"In {lone_runs:,} runs: a lone text named {named} times, a lone value reached {reached} times")


if __name__ == "__main__":
    typer.run(main)

"""How well discovered bounds fit, and whether a lone value is ever written."""

from typing import Annotated

import numpy as np
import typer

from testkit.discovery import SHAPES, discovered, fit, lone_values_written, sample_of, written_bounds

ROWS = 5000


def fits(rows_a_column: int, runs: int) -> dict[str, list[bool]]:
    """For each shape, whether each run's bounds hold 98% of the rows in at most five times their range."""
    rng, found = np.random.default_rng(), {name: list[bool]() for name in SHAPES}
    for _ in range(runs):
        table = {name: shape(rng, ROWS) for name, shape in SHAPES.items()}
        for name, learnt in discovered(sample_of(table), rows_a_column * len(table) / ROWS).items():
            held, width = fit(written_bounds(learnt), table[name]) if learnt.bounds else (0, 0)
            found[name].append(held >= 0.98 and width <= 5)
    return found


def main(
    runs: Annotated[int, typer.Option(help="Of the table of all shapes, at each size.")] = 30,
    lone_runs: int = 1000,
) -> None:
    for rows_a_column in (250, 500, 1200, 3000):
        found = fits(rows_a_column, runs)
        missed = ", ".join(f"{name} {each.count(False)}" for name, each in found.items() if not all(each))
        share = np.mean(list(found.values()))
        print(
            f"rows x epsilon / columns {rows_a_column}: {share:.1%} fit. Misses in {runs} runs: {missed}",
            flush=True,
        )
    named, reached = lone_values_written(lone_runs)
    print(f"In {lone_runs:,} runs: a lone text named {named} times, a lone value reached {reached} times")


if __name__ == "__main__":
    typer.run(main)

"""The distance that `minimax` detects, against rows and epsilon, beside the paper's slopes.

    python -m benchmarks.rates

The reference is uniform on [0, 1]^d. The current sample has density 1 + a s(x), where s is the product over
the axes of the sign of cos(pi k x): a checkerboard, like the paper's lower bounds. Moving each surplus point
to its mirror image in the nearest face is optimal, since the signed distance to that face is a dual witness,
so W1 = a / (2 k (d + 1)) in l1. The figure is the largest W1, over k, that is caught only 80% of the time.
"""

import argparse
import itertools
import math
from collections.abc import Callable
from functools import partial
from pathlib import Path

import altair as alt
import numpy as np
import polars as pl

from dpw_tasks import two_sample_test
from dpw_tasks.stats.rates import two_sample_rate

DIMENSIONS = (1, 2, 5)
ALLOCATIONS = ("calibrated", "uniform")
SWEEPS = {
    "rows": [(rows, 1.0) for rows in (500, 2_000, 8_000, 32_000, 128_000)],
    "epsilon": [(8_000, epsilon) for epsilon in (1 / 64, 1 / 16, 1 / 4, 1.0)],
}
FREQUENCIES = (1, 2, 3, 4, 6, 9, 18, 27, 81)
ALPHA, POWER = 0.05, 0.8
SCREENING_RUNS = 15

rng = np.random.default_rng()


def checkerboard(rows: int, d: int, k: int, amplitude: float) -> np.ndarray:
    points = rng.random((d, rows))
    negative = np.floor(points * k + 0.5).sum(axis=0) % 2 == 1
    moved = negative & (rng.random(rows) < amplitude)
    points[0, moved] = (2 * np.floor(points[0, moved] * k) + 1) / k - points[0, moved]
    return points


def rejects(rows: int, epsilon: float, d: int, allocation: str, k: int, amplitude: float) -> bool:
    columns = {f"x{axis}": {"bounds": (0, 1)} for axis in range(d)}
    samples = rng.random((d, rows)), checkerboard(rows, d, k, amplitude)
    tables = [dict(zip(columns, sample, strict=True)) for sample in samples]
    settings = {"epsilon": epsilon, "alpha": ALPHA, "method": "minimax", "allocation": allocation}
    return two_sample_test(*tables, columns=columns, **settings).reject


def amplitude_for_power(trial: Callable[[float], bool], runs: int) -> float:
    """Robbins and Monro's search, from the first miss on the way down. 1 if even that is missed."""
    amplitude = 1.0
    while trial(amplitude):
        amplitude /= 1.5
    if amplitude == 1 and sum(trial(1.0) for _ in range(SCREENING_RUNS)) < SCREENING_RUNS / 2:
        return 1.0
    amplitude = min(1.0, 1.5 * amplitude)
    for run in range(runs):
        amplitude = min(1.0, amplitude * math.exp(1.5 * (POWER - trial(amplitude)) / (run + 4)))
    return amplitude


def detectable(rows: int, epsilon: float, d: int, allocation: str, runs: int) -> dict:
    worst = {"distance": 0.0}
    for k in FREQUENCIES:
        trial, full = partial(rejects, rows, epsilon, d, allocation, k), 1 / (2 * k * (d + 1))
        as_far = worst["distance"] / full
        if as_far >= 1 or (as_far and all(trial(as_far) for _ in range(SCREENING_RUNS))):
            continue
        amplitude = amplitude_for_power(trial, runs)
        if amplitude * full > worst["distance"]:
            worst = {"distance": amplitude * full, "k": k, "missed": amplitude > 0.99}
    return worst


def measure(runs: int) -> pl.DataFrame:
    records = []
    points = dict.fromkeys(itertools.chain(*SWEEPS.values()))
    for d, (rows, epsilon), allocation in itertools.product(DIMENSIONS, points, ALLOCATIONS):
        record = {"d": d, "rows": rows, "epsilon": epsilon, "series": allocation}
        record |= detectable(rows, epsilon, d, allocation, runs)
        records.append(record | {"rate": two_sample_rate(rows, epsilon, d).upper})
        print(records[-1], flush=True)
    return pl.DataFrame(records)


def sweep(results: pl.DataFrame, axis: str) -> pl.DataFrame:
    """One sweep's points, and the paper's rate as a third series, with its constant fitted to them."""
    points = pl.DataFrame(SWEEPS[axis], schema=["rows", "epsilon"], orient="row")
    measured = results.join(points, on=["rows", "epsilon"])
    constant = (pl.col("distance") / pl.col("rate")).log().mean().exp().over("d")
    paper = measured.filter(series="calibrated").with_columns(
        distance=pl.col("rate") * constant, series=pl.lit("Corollary 1, scaled"), missed=False
    )
    return pl.concat([measured, paper])


def slopes(points: pl.DataFrame, axis: str) -> pl.DataFrame:
    x, y = pl.col(axis).log(), pl.col("distance").log()
    fitted = points.group_by("d", "series").agg(slope=(pl.cov(x, y) / x.var()).round(2))
    return fitted.sort("series").pivot("series", index="d").sort("d")


def chart(points: pl.DataFrame, axis: str) -> alt.FacetChart:
    series = [*ALLOCATIONS, "Corollary 1, scaled"]
    ticks = points[axis].unique().sort().to_list()
    title = "rows a side, at epsilon 1" if axis == "rows" else "epsilon, at 8,000 rows a side"
    base = alt.Chart(points, width=230, height=190).encode(
        x=alt.X(axis, title=title)
        .scale(type="log", nice=False, padding=10)
        .axis(values=ticks, format="~s" if axis == "rows" else ".2~r"),
        y=alt.Y("distance", title="detectable W1").scale(type="log", nice=False, padding=10),
        color=alt.Color("series", title=None).scale(domain=series, range=["#0072b2", "#d55e00", "#777777"]),
    )
    is_paper = alt.datum.series == series[-1]
    lines = base.mark_line().encode(strokeDash=alt.condition(is_paper, alt.value([4, 3]), alt.value([1, 0])))
    marks = base.mark_point(filled=True, size=55, opacity=1).transform_filter(~is_paper)
    shape = alt.Shape("missed", title="missed at full amplitude").scale(
        domain=[False, True], range=["circle", "triangle-up"]
    )
    header = alt.Header(labelExpr="'d = ' + datum.value", labelFontSize=13)
    return (lines + marks.encode(shape=shape)).facet(column=alt.Column("d:O", title=None, header=header))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=80, help="tests in each search")
    parser.add_argument("--plot", type=Path, default=Path(__file__).parents[1] / "docs/images/rates.svg")
    arguments = parser.parse_args()
    report(measure(arguments.runs), arguments.plot)


def report(results: pl.DataFrame, plot: Path) -> None:
    sweeps = {axis: sweep(results, axis) for axis in SWEEPS}
    for axis, points in sweeps.items():
        print(f"Slope of log distance against log {axis}:", slopes(points, axis))
    paired = results.pivot("series", index=["d", "rows", "epsilon"], values="distance")
    ratio = (pl.col("calibrated") / pl.col("uniform")).log().mean().exp().round(2)
    print("Calibrated over uniform, geometric mean:", paired.group_by("d").agg(ratio).sort("d"))
    alt.vconcat(*(chart(points, axis) for axis, points in sweeps.items())).save(plot)


if __name__ == "__main__":
    main()

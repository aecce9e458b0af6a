"""Would all of a person's rows, at a total weight of one, show drift better than one row of theirs?

    python -m benchmarks.person_weights

A stand-in for the verdict: the largest gap between a window's distribution function and a known one, at the
deciles, in people, plus Laplace noise. It has sensitivity 1 either way. Each figure is the shift, in standard
deviations, that is caught 80% of the time at a false-alarm rate of 1%. Half of a value's variance is the
person's own. dpw's thresholds assume one independent row a person, and weights would have to keep them,
since how alike a person's rows are is private. The last column shows the gain if that were known.
"""

import numpy as np
from scipy import stats

PEOPLE, TRIALS = 2000, 1000
# The verdict's epsilon, when (8, 1e-6) a year pays for each day or each week, and at epsilon 1 a window.
BUDGETS = {"daily": 0.035, "weekly": 0.093, "epsilon 1": 0.5}
DECILES = np.linspace(0.1, 0.9, 9)
SHIFTS = np.linspace(0, 0.6, 301)


def sampling_errors(mean_rows: float, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """By trial and decile. They are taken to be the same at each shift, since the shifts are small."""
    errors: dict[str, list[np.ndarray]] = {"one": [], "all": []}
    for _ in range(TRIALS):
        rows = 1 + rng.poisson(mean_rows - 1, PEOPLE)
        values = (rng.normal(size=PEOPLE).repeat(rows) + rng.normal(size=rows.sum())) / np.sqrt(2)
        cells = np.searchsorted(stats.norm.ppf(DECILES), values)
        counts = {
            "one": np.bincount(cells[np.cumsum(rows) - 1], minlength=10),
            "all": np.bincount(cells, 1 / rows.repeat(rows), minlength=10),
        }
        for way, own in counts.items():
            errors[way].append(np.cumsum(own)[:-1] - PEOPLE * DECILES)
    return {way: np.repeat(own, 20, axis=0) for way, own in errors.items()}


def smallest_shift(errors: np.ndarray, assumed: np.ndarray, noise: np.ndarray) -> float:
    threshold = np.quantile(np.abs(assumed).max(axis=1) + noise, 0.99)
    gaps = (PEOPLE * (stats.norm.cdf(stats.norm.ppf(DECILES) - shift) - DECILES) for shift in SHIFTS)
    powers = (np.mean(np.abs(errors + gap).max(axis=1) + noise > threshold) for gap in gaps)
    return next(float(shift) for shift, power in zip(SHIFTS, powers, strict=True) if power >= 0.8)


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    print(
        "| rows a person | budget | one row | weights | weights, with their own threshold |\n"
        + "|---" * 5
        + "|"
    )
    for mean_rows in (1.5, 5, 20):
        one, weighted = sampling_errors(mean_rows, rng).values()
        for budget, epsilon in BUDGETS.items():
            noise = rng.laplace(scale=1 / epsilon, size=len(one))
            ways = ((one, one), (weighted, one), (weighted, weighted))
            shifts = " | ".join(f"{smallest_shift(*way, noise):.3f}" for way in ways)
            print(f"| {mean_rows} | {budget} | {shifts} |")

"""A search for the most that changing one row can move a score."""

import numpy as np

ROUNDING = 1 + 1e-9
SIZES = [(1, 1), (3, 3), (2, 40), (40, 2), (30, 30), (600, 500)]


def largest_moves(score, sizes, cells, private_sides=2, trials=60):
    """The largest change of each figure that `score` gives, over lumpy tables and every move of one row."""
    rng, largest = np.random.default_rng(0), 0
    for _ in range(trials):
        counts = [
            rng.multinomial(n, rng.dirichlet(np.full(cells, rng.choice([0.03, 0.3, 3])))) for n in sizes
        ]
        before, side = score(*counts), rng.integers(private_sides)
        source = rng.choice(np.flatnonzero(counts[side]))
        for target in range(cells):
            moved = [each.copy() for each in counts]
            moved[side][source] -= 1
            moved[side][target] += 1
            largest = np.maximum(largest, np.abs(score(*moved) - before))
    return largest

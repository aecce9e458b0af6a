"""A table of 20 sites, in which x1 differs from site to site."""

import numpy as np
import polars as pl

SITES = [f"s{place}" for place in range(20)]
COLUMNS = {f"x{place}": {"bounds": [-10, 10], "tolerance": 0.1} for place in range(5)}
COLUMNS["site"] = {"categories": SITES, "tolerance": 0.05}


def sites_table(rng, shifts=None, tilt=0.0, rows=20_000):
    """`shifts` raises x0 at some sites. `tilt` makes later sites more common."""
    weights = np.exp(tilt * np.arange(len(SITES)))
    site = rng.choice(len(SITES), rows, p=weights / weights.sum())
    columns = {name: rng.normal(size=rows) for name in COLUMNS}
    columns["x0"] += np.array([(shifts or {}).get(name, 0.0) for name in SITES])[site]
    columns["x1"] += site / 5 - 2
    return columns | {"site": pl.Series(SITES).gather(site)}
